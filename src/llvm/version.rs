//! Puts a rewritten copy of a region behind its guard.
//!
//! The copy gets its gain from code that is really moved, and carries no alias metadata. Such
//! metadata would outlive the guard once an outer loop is unrolled or the function is inlined.

use super::emit::{Entrance, Evaluator, Value, Writer};
use super::host::{Block, Instruction, clone_region, split_before, split_edges, successors, terminator};
use super::snapshot::Snapshot;
use crate::analysis::term::TermId;
use crate::analysis::{Cell, Keeping, Region, Rewrite, Site, Speculation};
use anyhow::{Context as _, Result};
use inkwell::llvm_sys::core::LLVMReplaceAllUsesWith;
use inkwell::types::BasicTypeEnum;
use inkwell::values::{AsValueRef, InstructionOpcode, PointerValue};
use rustc_hash::FxHashMap;

/// A cell that lives in a variable while the copy runs. SROA then puts the variable in a register.
struct Shadow {
    address: PointerValue<'static>,
    ty: BasicTypeEnum<'static>,
    contents: PointerValue<'static>,
    /// Whether it has been stored to, so that no store is invented. Only for promoted cells.
    dirty: Option<PointerValue<'static>>,
}

pub fn cell_types(
    snapshot: &Snapshot,
    speculation: &Speculation,
) -> FxHashMap<TermId, BasicTypeEnum<'static>> {
    let Rewrite::Cells(cells) = &speculation.rewrite else { return FxHashMap::default() };
    let moved = |cell: &Cell| {
        let access = &snapshot.function.values[cell.accesses[0]];
        snapshot
            .value(if access.effect.is_store() { access.operands[1] } else { cell.accesses[0] })
            .get_type()
    };
    cells.iter().map(|cell| (cell.contents, moved(cell))).collect()
}

pub fn apply(
    writer: &Writer,
    snapshot: &Snapshot,
    site: &Site,
    speculation: &Speculation,
    entrance: Entrance,
    pass_chance: f32,
) -> Result<()> {
    let mut region: Vec<Block> = match site.region {
        Region::Loop(id) => {
            snapshot.function.loops[id].blocks.iter().map(|&block| snapshot.block(block)).collect()
        }
        Region::Run { last, .. } => vec![split_before(snapshot.instruction(last + 1))?.0],
    };
    let original = writer.open_before(entrance.door)?;
    region.insert(0, original);
    // Never so sure that LLVM would treat the original as dead and compile it badly.
    let odds = (pass_chance.clamp(0.5, 0.97) * 100.0) as u64;
    let weights = [odds, 100 - odds];
    let types = cell_types(snapshot, speculation);
    let mut evaluator = Evaluator::new(writer, snapshot, &site.terms, original);
    let passed = evaluator.guard(&speculation.guard, &types, original, weights)?.passed;
    let mut starts = Vec::new();
    if let Rewrite::Cells(cells) = &speculation.rewrite {
        for cell in cells {
            let initial = if cell.initial == cell.contents {
                evaluator.loaded[&cell.contents]
            } else {
                evaluator.value(cell.initial)?
            };
            starts.push((evaluator.value(cell.address)?.into_pointer_value(), initial));
        }
    }
    // The function has to be whole while values are traced through it.
    let jump = writer.builder.build_unconditional_branch(original)?;
    let rewritten: Vec<Instruction> = speculation.rewritten().map(|id| snapshot.instruction(id)).collect();
    let (copy, rewritten) = clone_region(&region, &rewritten);
    writer.builder.position_before(&jump);
    writer.branch(passed, [copy[0], original], weights)?;
    jump.erase_from_basic_block();

    match &speculation.rewrite {
        Rewrite::SinkStores(_) => {
            writer.builder.position_before(&terminator(copy[1])?);
            for store in rewritten {
                store.remove_from_basic_block();
                writer.builder.insert_instruction(&store, None);
            }
            Ok(())
        }
        Rewrite::Cells(cells) => {
            let (mut rewritten, mut shadows) = (rewritten.into_iter(), Vec::new());
            for (cell, (address, initial)) in cells.iter().zip(starts) {
                let accesses = rewritten.by_ref().take(cell.accesses.len());
                if cell.keeping == Keeping::Hoisted {
                    accesses.for_each(|load| replace(load, initial));
                } else {
                    let shadow = Shadow::new(writer, snapshot, copy[0], address, initial, cell.keeping)?;
                    accesses.into_iter().try_for_each(|access| shadow.redirect(writer, access))?;
                    shadows.push(shadow);
                }
            }
            shadows.retain(|shadow| shadow.dirty.is_some());
            if shadows.is_empty() { Ok(()) } else { write_back(writer, &copy, &shadows) }
        }
    }
}

fn replace(load: Instruction, value: Value) {
    // SAFETY: both are live, and a cell's contents have the type of its loads.
    unsafe { LLVMReplaceAllUsesWith(load.as_value_ref(), value.as_value_ref()) };
    load.erase_from_basic_block();
}

impl Shadow {
    fn new(
        writer: &Writer,
        snapshot: &Snapshot,
        preheader: Block,
        address: PointerValue<'static>,
        initial: Value,
        keeping: Keeping,
    ) -> Result<Self> {
        let (ty, flag) = (initial.get_type(), writer.context.bool_type());
        let dirty =
            (keeping == Keeping::Promoted).then(|| writer.variable(snapshot, flag.into())).transpose()?;
        let shadow = Shadow { address, ty, contents: writer.variable(snapshot, ty)?, dirty };
        writer.builder.position_before(&terminator(preheader)?);
        shadow.set(writer, initial, false)?;
        Ok(shadow)
    }

    fn set(&self, writer: &Writer, value: Value, dirty: bool) -> Result<()> {
        writer.builder.build_store(self.contents, value)?;
        if let Some(flag) = self.dirty {
            writer.builder.build_store(flag, writer.context.bool_type().const_int(dirty.into(), false))?;
        }
        Ok(())
    }

    fn redirect(&self, writer: &Writer, access: Instruction) -> Result<()> {
        writer.builder.position_before(&access);
        if access.get_opcode() == InstructionOpcode::Load {
            replace(access, writer.builder.build_load(self.ty, self.contents, "")?);
            return Ok(());
        }
        self.set(
            writer,
            access.get_operand(0).and_then(|stored| stored.value()).context("a store has no value")?,
            true,
        )?;
        if self.dirty.is_some() {
            access.erase_from_basic_block();
        }
        Ok(())
    }
}

/// Stores the promoted cells on every way out of the copy.
fn write_back(writer: &Writer, copy: &[Block], shadows: &[Shadow]) -> Result<()> {
    let mut exits: Vec<(Block, Vec<Block>)> = Vec::new();
    for &block in copy {
        for target in successors(block)?.into_iter().filter(|target| !copy.contains(target)) {
            match exits.iter_mut().find(|exit| exit.0 == target) {
                Some(exit) => exit.1.push(block),
                None => exits.push((target, vec![block])),
            }
        }
    }
    for (target, mut sources) in exits {
        sources.dedup();
        let leave = terminator(split_edges(target, &sources)?)?;
        for (shadow, flag) in shadows.iter().filter_map(|shadow| Some((shadow, shadow.dirty?))) {
            let (done, store) = (writer.open_before(leave)?, writer.new_block()?);
            let dirty = writer.builder.build_load(writer.context.bool_type(), flag, "")?.into_int_value();
            writer.builder.build_conditional_branch(dirty, store, done)?;
            writer.builder.position_at_end(store);
            writer
                .builder
                .build_store(shadow.address, writer.builder.build_load(shadow.ty, shadow.contents, "")?)?
                .set_alignment(1)?;
            writer.builder.build_unconditional_branch(done)?;
        }
    }
    Ok(())
}
