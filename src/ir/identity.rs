//! The identity under which a function's profile is kept.

use super::{EntityRef, Function, Op, ValueId};
use serde::{Deserialize, Serialize};
use std::hash::{Hash, Hasher};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

/// A hash of a function's name and IR that ignores paths, line numbers and debug info.
///
/// It has 44 bits so that it shares one atomic word with a slot number. A collision can only move
/// a guard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FunctionId(pub u64);

impl FunctionId {
    pub const BITS: u32 = 44;

    pub fn of(function: &Function) -> Self {
        let mut hasher = Xxh3Default::new();
        hasher.update(function.name.as_bytes());
        for block in function.blocks.values() {
            block.successors.iter().for_each(|&next| hasher.write_usize(next.index()));
        }
        for value in function.instructions().map(|id| &function.values[id]) {
            hasher.write_u8(value.opcode);
            value.ty.hash(&mut hasher);
            match &value.op {
                Op::Compare(predicate) => predicate.hash(&mut hasher),
                Op::Address { offset, scales, .. } => (offset, scales).hash(&mut hasher),
                Op::Call(name) => hasher.update(name.as_bytes()),
                _ => {}
            }
            // `__LINE__` reaches the IR as a constant that is passed, stored or chosen.
            let keeps_constants = matches!(value.op, Op::Binary(_) | Op::Compare(_));
            for &operand in &value.operands {
                match function.values[operand].op {
                    Op::Int(constant) if keeps_constants => hasher.write_i64(constant),
                    Op::Argument(index) => hasher.write_usize(!index),
                    _ if function.values[operand].block.is_some() => hasher.write_usize(operand.index()),
                    _ => hasher.write_u8(0),
                }
            }
        }
        Self::from_hash(hasher.digest())
    }

    /// Names a whole source file by the functions in it.
    pub fn of_module(functions: impl Iterator<Item = FunctionId>) -> Self {
        let mut hasher = Xxh3Default::new();
        functions.for_each(|function| hasher.write_u64(function.0));
        Self::from_hash(hasher.digest())
    }

    pub fn of_words<const COUNT: usize>(words: [u64; COUNT]) -> Self {
        Self::from_hash(xxh3_64(words.map(u64::to_le_bytes).as_flattened()))
    }

    /// Zero is kept for empty slots.
    fn from_hash(hash: u64) -> Self {
        Self((hash >> (64 - Self::BITS)).max(1))
    }
}

/// A hash of each instruction that copied code keeps: it ignores names and absolute positions.
pub fn instruction_tokens(function: &Function) -> Vec<u32> {
    let token = |id: ValueId| {
        let (value, mut hasher) = (&function.values[id], Xxh3Default::new());
        (value.opcode, value.ty).hash(&mut hasher);
        if let Op::Address { offset, scales, .. } = &value.op {
            (offset, scales).hash(&mut hasher);
        }
        for &operand in &value.operands {
            match function.values[operand].op {
                Op::Int(constant) => hasher.write_i64(constant),
                _ => hasher.write_u8(function.values[operand].opcode),
            }
        }
        hasher.digest() as u32
    };
    function.instructions().map(token).collect()
}

impl std::fmt::Display for FunctionId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:011x}", self.0)
    }
}
