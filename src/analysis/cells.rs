//! Chooses the cells that a loop can keep in registers, and builds the guard that permits it.
//!
//! Every invariant address starts as a cell. One that cannot be protected, or that the guard may
//! not read, is rejected and the loop is evaluated again, since other ranges may have rested on it.

use super::budget::{ALIAS_QUERY, Budget};
use super::checks::{Checks, Operand, Span};
use super::iteration::{Assumptions, CellId, Iteration};
use super::nest::Nest;
use super::range::{Ranges, joined};
use super::site::*;
use super::term::{Term, TermId, Terms};
use super::trips::Trips;
use super::{
    MAX_ACCESSES, MAX_DEPTH, MAX_PAIRS, MAX_REGION_INSTRUCTIONS, benefit, fork, order, sinking, staging,
};
use crate::ir::{AliasFacts, Effect, Function, LoopId, Pragma, ValueId};

const MAX_ATTEMPTS: usize = 8;
/// A longer guard would never repay itself, and is slow to compile.
const MAX_GUARD_TERMS: usize = 1000;

pub struct Candidate {
    pub id: CellId,
    pub cell: Cell,
    pub span: Span,
    /// What may touch it.
    pub rivals: Vec<Rival>,
    /// Whether LLVM, which trusts types further than we do, has a rival too.
    pub is_reloaded: bool,
}

#[derive(Clone, Copy)]
pub struct Rival {
    pub operand: Operand,
    /// Whether it may change what the cell's loads read. If not, it only stands in the way of
    /// delaying the cell's stores: it is a read, or a write of another type.
    pub writes: bool,
}

/// Why one cell has to stay in memory.
pub struct Rejection {
    pub cell: CellId,
    pub refusal: Refusal,
}

impl Candidate {
    pub fn rejected(&self, obstacle: Obstacle, culprit: Option<ValueId>) -> Rejection {
        Rejection {
            cell: self.id,
            refusal: Refusal { obstacle, culprit, reloaded: Some(self.cell.accesses[0]) },
        }
    }
}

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

/// The cells whose contents on entry these terms use, each after those that its address uses.
pub fn cells_in(terms: &Terms, roots: impl IntoIterator<Item = TermId>) -> Vec<CellId> {
    let mut cells = terms.reachable(roots);
    cells.retain(|&id| matches!(terms.get(id), Term::Cell(_)));
    cells.sort_unstable();
    cells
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
        function.loop_headed_by(block).is_some_and(|own| function.loops[own].pragma == Some(Pragma::Unroll))
    });
    rewrite.unrolled_latches = unrolled.flat_map(|&header| nest.latches(header)).collect();
    Attempt::Done(Box::new(Speculation { guard, rewrite, benefit }))
}

fn candidates(
    ranges: &mut Ranges,
    facts: &dyn AliasFacts,
    assumptions: &Assumptions,
) -> (Vec<Candidate>, Vec<Rejection>) {
    let function = ranges.nest.function;
    let mut grouped: Vec<(CellId, Vec<ValueId>)> = Vec::new();
    for &(access, cell) in &ranges.iteration.cell_accesses {
        match grouped.iter_mut().find(|group| group.0 == cell) {
            Some(group) => group.1.push(access),
            None => grouped.push((cell, vec![access])),
        }
    }
    let (mut candidates, mut rejections) = (Vec::new(), Vec::new());
    for (id, accesses) in grouped {
        let Term::Cell(address) = *ranges.terms.get(id) else {
            unreachable!("a cell is named by its contents")
        };
        let Some(span) = Span::of(ranges, Operand { instruction: accesses[0], index: 0 }) else {
            rejections.push(Rejection { cell: id, refusal: Refusal::new(Obstacle::UnboundedAccess) });
            continue;
        };
        let stored = accesses.iter().any(|&access| function.values[access].effect.is_store());
        let mut rivals = rivals(ranges.nest, facts, &accesses, stored);
        let is_reloaded = !rivals.is_empty();
        rivals.extend(writes_of_other_types(ranges.nest, facts, &accesses));
        let keeping = if stored { Keeping::Promoted } else { Keeping::Hoisted };
        let initial = assumptions.pinned.get(&id).copied().unwrap_or(id);
        candidates.push(Candidate {
            id,
            cell: Cell { contents: id, address, initial, accesses, keeping },
            span,
            rivals,
            is_reloaded,
        });
    }
    (candidates, rejections)
}

fn rivals(nest: &Nest, facts: &dyn AliasFacts, accesses: &[ValueId], reads_matter: bool) -> Vec<Rival> {
    let mut rivals = Vec::new();
    for instruction in nest.instructions().filter(|id| !accesses.contains(id)) {
        let effect = nest.function.values[instruction].effect;
        if effect == Effect::None || (effect.is_load() && !reads_matter) {
            continue;
        }
        nest.budget.spend(ALIAS_QUERY * accesses.len());
        let touches: Vec<_> = accesses.iter().map(|&access| facts.may_touch(instruction, access)).collect();
        if touches.iter().any(|touch| touch.writes) {
            rivals.push(Rival { operand: Operand { instruction, index: 0 }, writes: true });
        }
        if reads_matter && touches.iter().any(|touch| touch.reads) {
            rivals.push(Rival {
                operand: Operand { instruction, index: usize::from(effect == Effect::Copy) },
                writes: false,
            });
        }
    }
    rivals
}

fn writes_of_other_types(nest: &Nest, facts: &dyn AliasFacts, accesses: &[ValueId]) -> Vec<Rival> {
    let effect = |id: ValueId| nest.function.values[id].effect;
    let stores: Vec<ValueId> = accesses.iter().copied().filter(|&id| effect(id).is_store()).collect();
    let others = nest
        .instructions()
        .filter(|id| !matches!(effect(*id), Effect::None | Effect::Load { .. }) && !accesses.contains(id));
    others
        .filter(|&other| {
            nest.budget.spend(ALIAS_QUERY * stores.len());
            stores.iter().any(|&store| order::is_apart_only_by_type(facts, other, store))
        })
        .map(|instruction| Rival { operand: Operand { instruction, index: 0 }, writes: false })
        .collect()
}

/// The spans that must miss the cell. If its stores cannot wait, the cell is written through.
fn protect(ranges: &mut Ranges, candidate: &mut Candidate) -> Result<Vec<Span>, Rejection> {
    let mut spans_of = |writes: bool| -> Result<Vec<Span>, Rejection> {
        let chosen = candidate.rivals.iter().filter(|rival| rival.writes == writes);
        chosen
            .map(|rival| {
                let culprit = Some(rival.operand.instruction);
                let span = Span::of(ranges, rival.operand)
                    .ok_or_else(|| candidate.rejected(Obstacle::UnboundedAccess, culprit))?;
                let misses = candidate.span.misses(&span, ranges.terms);
                if ranges.terms.is_false(misses) {
                    Err(candidate.rejected(Obstacle::AlwaysOverlaps, culprit))
                } else {
                    Ok(span)
                }
            })
            .collect()
    };
    let (mut spans, reads) = (spans_of(true)?, spans_of(false));
    match reads {
        Ok(reads) => spans.extend(reads),
        Err(_)
            if candidate.cell.accesses.iter().any(|&id| ranges.nest.function.values[id].effect.is_load()) =>
        {
            candidate.cell.keeping = Keeping::WrittenThrough;
            candidate.rivals.retain(|rival| rival.writes);
        }
        Err(rejection) => return Err(rejection),
    }
    Ok(spans)
}
