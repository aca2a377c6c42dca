//! Finds the calls of a function in its module.

use super::host::{self, Host};
use super::snapshot::Snapshot;
use crate::graph::{Call, Surroundings};
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::LLVMValueRef;
use inkwell::values::AsValueRef;
use rustc_hash::FxHashMap;

const MAX_CALLS: usize = 4;

/// Copies each caller once, and only when a function that it calls is asked about.
#[derive(Default)]
pub struct Callers<'h> {
    copies: FxHashMap<host::Function, Snapshot<'h>>,
    /// Each function, with its place in the module.
    in_order: FxHashMap<LLVMValueRef, (usize, host::Function)>,
}

impl<'h> Callers<'h> {
    pub fn around(&mut self, host: &'h Host, function: host::Function) -> Surroundings<'_> {
        let calls = calls_of(function);
        // The order of uses can differ between builds of one text, and that of instructions cannot.
        if self.in_order.is_empty() {
            self.in_order =
                host.module.get_functions().enumerate().map(|own| (own.1.as_value_ref(), own)).collect();
        }
        let mut callers: Vec<_> =
            calls.keys().filter_map(|caller| self.in_order.get(caller).copied()).collect();
        callers.sort_unstable_by_key(|&(place, _)| place);
        callers.truncate(MAX_CALLS);
        for &(_, caller) in &callers {
            self.copies.entry(caller).or_insert_with(|| Snapshot::take(host, caller, true));
        }
        let in_order = callers.iter().flat_map(|(_, caller)| {
            let snapshot = &self.copies[caller];
            let mut ids: Vec<_> =
                calls[&caller.as_value_ref()].iter().map(|&call| snapshot.value_id(call)).collect();
            ids.sort_unstable();
            ids.into_iter().map(|instruction| Call { caller: &snapshot.function, instruction })
        });
        let call_count = calls.values().map(Vec::len).sum();
        Surroundings { calls: in_order.take(MAX_CALLS).collect(), call_count }
    }
}

/// The direct calls in each caller.
fn calls_of(function: host::Function) -> FxHashMap<LLVMValueRef, Vec<LLVMValueRef>> {
    let (mut calls, callee) = (FxHashMap::<_, Vec<_>>::default(), function.as_value_ref());
    // SAFETY: walks a live function's uses, and asks for a callee only of a call.
    unsafe {
        let mut used = LLVMGetFirstUse(callee);
        while !used.is_null() {
            let user = LLVMGetUser(used);
            let is_call = !LLVMIsACallInst(user).is_null() || !LLVMIsAInvokeInst(user).is_null();
            if is_call && LLVMGetCalledValue(user) == callee {
                calls.entry(LLVMGetBasicBlockParent(LLVMGetInstructionParent(user))).or_default().push(user);
            }
            used = LLVMGetNextUse(used);
        }
    }
    calls
}
