//! Compares two pointers by how they are computed, as `a->next->data` is with itself.

use crate::ir::{Function, Op, ValueId};
use cranelift_entity::PrimaryMap;
use serde::{Deserialize, Serialize};
use std::hash::{Hash, Hasher};
use xxhash_rust::xxh3::Xxh3Default;

/// Stored in datasets by position: add new ones at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PathRelation {
    Different,
    /// The same expression, plus constants that leave the two locations meeting.
    Overlapping,
    Apart,
    /// The same base, with different indices.
    Indexed,
}

/// Equal expressions get equal numbers, as though memory never changed.
pub struct Paths(PrimaryMap<ValueId, Path>);

#[derive(Clone, Copy, Hash)]
struct Path {
    base: u64,
    indices: u64,
    offset: i64,
}

fn number(parts: impl Hash) -> u64 {
    let mut hasher = Xxh3Default::new();
    parts.hash(&mut hasher);
    hasher.finish()
}

impl Paths {
    pub fn of(function: &Function) -> Self {
        let unique = |id: ValueId| Path { base: id.as_u32().into(), indices: 0, offset: 0 };
        let mut paths: PrimaryMap<ValueId, Path> = function.values.keys().map(unique).collect();
        let mut blocks: Vec<_> = function.blocks.values().collect();
        blocks.sort_by_key(|block| block.rank);
        for id in blocks.into_iter().flat_map(|block| block.instructions.clone()) {
            let value = &function.values[id];
            let operands: Vec<Path> = value.operands.iter().map(|&operand| paths[operand]).collect();
            paths[id] = match (&value.op, &operands[..]) {
                (Op::Address { offset, scales, .. }, [from, indices @ ..]) => Path {
                    base: from.base,
                    indices: if indices.is_empty() {
                        from.indices
                    } else {
                        number((from.indices, scales, indices))
                    },
                    offset: from.offset.wrapping_add(*offset),
                },
                (op, _) if value.effect.is_load() || matches!(op, Op::Binary(_) | Op::Cast(_)) => {
                    Path { base: number((value.opcode, value.ty, &operands)), indices: 0, offset: 0 }
                }
                _ => continue,
            };
        }
        Paths(paths)
    }

    pub fn relation(&self, pointers: [ValueId; 2], bytes: [u64; 2]) -> PathRelation {
        let [a, b] = pointers.map(|pointer| self.0[pointer]);
        let starts_within =
            |from: Path, to: Path, bytes: u64| (to.offset.wrapping_sub(from.offset) as u64) < bytes;
        if a.base != b.base {
            PathRelation::Different
        } else if a.indices != b.indices {
            PathRelation::Indexed
        } else if starts_within(a, b, bytes[0]) || starts_within(b, a, bytes[1]) {
            PathRelation::Overlapping
        } else {
            PathRelation::Apart
        }
    }
}
