//! Chooses the pointers whose pairs are measured.

use super::{QueryKind, Subject};
use crate::analysis::Layout;
use crate::ir::{Function, Op, Type, ValueId};
use crate::profile::TallyIndex;
use rustc_hash::FxHashMap;

/// How many pointers of a function `auto` follows.
pub const SAMPLED_POINTERS: usize = 4;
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
    for value in &function.values[function.instructions()] {
        if let Some(bytes) = value.effect.access_bytes() {
            widest.entry(value.operands[0]).and_modify(|known| *known = bytes.max(*known)).or_insert(bytes);
        }
    }
    // A probe goes right after the definition, and nothing can follow a terminator.
    let defines_pointer = |&id: &ValueId| {
        function.values[id].ty == Type::Pointer
            && id + 1 < function.blocks[function.block_of(id)].instructions.end
    };
    let all: Vec<ValueId> = function.instructions().filter(defines_pointer).collect();
    let followed: Vec<ValueId> = all
        .iter()
        .copied()
        .filter(|id| widest.contains_key(id) && !matches!(function.values[*id].op, Op::Alloca { .. }))
        .collect();
    let mut chosen: Vec<ValueId> =
        followed.iter().copied().step_by(followed.len().div_ceil(SAMPLED_POINTERS).max(1)).collect();
    if limit > SAMPLED_POINTERS {
        let rest: Vec<ValueId> = all.into_iter().filter(|id| !chosen.contains(id)).collect();
        chosen.extend(rest);
    }
    let tracked = |value: ValueId| match function.values[value].op {
        Op::Alloca { bytes } => TrackedPointer { value, bytes: bytes.max(1) },
        _ => TrackedPointer { value, bytes: widest.get(&value).map_or(1, |&bytes| bytes.max(1)) },
    };
    chosen.into_iter().take(limit).map(tracked).collect()
}

pub fn pointer_subjects(pointers: &[TrackedPointer]) -> Vec<Subject> {
    let pairs = (0..pointers.len()).flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
    pairs
        .map(|(earlier, later)| Subject {
            kind: QueryKind::Pointer,
            values: [pointers[earlier].value, pointers[later].value],
            bytes: [pointers[earlier].bytes, pointers[later].bytes],
            layout: Layout::Other,
            tally: TallyIndex::of_pointers(earlier, later),
        })
        .collect()
}
