//! Finds the paths of a loop that its copy leaves to the original.
//!
//! ```c
//! for (i = 0; i < n; i++) { if (w->at == w->end) flush(w); *w->at++ = in[i]; }
//! ```
//!
//! The call may change anything, so no guard outlasts it. But the blocks without it form a loop of
//! their own, of which the branch to the call is an exit. That loop is guarded like any other, and
//! entered again after each call.

use super::nest::Nest;
use super::range::Ranges;
use super::term::{Term, TermId};
use crate::ir::{Block, BlockId, Edge, Effect, Function, Op, Predicate, Type, ValueId};
use rustc_hash::FxHashSet;

/// The common blocks are copied twice, and in a long iteration a few loads matter little.
const MAX_COMMON_INSTRUCTIONS: usize = 400;

/// Which paths without a call the copy keeps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Breadth {
    All,
    /// Not those for special cases, such as an escape in a string. They often make a cursor's steps uneven.
    Usual,
}

/// The blocks that lie on no plain way round the loop: one with no call and no inner loop. Failing
/// that, calls that alias analysis can describe may stay. `None` if no block is rare, or all are.
pub fn blocks(whole: &Nest, breadth: Breadth) -> Option<FxHashSet<BlockId>> {
    let is_barrier = |effect| matches!(effect, Effect::Barrier(_));
    avoiding(whole, breadth, &|effect| is_barrier(effect) || effect == Effect::Unbounded)
        .or_else(|| avoiding(whole, breadth, &is_barrier))
        .filter(|rare| !rare.is_empty())
}

fn avoiding(whole: &Nest, breadth: Breadth, is_call: &dyn Fn(Effect) -> bool) -> Option<FxHashSet<BlockId>> {
    let Nest { function, root, .. } = *whole;
    let (header, all) = (function.loops[root].header, &function.loops[root].blocks);
    let calls = |block: BlockId| {
        function.blocks[block].instructions.clone().any(|id| is_call(function.values[id].effect))
    };
    let rest_of_iteration = |block: BlockId| {
        let is_ahead = |next: BlockId| next != header && function.loop_contains(root, next);
        reached(function, block, |block| &block.successors, is_ahead)
    };
    // Where a vector grows, each call is conditional, so the branch that leads there has to be known.
    let leads_to_calls = |edge: Edge| {
        whole.budget.spend(all.len());
        let shared = function.opposite(edge).map(|other| rest_of_iteration(other.to)).unwrap_or_default();
        rest_of_iteration(edge.to).difference(&shared).any(|&block| calls(block))
    };
    let has_other_way = |edge: Edge| {
        let mut others = function.blocks[edge.from].successors.iter().filter(|&&other| other != edge.to);
        others.any(|&other| function.loop_contains(root, other) && (other == header || !calls(other)))
    };
    let is_plain = |&block: &BlockId| {
        let is_rare_side = |edge: Edge| {
            is_never_taken(function, edge)
                || (breadth == Breadth::Usual && is_special_case(function, edge) && has_other_way(edge))
                || ((function.blocks[edge.from].unlikely == Some(block) || skips_append(function, edge))
                    && leads_to_calls(edge))
        };
        function.blocks[block].innermost_loop == Some(root)
            && !calls(block)
            && !matches!(function.blocks[block].predecessors[..], [from] if is_rare_side(Edge { from, to: block }))
    };
    let plain: FxHashSet<BlockId> = all.iter().copied().filter(is_plain).collect();
    let from_header = reached(function, header, |block| &block.successors, |next| plain.contains(&next));
    let common =
        reached(function, header, |block| &block.predecessors, |before| from_header.contains(&before));
    let size: usize = common.iter().map(|&block| function.blocks[block].instructions.len()).sum();
    (common.contains(&header) && size <= MAX_COMMON_INSTRUCTIONS)
        .then(|| all.iter().copied().filter(|block| !common.contains(block)).collect())
}

/// The allowed blocks that are one or more steps from `start`.
fn reached(
    function: &Function,
    start: BlockId,
    neighbours: fn(&Block) -> &[BlockId],
    is_allowed: impl Fn(BlockId) -> bool,
) -> FxHashSet<BlockId> {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![start]);
    while let Some(block) = pending.pop() {
        let next = neighbours(&function.blocks[block]).iter().copied();
        pending.extend(next.filter(|&next| is_allowed(next) && seen.insert(next)));
    }
    seen
}

/// Whether the edge is marked as unlikely, or is taken for particular values of the data.
fn is_special_case(function: &Function, edge: Edge) -> bool {
    let (from, branch) = (&function.blocks[edge.from], function.terminator(edge.from));
    let is_data = |id: ValueId| matches!(function.values[id].ty, Type::Int(8 | 16 | 32));
    if from.unlikely.is_some() {
        return from.unlikely == Some(edge.to);
    }
    let Some((condition, when)) = function.condition_of(edge) else {
        // A `switch` lists its default first.
        return branch.operands.first().is_some_and(|&tested| is_data(tested))
            && from.successors[0] != edge.to;
    };
    let condition = &function.values[condition];
    let is_equal = match condition.op {
        Op::Compare(Predicate::Equal) => when,
        Op::Compare(Predicate::NotEqual) => !when,
        _ => false,
    };
    // Zero stands for false as often as for a value.
    is_equal
        && is_data(condition.operands[0])
        && matches!(function.values[condition.operands[1]].op, Op::Int(value) if value != 0)
}

/// Whether the branch compares a pointer, and its other side stores through that pointer.
fn skips_append(function: &Function, edge: Edge) -> bool {
    let Some(((condition, _), other)) = function.condition_of(edge).zip(function.opposite(edge)) else {
        return false;
    };
    let condition = &function.values[condition];
    let mut instructions = function.blocks[other.to].instructions.clone().map(|id| &function.values[id]);
    matches!(condition.op, Op::Compare(_))
        && instructions
            .any(|value| value.effect.is_store() && condition.operands.contains(&value.operands[0]))
}

/// Whether the edge is the side of a `__builtin_constant_p` that LLVM is about to remove.
pub fn is_never_taken(function: &Function, edge: Edge) -> bool {
    function
        .condition_of(edge)
        .is_some_and(|(condition, when)| when && function.values[condition].asks_if_constant())
}

/// Whether the IR itself suggests that every path left out is rare.
pub fn look_rare(ranges: &mut Ranges) -> bool {
    let (nest, function) = (ranges.nest, ranges.nest.function);
    nest.rare_exits().all(|edge| {
        function.blocks[edge.from].unlikely == Some(edge.to)
            || is_never_taken(function, edge)
            || function.condition_of(edge).is_some_and(|(condition, _)| is_capacity_test(ranges, condition))
    })
}

/// Whether the condition tests the cursor of a store, and a rare path could make room.
fn is_capacity_test(ranges: &mut Ranges, condition: ValueId) -> bool {
    let (nest, function) = (ranges.nest, ranges.nest.function);
    let stores = nest.instructions().filter(|&id| {
        matches!(function.values[id].effect, Effect::Store { .. } | Effect::Fill | Effect::Copy)
    });
    let mut parts_of = |value: ValueId| {
        let term = ranges.iteration.term(function, ranges.terms, value);
        let mut parts = ranges.terms.reachable([term]);
        parts.retain(|&part| matches!(ranges.terms.get(part), Term::Recurrence(_) | Term::Opaque(_)));
        parts
    };
    let cursors: Vec<TermId> =
        stores.flat_map(|store| parts_of(function.values[store].operands[0])).collect();
    let tested = parts_of(condition);
    let is_cursor =
        |part: &TermId| matches!(ranges.terms.get(*part), Term::Recurrence(_)) && cursors.contains(part);
    !tested.is_empty() && tested.iter().all(is_cursor) && a_rare_path_may_change(nest, condition)
}

fn a_rare_path_may_change(nest: &Nest, value: ValueId) -> bool {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![value]);
    while let Some(id) = pending.pop() {
        if !nest.defines(id) || !seen.insert(id) {
            continue;
        }
        let value = &nest.function.values[id];
        let is_rare = |&from: &BlockId| nest.function.loop_contains(nest.root, from) && !nest.contains(from);
        if value.effect.is_load() || matches!(&value.op, Op::Phi(sources) if sources.iter().any(is_rare)) {
            return true;
        }
        pending.extend(&value.operands);
    }
    false
}
