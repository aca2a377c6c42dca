//! What keeps a loop from running long: the counts that LLVM can prove, and the arrays that it walks.

use super::hints::{Hint, Topic};
use super::{origin, shape};
use crate::analysis::Region;
use crate::ir::{AliasFacts, Function, IterationLimits, LoopId, Op, ValueId};
use std::collections::BTreeSet;

pub struct Limits<'a> {
    function: &'a Function,
    facts: &'a dyn AliasFacts,
    proved: IterationLimits,
    /// The constant offsets that the function adds to each pointer.
    fields: BTreeSet<(ValueId, i64)>,
}

/// An access that moves evenly with a loop.
struct Walk {
    base: ValueId,
    offset: i64,
    stride: u64,
    /// The next larger scale in its address: the size of the row or struct that holds the array.
    row: Option<u64>,
}

impl<'a> Limits<'a> {
    pub fn new(function: &'a Function, facts: &'a dyn AliasFacts, proved: IterationLimits) -> Self {
        let addresses =
            function.instructions().filter(|&id| matches!(function.values[id].op, Op::Address { .. }));
        let fields = addresses.map(|id| origin::fixed_part(function, id)).collect();
        Limits { function, facts, proved, fields }
    }

    pub(super) fn of_loop(&self, id: LoopId) -> Vec<Hint> {
        let function = self.function;
        let accesses =
            shape::instructions(function, Region::Loop(id)).into_iter().map(|own| &function.values[own]);
        let walks: Vec<Walk> = accesses
            .filter(|access| access.effect.access_bytes().is_some())
            .filter_map(|access| self.walk(id, access.operands[0]))
            .collect();
        let least = |bytes: &dyn Fn(&Walk) -> Option<u64>| {
            walks.iter().filter_map(|walk| Some(bytes(walk)? / walk.stride)).min()
        };
        let proved = self.proved.get(&function.loops[id].header).copied().unwrap_or_default();
        [
            (Topic::KnownIterations, proved.exactly),
            (Topic::MostIterations, proved.at_most.filter(|_| proved.exactly.is_none())),
            (Topic::Room, least(&|walk| walk.row.or_else(|| self.bytes_left_in_variable(walk)))),
            (Topic::RoomBeforeField, least(&|walk| self.bytes_before_next_field(walk))),
        ]
        .into_iter()
        .filter_map(|(topic, iterations)| Some(topic.about_iterations(iterations?)))
        .chain(walks.iter().map(|walk| walk.stride).max().map(|stride| Topic::Stride.about(stride)))
        .collect()
    }

    fn walk(&self, id: LoopId, mut pointer: ValueId) -> Option<Walk> {
        let function = self.function;
        let step_of = |value: ValueId| {
            let own = &function.values[value];
            let is_counter = matches!(own.op, Op::Phi(_)) && own.block == Some(function.loops[id].header);
            is_counter.then(|| shape::step(function, value))?.map(i64::unsigned_abs)
        };
        let (base, offset) = origin::fixed_part(function, pointer);
        let (mut stride, mut others) = (step_of(base), Vec::new());
        while let Op::Address { scales, .. } = &function.values[pointer].op {
            let operands = &function.values[pointer].operands;
            for (scale, &index) in scales.iter().map(|scale| scale.unsigned_abs()).zip(&operands[1..]) {
                match step_of(origin::core(function, index)) {
                    Some(step) => stride = Some(step.saturating_mul(scale)),
                    None => others.push(scale),
                }
            }
            pointer = operands[0];
        }
        let stride = stride.filter(|&stride| stride > 0)?;
        Some(Walk { base, offset, stride, row: others.into_iter().filter(|&scale| scale > stride).min() })
    }

    fn bytes_left_in_variable(&self, walk: &Walk) -> Option<u64> {
        let is_variable = matches!(self.function.values[walk.base].op, Op::Alloca { .. } | Op::Global { .. });
        let bytes = is_variable.then(|| self.facts.readable_bytes(walk.base))?;
        bytes.checked_sub(walk.offset.try_into().ok()?).filter(|&left| left > 0)
    }

    /// An array inside a struct ends no later than the next field that the function uses.
    fn bytes_before_next_field(&self, walk: &Walk) -> Option<u64> {
        let stride = i64::try_from(walk.stride).ok().filter(|&stride| walk.offset > stride)?;
        let after = walk.offset.checked_add(stride)?.checked_add(1)?;
        let (_, next) = self.fields.range((walk.base, after)..=(walk.base, i64::MAX)).next()?;
        Some(next.abs_diff(walk.offset))
    }
}
