//! Copies a region, and makes a version's edits in the copy.

use super::cells::{Shadow, write_back};
use crate::analysis::term::TermId;
use crate::analysis::{Cell, Edit, Fork, Keeping, Region, Site, Version};
use crate::ir::{BlockId, ValueId};
use crate::llvm::emit::{Evaluator, Int, Value, Writer};
use crate::llvm::host::{
    Block, Instruction, align_loop, clone_region, drop_unroll_pragma, mark_independent, move_before, replace,
    successors, terminator,
};
use crate::llvm::snapshot::Snapshot;
use crate::llvm::{reentry, seal};
use anyhow::{Context as _, Result};
use inkwell::IntPredicate;
use rustc_hash::FxHashMap;

/// A vector loop of a few instructions runs at half speed if it straddles two lines of this size.
const FETCH_BYTES: u32 = 64;

pub struct Copier<'a> {
    writer: &'a Writer,
    snapshot: &'a Snapshot<'a>,
    version: &'a Version,
    is_run: bool,
    /// An empty block that leads into the region, then the region's own.
    region: Vec<Block>,
    /// The terms that the edits use, as the guard has computed them.
    inputs: FxHashMap<TermId, Value>,
    /// The cells as the guard read them.
    loaded: FxHashMap<TermId, Value>,
}

struct Copy<'a> {
    of: &'a Copier<'a>,
    /// In the order of the region, and then any that edits add.
    blocks: Vec<Block>,
    instructions: FxHashMap<ValueId, Instruction>,
    shadows: Vec<Shadow>,
    fork_holds: bool,
}

/// The terms that an edit needs from the guard.
fn inputs(edit: &Edit) -> Vec<TermId> {
    match edit {
        Edit::Keep(cell) if cell.initial == cell.contents => vec![cell.address],
        Edit::Keep(cell) => vec![cell.initial, cell.address],
        Edit::Count(counter) => vec![counter.repeats],
        Edit::Fork(fork) => {
            [fork.condition].into_iter().chain(fork.unmasked.iter().map(|own| own.laps)).collect()
        }
        Edit::Run(run) => vec![run.iterations],
        _ => Vec::new(),
    }
}

impl<'a> Copier<'a> {
    /// The `evaluator` stands at the end of the guard.
    pub fn new(
        evaluator: &mut Evaluator<'a>,
        snapshot: &'a Snapshot<'a>,
        site: &Site,
        version: &'a Version,
        region: Vec<Block>,
    ) -> Result<Self> {
        let terms = version.edits.iter().flat_map(inputs);
        Ok(Copier {
            inputs: terms.map(|term| Ok((term, evaluator.value(term)?))).collect::<Result<_>>()?,
            loaded: evaluator.loaded.clone(),
            writer: evaluator.writer,
            snapshot,
            version,
            is_run: matches!(site.region, Region::Run { .. }),
            region,
        })
    }

    /// Returns the entry of an edited and sealed copy.
    pub fn copy(&self, fork_holds: bool) -> Result<Block> {
        let masks = self.version.fork().into_iter().flat_map(|fork| &fork.unmasked).map(|own| own.and);
        let edited: Vec<ValueId> = self.version.moved_accesses().chain(masks).collect();
        let originals: Vec<Instruction> = edited.iter().map(|&id| self.snapshot.instruction(id)).collect();
        let (blocks, copies) = clone_region(&self.region, &originals);
        if self.is_run {
            // Or LLVM would merge the first lane back with the original's, which looks the same.
            seal::barrier_before(terminator(blocks[0])?);
        }
        let instructions = edited.into_iter().zip(copies).collect();
        let mut copy = Copy { of: self, blocks, instructions, shadows: Vec::new(), fork_holds };
        self.version.edits.iter().try_for_each(|edit| copy.apply(edit))?;
        let exits = seal::split_exits(&copy.blocks)?;
        exits.iter().try_for_each(|&exit| write_back(self.writer, exit, &copy.shadows))?;
        seal::seal(&copy.blocks, &exits);
        Ok(copy.blocks[0])
    }
}

impl Copy<'_> {
    fn apply(&mut self, edit: &Edit) -> Result<()> {
        let function = &self.of.snapshot.function;
        match edit {
            Edit::Keep(cell) => self.keep(cell)?,
            Edit::Sink(stores) => {
                let (last, earlier) = stores.split_last().context("there is no store to sink")?;
                earlier
                    .iter()
                    .for_each(|store| move_before(self.instructions[store], self.instructions[last]));
            }
            Edit::Count(counter) => {
                // Rare blocks have no copy.
                let inside =
                    function.loops[counter.owner].blocks.iter().filter_map(|&own| self.block(own).ok());
                let (inside, exit): (Vec<Block>, _) = (inside.collect(), self.block(counter.exit)?);
                count_plainly(self.of.writer, &self.blocks, &inside, exit, self.int(counter.repeats))?;
            }
            Edit::Fork(fork) => self.take_side(fork)?,
            Edit::AssumeIndependent => mark_independent(self.blocks[1]),
            Edit::Decide(edge) => {
                let (_, when) = function.condition_of(*edge).context("a decided branch has no condition")?;
                self.decide(edge.from, when)?;
            }
            Edit::Align(latch) => align_loop(terminator(self.block(*latch)?)?, FETCH_BYTES),
            Edit::DropUnrollPragma(latch) => drop_unroll_pragma(terminator(self.block(*latch)?)?),
            Edit::Run(run) => {
                let (latch, iterations) =
                    (run.latch.map(|own| self.block(own)).transpose()?, self.int(run.iterations));
                reentry::count_run(&mut self.blocks, latch, self.of.region[1], iterations)?;
            }
        }
        Ok(())
    }

    fn block(&self, id: BlockId) -> Result<Block> {
        let index = self.of.region.iter().position(|&original| original == self.of.snapshot.block(id));
        index.map(|index| self.blocks[index]).context("a block lies outside its region")
    }

    fn int(&self, term: TermId) -> Int {
        self.of.inputs[&term].into_int_value()
    }

    fn decide(&self, block: BlockId, condition: bool) -> Result<()> {
        let constant = self.of.writer.context.bool_type().const_int(condition.into(), false);
        terminator(self.block(block)?)?.set_operand(0, constant);
        Ok(())
    }

    fn keep(&mut self, cell: &Cell) -> Result<()> {
        let Copier { writer, snapshot, version, inputs, loaded, .. } = self.of;
        let initial =
            if cell.initial == cell.contents { loaded[&cell.contents] } else { inputs[&cell.initial] };
        let mut accesses = cell.accesses.iter().map(|access| self.instructions[access]);
        if cell.keeping == Keeping::Hoisted {
            accesses.for_each(|load| replace(load, initial));
            return Ok(());
        }
        // A flag suits vectors. In scalar code LLVM would thread the exit's test of it into the loop,
        // and so split the loop in two. It cannot do that with a count of the stores.
        let is_wide = version.has(|edit| matches!(edit, Edit::Align(_)));
        let dirty_type = if is_wide { writer.context.bool_type() } else { writer.context.i64_type() };
        let start = (inputs[&cell.address].into_pointer_value(), initial);
        let shadow = Shadow::new(writer, snapshot, self.blocks[0], start, dirty_type, cell)?;
        accesses.try_for_each(|access| shadow.redirect(writer, access))?;
        self.shadows.push(shadow);
        Ok(())
    }

    fn take_side(&self, fork: &Fork) -> Result<()> {
        let builder = &self.of.writer.builder;
        fork.blocks.iter().try_for_each(|&block| self.decide(block, self.fork_holds))?;
        for unmasked in fork.unmasked.iter().filter(|_| self.fork_holds) {
            let and = self.instructions[&unmasked.and];
            let index = and.get_operand(unmasked.operand as u32).and_then(|operand| operand.value());
            let index = index.context("an `and` has two operands")?.into_int_value();
            builder.position_before(&and);
            replace(and, builder.build_int_sub(index, self.int(unmasked.laps), "")?.into());
        }
        Ok(())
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
