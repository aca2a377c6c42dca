//! Chooses the cells that a loop can keep in registers, and builds the guard that permits it.
//!
//! Every invariant address starts as a cell. One that cannot be protected, or that the guard may
//! not read, is rejected and the loop is evaluated again, since other ranges may have rested on it.

use super::budget::Budget;
use super::cells::{Candidate, Rejection, candidates, protect};
use super::checks::Checks;
use super::iteration::{Assumptions, Iteration};
use super::nest::Nest;
use super::range::{Ranges, joined};
use super::runs::Decided;
use super::site::*;
use super::staging::{Avoided, Staged};
use super::term::{TermId, Terms};
use super::trips::Trips;
use super::version::*;
use super::{MAX_ACCESSES, MAX_DEPTH, MAX_PAIRS, MAX_REGION_INSTRUCTIONS};
use super::{benefit, first, fork, rare, runs, sinking, staging};
use crate::ir::{AliasFacts, Binary, BlockId, Effect, Function, LoopId, Pragma, ValueId};

const MAX_ATTEMPTS: usize = 8;
/// A longer guard would never repay itself, and is slow to compile.
const MAX_GUARD_TERMS: usize = 1000;

enum Attempt {
    Done(Box<Version>),
    Retry(Vec<Rejection>),
    Stop(Obstacle),
}

/// How the guard may come to read cells that the loop is not sure to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    None,
    /// It waits for an iteration whose header shows that it will read them.
    Foresees,
    /// It waits until an iteration has read them.
    Remembers,
}

pub struct Search {
    pub result: Result<Version, Refusal>,
    /// Whether a cell was lost because the guard might not read it.
    pub lost_a_load: bool,
}

/// Why the loop is not worth looking into, if it is not.
pub fn out_of_reach(function: &Function, root: LoopId, budget: &Budget) -> Option<Obstacle> {
    let accesses = function.loop_instructions(root).filter(|&id| function.values[id].effect != Effect::None);
    let mut blocks = function.loops[root].blocks.iter();
    let depth = |block| function.loops_around(block).take_while(|&around| around != root).count() + 1;
    if Region::Loop(root).size(function) > MAX_REGION_INSTRUCTIONS || accesses.count() > MAX_ACCESSES {
        Some(Obstacle::TooLarge)
    } else if blocks.clone().any(|&block| depth(block) > MAX_DEPTH) {
        Some(Obstacle::TooDeep)
    } else if blocks.any(|&block| function.is_under_vector_pragma(block)) {
        Some(Obstacle::Pragma)
    } else {
        budget.is_spent().then_some(Obstacle::OverBudget)
    }
}

pub fn search(nest: &Nest, facts: &dyn AliasFacts, terms: &mut Terms, patience: Patience) -> Search {
    let mut assumptions = Assumptions::default();
    let mut refusals: Vec<Refusal> = Vec::new();
    let mut result = Err(Refusal::new(Obstacle::Unsettled));
    for _ in 0..MAX_ATTEMPTS {
        let Some(iteration) = Iteration::evaluate(nest, terms, &mut assumptions) else { break };
        let mut ranges = Ranges::new(nest, &iteration, terms, Vec::new());
        result = match attempt(&mut ranges, facts, &assumptions, patience) {
            Attempt::Done(version) => Ok(*version),
            Attempt::Stop(Obstacle::NothingReloaded) if !refusals.is_empty() => Err(refusals[0]),
            Attempt::Stop(obstacle) => Err(Refusal::new(obstacle)),
            Attempt::Retry(rejections) => {
                refusals.extend(rejections.iter().map(|rejection| rejection.refusal));
                assumptions.rejected.extend(rejections.iter().map(|rejection| rejection.cell));
                continue;
            }
        };
        break;
    }
    let lost_a_load = refusals.iter().any(|refusal| refusal.obstacle == Obstacle::UncertainLoad);
    Search { result, lost_a_load }
}

fn attempt(
    ranges: &mut Ranges,
    facts: &dyn AliasFacts,
    assumptions: &Assumptions,
    patience: Patience,
) -> Attempt {
    let nest = ranges.nest;
    // First, since a run bounds every range.
    let decided = if nest.is_reentered { runs::plan(ranges) } else { Decided::default() };
    let (mut candidates, mut rejections) = candidates(ranges, facts, assumptions);
    let has_row = sinking::has_row(nest);
    let gains_anyway = nest.is_reentered && (decided.run.is_some() || !candidates.is_empty());
    if !has_row && !gains_anyway && !candidates.iter().any(|candidate| candidate.is_reloaded) {
        return Attempt::Stop(Obstacle::NothingReloaded);
    }
    let mut checks = Checks::default();
    for candidate in &mut candidates {
        match protect(ranges, candidate) {
            Ok(spans) => {
                spans.into_iter().for_each(|span| checks.require(candidate.span.clone(), span, ranges.terms))
            }
            Err(rejection) => rejections.push(rejection),
        }
        if checks.count() > 4 * MAX_PAIRS {
            return Attempt::Stop(Obstacle::TooManyPairs);
        }
    }
    if !rejections.is_empty() {
        return Attempt::Retry(rejections);
    }
    let awaited = (patience == Patience::Foresees).then(|| first::awaited(ranges, facts)).flatten();
    let foreseen = first::rare_paths(ranges).into_iter().chain(awaited).collect();
    let staged = staging::stage_loads(ranges, facts, &candidates, foreseen, patience == Patience::Remembers);
    let Staged { mut conditions, agreements, remembered } = match staged {
        Ok(staged) => staged,
        Err(rejections) => return Attempt::Retry(rejections),
    };
    let mut edits = Vec::new();
    if has_row || checks.count() > 0 {
        edits.extend(sinking::groups(ranges, facts, &candidates, &mut checks).into_iter().map(Edit::Sink));
    }
    if checks.count() == 0 && !gains_anyway {
        return Attempt::Stop(Obstacle::NothingReloaded);
    }
    let fork = fork::find(ranges, &candidates);
    let (mut needs, pairs) = checks.finish(ranges.terms);
    if pairs.len() > MAX_PAIRS {
        return Attempt::Stop(Obstacle::TooManyPairs);
    }
    needs.extend(agreements.into_iter().chain(decided.needs));
    for innermost in nest.innermost_loops() {
        if let Some(Trips { hidden_count: Some(count), exit, repeats, .. }) = ranges.trips(innermost) {
            needs = joined(needs, &repeats.needs);
            edits.push(Edit::Count(Counter { owner: innermost, exit, repeats: count }));
        }
    }
    edits.extend(fork.map(Edit::Fork).into_iter().chain(decided.edges.into_iter().map(Edit::Decide)));
    edits.extend(decided.run.map(Edit::Run));
    conditions.extend(needs.into_iter().filter(|&need| !ranges.terms.is_true(need)).map(Condition::Holds));
    conditions.extend(pairs.into_iter().map(Condition::Apart));
    let mut version = Version { conditions, edits, ..Version::default() };
    if ranges.terms.reachable(version.tests()).len() > MAX_GUARD_TERMS {
        return Attempt::Stop(Obstacle::TooManyPairs);
    }
    let awaited = awaited.filter(|found| version.tests().any(|test| test == found.condition));
    version.reentry = nest.is_reentered.then(|| reentry(ranges, &mut candidates, awaited, remembered));
    Attempt::Done(Box::new(complete(ranges, candidates, version)))
}

/// A guard that waits also shows which cells the first iteration stores to.
fn reentry(
    ranges: &mut Ranges,
    candidates: &mut [Candidate],
    awaited: Option<Avoided>,
    remembered: Vec<ValueId>,
) -> Reentry {
    let (nest, function) = (ranges.nest, ranges.nest.function);
    if let Some(awaited) = awaited {
        for Candidate { cell, .. } in candidates {
            let stores = cell.accesses.iter().filter(|&&id| function.values[id].effect.is_store());
            let blocks: Vec<BlockId> = stores.map(|&store| function.block_of(store)).collect();
            cell.is_surely_stored = nest.must_reach(&blocks, &[awaited.edge]);
        }
    }
    let have_run: Vec<TermId> =
        remembered.iter().map(|&access| staging::has_run(ranges.terms, access)).collect();
    let all_have_run = have_run.into_iter().reduce(|all, one| ranges.terms.binary(Binary::And, all, one));
    let taken = nest.rare_exits().filter(|&edge| !rare::is_never_taken(function, edge));
    let mut rare: Vec<BlockId> = taken.map(|edge| edge.to).collect();
    rare.sort_unstable();
    rare.dedup();
    let awaited = all_have_run.or(awaited.map(|found| found.condition));
    Reentry { common: nest.blocks.clone(), rare, awaited, remembered }
}

/// Adds the cells, the hints for LLVM, and the estimates.
fn complete(ranges: &mut Ranges, candidates: Vec<Candidate>, mut version: Version) -> Version {
    let nest = ranges.nest;
    let vector_loops = benefit::vector_loops(ranges, &candidates, &version);
    version.length = benefit::length(ranges, &version);
    version.benefit = benefit::of_loop(ranges, &candidates, &version, &vector_loops);
    version.benefit.needs_profile = !rare::look_rare(ranges);

    let is_unrolled = |&header: &BlockId| {
        let headed = nest.function.loop_headed_by(header);
        headed.is_some_and(|id| nest.function.loops[id].pragma == Some(Pragma::Unroll))
    };
    let unrolled = nest.blocks.iter().copied().filter(is_unrolled).flat_map(|header| nest.latches(header));
    let tight = vector_loops.iter().filter_map(|&inner| nest.only_latch(inner));
    let cells = candidates.into_iter().map(|found| Edit::Keep(found.cell));
    version
        .edits
        .splice(..0, cells.chain(unrolled.map(Edit::DropUnrollPragma)).chain(tight.map(Edit::Align)));
    version
}
