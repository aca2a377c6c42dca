//! LLVM's opcodes and predicates in the terms of `ir`.

use crate::ir::{Barrier, Binary, Cast, Effect, Op, Predicate};
use inkwell::llvm_sys::{LLVMIntPredicate, LLVMOpcode};

/// The predicate, and whether its operands are to be swapped.
pub fn predicate(raw: LLVMIntPredicate) -> (Predicate, bool) {
    use LLVMIntPredicate::*;
    let signed = matches!(raw, LLVMIntSLT | LLVMIntSLE | LLVMIntSGT | LLVMIntSGE);
    let predicate = match raw {
        LLVMIntEQ => Predicate::Equal,
        LLVMIntNE => Predicate::NotEqual,
        LLVMIntSLT | LLVMIntULT | LLVMIntSGT | LLVMIntUGT => Predicate::Less { signed },
        LLVMIntSLE | LLVMIntULE | LLVMIntSGE | LLVMIntUGE => Predicate::LessOrEqual { signed },
    };
    (predicate, matches!(raw, LLVMIntSGT | LLVMIntUGT | LLVMIntSGE | LLVMIntUGE))
}

/// Instructions described by their opcode alone. One that is not listed is a barrier.
pub fn plain(opcode: LLVMOpcode) -> (Op, Effect) {
    use LLVMOpcode::*;
    let op = match opcode {
        LLVMAdd => Op::Binary(Binary::Add),
        LLVMSub => Op::Binary(Binary::Sub),
        LLVMMul => Op::Binary(Binary::Mul),
        LLVMShl => Op::Binary(Binary::Shl),
        LLVMLShr => Op::Binary(Binary::LShr),
        LLVMAShr => Op::Binary(Binary::AShr),
        LLVMAnd => Op::Binary(Binary::And),
        LLVMOr => Op::Binary(Binary::Or),
        LLVMXor => Op::Binary(Binary::Xor),
        LLVMUDiv => Op::Binary(Binary::UDiv),
        LLVMSDiv => Op::Binary(Binary::SDiv),
        LLVMURem => Op::Binary(Binary::URem),
        LLVMSRem => Op::Binary(Binary::SRem),
        LLVMZExt => Op::Cast(Cast::ZExt),
        LLVMSExt => Op::Cast(Cast::SExt),
        LLVMTrunc => Op::Cast(Cast::Trunc),
        LLVMPtrToInt => Op::Cast(Cast::PtrToInt),
        LLVMSelect => Op::Select,
        LLVMBr | LLVMSwitch | LLVMRet | LLVMUnreachable | LLVMGetElementPtr | LLVMFreeze | LLVMIntToPtr
        | LLVMBitCast | LLVMAddrSpaceCast => Op::Other,
        LLVMFNeg | LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv | LLVMFRem | LLVMFCmp => Op::Other,
        LLVMFPToUI | LLVMFPToSI | LLVMUIToFP | LLVMSIToFP | LLVMFPTrunc | LLVMFPExt => Op::Other,
        LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector | LLVMExtractValue | LLVMInsertValue => {
            Op::Other
        }
        LLVMFence | LLVMAtomicRMW | LLVMAtomicCmpXchg => {
            return (Op::Other, Effect::Barrier(Barrier::VolatileOrAtomic));
        }
        _ => return (Op::Other, Effect::Barrier(Barrier::Unusual)),
    };
    (op, Effect::None)
}
