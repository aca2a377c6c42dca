//! Describes a loop or a block: what it does, and what ends it.

use super::callers::Surroundings;
use super::features::type_class;
use super::hints::{Hint, Topic, purposes};
use super::origin;
use super::rehearsal::Rehearsals;
use crate::analysis::Region;
use crate::ir::{
    Binary, BlockId, Effect, Function, Instructions, LoopId, Op, Predicate, Type, Value, ValueId,
};

/// What a branch looks at. Trained weights depend on the order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Test {
    Counter,
    Cursor,
    ShrinkingNumber,
    LinkedPointer,
    EqualData,
    OrderedData,
    FloatOrFlag,
    Switch,
}

/// The comparison that ends a block.
struct Comparison {
    test: Test,
    /// The phi that steps towards the bound, if one does.
    counter: Option<ValueId>,
    bound: Option<ValueId>,
}

fn comparison(function: &Function, owner: LoopId, block: BlockId) -> Comparison {
    let other = |test| Comparison { test, counter: None, bound: None };
    let branch = function.terminator(block);
    let (Op::Branch, Some(&condition)) = (&branch.op, branch.operands.first()) else {
        return other(Test::Switch);
    };
    // Of `a && b`, the first comparison.
    let is_comparison = |id: &ValueId| matches!(function.values[*id].op, Op::Compare(_));
    let found =
        [condition].into_iter().chain(function.values[condition].operands.clone()).find(is_comparison);
    let Some(compare) = found.map(|id| &function.values[id]) else { return other(Test::FloatOrFlag) };
    let is_counter = |&id: &ValueId| {
        matches!(function.values[id].op, Op::Phi(_))
            && function.values[id].block == Some(function.loops[owner].header)
    };
    let stepped = |id: ValueId| [origin::core(function, id), id].into_iter().find(is_counter);
    let [a, b] = [compare.operands[0], compare.operands[1]];
    let (moving, bound) = if stepped(b).is_some() && stepped(a).is_none() { (b, a) } else { (a, b) };
    let (counter, is_pointer) = (stepped(moving), function.values[moving].ty == Type::Pointer);
    let test = match (counter.map(|phi| step(function, phi)), is_pointer) {
        (Some(Some(_)), false) => Test::Counter,
        (Some(Some(_)), true) => Test::Cursor,
        (Some(None), false) => Test::ShrinkingNumber,
        (_, true) => Test::LinkedPointer,
        _ if matches!(compare.op, Op::Compare(Predicate::Equal | Predicate::NotEqual)) => Test::EqualData,
        _ => Test::OrderedData,
    };
    Comparison { test, counter, bound: Some(bound) }
}

pub fn step(function: &Function, phi: ValueId) -> Option<i64> {
    function.values[phi].operands.iter().map(|&next| &function.values[next]).find_map(|next| match &next.op {
        _ if next.operands.first() != Some(&phi) => None,
        Op::Address { offset, scales, .. } if scales.is_empty() => Some(*offset),
        Op::Binary(Binary::Add) => origin::constant(function, next.operands[1]),
        _ => None,
    })
}

fn exiting_blocks(function: &Function, id: LoopId) -> impl Iterator<Item = BlockId> {
    let leaves = move |&block: &BlockId| {
        function.blocks[block].successors.iter().any(|&next| !function.loop_contains(id, next))
    };
    function.loops[id].blocks.iter().copied().filter(leaves)
}

/// The block whose test is most like a count.
pub fn main_exit(function: &Function, id: LoopId) -> BlockId {
    let exits = exiting_blocks(function, id);
    exits.min_by_key(|&block| comparison(function, id, block).test).unwrap_or(function.loops[id].header)
}

/// Those of a loop are its own, without those of inner loops.
pub fn instructions(function: &Function, region: Region) -> Vec<ValueId> {
    match region {
        Region::Run { first, last } => Instructions::through(first, last).collect(),
        Region::Loop(id) => {
            let is_own = |&own: &ValueId| function.blocks[function.block_of(own)].innermost_loop == Some(id);
            function.loop_instructions(id).filter(is_own).collect()
        }
    }
}

pub fn inner_loops(function: &Function, id: LoopId) -> usize {
    function.loops[id].blocks.iter().filter(|&&block| function.loop_headed_by(block).is_some()).count() - 1
}

/// Work on data, as opposed to counting and addressing.
fn is_arithmetic(value: &Value) -> bool {
    match value.op {
        Op::Binary(op) => !matches!(op, Binary::Add | Binary::Sub),
        Op::Phi(_) => false,
        _ => value.effect == Effect::None && matches!(value.ty, Type::Float { .. } | Type::Other(_)),
    }
}

pub fn of_body(function: &Function, region: Region) -> Vec<Hint> {
    let own = instructions(function, region);
    let (mut hints, mut calls) = (Vec::new(), 0);
    for &id in &own {
        match &function.values[id] {
            access if access.effect.access_bytes().is_some() => {
                hints.push(Topic::MovedType.is(type_class(function.accessed_type(id))))
            }
            Value { op: Op::Call(name), effect: Effect::Barrier(_) | Effect::Unbounded, .. } => {
                calls += 1;
                hints.extend(purposes(name).map(|purpose| Topic::CalleePurpose.is(purpose)));
            }
            _ => {}
        }
    }
    let count =
        |is_counted: fn(&Value) -> bool| own.iter().filter(|&&id| is_counted(&function.values[id])).count();
    let [loads, stores] = [count(|own| own.effect.is_load()), count(|own| own.effect.is_store())];
    let depth = function.loops_around(region.entry(function)).count();
    hints.extend([
        Topic::Traffic.is(4 * loads.min(3) + stores.min(3)),
        Topic::Arithmetic.about(count(is_arithmetic) as u64),
        Topic::Depth.is(depth.min(4)),
        Topic::Size.about(own.len() as u64),
        Topic::CallsMade.about(calls),
    ]);
    hints
}

pub fn of_loop(
    function: &Function,
    id: LoopId,
    around: &Surroundings,
    rehearsals: &mut Rehearsals,
) -> Vec<Hint> {
    let Comparison { test, counter, bound } = comparison(function, id, main_exit(function, id));
    let mut hints = vec![
        Topic::InnerLoops.about(inner_loops(function, id) as u64),
        Topic::Exits.about(exiting_blocks(function, id).count() as u64),
        Topic::ExitTest.is(test as u8),
        Topic::NestSize.about(function.loop_instructions(id).count() as u64),
    ];
    let Some((counter, bound)) = counter.zip(bound) else { return hints };
    let (start, step) = (origin::first_value(function, counter), step(function, counter));
    let rehearsed =
        step.and_then(|step| rehearsals.distance([start, bound])?.checked_div(step.unsigned_abs()));
    hints.extend(rehearsed.map(|iterations| Topic::RehearsedIterations.about_iterations(iterations)));
    // A counter that runs down to a constant has its length in its start.
    let (near, far) = match origin::constant(function, bound) {
        Some(_) if origin::constant(function, start).is_none() && step.is_none_or(|step| step < 0) => {
            (bound, start)
        }
        _ => (start, bound),
    };
    let [near, far] = [near, far].map(|end| origin::core(function, end));
    hints.extend([
        Topic::Start.is(origin::of(function, near) as u8),
        Topic::Bound.is(origin::of(function, far) as u8),
        Topic::BoundType.is(type_class(function.values[far].ty)),
    ]);
    hints.extend(
        step.map(|step| Topic::Step.is(step.unsigned_abs().clamp(1, 64).ilog2() + 8 * u32::from(step < 0))),
    );
    if let Some(end) = origin::constant(function, far) {
        let span = end.abs_diff(origin::constant(function, near).unwrap_or(0));
        let step = step.map_or(1, |step| step.unsigned_abs().max(1));
        hints.push(Topic::BoundSize.about_iterations(span / step));
    }
    hints.extend(around.of_bound(function, far));
    hints
}
