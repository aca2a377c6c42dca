//! Gives a copy of a loop no fact that its guard did not prove.
//!
//! A copy is easier to optimise than its original. LLVM then gets to use facts that it holds to be true,
//! and that valid programs break:
//!
//! | LLVM believes that | and so might | A sealed copy has |
//! |---|---|---|
//! | Accesses of two types never meet | Move a store past an earlier access of another type | No types |
//! | A variable or a reference can always be read | Read freed or protected memory ahead of its test | Pointers of unknown extent |
//! | Arithmetic on constants may be done in any way | Fuse `a * b + c`, or turn `pow(x, -1)` into `1 / x` | The processor's own operations |
//! | A callee that takes a lock touches only the lock | Carry a value in memory across that call | A barrier at each end |

use super::host::{Block, Instruction, split_edges, successors, terminator};
use super::shim;
use anyhow::Result;
use inkwell::values::AsValueRef;

/// Returns the barrier, which costs no instruction.
pub fn barrier_before(point: Instruction) -> Instruction {
    // SAFETY: a live instruction, which callers take from below the block's phis.
    unsafe { Instruction::new(shim::paa_add_barrier(point.as_value_ref())) }
}

/// Puts a new block on the edges to each place where the region can be left, and returns their jumps.
pub fn split_exits(region: &[Block]) -> Result<Vec<Instruction>> {
    let mut exits: Vec<(Block, Vec<Block>)> = Vec::new();
    for &block in region {
        for target in successors(block)?.into_iter().filter(|target| !region.contains(target)) {
            match exits.iter_mut().find(|exit| exit.0 == target) {
                Some((_, sources)) if sources.contains(&block) => {}
                Some((_, sources)) => sources.push(block),
                None => exits.push((target, vec![block])),
            }
        }
    }
    exits.into_iter().map(|(target, sources)| terminator(split_edges(target, &sources)?)).collect()
}

/// The `region` starts with a block that is its only way in. The barrier at that end is the caller's, since it
/// must come before the guard. This may split the region's blocks.
pub fn seal(region: &[Block], exits: &[Instruction]) {
    for &exit in exits {
        barrier_before(exit);
    }
    let blocks: Vec<_> = region.iter().map(Block::as_mut_ptr).collect();
    // SAFETY: live blocks, and a slice with its length.
    unsafe { shim::paa_withdraw_facts(blocks.as_ptr(), blocks.len(), blocks.len() > 2) }
}
