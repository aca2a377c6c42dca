//! Puts a rewritten copy of a region behind its guard.
//!
//! The copy gets its gain from code that is really moved, and carries no alias scopes. They
//! would outlive the guard once an outer loop is unrolled or the function is inlined.

use super::emit::{Entrance, Evaluator, Int, Value, Writer};
use super::frames::Addition;
use super::host::{
    Block, Instruction, align_loop, clone_region, drop_unroll_pragma, mark_independent, move_before,
    split_before, successors, terminator,
};
use super::snapshot::Snapshot;
use super::{reentry, seal};
use crate::analysis::term::TermId;
use crate::analysis::{Cell, Keeping, Region, Rewrite, Site, Speculation};
use crate::ir::{BlockId, ValueId};
use crate::plan::Hedge;
use anyhow::{Context as _, Result};
use inkwell::IntPredicate;
use inkwell::llvm_sys::core::LLVMReplaceAllUsesWith;
use inkwell::types::{BasicTypeEnum, IntType};
use inkwell::values::{AsValueRef, InstructionOpcode, PointerValue};
use rustc_hash::FxHashMap;

/// A vector loop of a few instructions runs at half speed if it straddles two lines of this size.
const FETCH_BYTES: u32 = 64;

/// A cell that lives in a variable while the copy runs. SROA then puts the variable in a register.
struct Shadow {
    address: PointerValue<'static>,
    ty: BasicTypeEnum<'static>,
    contents: PointerValue<'static>,
    keeping: Keeping,
    /// Not zero once it has been stored to, so that no store is invented. Only for promoted cells that may not be.
    dirty: Option<(PointerValue<'static>, IntType<'static>)>,
}

pub fn cell_types(
    snapshot: &Snapshot,
    speculation: &Speculation,
) -> FxHashMap<TermId, BasicTypeEnum<'static>> {
    let moved = |cell: &Cell| {
        let access = &snapshot.function.values[cell.accesses[0]];
        snapshot
            .value(if access.effect.is_store() { access.operands[1] } else { cell.accesses[0] })
            .get_type()
    };
    speculation.rewrite.cells.iter().map(|cell| (cell.contents, moved(cell))).collect()
}

/// The entrance has been through `reentry::open`. Returns the blocks of the guard and its copies.
pub fn apply(
    writer: &Writer,
    snapshot: &Snapshot,
    site: &Site,
    speculation: &Speculation,
    entrance: &Entrance,
    pass_chance: f32,
    hedge: Hedge,
) -> Result<Vec<Block>> {
    let rewrite = &speculation.rewrite;
    let blocks = |ids: &[BlockId]| ids.iter().map(|&block| snapshot.block(block)).collect();
    let mut region: Vec<Block> = match (site.region, &rewrite.reentry) {
        (Region::Loop(id), None) => blocks(&snapshot.function.loops[id].blocks),
        (Region::Loop(_), Some(found)) => blocks(&found.common),
        (Region::Run { last, .. }, _) => vec![split_before(snapshot.instruction(last.following()))?.0],
    };
    // One that is re-entered has had its barrier since `reentry::open`.
    if rewrite.reentry.is_none() {
        seal::barrier_before(entrance.jump);
    }
    split_before(entrance.jump)?;
    let (mut evaluator, original) = Evaluator::at(writer, snapshot, &site.terms, entrance)?;
    let addition = Addition::starting_at(writer.current_block()?)?;
    region.insert(0, original);
    // Never so sure that LLVM would treat the original as dead and compile it badly.
    let odds = (pass_chance.clamp(0.5, 0.97) * 100.0) as u64;
    let weights = [odds, 100 - odds];
    let types = cell_types(snapshot, speculation);
    evaluator.stages(&speculation.guard, &types, original, weights)?;
    let run = rewrite.run().map(|run| evaluator.int(run.iterations)).transpose()?;
    let length = match (hedge, speculation.guard.length) {
        (Hedge::Length(least), Some(length)) => Some((evaluator.int(length)?, least)),
        _ => run.map(|iterations| (iterations, 1)),
    };
    if let Some((iterations, least)) = length {
        let least = writer.word(least.max(1).into());
        writer.go_on_if(
            writer.builder.build_int_compare(IntPredicate::UGE, iterations, least, "")?,
            original,
            weights,
        )?;
    }
    let passed = evaluator.last_tests(&speculation.guard)?.passed;
    let mut starts = Vec::new();
    for cell in &rewrite.cells {
        let initial = if cell.initial == cell.contents {
            evaluator.loaded[&cell.contents]
        } else {
            evaluator.value(cell.initial)?
        };
        starts.push((evaluator.value(cell.address)?.into_pointer_value(), initial));
    }
    let counts =
        rewrite.counters.iter().map(|counter| evaluator.int(counter.repeats)).collect::<Result<_>>()?;
    let fork = rewrite.fork.as_ref().map(|fork| evaluator.int(fork.condition)).transpose()?;
    let laps = rewrite.unmasked().iter().map(|mask| evaluator.int(mask.laps)).collect::<Result<_>>()?;
    let copier = Copier {
        writer,
        snapshot,
        is_run: matches!(site.region, Region::Run { .. }),
        rewrite,
        region,
        starts,
        counts,
        laps,
        run,
    };

    // The function has to be whole while values are traced through it, so each copy is reached
    // before the next is made.
    let (mut jump, builder) = (writer.builder.build_unconditional_branch(original)?, &writer.builder);
    builder.position_before(&jump);
    let passed_and_holds = fork.map(|fork| builder.build_and(passed, fork, "")).transpose()?;
    for (taken, fork_holds) in passed_and_holds.map(|both| (both, true)).into_iter().chain([(passed, false)])
    {
        let copy = copier.copy(fork_holds)?;
        builder.position_before(&jump);
        let otherwise = writer.new_block()?;
        writer.branch(taken, [copy, otherwise], if taken == passed { weights } else { [1, 1] })?;
        jump.erase_from_basic_block();
        builder.position_at_end(otherwise);
        jump = builder.build_unconditional_branch(original)?;
    }
    Ok(addition.blocks())
}

struct Copier<'a> {
    writer: &'a Writer,
    snapshot: &'a Snapshot<'a>,
    is_run: bool,
    rewrite: &'a Rewrite,
    /// An empty block that leads into the region, then the region's own.
    region: Vec<Block>,
    /// The address and first value of each cell.
    starts: Vec<(PointerValue<'static>, Value)>,
    /// The value of each counter.
    counts: Vec<Int>,
    /// What each unmasked index loses.
    laps: Vec<Int>,
    /// The length of the counted run.
    run: Option<Int>,
}

impl Copier<'_> {
    /// Returns the entry of a rewritten copy.
    fn copy(&self, fork_holds: bool) -> Result<Block> {
        let Copier { writer, snapshot, rewrite, .. } = *self;
        let changed = || rewrite.moved_accesses().chain(rewrite.unmasked().iter().map(|mask| mask.and));
        let originals: Vec<Instruction> = changed().map(|id| snapshot.instruction(id)).collect();
        let (mut blocks, copies) = clone_region(&self.region, &originals);
        let copy_of: FxHashMap<ValueId, Instruction> = changed().zip(copies).collect();
        let copy_of_block = |block: BlockId| {
            let index = self.region.iter().position(|&original| original == snapshot.block(block));
            index.map(|index| blocks[index]).context("a block lies outside its region")
        };
        for (last, earlier) in rewrite.sunk.iter().filter_map(|group| group.split_last()) {
            earlier.iter().for_each(|store| move_before(copy_of[store], copy_of[last]));
        }
        for &latch in &rewrite.unrolled_latches {
            drop_unroll_pragma(terminator(copy_of_block(latch)?)?);
        }
        if self.is_run {
            // Or LLVM would merge the first lane back with the original's, which looks the same.
            seal::barrier_before(terminator(blocks[0])?);
        }
        for &block in rewrite.fork.iter().flat_map(|fork| &fork.blocks) {
            terminator(copy_of_block(block)?)?
                .set_operand(0, writer.context.bool_type().const_int(fork_holds.into(), false));
        }
        for (unmasked, &laps) in rewrite.unmasked().iter().zip(&self.laps).filter(|_| fork_holds) {
            let and = copy_of[&unmasked.and];
            let index = and.get_operand(unmasked.operand as u32).and_then(|operand| operand.value());
            writer.builder.position_before(&and);
            let index = index.context("an `and` has two operands")?.into_int_value();
            replace(and, writer.builder.build_int_sub(index, laps, "")?.into());
        }
        for &latch in &rewrite.tight_latches {
            align_loop(terminator(copy_of_block(latch)?)?, FETCH_BYTES);
        }
        for (counter, &repeats) in rewrite.counters.iter().zip(&self.counts) {
            // Rare blocks have no copy.
            let inside = snapshot.function.loops[counter.owner].blocks.iter();
            let inside: Vec<Block> = inside.filter_map(|&block| copy_of_block(block).ok()).collect();
            count_plainly(writer, &blocks, &inside, copy_of_block(counter.exit)?, repeats)?;
        }
        if rewrite.is_in_place {
            mark_independent(blocks[1]);
        }
        for &edge in rewrite.decided() {
            let (_, when) =
                snapshot.function.condition_of(edge).context("a decided branch has no condition")?;
            terminator(copy_of_block(edge.from)?)?
                .set_operand(0, writer.context.bool_type().const_int(when.into(), false));
        }
        if let Some((run, iterations)) = rewrite.run().zip(self.run) {
            let latch = run.latch.map(copy_of_block).transpose()?;
            reentry::count_run(&mut blocks, latch, self.region[1], iterations)?;
        }
        // A flag suits vectors. In scalar code LLVM would thread the exit's test of it into the loop,
        // and so split the loop in two. It cannot do that with a count of the stores.
        let is_scalar = rewrite.tight_latches.is_empty();
        let dirty_type = if is_scalar { writer.context.i64_type() } else { writer.context.bool_type() };
        let mut promoted = Vec::new();
        for (cell, &(address, initial)) in rewrite.cells.iter().zip(&self.starts) {
            let mut accesses = cell.accesses.iter().map(|access| copy_of[access]);
            if cell.keeping == Keeping::Hoisted {
                accesses.for_each(|load| replace(load, initial));
            } else {
                let shadow = Shadow::new(writer, snapshot, blocks[0], (address, initial), dirty_type, cell)?;
                accesses.try_for_each(|access| shadow.redirect(writer, access))?;
                promoted.extend((cell.keeping == Keeping::Promoted).then_some(shadow));
            }
        }
        let exits = seal::split_exits(&blocks)?;
        exits.iter().try_for_each(|&exit| write_back(writer, exit, &promoted))?;
        seal::seal(&blocks, &exits);
        Ok(blocks[0])
    }
}

/// Makes the loop of the blocks `inside`, header first, leave at `exit` by a counter of its own.
fn count_plainly(
    writer: &Writer,
    region: &[Block],
    inside: &[Block],
    exit: Block,
    repeats: Int,
) -> Result<()> {
    let (builder, header) = (&writer.builder, inside[0]);
    builder.position_before(&header.get_first_instruction().context("a block is empty")?);
    let counter = builder.build_phi(repeats.get_type(), "")?;
    let done = counter.as_basic_value().into_int_value();
    let branch = terminator(exit)?;
    builder.position_before(&branch);
    let next = builder.build_int_nuw_add(done, writer.word(1), "")?;
    let predicate = if inside.contains(&successors(exit)?[0]) { IntPredicate::NE } else { IntPredicate::EQ };
    branch.set_operand(0, builder.build_int_compare(predicate, done, repeats, "")?);
    for &block in region {
        let incoming = if inside.contains(&block) { next } else { writer.word(0) };
        successors(block)?
            .into_iter()
            .filter(|&target| target == header)
            .for_each(|_| counter.add_incoming(&[(&incoming, block)]));
    }
    Ok(())
}

fn replace(old: Instruction, value: Value) {
    // SAFETY: both are live, and callers pass a value of the instruction's type.
    unsafe { LLVMReplaceAllUsesWith(old.as_value_ref(), value.as_value_ref()) };
    old.erase_from_basic_block();
}

impl Shadow {
    fn new(
        writer: &Writer,
        snapshot: &Snapshot,
        preheader: Block,
        (address, initial): (PointerValue<'static>, Value),
        dirty_type: IntType<'static>,
        cell: &Cell,
    ) -> Result<Self> {
        let ty = initial.get_type();
        let contents = writer.variable(snapshot, ty)?;
        let dirty_type = (cell.keeping == Keeping::Promoted && !cell.is_surely_stored).then_some(dirty_type);
        let dirty =
            dirty_type.map(|flag| writer.variable(snapshot, flag.into())).transpose()?.zip(dirty_type);
        writer.builder.position_before(&terminator(preheader)?);
        writer.builder.build_store(contents, initial)?;
        if let Some((variable, flag)) = dirty {
            writer.builder.build_store(variable, flag.const_zero())?;
        }
        Ok(Shadow { address, ty, contents, keeping: cell.keeping, dirty })
    }

    fn redirect(&self, writer: &Writer, access: Instruction) -> Result<()> {
        writer.builder.position_before(&access);
        if access.get_opcode() == InstructionOpcode::Load {
            replace(access, writer.builder.build_load(self.ty, self.contents, "")?);
            return Ok(());
        }
        let builder = &writer.builder;
        let stored =
            access.get_operand(0).and_then(|stored| stored.value()).context("a store has no value")?;
        builder.build_store(self.contents, stored)?;
        if let Some((variable, ty)) = self.dirty {
            let mut dirty = ty.const_int(1, false);
            if ty.get_bit_width() > 1 {
                dirty = builder.build_int_nuw_add(
                    builder.build_load(ty, variable, "")?.into_int_value(),
                    dirty,
                    "",
                )?;
            }
            builder.build_store(variable, dirty)?;
        }
        if self.keeping == Keeping::Promoted {
            access.erase_from_basic_block();
        }
        Ok(())
    }
}

/// Stores the promoted cells on one way out of the copy.
fn write_back(writer: &Writer, exit: Instruction, shadows: &[Shadow]) -> Result<()> {
    let builder = &writer.builder;
    for shadow in shadows {
        let done = writer.open_before(exit)?;
        if let Some((variable, ty)) = shadow.dirty {
            let (dirty, store) =
                (builder.build_load(ty, variable, "")?.into_int_value(), writer.new_block()?);
            let dirty = builder.build_int_compare(IntPredicate::NE, dirty, ty.const_zero(), "")?;
            builder.build_conditional_branch(dirty, store, done)?;
            builder.position_at_end(store);
        }
        let contents = builder.build_load(shadow.ty, shadow.contents, "")?;
        builder.build_store(shadow.address, contents)?.set_alignment(1)?;
        builder.build_unconditional_branch(done)?;
    }
    Ok(())
}
