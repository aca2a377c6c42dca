//! Makes a loop's rare paths lead back to its guard.
//!
//! ```text
//! guard:     if it passes, go to the copy, and otherwise to the original
//! copy:      the common blocks, with cells in registers; after its run, go to the original
//! original:  the common blocks as they were
//! rare:      the other blocks, which all three share; go on in the step
//! step:      the common blocks once more, up to the end of one iteration; go to the guard
//! ```
//!
//! So a guard that fails is tried again only after a rare path, and the original runs at full speed.
//! A guard that waits sends iterations through the step until then.

use super::emit::{Entrance, Evaluator, Int, Writer};
use super::host::{Block, Instruction, split_before, split_edges, successors, terminator};
use super::snapshot::Snapshot;
use super::{seal, shim};
use crate::analysis::{Reentry, Region, Site, Version};
use crate::ir::{BlockId, LoopId};
use anyhow::{Context as _, Result};
use inkwell::values::AsValueRef;

/// Prepares a site for its guard, or for a probe of it. Code above the entrance then runs at each re-entry
/// too, once what the guard awaits has happened.
pub fn open(
    writer: &Writer,
    snapshot: &Snapshot,
    site: &Site,
    version: &Version,
    entrance: &mut Entrance,
) -> Result<()> {
    let (Region::Loop(owner), Some(reentry)) = (site.region, &version.reentry) else {
        return Ok(());
    };
    remember_addresses(writer, snapshot, owner, reentry, entrance)?;
    let step = build_step(snapshot, owner, reentry, entrance)?;
    if let Some(awaited) = reentry.awaited {
        let (mut evaluator, preheader) = Evaluator::at(writer, snapshot, &site.terms, entrance)?;
        let waiting = writer.new_block()?;
        writer.branch(evaluator.int(awaited)?, [preheader, waiting], [1, 1])?;
        writer.builder.position_at_end(waiting);
        entrance.waiting = Some(writer.builder.build_unconditional_branch(step)?);
    }
    Ok(())
}

/// Without its rare paths, the original is as easy to optimise as a copy. So once nothing more is to be
/// copied from it, it is sealed like one.
pub fn seal_original(snapshot: &Snapshot, site: &Site, version: &Version) -> Result<()> {
    let (Region::Loop(owner), Some(reentry)) = (site.region, &version.reentry) else {
        return Ok(());
    };
    if rare_blocks(snapshot, owner, reentry).next().is_none() {
        return Ok(());
    }
    let mut region: Vec<Block> = reentry.common.iter().map(|&block| snapshot.block(block)).collect();
    let enters = |block: &Block| {
        !region.contains(block) && successors(*block).is_ok_and(|next| next.contains(&region[0]))
    };
    let entries: Vec<Block> = snapshot.handle.get_basic_block_iter().filter(enters).collect();
    region.insert(0, split_edges(region[0], &entries)?);
    seal::seal(&region, &seal::split_exits(&region)?);
    Ok(())
}

fn rare_blocks<'s>(
    snapshot: &'s Snapshot,
    owner: LoopId,
    reentry: &'s Reentry,
) -> impl Iterator<Item = BlockId> + 's {
    snapshot.function.loops[owner].blocks.iter().copied().filter(|block| !reentry.common.contains(block))
}

/// A rare block may free memory, so it forgets them.
fn remember_addresses(
    writer: &Writer,
    snapshot: &Snapshot,
    owner: LoopId,
    reentry: &Reentry,
    entrance: &mut Entrance,
) -> Result<()> {
    let (builder, null) = (&writer.builder, writer.context.ptr_type(Default::default()).const_null());
    for &access in &reentry.remembered {
        let variable = writer.variable(snapshot, null.get_type().into())?;
        // SAFETY: a live block, which is no `catchswitch` on this target.
        let starts = rare_blocks(snapshot, owner, reentry).map(|block| unsafe {
            Instruction::new(shim::paa_first_point(snapshot.block(block).as_mut_ptr()))
        });
        for point in starts.chain([entrance.jump]) {
            builder.position_before(&point);
            builder.build_store(variable, null)?;
        }
        builder.position_before(&snapshot.instruction(access));
        let is_store = snapshot.function.values[access].effect.is_store();
        let used =
            snapshot.instruction(access).get_operand(is_store.into()).and_then(|operand| operand.value());
        builder.build_store(variable, used.context("an access has no address")?)?;
        entrance.remembered.push((access, variable));
    }
    Ok(())
}

/// Returns the start of the step.
fn build_step(snapshot: &Snapshot, owner: LoopId, reentry: &Reentry, entrance: &Entrance) -> Result<Block> {
    // SAFETY: a live jump to the header.
    let guard = unsafe { shim::paa_mirror_header(entrance.jump.as_value_ref()) };
    let (head, preheader) = split_before(entrance.jump)?;
    seal::barrier_before(terminator(head)?);
    let common = reentry.common.iter().map(|&block| snapshot.block(block));
    let mut step: Vec<_> = [preheader].into_iter().chain(common).map(|block| block.as_mut_ptr()).collect();
    let (header, rare) = (step[1], rare_blocks(snapshot, owner, reentry));
    // SAFETY: live blocks, in the order that the shim wants. All three headers have the same phis.
    unsafe {
        shim::paa_clone_side_entered(step.as_mut_ptr(), step.len());
        step[1..].iter().for_each(|&block| shim::paa_redirect(block, step[1], guard));
        rare.for_each(|block| shim::paa_redirect(snapshot.block(block).as_mut_ptr(), header, guard));
        Block::new(step[0]).context("the step has no start")
    }
}

/// Makes a `copy`, preheader first, hand over to the `original` header after so many iterations. A
/// `counted_latch` can leave only in the last of them.
pub fn count_run(
    copy: &mut Vec<Block>,
    counted_latch: Option<Block>,
    original: Block,
    iterations: Int,
) -> Result<()> {
    let header = copy[1];
    let latch = match counted_latch {
        Some(latch) => latch,
        None => {
            let repeats = |block: &&Block| successors(**block).is_ok_and(|next| next.contains(&header));
            let latches: Vec<_> = copy[1..].iter().filter(repeats).map(Block::as_mut_ptr).collect();
            // SAFETY: live blocks, each with an edge to the header.
            let joined = unsafe {
                Block::new(shim::paa_join_latches(header.as_mut_ptr(), latches.as_ptr(), latches.len()))
            };
            copy.push(joined.context("a loop's back edges cannot be joined")?);
            copy[copy.len() - 1]
        }
    };
    // SAFETY: live blocks. The latch has the only back edge, and both headers have the same phis.
    unsafe {
        shim::paa_count_run(
            latch.as_mut_ptr(),
            header.as_mut_ptr(),
            original.as_mut_ptr(),
            iterations.as_value_ref(),
        )
    };
    Ok(())
}
