//! Checks our estimate of a copy against what LLVM makes of it.
//!
//! Estimates miss both ways. LLVM may vectorise the original with tests of its own, or fail to vectorise
//! the copy. And a value in a register may free far more than its load, such as a division.

use super::saving::LONG_RUN;
use super::verdict::decide;
use super::{Decision, Findings, LoopPlan, SitePlan};
use crate::analysis::{Benefit, Speculation};
use crate::config::Policy;
use crate::ir::{Function, LoopId};
use rustc_hash::FxHashMap;

/// A measured site is tried if saving this share of its work would repay it.
const HOPED_SHARE: f32 = 0.6;
/// How often an inner loop with no counts is taken to repeat.
const INNER_TRIPS: f32 = 16.0;
/// What a vectorised loop spends on each entry, and what it does when the run is too short for vectors.
const VECTOR_SET_UP: f32 = 14.0;
const VECTOR_TEST: f32 = 2.0;
/// The costs of shuffles and wide vectors run high. But LLVM vectorises only what it finds to be faster.
const MOST_VECTOR_SHARE: f32 = 0.75;
/// A copy that is re-entered leaves from several places, and may end with a jump that the trial does not see.
const JUMP_BACK: f32 = 1.0;
/// After a wide vector loop, LLVM puts one of about this many lanes.
const REMAINDER_LANES: f32 = 8.0;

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

pub trait Trial {
    /// What the loops of these sites would cost. It leaves the function as it is.
    fn costs(&self, sites: &[usize]) -> Costs;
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
            scalar + VECTOR_TEST / trips
        }
    }
}

pub fn check_against_llvm(findings: &Findings, sites: &mut [SitePlan], trial: &dyn Trial, policy: Policy) {
    let chosen: Vec<usize> =
        (0..sites.len()).filter(|&index| is_worth_trying(&sites[index], policy)).collect();
    if chosen.is_empty() {
        return;
    }
    let mut costs = trial.costs(&chosen);
    for [_, copy] in costs.values_mut().filter(|[original, copy]| original.lanes <= 1.0 && copy.lanes > 1.0) {
        // A vector loop that branches on each lane is no bargain.
        if copy.wide.unconditional == copy.wide.all {
            let all = copy.wide.all.min(MOST_VECTOR_SHARE * copy.scalar.all);
            copy.wide = Instructions { all, unconditional: all };
        }
    }
    for index in chosen {
        let measured = sites[index].measured();
        let SitePlan { candidate: Some(candidate), loops, .. } = &mut sites[index] else { continue };
        let Ok(Speculation { rewrite, .. }) = &findings.sites[index].speculation else { continue };
        if let Some([original, copy]) = costs.get_mut(&loops[0].name.number) {
            if rewrite.is_in_place {
                // LLVM's own test takes equal pointers for a conflict, and runs the scalar loop.
                original.lanes = 1.0;
            }
            if rewrite.reentry.is_some() {
                copy.scalar.all += JUMP_BACK;
                copy.scalar.unconditional += JUMP_BACK;
            }
        }
        // The inner loops of one that is re-entered lie on its rare paths.
        let loops = if rewrite.reentry.is_some() { &loops[..1] } else { loops };
        let found =
            revised(findings.function, candidate.benefit, candidate.verdict.iterations, loops, &costs);
        (candidate.benefit, candidate.tried) = (found.unwrap_or(candidate.benefit), found.is_some());
        if rewrite.reentry.is_some() {
            // Going in and out of such a copy costs more than its guard, so only a long run repays it.
            candidate.benefit.saved_per_iteration = 0.0;
        }
        candidate.verdict = candidate.verdict_with(measured, policy);
    }
}

fn is_worth_trying(site: &SitePlan, policy: Policy) -> bool {
    let (Some(candidate), Some(LoopPlan { measured, .. })) = (&site.candidate, site.loops.first()) else {
        return false;
    };
    let hoped = HOPED_SHARE * candidate.benefit.work_per_iteration;
    let at_best = Benefit { saved_per_iteration: hoped, saved_in_long_runs: hoped, ..candidate.benefit };
    let has_run = policy != Policy::Model && measured.is_some_and(|found| found.counts.entries > 0);
    candidate.is_speculated()
        || (has_run
            && decide(&at_best, &candidate.predicted, candidate.forecast, *measured, policy).decision
                == Decision::Speculate)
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
