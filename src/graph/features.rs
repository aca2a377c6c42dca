//! The categories that describe nodes and queries. Changing one needs a new `SCHEMA`.

use super::{Node, Query, QueryKind};
use crate::analysis::Layout;
use crate::format::Damage;
use crate::ir::{Effect, Function, Op, Predicate, Type, ValueId};
use serde::{Deserialize, Serialize};

/// Stored in every model, so that weights are never read with other features.
///
/// Schema 1 lacks the last three kinships. Its graphs are valid as they are, and its models are upgraded.
pub const SCHEMA: u32 = 2;

/// The number of categories of: opcode, type, detail, constant, loop depth.
pub const NODE_VOCABULARIES: [usize; 5] = [76, 11, 40, 24, 4];
pub const SIZE_CLASSES: usize = 7;
/// The kinships that either kind of query can have, and all of them.
const COMMON_KINSHIPS: usize = 8;
pub const KINSHIPS: usize = 11;
pub const NODE_ROWS: usize = 76 + 11 + 40 + 24 + 4;
const FIRST_SIZE_ROW: usize = 2 * (1 + COMMON_KINSHIPS);
pub const QUERY_ROWS_OF_SCHEMA_1: usize = FIRST_SIZE_ROW + SIZE_CLASSES;
pub const QUERY_ROWS: usize = QUERY_ROWS_OF_SCHEMA_1 + KINSHIPS - COMMON_KINSHIPS;

/// Opcode categories from here on are not instructions.
pub const FIRST_NON_INSTRUCTION: u8 = 72;
pub(super) const POINTER_TYPE: u8 = 7;
pub(super) const OTHER_TYPE: u8 = 10;
/// The detail of an address with no variable index.
pub(super) const CONSTANT_ADDRESS: u8 = 11;

/// How the bases of two pointers are related.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kinship {
    Unrelated,
    SameBase,
    /// One base was loaded from the other's object.
    LoadedFromOther,
    LoadedFromSameField,
    LoadedFromSameObject,
    BothArguments,
    /// One base is a variable or a fresh allocation.
    OneIdentified,
    BothIdentified,
    /// These three are ranges with the same base, by their `Layout`.
    Neighbours,
    OwnField,
    Distant,
}

impl Kinship {
    pub fn refined(self, layout: Layout) -> Kinship {
        match (self, layout) {
            (Kinship::SameBase, Layout::Neighbours) => Kinship::Neighbours,
            (Kinship::SameBase, Layout::Field) => Kinship::OwnField,
            (Kinship::SameBase, Layout::Distant) => Kinship::Distant,
            _ => self,
        }
    }

    pub fn is_same_base(self) -> bool {
        self == Kinship::SameBase || self as usize >= COMMON_KINSHIPS
    }

    /// Its row of the query embedding.
    pub fn row(self, kind: QueryKind) -> usize {
        match (self as usize).checked_sub(COMMON_KINSHIPS) {
            Some(refinement) => QUERY_ROWS_OF_SCHEMA_1 + refinement,
            None => kind_row(kind) + 1 + self as usize,
        }
    }
}

/// Graphs of every earlier schema are still valid.
pub fn check_schema(found: u32) -> Result<(), Damage> {
    if (1..=SCHEMA).contains(&found) { Ok(()) } else { Err(Damage::Schema { found, expected: SCHEMA }) }
}

fn kind_row(kind: QueryKind) -> usize {
    kind as usize * (1 + COMMON_KINSHIPS)
}

/// The rows of the node embedding that a node's categories select.
pub fn node_rows(node: &Node) -> impl Iterator<Item = usize> {
    node.iter().zip(NODE_VOCABULARIES).scan(0, |first, (&category, size)| {
        *first += size;
        Some(*first - size + usize::from(category))
    })
}

/// The rows of the query embedding. The two sizes share rows, so their order does not matter.
pub fn query_rows(query: &Query) -> [usize; 4] {
    let [a, b] = query.sizes.map(|size| FIRST_SIZE_ROW + usize::from(size));
    [kind_row(query.kind), query.kinship.row(query.kind), a, b]
}

pub fn node(function: &Function, id: ValueId) -> Node {
    let value = &function.values[id];
    let opcode = match value.op {
        Op::Argument(_) => FIRST_NON_INSTRUCTION,
        Op::Global { constant } => FIRST_NON_INSTRUCTION + 1 + u8::from(constant),
        _ if value.block.is_none() => FIRST_NON_INSTRUCTION + 3,
        _ => value.opcode.min(FIRST_NON_INSTRUCTION - 1),
    };
    let constant = match value.op {
        Op::Address { offset, .. } => Some(offset),
        Op::Alloca { bytes } => i64::try_from(bytes).ok(),
        _ => value.operands.iter().find_map(|&operand| match function.values[operand].op {
            Op::Int(constant) => Some(constant),
            _ => None,
        }),
    };
    let depth = value.block.map_or(0, |block| function.loops_around(block).take(3).count());
    [
        opcode,
        type_class(function.accessed_type(id)),
        detail(function, id),
        constant.map_or(0, constant_class),
        depth as u8,
    ]
}

fn type_class(ty: Type) -> u8 {
    match ty {
        Type::Void => 0,
        Type::Int(1) => 1,
        Type::Int(8) => 2,
        Type::Int(16) => 3,
        Type::Int(32) => 4,
        Type::Int(64) => 5,
        Type::Int(_) => 6,
        Type::Pointer => POINTER_TYPE,
        Type::Float { bytes: 4 } => 8,
        Type::Float { .. } => 9,
        Type::Other(_) => OTHER_TYPE,
    }
}

fn detail(function: &Function, id: ValueId) -> u8 {
    let value = &function.values[id];
    match &value.op {
        Op::Argument(index) => 1 + (*index).min(7) as u8,
        Op::Compare(Predicate::Equal | Predicate::NotEqual) => 9,
        Op::Compare(_) => 10,
        Op::Address { scales, .. } => match scales.first() {
            None => CONSTANT_ADDRESS,
            Some(&scale) if scale < 0 => 12,
            Some(&scale) => 13 + size_class(scale as u64),
        },
        Op::Call(_) if value.effect == Effect::Fill => 20,
        Op::Call(_) if value.effect == Effect::Copy => 21,
        Op::Call(name) if is_allocator(name) => 22,
        Op::Call(name) if name.is_empty() => 23,
        Op::Call(name) if name.starts_with("llvm.") => 24,
        Op::Phi(_) if value.block.is_some_and(|block| function.loop_headed_by(block).is_some()) => 25,
        Op::Binary(op) => 26 + (*op as u8).saturating_sub(4),
        _ => 0,
    }
}

fn is_allocator(name: &str) -> bool {
    name.contains("alloc") || name.starts_with("_Zn")
}

/// Small field offsets keep their own class; larger numbers go by magnitude.
fn constant_class(constant: i64) -> u8 {
    match constant {
        ..-1 => 1,
        -1..=4 => (constant + 3) as u8,
        5..64 => 8 + (constant / 8) as u8,
        _ => (16 + (constant.ilog2() - 6) / 2).min(23) as u8,
    }
}

pub fn size_class(bytes: u64) -> u8 {
    match bytes {
        0..=16 => bytes.max(1).next_power_of_two().ilog2() as u8,
        17..=256 => 5,
        _ => 6,
    }
}

/// The value that a pointer is an offset from, looking through loops.
fn root(function: &Function, mut pointer: ValueId) -> ValueId {
    const MAX_STEPS: usize = 16;
    for _ in 0..MAX_STEPS {
        let value = &function.values[pointer];
        pointer = match &value.op {
            Op::Address { .. } => value.operands[0],
            Op::Phi(from) => from
                .iter()
                .zip(&value.operands)
                .min_by_key(|(block, _)| function.blocks[**block].rank)
                .map_or(pointer, |first| *first.1),
            _ => break,
        };
    }
    pointer
}

pub fn kinship(function: &Function, pointers: [ValueId; 2]) -> Kinship {
    let [a, b] = pointers.map(|pointer| root(function, pointer));
    let loaded_from = |id: ValueId| {
        let value = &function.values[id];
        value
            .effect
            .is_load()
            .then(|| (root(function, value.operands[0]), function.base_and_offset(value.operands[0]).1))
    };
    let identified = |id: ValueId| match &function.values[id].op {
        Op::Alloca { .. } | Op::Global { .. } => true,
        Op::Call(name) => is_allocator(name),
        _ => false,
    };
    let is_argument = |id: ValueId| matches!(function.values[id].op, Op::Argument(_));
    match (loaded_from(a), loaded_from(b)) {
        _ if a == b => Kinship::SameBase,
        (Some(x), Some(y)) if x == y => Kinship::LoadedFromSameField,
        (Some(x), Some(y)) if x.0 == y.0 => Kinship::LoadedFromSameObject,
        (Some((holder, _)), _) if holder == b => Kinship::LoadedFromOther,
        (_, Some((holder, _))) if holder == a => Kinship::LoadedFromOther,
        _ if identified(a) && identified(b) => Kinship::BothIdentified,
        _ if identified(a) || identified(b) => Kinship::OneIdentified,
        _ if is_argument(a) && is_argument(b) => Kinship::BothArguments,
        _ => Kinship::Unrelated,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_category_has_a_row() {
        assert_eq!(NODE_VOCABULARIES.iter().sum::<usize>(), NODE_ROWS);
        for constant in [i64::MIN, -1, 0, 4, 5, 63, 64, i64::MAX] {
            assert!((1..NODE_VOCABULARIES[3]).contains(&usize::from(constant_class(constant))));
            assert!(usize::from(size_class(constant as u64)) < SIZE_CLASSES);
        }
    }
}
