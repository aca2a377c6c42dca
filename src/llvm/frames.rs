//! Keeps a recursion within its stack.
//!
//! A guard and a copy need more registers than the loop did, and so a larger frame. That matters in a
//! function that can be on the stack many times. There they go into a function of their own, which calls
//! nothing of the program's and so is on the stack only once.

use super::host::{Block, Function, Host};
use super::shim;
use crate::plan::Recursion;
use anyhow::{Context as _, Result};
use inkwell::llvm_sys::prelude::LLVMValueRef;
use inkwell::values::AsValueRef;
use petgraph::graphmap::DiGraphMap;
use rustc_hash::FxHashSet;
use std::ffi::c_void;

/// Stands for all code outside the module, which may call whatever it can name.
const ELSEWHERE: LLVMValueRef = std::ptr::null_mut();

type Calls = DiGraphMap<LLVMValueRef, ()>;

/// How each function's calls may lead back to it.
pub struct Recursive {
    in_module: FxHashSet<LLVMValueRef>,
    at_all: FxHashSet<LLVMValueRef>,
}

impl Recursive {
    pub fn of(host: &Host) -> Self {
        unsafe extern "C" fn visit(context: *mut c_void, caller: LLVMValueRef, callee: LLVMValueRef) {
            // SAFETY: the graph below.
            unsafe { (*context.cast::<Calls>()).add_edge(caller, callee, ()) };
        }
        let mut calls = Calls::new();
        // SAFETY: a live module, and the graph that `visit` expects.
        unsafe { shim::paa_each_call(host.raw, host.module.as_mut_ptr(), (&raw mut calls).cast(), visit) };
        let at_all = in_cycles(&calls);
        calls.remove_node(ELSEWHERE);
        Recursive { in_module: in_cycles(&calls), at_all }
    }

    pub fn about(&self, function: Function) -> Recursion {
        match function.as_value_ref() {
            own if self.in_module.contains(&own) => Recursion::InModule,
            own if self.at_all.contains(&own) => Recursion::ThroughOtherCode,
            _ => Recursion::None,
        }
    }
}

fn in_cycles(calls: &Calls) -> FxHashSet<LLVMValueRef> {
    let is_cycle = |group: &Vec<LLVMValueRef>| group.len() > 1 || calls.contains_edge(group[0], group[0]);
    petgraph::algo::kosaraju_scc(calls).into_iter().filter(is_cycle).flatten().collect()
}

/// The blocks that a change adds to a function, behind one that is their only way in.
pub struct Addition {
    entry: Block,
    before: FxHashSet<Block>,
}

impl Addition {
    pub fn starting_at(entry: Block) -> Result<Self> {
        let function = entry.get_parent().context("a block has no function")?;
        Ok(Addition { entry, before: function.get_basic_block_iter().collect() })
    }

    /// The entry comes first.
    pub fn blocks(self) -> Vec<Block> {
        let all = self.entry.get_parent().into_iter().flat_map(Function::get_basic_block_iter);
        [self.entry].into_iter().chain(all.filter(|block| !self.before.contains(block))).collect()
    }
}

/// Moves the blocks of an `Addition` to a new function. Snapshots no longer describe the old one.
pub fn outline(blocks: &[Block]) -> Result<Function> {
    let blocks: Vec<_> = blocks.iter().map(Block::as_mut_ptr).collect();
    // SAFETY: live blocks of one function, and a slice with its length.
    unsafe { Function::new(shim::paa_outline(blocks.as_ptr(), blocks.len())) }
        .context("a guard cannot be moved out of its function")
}

/// Removes an outlined function, once its caller has been restored.
pub fn discard(function: Function) {
    // SAFETY: its only call went with the caller's changed body.
    unsafe { function.delete() }
}

pub fn lift_limit(function: Function) {
    // SAFETY: a live function. One with no body has no limit.
    unsafe { shim::paa_lift_frame_limit(function.as_value_ref()) }
}
