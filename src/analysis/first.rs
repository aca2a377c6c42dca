//! Foresees which way a branch goes in the first iteration, so that the guard may read the cells
//! behind it.
//!
//! In `if (!nulls[i]) *sum += column->data[i];` the guard may not read `column->data`, since every row
//! may be null. But it may read `nulls[i]`, as the loop would. So the original runs until a row is not
//! null, and the guard is tried there.

use super::fold::Test;
use super::nest::Nest;
use super::range::Ranges;
use super::rare;
use super::staging::Avoided;
use super::term::{BOOL, Term, TermId};
use crate::ir::{AliasFacts, Edge, Effect, Op, ValueId};

/// The guard repeats at most this many instructions of the header.
const MAX_REPEATED: usize = 24;

/// The rare paths that the first iteration can be seen to avoid from cells alone.
pub fn rare_paths(ranges: &mut Ranges) -> Vec<Avoided> {
    let (nest, function) = (ranges.nest, ranges.nest.function);
    let mut first = Ranges::new(nest, ranges.iteration, ranges.terms, vec![nest.root]);
    let avoided = nest.rare_exits().filter_map(|edge| {
        let (condition, taken_when) = function.condition_of(edge)?;
        let condition = if rare::is_never_taken(function, edge) {
            first.terms.constant(1, BOOL)
        } else {
            let condition = first.iteration.term(function, first.terms, condition);
            holds_at_first(&mut first, condition, !taken_when)?
        };
        Some(Avoided { edge, condition })
    });
    avoided.collect()
}

fn holds_at_first(first: &mut Ranges, condition: TermId, wanted: bool) -> Option<TermId> {
    if first.terms.is_invariant(condition) {
        return Some(first.terms.is(condition, wanted));
    }
    let Test::Compare(predicate, a, b) = first.terms.test(condition, wanted)? else { return None };
    let mut value = |term: TermId| {
        let range = first.range(term)?;
        let is_exact = first.terms.as_constant(range.extent) == Some(0)
            && range.needs.iter().all(|&need| first.terms.is_true(need));
        if is_exact {
            return Some(range.start);
        }
        let motion = first.motion(first.nest.root, term)?;
        first.terms.is_invariant(motion.first).then_some(motion.first)
    };
    let (a, b) = (value(a)?, value(b)?);
    Some(first.terms.compare(predicate, a, b))
}

/// The way out of the header that it is best to wait until the loop avoids: the one without which
/// the most accesses to cells are certain.
pub fn awaited(ranges: &mut Ranges, facts: &dyn AliasFacts) -> Option<Avoided> {
    let (nest, function) = (ranges.nest, ranges.nest.function);
    let certain_without = |&edge: &Edge| {
        let avoided: Vec<Edge> = nest.rare_exits().chain([edge]).collect();
        let blocks = ranges.iteration.cell_accesses.iter().map(|access| function.block_of(access.0));
        (!nest.contains(edge.to), blocks.filter(|&block| nest.must_reach(&[block], &avoided)).count())
    };
    let edges = function.blocks[nest.header()].successors.iter().map(|&to| Edge { from: nest.header(), to });
    let edge = edges.max_by_key(certain_without)?;
    let (condition, taken_when) =
        function.condition_of(edge).filter(|found| can_be_repeated(nest, facts, found.0))?;
    let first = ranges.terms.intern(Term::First(condition), BOOL);
    Some(Avoided { edge, condition: ranges.terms.is(first, !taken_when) })
}

/// Whether computing `value` just before the header gives what the header will.
fn can_be_repeated(nest: &Nest, facts: &dyn AliasFacts, value: ValueId) -> bool {
    let function = nest.function;
    let only_reads = |id: ValueId| matches!(function.values[id].effect, Effect::None | Effect::Load { .. });
    let first_write = function.blocks[nest.header()].instructions.clone().find(|&id| !only_reads(id));
    let (mut repeated, mut pending) = (Vec::new(), vec![value]);
    while let Some(id) = pending.pop() {
        let value = &function.values[id];
        if matches!(value.op, Op::Undefined) || facts.may_be_skipped(id) {
            return false;
        }
        if !nest.defines(id) || matches!(value.op, Op::Phi(_)) || repeated.contains(&id) {
            continue;
        }
        let sees_a_write = value.effect != Effect::None && first_write.is_some_and(|write| write <= id);
        // A second `freeze` or `__builtin_constant_p` may give another answer.
        if sees_a_write || value.is_freeze() || value.asks_if_constant() || repeated.len() == MAX_REPEATED {
            return false;
        }
        repeated.push(id);
        pending.extend(&value.operands);
    }
    nest.defines(value)
}
