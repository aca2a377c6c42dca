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
use super::rare::Breadth;
use super::site::*;
use super::staging::Staged;
use super::term::{TermId, Terms};
use super::trips::Trips;
use super::{MAX_ACCESSES, MAX_DEPTH, MAX_PAIRS, MAX_REGION_INSTRUCTIONS};
use super::{benefit, first, fork, in_place, rare, rows, runs, sinking, staging};
use crate::ir::{AliasFacts, Binary, BlockId, Effect, Function, LoopId, Pragma, ValueId};
use rustc_hash::FxHashSet;

/// A copy that saves this share of its loop is not worth narrowing.
const GOOD_SHARE: f32 = 0.2;
const MAX_ATTEMPTS: usize = 8;
/// A longer guard would never repay itself, and is slow to compile.
const MAX_GUARD_TERMS: usize = 1000;

enum Attempt {
    Done(Box<Speculation>),
    Retry(Vec<Rejection>),
    Stop(Obstacle),
}

/// How the guard may come to read cells that the loop is not sure to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Patience {
    None,
    /// It waits for an iteration whose header shows that it will read them.
    Foresees,
    /// It waits until an iteration has read them.
    Remembers,
}

struct Search {
    result: Result<Speculation, Refusal>,
    /// Whether a cell was lost because the guard might not read it.
    lost_a_load: bool,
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
    if let Some(iteration) = Iteration::evaluate(&nest, &mut site.terms, &mut Assumptions::default()) {
        let found = barrier(&nest, &iteration).map_or_else(|| whole(&nest, facts, &mut site.terms), Err);
        let found = found.or_else(|refusal| around_calls(&nest, facts, &mut site.terms).ok_or(refusal));
        site.speculation = on_usual_path(&nest, facts, &mut site.terms, &found).map_or(found, Ok);
    }
    if budget.is_spent() { Site::refused(region, Refusal::new(Obstacle::OverBudget)) } else { site }
}

fn whole(nest: &Nest, facts: &dyn AliasFacts, terms: &mut Terms) -> Result<Speculation, Refusal> {
    let Search { result, lost_a_load } = search(nest, facts, terms, Patience::None);
    result.or_else(|refusal| {
        let may_wait = lost_a_load && !hides_other_sites(nest);
        let nest = may_wait.then(|| reentered(nest, FxHashSet::default())).flatten().ok_or(refusal)?;
        let mut found =
            patiently(&nest, facts, terms, None).filter(|own| !own.guard.pairs.is_empty()).ok_or(refusal)?;
        // If the awaited iteration never comes, nothing is gained, and LLVM may have vectorised the original.
        found.benefit.needs_profile = true;
        Ok(found)
    })
}

/// The way of waiting that keeps the most cells in registers, if it beats the `best` so far.
fn patiently(
    nest: &Nest,
    facts: &dyn AliasFacts,
    terms: &mut Terms,
    mut best: Option<Speculation>,
) -> Option<Speculation> {
    for patience in [Patience::Foresees, Patience::Remembers] {
        let Search { result, lost_a_load } = search(nest, facts, terms, patience);
        best = result.into_iter().chain(best).max_by_key(|found| found.rewrite.cells.len());
        if !lost_a_load {
            break;
        }
    }
    best
}

fn around_calls(whole: &Nest, facts: &dyn AliasFacts, terms: &mut Terms) -> Option<Speculation> {
    let effect = |id: ValueId| whole.function.values[id].effect;
    whole.instructions().find(|&id| matches!(effect(id), Effect::Barrier(_) | Effect::Unbounded))?;
    around(whole, rare::blocks(whole, Breadth::All)?, facts, terms)
}

/// Leaves out the special cases too, if that frees much more than was `found` with them.
fn on_usual_path(
    whole: &Nest,
    facts: &dyn AliasFacts,
    terms: &mut Terms,
    found: &Result<Speculation, Refusal>,
) -> Option<Speculation> {
    let share = |own: &Speculation| own.benefit.saved_in_long_runs / own.benefit.work_per_iteration;
    let so_far = match found {
        Ok(own) => Some(share(own)).filter(|&share| share < GOOD_SHARE)?,
        Err(refusal) => (refusal.obstacle != Obstacle::NothingReloaded).then_some(0.0)?,
    };
    let rare = rare::blocks(whole, Breadth::Usual).filter(|_| !hides_other_sites(whole))?;
    if rare::blocks(whole, Breadth::All).is_some_and(|tried| tried == rare) {
        return None;
    }
    let mut narrow = around(whole, rare, facts, terms).filter(|own| share(own) > 2.0 * so_far)?;
    // A special case need not be rare.
    narrow.benefit.needs_profile = true;
    Some(narrow)
}

fn around(
    whole: &Nest,
    rare: FxHashSet<BlockId>,
    facts: &dyn AliasFacts,
    terms: &mut Terms,
) -> Option<Speculation> {
    let nest = reentered(whole, rare)?;
    let Search { result, lost_a_load } = search(&nest, facts, terms, Patience::None);
    let best = if lost_a_load { patiently(&nest, facts, terms, result.ok()) } else { result.ok() }?;
    (!best.benefit.needs_profile || !hides_other_sites(&nest)).then_some(best)
}

/// A loop with a pragma keeps its shape, since LLVM would warn about the loop around it.
fn reentered<'f>(whole: &Nest<'f>, rare: FxHashSet<BlockId>) -> Option<Nest<'f>> {
    let has_pragma = whole.function.loops[whole.root].pragma.is_some();
    (!has_pragma).then(|| Nest::reentered(whole.function, whole.root, rare, &whole.budget))?
}

/// Whether the loop holds inner loops or rows, which are no sites once it is a candidate itself.
fn hides_other_sites(nest: &Nest) -> bool {
    let (function, mut blocks) = (nest.function, nest.function.loops[nest.root].blocks.iter());
    !function.inner_loops(nest.root).is_empty() || blocks.any(|&block| rows::lanes(function, block).is_some())
}

fn search(nest: &Nest, facts: &dyn AliasFacts, terms: &mut Terms, patience: Patience) -> Search {
    let mut assumptions = Assumptions::default();
    let mut refusals: Vec<Refusal> = Vec::new();
    let mut result = Err(Refusal::new(Obstacle::Unsettled));
    for _ in 0..MAX_ATTEMPTS {
        let Some(iteration) = Iteration::evaluate(nest, terms, &mut assumptions) else { break };
        let mut ranges = Ranges::new(nest, &iteration, terms, Vec::new());
        result = match attempt(&mut ranges, facts, &assumptions, patience) {
            Attempt::Done(speculation) => Ok(*speculation),
            Attempt::Stop(Obstacle::NothingReloaded) if !refusals.is_empty() => Err(refusals[0]),
            Attempt::Stop(Obstacle::NothingReloaded) if !nest.is_reentered => {
                in_place::speculation(&mut ranges, facts).ok_or(Refusal::new(Obstacle::NothingReloaded))
            }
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

fn barrier(nest: &Nest, iteration: &Iteration) -> Option<Refusal> {
    let values = &nest.function.values;
    let (culprit, kind) = nest.instructions().find_map(|id| match values[id].effect {
        Effect::Barrier(kind) => Some((id, kind)),
        _ => None,
    })?;
    let object = |pointer: ValueId| nest.function.base_and_offset(pointer).0;
    let calls = nest.instructions().filter(|&id| matches!(values[id].effect, Effect::Barrier(_)));
    let passed: Vec<ValueId> =
        calls.flat_map(|call| values[call].operands.iter().map(|&argument| object(argument))).collect();
    // A callee that is given the object is likely to change it.
    let is_only_read = |&&(access, cell): &&(ValueId, TermId)| {
        !passed.contains(&object(values[access].operands[0]))
            && iteration.cell_accesses.iter().all(|other| other.1 != cell || values[other.0].effect.is_load())
    };
    let reloaded = iteration.cell_accesses.iter().rfind(is_only_read).map(|access| access.0);
    Some(Refusal { culprit: Some(culprit), reloaded, ..Refusal::new(Obstacle::Barrier(kind)) })
}

fn attempt(
    ranges: &mut Ranges,
    facts: &dyn AliasFacts,
    assumptions: &Assumptions,
    patience: Patience,
) -> Attempt {
    let nest = ranges.nest;
    // First, since a run bounds every range.
    let (reentry, decisions) = nest.is_reentered.then(|| runs::plan(ranges)).unzip();
    let mut rewrite = Rewrite { reentry, ..Rewrite::default() };
    let (mut candidates, mut rejections) = candidates(ranges, facts, assumptions);
    let has_row = sinking::has_row(nest);
    let gains_anyway = nest.is_reentered && (rewrite.run().is_some() || !candidates.is_empty());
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
    let Staged { stages, agreements, remembered } = match staged {
        Ok(staged) => staged,
        Err(rejections) => return Attempt::Retry(rejections),
    };
    if has_row || checks.count() > 0 {
        rewrite.sunk = sinking::groups(ranges, facts, &candidates, &mut checks);
    }
    if checks.count() == 0 && !gains_anyway {
        return Attempt::Stop(Obstacle::NothingReloaded);
    }
    rewrite.fork = fork::find(ranges, &candidates);
    let (mut needs, pairs) = checks.finish(ranges.terms);
    if pairs.len() > MAX_PAIRS {
        return Attempt::Stop(Obstacle::TooManyPairs);
    }
    needs.extend(agreements.into_iter().chain(decisions.into_iter().flatten()));
    for innermost in nest.innermost_loops() {
        if let Some(Trips { hidden_count: Some(count), exit, repeats, .. }) = ranges.trips(innermost) {
            needs = joined(needs, &repeats.needs);
            rewrite.counters.push(Counter { owner: innermost, exit, repeats: count });
        }
    }
    needs.retain(|&need| !ranges.terms.is_true(need));
    let guard = Guard { stages, needs, pairs, ..Guard::default() };
    if ranges.terms.reachable(guard.conditions()).len() > MAX_GUARD_TERMS {
        return Attempt::Stop(Obstacle::TooManyPairs);
    }
    let is_tested = |condition: TermId| guard.conditions().any(|tested| tested == condition);
    if let (Some(reentry), Some(awaited)) =
        (&mut rewrite.reentry, awaited.filter(|found| is_tested(found.condition)))
    {
        reentry.awaited = Some(awaited.condition);
        for Candidate { cell, .. } in &mut candidates {
            let stores = cell.accesses.iter().filter(|&&id| nest.function.values[id].effect.is_store());
            let blocks: Vec<BlockId> = stores.map(|&store| nest.function.block_of(store)).collect();
            cell.is_surely_stored = nest.must_reach(&blocks, &[awaited.edge]);
        }
    }
    if !remembered.is_empty() {
        let reentry = rewrite.reentry.as_mut().expect("only a loop that is re-entered remembers");
        let have_run: Vec<TermId> =
            remembered.iter().map(|&access| staging::has_run(ranges.terms, access)).collect();
        reentry.awaited = have_run.into_iter().reduce(|all, one| ranges.terms.binary(Binary::And, all, one));
        reentry.remembered = remembered;
    }
    Attempt::Done(Box::new(complete(ranges, candidates, guard, rewrite)))
}

/// Adds what the guard does not depend on.
fn complete(
    ranges: &mut Ranges,
    candidates: Vec<Candidate>,
    mut guard: Guard,
    mut rewrite: Rewrite,
) -> Speculation {
    let (nest, function) = (ranges.nest, ranges.nest.function);
    let vector_loops = benefit::vector_loops(ranges, &candidates, &rewrite);
    rewrite.tight_latches = vector_loops.iter().filter_map(|&inner| nest.only_latch(inner)).collect();
    guard.length = benefit::length(ranges, &guard, &rewrite);
    let mut benefit = benefit::of_loop(ranges, &candidates, &guard, &rewrite, &vector_loops);
    rewrite.cells = candidates.into_iter().map(|found| found.cell).collect();
    let unrolled = nest.blocks.iter().filter(|&&block| {
        function
            .loop_headed_by(block)
            .is_some_and(|headed| function.loops[headed].pragma == Some(Pragma::Unroll))
    });
    rewrite.unrolled_latches = unrolled.flat_map(|&header| nest.latches(header)).collect();
    let taken = nest.rare_exits().filter(|&edge| !rare::is_never_taken(function, edge));
    rewrite.rare_blocks = taken.map(|edge| edge.to).collect();
    rewrite.rare_blocks.sort_unstable();
    rewrite.rare_blocks.dedup();
    benefit.needs_profile = !rare::look_rare(ranges);
    Speculation { guard, rewrite, benefit }
}
