//! Puts an edited copy of a region behind its guard.
//!
//! The copy gets its gain from code that is really moved, and carries no alias scopes. They
//! would outlive the guard once an outer loop is unrolled or the function is inlined.

mod cells;
mod edits;

use super::conditions::Guard;
use super::emit::{Entrance, Evaluator, Writer};
use super::frames::Addition;
use super::host::{Block, split_before};
use super::seal;
use super::snapshot::Snapshot;
use crate::analysis::{Region, Site, Version};
use crate::ir::BlockId;
use anyhow::Result;
use edits::Copier;
use inkwell::IntPredicate;

/// The entrance has been through `reentry::open`. Returns the blocks of the guard and its copies.
pub fn apply(
    writer: &Writer,
    snapshot: &Snapshot,
    site: &Site,
    version: &Version,
    entrance: &Entrance,
    pass_chance: f32,
    hedge: Option<u8>,
) -> Result<Vec<Block>> {
    let blocks = |ids: &[BlockId]| ids.iter().map(|&block| snapshot.block(block)).collect();
    let mut region: Vec<Block> = match (site.region, &version.reentry) {
        (Region::Loop(id), None) => blocks(&snapshot.function.loops[id].blocks),
        (Region::Loop(_), Some(found)) => blocks(&found.common),
        (Region::Run { last, .. }, _) => vec![split_before(snapshot.instruction(last.following()))?.0],
    };
    // One that is re-entered has had its barrier since `reentry::open`.
    if version.reentry.is_none() {
        seal::barrier_before(entrance.jump);
    }
    split_before(entrance.jump)?;
    let (mut evaluator, original) = Evaluator::at(writer, snapshot, &site.terms, entrance)?;
    let (addition, builder) = (Addition::starting_at(writer.current_block()?)?, &writer.builder);
    region.insert(0, original);

    // Never so sure that LLVM would treat the original as dead and compile it badly.
    let odds = (pass_chance.clamp(0.5, 0.97) * 100.0) as u64;
    let weights = [odds, 100 - odds];
    let guard = Guard { snapshot, version, failed: original, weights };
    guard.read_cells(&mut evaluator)?;
    let run = version.run().map(|run| evaluator.int(run.iterations)).transpose()?;
    let length = match (hedge, version.length) {
        (Some(least), Some(length)) => Some((evaluator.int(length)?, least)),
        _ => run.map(|iterations| (iterations, 1)),
    };
    if let Some((iterations, least)) = length {
        let least = writer.word(least.max(1).into());
        writer.go_on_if(
            builder.build_int_compare(IntPredicate::UGE, iterations, least, "")?,
            original,
            weights,
        )?;
    }
    let passed = guard.last_tests(&mut evaluator)?.passed;
    let copier = Copier::new(&mut evaluator, snapshot, site, version, region)?;
    let fork = version.fork().map(|fork| evaluator.int(fork.condition)).transpose()?;

    // The function has to be whole while values are traced through it, so each copy is reached
    // before the next is made.
    let mut jump = builder.build_unconditional_branch(original)?;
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
