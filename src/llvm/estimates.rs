//! What LLVM knows of how often code runs.

use super::shim;
use super::snapshot::Snapshot;
use crate::ir::{Edge, Frequencies, IterationLimit, IterationLimits};
use inkwell::llvm_sys::prelude::LLVMBasicBlockRef;
use inkwell::values::AsValueRef;
use std::ffi::c_void;

/// A larger limit comes only from the counter's type.
const TELLING_LIMIT: u64 = 1 << 20;

/// `None` if no branch profile covers the function.
pub fn counted(snapshot: &Snapshot) -> Option<Frequencies> {
    unsafe extern "C" fn visit(
        context: *mut c_void,
        from: LLVMBasicBlockRef,
        to: LLVMBasicBlockRef,
        count: u64,
    ) {
        // SAFETY: the pair below.
        let (snapshot, counts) = unsafe { &mut *context.cast::<(&Snapshot, Frequencies)>() };
        let from = snapshot.block_id(from);
        let total = match to.is_null() {
            true => counts.blocks.entry(from).or_default(),
            false => counts.edges.entry(Edge { from, to: snapshot.block_id(to) }).or_default(),
        };
        *total = total.saturating_add(count);
    }
    let (mut context, function) = ((snapshot, Frequencies::default()), snapshot.handle.as_value_ref());
    // SAFETY: a live function, and the pair that `visit` expects.
    unsafe { shim::paa_each_edge_count(snapshot.host.raw, function, (&raw mut context).cast(), visit) }
        .then_some(context.1)
}

pub fn iteration_limits(snapshot: &Snapshot) -> IterationLimits {
    unsafe extern "C" fn visit(context: *mut c_void, header: LLVMBasicBlockRef, exactly: u64, at_most: u64) {
        // SAFETY: the pair below.
        let (snapshot, limits) = unsafe { &mut *context.cast::<(&Snapshot, IterationLimits)>() };
        let limit = IterationLimit {
            exactly: (exactly > 0).then_some(exactly),
            at_most: (1..TELLING_LIMIT).contains(&at_most).then_some(at_most),
        };
        limits.insert(snapshot.block_id(header), limit);
    }
    let (mut context, function) = ((snapshot, IterationLimits::default()), snapshot.handle.as_value_ref());
    // SAFETY: a live function, and the pair that `visit` expects.
    unsafe { shim::paa_each_iteration_limit(snapshot.host.raw, function, (&raw mut context).cast(), visit) };
    context.1
}
