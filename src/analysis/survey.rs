//! Range pairs that no guard tests, measured so that the model has more to learn from.
//!
//! Guards test only cells, and a whole project may have a dozen such pairs. Most loops also have
//! arrays that LLVM cannot tell apart, and those overlap far more often.

use super::budget::Budget;
use super::checks::{Operand, Span};
use super::iteration::{Assumptions, CellId, Iteration};
use super::loadable::known_readable;
use super::loops::out_of_reach;
use super::nest::Nest;
use super::range::Ranges;
use super::term::{TermId, Terms};
use super::version::RangePair;
use super::{MAX_LOOPS, staging};
use crate::ir::{AliasFacts, Binary, Effect, Function, LoopId, Type, ValueId};

/// The most pairs that are measured in one loop.
pub const SURVEYED_PAIRS: usize = 7;

#[derive(Debug)]
pub struct Survey {
    pub owner: LoopId,
    pub terms: Terms,
    /// The cells that the ranges use. All are safe to read on entry, in this order.
    pub loads: Vec<TermId>,
    /// Each with the condition under which its ranges are right.
    pub pairs: Vec<(RangePair, TermId)>,
}

/// One for each innermost loop with a pair whose answer is not known before it runs.
pub fn surveys(function: &Function, facts: &dyn AliasFacts) -> Vec<Survey> {
    let loops = function.loops.keys().take(MAX_LOOPS).filter(|&id| function.inner_loops(id).is_empty());
    let budget = &Budget::of(function);
    loops.filter_map(|id| survey(function, facts, id, budget)).collect()
}

fn survey(function: &Function, facts: &dyn AliasFacts, owner: LoopId, budget: &Budget) -> Option<Survey> {
    let is_barrier = |id: ValueId| matches!(function.values[id].effect, Effect::Barrier(_));
    if out_of_reach(function, owner, budget).is_some() || function.loop_instructions(owner).any(is_barrier) {
        return None;
    }
    let (nest, mut terms) = (Nest::new(function, owner, budget)?, Terms::on(budget));
    let iteration = Iteration::evaluate(&nest, &mut terms, &mut Assumptions::default())?;
    let mut ranges = Ranges::new(&nest, &iteration, &mut terms, Vec::new());
    let spans = measurable_spans(&mut ranges, facts);
    let open = open_pairs(&mut ranges, facts, &spans);
    let mut pairs = Vec::new();
    for (first, second) in open.iter().step_by(open.len().div_ceil(SURVEYED_PAIRS).max(1)) {
        let always = terms.constant(1, Type::Int(1));
        let needs = first.needs.iter().chain(&second.needs);
        let valid = needs.fold(always, |all, &need| terms.binary(Binary::And, all, need));
        pairs.push((first.paired_with(second, &mut terms), valid));
    }
    let loads = terms.cells_in(pairs.iter().flat_map(|(pair, valid)| [pair.misses, *valid]));
    (!pairs.is_empty()).then_some(Survey { owner, terms, loads, pairs })
}

/// The spans that can be computed on entry, each once. Stores come first.
fn measurable_spans(ranges: &mut Ranges, facts: &dyn AliasFacts) -> Vec<Span> {
    let values = &ranges.nest.function.values;
    let mut accesses: Vec<ValueId> =
        ranges.nest.instructions().filter(|&id| values[id].effect.access_bytes().is_some()).collect();
    accesses.sort_by_key(|&id| values[id].effect.is_load());
    let mut spans: Vec<Span> = Vec::new();
    for instruction in accesses {
        let Some(span) = Span::of(ranges, Operand { instruction, index: 0 }) else { continue };
        let cells = ranges.terms.cells_in(span.terms());
        if !spans.iter().any(|known| known.is_same(&span))
            && cells.into_iter().all(|cell| is_readable(ranges, facts, cell))
        {
            spans.push(span);
        }
    }
    spans
}

fn is_readable(ranges: &mut Ranges, facts: &dyn AliasFacts, cell: CellId) -> bool {
    let of_cell = ranges.iteration.cell_accesses.iter().filter(|access| access.1 == cell);
    let accesses: Vec<ValueId> = of_cell.map(|access| access.0).collect();
    staging::is_read_at_once(ranges.nest, facts, &accesses) || known_readable(ranges, facts, cell, &[])
}

/// Pairs with a store that neither LLVM nor the ranges alone can decide. Neighbours share one.
fn open_pairs<'s>(
    ranges: &mut Ranges,
    facts: &dyn AliasFacts,
    spans: &'s [Span],
) -> Vec<(&'s Span, &'s Span)> {
    let values = &ranges.nest.function.values;
    let mut pairs: Vec<(&Span, &Span)> = Vec::new();
    for (index, store) in spans.iter().enumerate().filter(|(_, span)| values[span.access].effect.is_store()) {
        for other in &spans[index + 1..] {
            if pairs.iter().any(|(a, b)| a.is_beside(other) && b.is_beside(store)) {
                continue;
            }
            let (touch, misses) =
                (facts.may_touch(other.access, store.access), other.misses(store, ranges.terms));
            if (touch.reads || touch.writes) && ranges.terms.as_constant(misses).is_none() {
                pairs.push((other, store));
            }
        }
    }
    pairs
}
