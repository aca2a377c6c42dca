//! The categories that describe nodes and queries. Changing one needs a new `SCHEMA`.

use super::hints::Hint;
use super::origin::{constant, is_allocator, root};
use super::{Node, QueryKind, Question};
use crate::analysis::Layout;
use crate::format::Damage;
use crate::ir::{Binary, Effect, Function, Op, Predicate, Type, ValueId};
use serde::{Deserialize, Serialize};

/// Stored in every model, so that weights are never read with other features.
///
/// Schema 1 lacks the last three kinships, schema 2 the callers, the hints and the questions about sites,
/// and schema 3 the later hints. Up to schema 4 there were hints that are now retired. Their graphs are valid
/// without those, and their models are upgraded.
pub const SCHEMA: u32 = 5;

/// The number of categories of: opcode, type, detail, constant, loop depth.
pub const NODE_VOCABULARIES: [usize; 5] = [76, 11, 40, 24, 4];
pub const SIZE_CLASSES: usize = 7;
/// The kinships that either kind of query can have, and all of them.
const COMMON_KINSHIPS: usize = 8;
pub const KINSHIPS: usize = 11;
pub const NODE_ROWS: usize = 76 + 11 + 40 + 24 + 4;
pub(super) const FIRST_SIZE_ROW: usize = 2 * (1 + COMMON_KINSHIPS);
pub const QUERY_ROWS_OF_SCHEMA_1: usize = FIRST_SIZE_ROW + SIZE_CLASSES;
pub const QUERY_ROWS_OF_SCHEMA_2: usize = QUERY_ROWS_OF_SCHEMA_1 + KINSHIPS - COMMON_KINSHIPS;
pub const FIRST_HINT_ROW: usize = QUERY_ROWS_OF_SCHEMA_2 + Question::ALL.len();
pub const QUERY_ROWS: usize = FIRST_HINT_ROW + Hint::ROWS;

/// Opcode categories from here on are not instructions.
pub const FIRST_NON_INSTRUCTION: u8 = 72;
const ARGUMENT: u8 = FIRST_NON_INSTRUCTION;
const GLOBAL: u8 = 73;
const CONSTANT_GLOBAL: u8 = 74;
const OTHER_CONSTANT: u8 = 75;

/// The categories of a node's type.
pub(crate) mod types {
    pub const VOID: u8 = 0;
    pub const BOOL: u8 = 1;
    pub const INT_8: u8 = 2;
    pub const INT_16: u8 = 3;
    pub const INT_32: u8 = 4;
    pub const INT_64: u8 = 5;
    pub const OTHER_INT: u8 = 6;
    pub const POINTER: u8 = 7;
    pub const FLOAT: u8 = 8;
    pub const OTHER_FLOAT: u8 = 9;
    pub const OTHER: u8 = 10;
}

/// The categories of a node's detail.
pub(crate) mod details {
    pub const NONE: u8 = 0;
    /// One for each position, and the last for all after it.
    pub const FIRST_ARGUMENT: u8 = 1;
    pub const LAST_ARGUMENT: u8 = 8;
    pub const EQUALITY: u8 = 9;
    pub const ORDERING: u8 = 10;
    /// An address with no variable index.
    pub const CONSTANT_ADDRESS: u8 = 11;
    pub const BACKWARD_STRIDE: u8 = 12;
    /// One for each size class.
    pub const FIRST_STRIDE: u8 = 13;
    pub const FILL: u8 = 20;
    pub const COPY: u8 = 21;
    pub const ALLOCATION: u8 = 22;
    pub const INDIRECT_CALL: u8 = 23;
    pub const INTRINSIC: u8 = 24;
    pub const LOOP_PHI: u8 = 25;
    /// See `arithmetic_class`.
    pub const FIRST_ARITHMETIC: u8 = 26;
}

/// How the bases of two pointers are related. Graphs store it by position: add new ones at the end.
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

    /// Its category, which trained weights depend on.
    pub fn number(self) -> usize {
        match self {
            Kinship::Unrelated => 0,
            Kinship::SameBase => 1,
            Kinship::LoadedFromOther => 2,
            Kinship::LoadedFromSameField => 3,
            Kinship::LoadedFromSameObject => 4,
            Kinship::BothArguments => 5,
            Kinship::OneIdentified => 6,
            Kinship::BothIdentified => 7,
            Kinship::Neighbours => 8,
            Kinship::OwnField => 9,
            Kinship::Distant => 10,
        }
    }

    pub fn is_same_base(self) -> bool {
        self == Kinship::SameBase || self.number() >= COMMON_KINSHIPS
    }

    /// Its row of the query embedding.
    pub fn row(self, kind: QueryKind) -> usize {
        match self.number().checked_sub(COMMON_KINSHIPS) {
            Some(refinement) => QUERY_ROWS_OF_SCHEMA_1 + refinement,
            None => kind_row(kind) + 1 + self.number(),
        }
    }
}

/// Graphs of every earlier schema are still valid.
pub fn check_schema(found: u32) -> Result<(), Damage> {
    if (1..=SCHEMA).contains(&found) { Ok(()) } else { Err(Damage::Schema { found, expected: SCHEMA }) }
}

/// The schema that a stored graph has once it is read. Schema 4 differs from 5 only by the hints that reading drops.
pub fn schema_as_read(stored: u32) -> u32 {
    if stored == 4 { 5 } else { stored }
}

pub(super) fn kind_row(kind: QueryKind) -> usize {
    match kind {
        QueryKind::Pointer => 0,
        QueryKind::Range => 1 + COMMON_KINSHIPS,
    }
}

/// The rows of the node embedding that a node's categories select.
pub fn node_rows(node: &Node) -> impl Iterator<Item = usize> {
    node.iter().zip(NODE_VOCABULARIES).scan(0, |first, (&category, size)| {
        *first += size;
        Some(*first - size + usize::from(category))
    })
}

pub fn node(function: &Function, id: ValueId) -> Node {
    let value = &function.values[id];
    let opcode = match value.op {
        Op::Argument(_) => ARGUMENT,
        Op::Global { constant: false } => GLOBAL,
        Op::Global { constant: true } => CONSTANT_GLOBAL,
        _ if value.block.is_none() => OTHER_CONSTANT,
        _ => value.opcode.min(FIRST_NON_INSTRUCTION - 1),
    };
    let constant = match value.op {
        Op::Address { offset, .. } | Op::Int(offset) => Some(offset),
        Op::Alloca { bytes } => i64::try_from(bytes).ok(),
        _ => value.operands.iter().find_map(|&operand| constant(function, operand)),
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

pub(super) fn type_class(ty: Type) -> u8 {
    match ty {
        Type::Void => types::VOID,
        Type::Int(1) => types::BOOL,
        Type::Int(8) => types::INT_8,
        Type::Int(16) => types::INT_16,
        Type::Int(32) => types::INT_32,
        Type::Int(64) => types::INT_64,
        Type::Int(_) => types::OTHER_INT,
        Type::Pointer => types::POINTER,
        Type::Float { bytes: 4 } => types::FLOAT,
        Type::Float { .. } => types::OTHER_FLOAT,
        Type::Other(_) => types::OTHER,
    }
}

fn detail(function: &Function, id: ValueId) -> u8 {
    use details::*;
    let value = &function.values[id];
    match &value.op {
        Op::Argument(index) => FIRST_ARGUMENT + (*index).min((LAST_ARGUMENT - FIRST_ARGUMENT).into()) as u8,
        Op::Compare(Predicate::Equal | Predicate::NotEqual) => EQUALITY,
        Op::Compare(_) => ORDERING,
        Op::Address { scales, .. } => match scales.first() {
            None => CONSTANT_ADDRESS,
            Some(&scale) if scale < 0 => BACKWARD_STRIDE,
            Some(&scale) => FIRST_STRIDE + size_class(scale as u64),
        },
        Op::Call(_) if value.effect == Effect::Fill => FILL,
        Op::Call(_) if value.effect == Effect::Copy => COPY,
        Op::Call(name) if is_allocator(name) => ALLOCATION,
        Op::Call(name) if name.is_empty() => INDIRECT_CALL,
        Op::Call(name) if name.starts_with("llvm.") => INTRINSIC,
        Op::Phi(_) if value.block.is_some_and(|block| function.loop_headed_by(block).is_some()) => LOOP_PHI,
        Op::Binary(op) => FIRST_ARITHMETIC + arithmetic_class(*op),
        _ => NONE,
    }
}

/// The first five share a class, since their opcodes tell them apart.
fn arithmetic_class(op: Binary) -> u8 {
    match op {
        Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl | Binary::LShr => 0,
        Binary::AShr => 1,
        Binary::And => 2,
        Binary::Or => 3,
        Binary::Xor => 4,
        Binary::UDiv => 5,
        Binary::SDiv => 6,
        Binary::URem => 7,
        Binary::SRem => 8,
        Binary::UMin => 9,
        Binary::UMax => 10,
        Binary::SMin => 11,
        Binary::SMax => 12,
    }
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
