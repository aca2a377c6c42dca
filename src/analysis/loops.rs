//! Chooses the cells that a loop can keep in registers, and builds the guard that permits it.
//!
//! Every invariant address starts as a cell. One that cannot be protected, or that the guard may
//! not read, is rejected and the loop is evaluated again, since other ranges may have rested on it.

use super::budget::Budget;
use super::cells::{Rejection, candidates, protect};
use super::checks::Checks;
use super::iteration::{Assumptions, Iteration};
use super::nest::Nest;
use super::range::{Ranges, joined};
use super::site::*;
use super::term::Terms;
use super::trips::Trips;
use super::{
    MAX_ACCESSES, MAX_DEPTH, MAX_PAIRS, MAX_REGION_INSTRUCTIONS, benefit, fork, order, sinking, staging,
};
use crate::ir::{AliasFacts, Effect, Function, LoopId, Pragma, ValueId};

const MAX_ATTEMPTS: usize = 8;
/// A longer guard would never repay itself, and is slow to compile.
const MAX_GUARD_TERMS: usize = 1000;

enum Attempt {
    Done(Box<Speculation>),
    Retry(Vec<Rejection>),
    Stop(Obstacle),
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

pub fn site(function: &Function, facts: &dyn AliasFacts, root: LoopId, budget: &Budget) -> Site {
    let region = Region::Loop(root);
    if let Some(obstacle) = out_of_reach(function, root, budget) {
        return Site::refused(region, Refusal::new(obstacle));
    }
    let Some(nest) = Nest::new(function, root, budget) else {
        return Site::refused(region, Refusal::new(Obstacle::IrregularControl));
    };
    let mut site =
        Site { terms: Terms::on(budget), ..Site::refused(region, Refusal::new(Obstacle::Unsettled)) };
    let mut assumptions = Assumptions::default();
    let mut first_refusal = None;
    for _ in 0..MAX_ATTEMPTS {
        let Some(iteration) = Iteration::evaluate(&nest, &mut site.terms, &mut assumptions) else { break };
        let mut ranges = Ranges::new(&nest, &iteration, &mut site.terms, Vec::new());
        if first_refusal.is_none() {
            site.trip_count = benefit::trip_count(&mut ranges, facts);
        }
        if let Some(refusal) = barrier(&nest, &iteration) {
            site.speculation = Err(refusal);
            break;
        }
        match attempt(&mut ranges, facts, &assumptions) {
            Attempt::Done(speculation) => site.speculation = Ok(*speculation),
            Attempt::Stop(Obstacle::NothingReloaded) => {
                site.speculation = Err(first_refusal.unwrap_or(Refusal::new(Obstacle::NothingReloaded)))
            }
            Attempt::Stop(obstacle) => site.speculation = Err(Refusal::new(obstacle)),
            Attempt::Retry(rejections) => {
                first_refusal.get_or_insert(rejections[0].refusal);
                assumptions.rejected.extend(rejections.iter().map(|rejection| rejection.cell));
                continue;
            }
        }
        break;
    }
    if budget.is_spent() { Site::refused(region, Refusal::new(Obstacle::OverBudget)) } else { site }
}

fn barrier(nest: &Nest, iteration: &Iteration) -> Option<Refusal> {
    let values = &nest.function.values;
    let (culprit, kind) = nest.instructions().find_map(|id| match values[id].effect {
        Effect::Barrier(kind) => Some((id, kind)),
        _ => None,
    })?;
    let reloaded =
        iteration.cell_accesses.iter().map(|access| access.0).rfind(|&id| values[id].effect.is_load());
    Some(Refusal { obstacle: Obstacle::Barrier(kind), culprit: Some(culprit), reloaded })
}

fn attempt(ranges: &mut Ranges, facts: &dyn AliasFacts, assumptions: &Assumptions) -> Attempt {
    let (mut candidates, mut rejections) = candidates(ranges, facts, assumptions);
    let has_row = sinking::has_row(ranges.nest);
    if !has_row && !candidates.iter().any(|candidate| candidate.is_reloaded) {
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
    let (stages, agreements) = match staging::stage_loads(ranges, facts, &candidates) {
        Ok(staged) => staged,
        Err(rejections) => return Attempt::Retry(rejections),
    };
    let may_sink = has_row || checks.count() > 0;
    let sunk = if may_sink { sinking::groups(ranges, facts, &candidates, &mut checks) } else { Vec::new() };
    if checks.count() == 0 {
        return Attempt::Stop(Obstacle::NothingReloaded);
    }
    let mut rewrite = Rewrite { sunk, fork: fork::find(ranges, &candidates), ..Rewrite::default() };
    let (mut needs, pairs) = checks.finish(ranges.terms);
    if pairs.len() > MAX_PAIRS {
        return Attempt::Stop(Obstacle::TooManyPairs);
    }
    needs.extend(agreements);
    for innermost in ranges.nest.innermost_loops() {
        if let Some(Trips { hidden_count: Some(count), exit, repeats, .. }) = ranges.trips(innermost) {
            needs = joined(needs, &repeats.needs);
            rewrite.counters.push(Counter { owner: innermost, exit, repeats: count });
        }
    }
    needs.retain(|&need| !ranges.terms.is_true(need));
    let guard = Guard { stages, needs, pairs };
    if ranges.terms.reachable(guard.conditions()).len() > MAX_GUARD_TERMS {
        return Attempt::Stop(Obstacle::TooManyPairs);
    }
    let vector_loops = benefit::vector_loops(ranges, &candidates, rewrite.fork.is_some());
    rewrite.tight_latches = vector_loops.iter().filter_map(|&inner| ranges.nest.only_latch(inner)).collect();
    let benefit = benefit::of_loop(ranges, &candidates, &guard, &rewrite, &vector_loops);
    rewrite.cells = candidates.into_iter().map(|found| found.cell).collect();
    let (nest, function) = (ranges.nest, ranges.nest.function);
    let is_promoted = |id: &ValueId| {
        rewrite.cells.iter().any(|cell| cell.keeping == Keeping::Promoted && cell.accesses.contains(id))
    };
    let in_memory = nest.instructions().filter(|id| !is_promoted(id));
    rewrite.untyped = order::untyped_stores(function, facts, in_memory, &nest.budget);
    let unrolled = nest.blocks.iter().filter(|&&block| {
        function
            .loop_headed_by(block)
            .is_some_and(|headed| function.loops[headed].pragma == Some(Pragma::Unroll))
    });
    rewrite.unrolled_latches = unrolled.flat_map(|&header| nest.latches(header)).collect();
    Attempt::Done(Box::new(Speculation { guard, rewrite, benefit }))
}
