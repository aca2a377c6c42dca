//! Checks our estimate of a copy against what LLVM makes of it.
//!
//! Estimates miss both ways. LLVM may vectorise the original with tests of its own, or fail to vectorise
//! the copy. And a value in a register may free far more than its load, such as a division.

use super::LoopPlan;
use super::constants::*;
use super::outlook::{Outlook, Source};
use crate::analysis::{Benefit, Edit, Version};
use crate::ir::{Function, LoopId};
use rustc_hash::FxHashMap;

/// For one iteration of the source.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Instructions {
    /// With LLVM's guess at each branch.
    pub all: f32,
    /// Those that run whichever way the branches go. With branch counts there is no guess, and this is `all`.
    pub unconditional: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LoopCost {
    pub scalar: Instructions,
    /// In the vector loop, if `lanes` is over one.
    pub wide: Instructions,
    pub lanes: f32,
}

type Part = fn(Instructions) -> f32;

/// For each loop that LLVM kept, and each straight-line run, by its number: the original, and the copy.
pub type Costs = FxHashMap<u8, [LoopCost; 2]>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Processor {
    AsBuilt,
    /// As in a clone.
    WithAvx2,
}

pub trait Trial {
    /// What the loops of these sites would cost. It leaves the function as it is.
    fn costs(&self, sites: &[usize], processor: Processor) -> Costs;
}

impl LoopCost {
    fn at(self, trips: f32, part: Part) -> f32 {
        let (scalar, wide) = (part(self.scalar), part(self.wide));
        let leftover = (scalar - wide) * self.lanes.min(REMAINDER_LANES) / 2.0;
        if self.lanes <= 1.0 {
            scalar
        } else if trips >= self.lanes.min(LONG_RUN) {
            wide + (VECTOR_SET_UP + leftover) / trips
        } else {
            scalar + TEST / trips
        }
    }
}

/// The `benefit` with LLVM's costs in it, if there are any. `loops` are those of the site.
pub fn priced(
    function: &Function,
    version: &Version,
    benefit: Benefit,
    outlook: &Outlook,
    loops: &[LoopPlan],
    costs: &Costs,
) -> Option<Benefit> {
    // The inner loops of one that is re-entered lie on its rare paths.
    let loops = if version.reentry.is_some() { &loops[..1] } else { loops };
    let corrected =
        |own: &LoopPlan| Some((own.name.number, corrected(version, *costs.get(&own.name.number)?)));
    let costs: Costs = loops.iter().filter_map(corrected).collect();
    let trips = if outlook.long_chance.is_some() { GAMBLED_RUN } else { outlook.iterations };
    let mut benefit = revised(function, benefit, trips, loops, &costs)?;
    if version.reentry.is_some() {
        // Going in and out of such a copy costs more than its guard, so only a long run repays it.
        benefit.saved_per_iteration = 0.0;
    }
    if version.waits() && outlook.source == Source::Counts && outlook.waiting < 1.0 {
        // It seldom waits, so the branch that it waits for usually goes the way that saves.
        benefit.saved_conditionally = 0.0;
    }
    Some(benefit)
}

/// Adds what LLVM's costs leave out.
fn corrected(version: &Version, [mut original, mut copy]: [LoopCost; 2]) -> [LoopCost; 2] {
    if version.fork().is_some() {
        // What the copy always runs lies behind the fork's branch in the original, which runs it just as surely.
        original.scalar.unconditional = original.scalar.unconditional.max(copy.scalar.unconditional);
    }
    if original.lanes <= 1.0 && copy.lanes > 1.0 {
        let Instructions { all, unconditional } = copy.wide;
        let all = if unconditional < all {
            BRANCHING_LANES * all
        } else {
            all.min(MOST_VECTOR_SHARE * copy.scalar.all)
        };
        // The runs may all take the side of a fork that stays scalar.
        let unconditional = if version.fork().is_some() { all.max(copy.scalar.unconditional) } else { all };
        copy.wide = Instructions { all, unconditional };
    }
    if version.has(|edit| matches!(edit, Edit::AssumeIndependent)) {
        // LLVM's own test takes equal pointers for a conflict, and runs the scalar loop.
        original.lanes = 1.0;
    }
    if version.reentry.is_some() {
        copy.scalar.all += JUMP_BACK;
        copy.scalar.unconditional += JUMP_BACK;
    }
    [original, copy]
}

/// `None` if LLVM replaced a loop altogether, as by a call of `memset`.
fn revised(
    function: &Function,
    benefit: Benefit,
    trips: f32,
    loops: &[LoopPlan],
    costs: &Costs,
) -> Option<Benefit> {
    let recent =
        |own: &LoopPlan| own.measured.map(|found| found.counts.recent).filter(|recent| recent.iterations > 0);
    let depth = |id: LoopId| function.loops_around(function.loops[id].header).count() as i32;
    let (root, inner) = loops.split_first()?;
    let [original, copy] = *costs.get(&root.name.number)?;
    let (all, unconditional): (Part, Part) = (|own| own.all, |own| own.unconditional);
    let (mut inner_work, mut inner_saved, mut inner_sure) = (0.0, 0.0, 0.0);
    for own in inner {
        let (weight, trips) = match (recent(root), recent(own)) {
            (Some(root), Some(own)) => (
                own.iterations as f32 / root.iterations as f32,
                own.iterations as f32 / own.entries.max(1) as f32,
            ),
            (Some(_), None) if own.measured.is_some_and(|found| found.counts.runs > 0) => continue,
            _ => (INNER_TRIPS.powi(depth(own.id?) - depth(root.id?)), INNER_TRIPS * LONG_RUN),
        };
        let [original, copy] = *costs.get(&own.name.number)?;
        inner_work += weight * original.at(trips, all);
        inner_saved += weight * (original.at(trips, all) - copy.at(trips, all));
        inner_sure += weight * (original.at(trips, unconditional) - copy.at(trips, unconditional));
    }
    let saved_at = |trips: f32| inner_saved + original.at(trips, all) - copy.at(trips, all);
    let sure =
        inner_sure + original.at(trips.max(1.0), unconditional) - copy.at(trips.max(1.0), unconditional);
    let (short, long) =
        if trips >= LONG_RUN { (LONG_RUN / 2.0, trips) } else { (trips.max(1.0), LONG_RUN * LONG_RUN) };
    Some(Benefit {
        work_per_iteration: inner_work + original.at(trips.max(1.0), all),
        saved_conditionally: (saved_at(trips.max(1.0)) - sure).max(0.0),
        saved_per_iteration: saved_at(short),
        saved_in_long_runs: saved_at(long),
        ..benefit
    })
}
