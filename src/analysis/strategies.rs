//! The ways in which a loop can be guarded, in the order in which they are tried.

use super::budget::Budget;
use super::iteration::{Assumptions, Iteration};
use super::loops::{Patience, Search, out_of_reach, search};
use super::nest::Nest;
use super::range::Ranges;
use super::rare::Breadth;
use super::site::{Obstacle, Refusal, Region, Site};
use super::term::{TermId, Terms};
use super::version::Version;
use super::{in_place, rare, rows};
use crate::ir::{AliasFacts, BlockId, Effect, Function, LoopId, ValueId};
use rustc_hash::FxHashSet;

/// A copy that saves this share of its loop is not worth narrowing.
const GOOD_SHARE: f32 = 0.2;

/// Gives a version that is to replace what was found so far, if it has one.
type Strategy = fn(&mut Loop, &Search) -> Option<Version>;

/// They follow a plain search of the whole loop.
const STRATEGIES: [Strategy; 4] = [in_place, waiting, around_calls, on_usual_path];

struct Loop<'a> {
    whole: &'a Nest<'a>,
    iteration: &'a Iteration,
    facts: &'a dyn AliasFacts,
    terms: &'a mut Terms,
}

pub fn site(function: &Function, facts: &dyn AliasFacts, root: LoopId, budget: &Budget) -> Site {
    let refused = |obstacle| Site::refused(Region::Loop(root), Refusal::new(obstacle));
    if let Some(obstacle) = out_of_reach(function, root, budget) {
        return refused(obstacle);
    }
    let Some(whole) = &Nest::new(function, root, budget) else { return refused(Obstacle::IrregularControl) };
    let mut site = Site { terms: Terms::on(budget), ..refused(Obstacle::Unsettled) };
    if let Some(iteration) = &Iteration::evaluate(whole, &mut site.terms, &mut Assumptions::default()) {
        let mut found = match barrier(whole, iteration) {
            Some(refusal) => Search { result: Err(refusal), lost_a_load: false },
            None => search(whole, facts, &mut site.terms, Patience::None),
        };
        let mut own = Loop { whole, iteration, facts, terms: &mut site.terms };
        for strategy in STRATEGIES {
            if let Some(better) = strategy(&mut own, &found) {
                found.result = Ok(better);
            }
        }
        site.version = found.result;
    }
    if budget.is_spent() { refused(Obstacle::OverBudget) } else { site }
}

/// For a loop that reloads nothing, but whose output may be its input.
fn in_place(own: &mut Loop, found: &Search) -> Option<Version> {
    found.result.as_ref().err().filter(|refusal| refusal.obstacle == Obstacle::NothingReloaded)?;
    in_place::version(&mut Ranges::new(own.whole, own.iteration, own.terms, Vec::new()), own.facts)
}

/// Lets the original run until it is certain to read the cells.
fn waiting(own: &mut Loop, found: &Search) -> Option<Version> {
    if found.result.is_ok() || !found.lost_a_load || hides_other_sites(own.whole) {
        return None;
    }
    let nest = reentered(own.whole, FxHashSet::default())?;
    let mut version = patiently(own, &nest, None).filter(|version| version.pairs().next().is_some())?;
    // If the awaited iteration never comes, nothing is gained, and LLVM may have vectorised the original.
    version.benefit.needs_profile = true;
    Some(version)
}

/// Leaves the paths with calls to the original.
fn around_calls(own: &mut Loop, found: &Search) -> Option<Version> {
    found.result.as_ref().err()?;
    let effect = |id: ValueId| own.whole.function.values[id].effect;
    own.whole.instructions().find(|&id| matches!(effect(id), Effect::Barrier(_) | Effect::Unbounded))?;
    around(own, rare::blocks(own.whole, Breadth::All)?)
}

/// Leaves out the special cases too, if that frees much more than was `found` with them.
fn on_usual_path(own: &mut Loop, found: &Search) -> Option<Version> {
    let share = |version: &Version| version.benefit.saved_in_long_runs / version.benefit.work_per_iteration;
    let so_far = match &found.result {
        Ok(version) => Some(share(version)).filter(|&share| share < GOOD_SHARE)?,
        Err(refusal) => (refusal.obstacle != Obstacle::NothingReloaded).then_some(0.0)?,
    };
    let rare = rare::blocks(own.whole, Breadth::Usual).filter(|_| !hides_other_sites(own.whole))?;
    if rare::blocks(own.whole, Breadth::All).is_some_and(|tried| tried == rare) {
        return None;
    }
    let mut narrow = around(own, rare).filter(|version| share(version) > 2.0 * so_far)?;
    // A special case need not be rare.
    narrow.benefit.needs_profile = true;
    Some(narrow)
}

fn around(own: &mut Loop, rare: FxHashSet<BlockId>) -> Option<Version> {
    let nest = reentered(own.whole, rare)?;
    let Search { result, lost_a_load } = search(&nest, own.facts, own.terms, Patience::None);
    let best = if lost_a_load { patiently(own, &nest, result.ok()) } else { result.ok() }?;
    (!best.benefit.needs_profile || !hides_other_sites(&nest)).then_some(best)
}

/// The way of waiting that keeps the most cells in registers, if it beats the `best` so far.
fn patiently(own: &mut Loop, nest: &Nest, mut best: Option<Version>) -> Option<Version> {
    for patience in [Patience::Foresees, Patience::Remembers] {
        let Search { result, lost_a_load } = search(nest, own.facts, own.terms, patience);
        best = result.into_iter().chain(best).max_by_key(|found| found.cells().count());
        if !lost_a_load {
            break;
        }
    }
    best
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
