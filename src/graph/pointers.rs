//! Chooses the pointers whose pairs are measured.

use super::{Question, Subject};
use crate::analysis::Layout;
use crate::ir::{Function, Op, Type, ValueId};
use crate::profile::TallyIndex;
use rustc_hash::FxHashMap;

/// How many pointers of a function a survey at `-O0` follows, and `paa predict` asks about.
pub const FEW_POINTERS: usize = 4;
/// How many `collect` follows.
pub const ALL_POINTERS: usize = 200;

#[derive(Clone, Copy, Debug)]
pub struct TrackedPointer {
    pub value: ValueId,
    /// The variable's size, else the widest access through the pointer, else one byte.
    pub bytes: u64,
}

/// Up to `limit` instructions that define a pointer. A shorter list is the start of a longer one,
/// so both modes count a pair in the same place. Pointers that are followed come first.
pub fn tracked_pointers(function: &Function, limit: usize) -> Vec<TrackedPointer> {
    let mut widest: FxHashMap<ValueId, u64> = FxHashMap::default();
    for value in function.instructions().map(|id| &function.values[id]) {
        if let Some(bytes) = value.effect.access_bytes() {
            widest.entry(value.operands[0]).and_modify(|known| *known = bytes.max(*known)).or_insert(bytes);
        }
    }
    // A probe goes right after the definition, and nothing can follow a terminator.
    let defines_pointer = |&id: &ValueId| {
        function.values[id].ty == Type::Pointer && id != function.last_instruction(function.block_of(id))
    };
    let all: Vec<ValueId> = function.instructions().filter(defines_pointer).collect();
    let followed: Vec<ValueId> = all
        .iter()
        .copied()
        .filter(|id| widest.contains_key(id) && !matches!(function.values[*id].op, Op::Alloca { .. }))
        .collect();
    let mut chosen: Vec<ValueId> =
        followed.iter().copied().step_by(followed.len().div_ceil(FEW_POINTERS).max(1)).collect();
    if limit > FEW_POINTERS {
        let rest: Vec<ValueId> = all.into_iter().filter(|id| !chosen.contains(id)).collect();
        chosen.extend(rest);
    }
    let tracked = |value: ValueId| match function.values[value].op {
        Op::Alloca { bytes } => TrackedPointer { value, bytes: bytes.max(1) },
        _ => TrackedPointer { value, bytes: widest.get(&value).map_or(1, |&bytes| bytes.max(1)) },
    };
    chosen.into_iter().take(limit).map(tracked).collect()
}

/// Gives each pointer the size of its type's pointee, as far as its uses show it: a pointer to a
/// struct then covers every field. `element_bytes` is the size of the type that an address steps over.
pub fn widen_to_pointees(
    function: &Function,
    pointers: &mut [TrackedPointer],
    element_bytes: impl Fn(ValueId) -> u64,
) {
    // All loads of one variable have one type.
    let typed_as = |pointer: ValueId| match &function.values[pointer] {
        load if load.effect.is_load()
            && matches!(function.values[load.operands[0]].op, Op::Alloca { .. }) =>
        {
            (load.operands[0], true)
        }
        _ => (pointer, false),
    };
    let mut widest: FxHashMap<(ValueId, bool), u64> = FxHashMap::default();
    for id in function.instructions() {
        let value = &function.values[id];
        let stepped = matches!(value.op, Op::Address { .. }).then(|| element_bytes(id));
        if let Some(bytes) = stepped.or(value.effect.access_bytes()) {
            let known = widest.entry(typed_as(value.operands[0])).or_default();
            *known = bytes.max(*known);
        }
    }
    for pointer in pointers {
        pointer.bytes =
            widest.get(&typed_as(pointer.value)).map_or(pointer.bytes, |&own| own.max(pointer.bytes));
    }
}

pub fn pointer_subjects(pointers: &[TrackedPointer]) -> Vec<Subject> {
    let pairs = (0..pointers.len()).flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
    pairs
        .map(|(earlier, later)| Subject {
            question: Question::Pointer,
            values: [pointers[earlier].value, pointers[later].value],
            bytes: [pointers[earlier].bytes, pointers[later].bytes],
            layout: Layout::Other,
            tally: TallyIndex::of_pointers(earlier, later),
            inner_loops: 0,
            hints: Vec::new(),
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_pair_of_pointers_is_counted_below_the_surveys() {
        assert!(!TallyIndex::of_pointers(ALL_POINTERS - 2, ALL_POINTERS - 1).is_surveyed());
    }
}
