//! What a pointer or a number is made from.

use crate::ir::{Binary, Cast, Function, Op, Type, ValueId};

const MAX_STEPS: usize = 16;

/// Trained weights depend on the order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Constant,
    Argument,
    /// Loaded through an argument.
    Field,
    /// Loaded from a global.
    Setting,
    /// Loaded from an array.
    Element,
    OtherLoad,
    Local,
    Global,
    Allocation,
    Call,
    /// Changed by a loop.
    Recurrence,
    Choice,
    Difference,
    Product,
    /// Kept small by a mask, a remainder, a minimum or a narrow type.
    Limited,
    Other,
}

/// The value that a pointer is an offset from, looking through loops.
pub fn root(function: &Function, mut pointer: ValueId) -> ValueId {
    for _ in 0..MAX_STEPS {
        let value = &function.values[pointer];
        pointer = match &value.op {
            Op::Address { .. } => value.operands[0],
            Op::Phi(_) => first_value(function, pointer),
            _ => break,
        };
    }
    pointer
}

/// The pointer that an address starts from, and the sum of its constant offsets. Indices are left out.
pub fn fixed_part(function: &Function, mut pointer: ValueId) -> (ValueId, i64) {
    let mut total = 0i64;
    for _ in 0..MAX_STEPS {
        let Op::Address { offset, .. } = function.values[pointer].op else { break };
        (total, pointer) = (total.wrapping_add(offset), function.values[pointer].operands[0]);
    }
    (pointer, total)
}

/// What a phi takes from its earliest block.
pub fn first_value(function: &Function, phi: ValueId) -> ValueId {
    let value = &function.values[phi];
    let Op::Phi(from) = &value.op else { return phi };
    let sources = from.iter().zip(&value.operands);
    sources.min_by_key(|(block, _)| function.blocks[**block].rank).map_or(phi, |first| *first.1)
}

/// Looks through what only widens, shifts or scales a number, or turns a length into an end.
pub fn core(function: &Function, mut id: ValueId) -> ValueId {
    for _ in 0..MAX_STEPS {
        let value = &function.values[id];
        let is_constant = |index: usize| constant(function, value.operands[index]).is_some();
        id = match &value.op {
            Op::Cast(Cast::ZExt) if matches!(function.values[value.operands[0]].ty, Type::Int(..=8)) => break,
            Op::Cast(_) => value.operands[0],
            Op::Binary(Binary::And)
                if constant(function, value.operands[1])
                    .is_some_and(|mask| !(0..1 << 24).contains(&mask)) =>
            {
                value.operands[0]
            }
            Op::Binary(Binary::And | Binary::URem | Binary::SRem | Binary::UMin | Binary::SMin) => break,
            Op::Binary(_) if is_constant(1) => value.operands[0],
            Op::Address { .. } => *value.operands.last().expect("an address has a base"),
            _ if value.is_freeze() => value.operands[0],
            _ => break,
        };
    }
    id
}

pub fn constant(function: &Function, id: ValueId) -> Option<i64> {
    match function.values[id].op {
        Op::Int(value) => Some(value),
        _ => None,
    }
}

pub fn is_allocator(name: &str) -> bool {
    name.contains("alloc") || name.starts_with("_Zn")
}

pub fn of(function: &Function, id: ValueId) -> Origin {
    let value = &function.values[id];
    match &value.op {
        _ if value.effect.is_load() => {
            match function.values[function.base_and_offset(value.operands[0]).0].op {
                Op::Argument(_) => Origin::Field,
                Op::Global { .. } => Origin::Setting,
                Op::Address { .. } | Op::Phi(_) => Origin::Element,
                _ => Origin::OtherLoad,
            }
        }
        Op::Int(_) | Op::Constant | Op::Undefined => Origin::Constant,
        Op::Argument(_) => Origin::Argument,
        Op::Alloca { .. } => Origin::Local,
        Op::Global { .. } => Origin::Global,
        Op::Call(name) if is_allocator(name) => Origin::Allocation,
        Op::Call(_) => Origin::Call,
        Op::Phi(_) if function.loop_headed_by(function.block_of(id)).is_some() => Origin::Recurrence,
        Op::Phi(_) | Op::Select => Origin::Choice,
        Op::Binary(Binary::Sub) => Origin::Difference,
        Op::Binary(Binary::Mul | Binary::Shl) => Origin::Product,
        Op::Binary(Binary::And | Binary::URem | Binary::SRem | Binary::UMin | Binary::SMin) | Op::Cast(_) => {
            Origin::Limited
        }
        _ => Origin::Other,
    }
}
