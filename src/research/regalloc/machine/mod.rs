//! Interference graphs of real functions, from LLVM's machine IR for x86-64.

mod interference;
mod loops;
mod parse;
mod registers;

pub use interference::{Interference, interference};
pub use parse::{Function, Instruction, Operand, Register, parse};
pub use registers::{Bank, Physical};

/// Makes `clang -S` print machine IR that still has virtual registers.
pub const BEFORE_ALLOCATION: [&str; 2] = ["-mllvm", "-stop-before=greedy"];
/// Makes it print machine IR with LLVM's own registers and spills.
pub const AFTER_ALLOCATION: [&str; 2] = ["-mllvm", "-stop-after=virtregrewriter"];
