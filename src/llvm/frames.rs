//! Keeps a recursion within its stack.
//!
//! A guard and a copy need more registers than the loop did, and so a larger frame. That matters in a
//! function that can be on the stack many times. There they go into a function of their own, which calls
//! nothing of the program's and so is on the stack only once.

use super::host::{Block, Function, Host};
use super::shim;
use anyhow::{Context as _, Result};
use inkwell::llvm_sys::prelude::LLVMValueRef;
use inkwell::values::AsValueRef;
use petgraph::graphmap::DiGraphMap;
use rustc_hash::FxHashSet;
use std::ffi::c_void;

/// Stands for all code outside the module, which may call whatever it can name.
const ELSEWHERE: LLVMValueRef = std::ptr::null_mut();

/// The functions that one of their own calls may lead back to.
pub struct Recursive(FxHashSet<LLVMValueRef>);

impl Recursive {
    pub fn of(host: &Host) -> Self {
        unsafe extern "C" fn visit(context: *mut c_void, callee: LLVMValueRef) {
            // SAFETY: the list below.
            unsafe { (*context.cast::<Vec<LLVMValueRef>>()).push(callee) }
        }
        let mut calls = DiGraphMap::<LLVMValueRef, ()>::new();
        for function in host.module.get_functions().filter(|own| own.count_basic_blocks() > 0) {
            let (caller, mut callees) = (function.as_value_ref(), Vec::<LLVMValueRef>::new());
            // SAFETY: a live function with a body, and the list that `visit` expects.
            if unsafe { shim::paa_each_callee(host.raw, caller, (&raw mut callees).cast(), visit) } {
                calls.add_edge(ELSEWHERE, caller, ());
            }
            calls.extend(callees.into_iter().map(|callee| (caller, callee)));
        }
        let is_cycle = |group: &Vec<LLVMValueRef>| group.len() > 1 || calls.contains_edge(group[0], group[0]);
        Recursive(petgraph::algo::kosaraju_scc(&calls).into_iter().filter(is_cycle).flatten().collect())
    }

    pub fn contains(&self, function: Function) -> bool {
        self.0.contains(&function.as_value_ref())
    }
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
