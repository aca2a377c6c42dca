//! The clang plugin. This is the only module that touches LLVM, and the only one with unsafe code.
//!
//! Every raw handle here comes from the module that clang lent to `run`, is used on clang's thread
//! while that call lasts, and is not used after its function has been cleaned up or restored. The
//! `unsafe` blocks rest on that unless they say more.

mod branches;
mod callers;
mod change;
mod conditions;
mod early;
mod edits;
mod emit;
mod estimates;
mod explain;
mod extract;
mod fault;
mod frames;
mod host;
mod lto;
mod opcodes;
mod original;
mod pass;
mod places;
mod probes;
mod processor;
mod questions;
mod record;
mod reentry;
mod seal;
mod shim;
mod sketch;
mod snapshot;
mod study;
mod tags;
mod text;
mod trial;
mod version;

use inkwell::llvm_sys::prelude::LLVMModuleRef;
use std::ffi::c_void;

/// Runs the pass, and returns whether the module changed.
///
/// # Safety
/// Only the shim may call this, with its own host and the module being compiled.
pub unsafe fn run(host: *mut c_void, module: *mut c_void, level: u32) -> bool {
    // SAFETY: passed on from the caller.
    let host = unsafe { host::Host::new(host, module as LLVMModuleRef) };
    pass::run(&host, level.min(2) as u8)
}

/// Tags the module's loops, before any pass has run.
///
/// # Safety
/// As for `run`.
pub unsafe fn start(host: *mut c_void, module: *mut c_void) {
    // SAFETY: passed on from the caller.
    pass::start(&unsafe { host::Host::new(host, module as LLVMModuleRef) });
}

/// Whether the pipeline is to be that of `-fprofile-use`.
pub fn wants_branches() -> bool {
    branches::are_wanted()
}

/// What `profile_branches` needs, or null if the module has no use for it.
///
/// # Safety
/// As for `run`.
pub unsafe fn prepare_branches(host: *mut c_void, module: *mut c_void) -> *mut c_void {
    // SAFETY: passed on from the caller.
    let host = unsafe { host::Host::new(host, module as LLVMModuleRef) };
    branches::prepare(&host).map_or(std::ptr::null_mut(), |prepared| Box::into_raw(Box::new(prepared)).cast())
}

/// Counts the module's branches, or gives it their counts.
///
/// # Safety
/// As for `run`. `prepared` is from `prepare_branches`, and is not used again.
pub unsafe fn profile_branches(host: *mut c_void, module: *mut c_void, prepared: *mut c_void) {
    // SAFETY: passed on from the caller.
    unsafe { branches::run(&host::Host::new(host, module as LLVMModuleRef), *Box::from_raw(prepared.cast())) }
}
