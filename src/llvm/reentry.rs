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

use super::emit::{Entrance, Int};
use super::host::{Block, split_before, split_edges, successors};
use super::shim;
use super::snapshot::Snapshot;
use crate::analysis::Reentry;
use crate::ir::LoopId;
use anyhow::{Context as _, Result};
use inkwell::values::AsValueRef;

/// Builds the step, and returns its start. Code above the entrance now runs at each re-entry too.
pub fn open(snapshot: &Snapshot, owner: LoopId, reentry: &Reentry, entrance: Entrance) -> Result<Block> {
    // SAFETY: a live jump to the header.
    let guard = unsafe { shim::paa_mirror_header(entrance.jump.as_value_ref()) };
    let preheader = split_before(entrance.jump)?.1;
    let common = reentry.common.iter().map(|&block| snapshot.block(block));
    let mut step: Vec<_> = [preheader].into_iter().chain(common).map(|block| block.as_mut_ptr()).collect();
    let (header, all) = (step[1], &snapshot.function.loops[owner].blocks);
    let rare = all.iter().filter(|block| !reentry.common.contains(block));
    // SAFETY: live blocks, in the order that the shim wants. All three headers have the same phis.
    unsafe {
        shim::paa_clone_side_entered(step.as_mut_ptr(), step.len());
        step[1..].iter().for_each(|&block| shim::paa_redirect(block, step[1], guard));
        rare.for_each(|&block| shim::paa_redirect(snapshot.block(block).as_mut_ptr(), header, guard));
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
            let mut latches = copy[1..].to_vec();
            latches.retain(|&block| successors(block).is_ok_and(|next| next.contains(&header)));
            copy.push(split_edges(header, &latches)?);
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
