//! Finds where a run-time guard would make code faster, and what that guard must test.
//!
//! ```c
//! for (int i = 0; i < in->length; i++) out->data[i] = 0;
//! ```
//!
//! The byte store might change `in->length` or `out->data`, so LLVM reads both again every time.
//! They are *cells*: memory at an address that the loop does not change. Assuming that they keep
//! their values, the store covers `data[0..length]`. If that range misses both cells, then by
//! induction the assumption holds in every iteration:
//!
//! ```c
//! int length = in->length; char *data = out->data;
//! if (misses(data, length, &in->length) && misses(data, length, &out->data))
//!     for (int i = 0; i < length; i++) data[i] = 0;
//! else
//!     for (int i = 0; i < in->length; i++) out->data[i] = 0;
//! ```
//!
//! Nothing here sees a probability, a profile or LLVM.

mod benefit;
mod block;
mod budget;
mod cells;
mod checks;
#[cfg(test)]
mod exhaustive;
mod first;
mod fold;
mod fork;
mod in_place;
mod iteration;
mod loadable;
mod loops;
mod nest;
mod order;
mod range;
mod rare;
mod rows;
mod runs;
mod sinking;
mod site;
mod staging;
mod strategies;
mod survey;
pub mod term;
mod text;
mod trips;
mod version;

pub use site::*;
pub use survey::{SURVEYED_PAIRS, Survey, surveys};
pub use text::describe;
pub use version::*;

use crate::ir::{AliasFacts, BlockId, EntityRef, Function, LoopId};
use budget::Budget;

/// Counts are kept under this, so raising it discards every profile. Do so only if counts would mislead.
pub const VERSION: u64 = 2;
/// Loops and blocks with more instructions are skipped.
const MAX_REGION_INSTRUCTIONS: usize = 2000;
/// Loops with more loads and stores are skipped: their pairs grow as the square.
const MAX_ACCESSES: usize = 256;
/// A nest with more levels is guarded further in, if at all.
pub const MAX_DEPTH: usize = 8;
/// The most range pairs that one guard may test.
pub const MAX_PAIRS: usize = 21;
/// Later loops of a function are skipped.
pub const MAX_LOOPS: usize = 224;
/// Later straight-line runs of a function are skipped.
pub const MAX_RUNS: usize = 31;
/// The number under which a function's calls are counted, as if they were a site's entries.
pub const CALLS: u8 = (MAX_LOOPS + MAX_RUNS) as u8;

/// The function's loops and vectorisable blocks. A loop inside a guarded nest is part of that site.
///
/// The result depends on the IR alone, so a site keeps its number from one build to the next.
pub fn find_sites(function: &Function, facts: &dyn AliasFacts) -> Vec<Site> {
    let roots = function.loops.keys().filter(|&root| function.loops[root].parent.is_none());
    let budget = &Budget::of(function);
    let mut sites: Vec<Site> = roots.flat_map(|root| sites_of_nest(function, facts, root, budget)).collect();
    let guarded: Vec<Region> =
        sites.iter().filter(|site| site.version.is_ok()).map(|site| site.region).collect();
    let free = |&block: &BlockId| {
        !function.loops_around(block).any(|around| guarded.contains(&Region::Loop(around)))
    };
    let runs =
        function.blocks.keys().filter(free).filter_map(|block| block::site(function, facts, block, budget));
    sites.extend(
        runs.zip(MAX_LOOPS..MAX_LOOPS + MAX_RUNS)
            .map(|(run, number)| Site { number: Some(number as u8), ..run }),
    );
    sites
}

/// One guard outside a nest serves all of it if it frees everything that the inner guards would.
fn sites_of_nest(function: &Function, facts: &dyn AliasFacts, root: LoopId, budget: &Budget) -> Vec<Site> {
    let mut sites: Vec<Site> = function
        .inner_loops(root)
        .into_iter()
        .flat_map(|inner| sites_of_nest(function, facts, inner, budget))
        .collect();
    let mut outer = if root.index() < MAX_LOOPS {
        Site { number: Some(root.index() as u8), ..strategies::site(function, facts, root, budget) }
    } else {
        Site::refused(Region::Loop(root), Refusal::new(Obstacle::TooManySites))
    };
    if let Ok(version) = &outer.version {
        let inner: Vec<&Version> = sites
            .iter()
            .filter_map(|site| site.version.as_ref().ok())
            .filter(|inner| !inner.benefit.needs_profile)
            .collect();
        let covered = |access| version.moved_accesses().any(|moved| moved == access);
        // The inner loops of one that is re-entered lie on its rare paths.
        if inner.is_empty()
            || version.reentry.is_some()
            || (version.benefit.regular && inner.iter().all(|inner| inner.moved_accesses().all(covered)))
        {
            return vec![outer];
        }
        outer.version = Err(Refusal::new(Obstacle::InnerLoopsGuarded));
    }
    sites.push(outer);
    sites
}
