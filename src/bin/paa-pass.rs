//! The clang plugin. It is an executable target because `cargo install` installs no libraries;
//! `build.rs` links it as a shared object. Keep it thin: thread-locals used here would not link.
#![no_main]

use std::ffi::c_void;

/// # Safety
/// Only the shim calls this, as `paa_cc::llvm::run` requires.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn paa_run(host: *mut c_void, module: *mut c_void, level: u32) -> bool {
    // SAFETY: passed on from the caller.
    unsafe { paa_cc::llvm::run(host, module, level) }
}

/// # Safety
/// Only the shim calls this, as `paa_cc::llvm::start` requires.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn paa_start(host: *mut c_void, module: *mut c_void) {
    // SAFETY: passed on from the caller.
    unsafe { paa_cc::llvm::start(host, module) }
}

#[unsafe(no_mangle)]
pub extern "C" fn paa_wants_branches() -> bool {
    paa_cc::llvm::wants_branches()
}

/// # Safety
/// Only the shim calls this, as `paa_cc::llvm::prepare_branches` requires.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn paa_prepare_branches(host: *mut c_void, module: *mut c_void) -> *mut c_void {
    // SAFETY: passed on from the caller.
    unsafe { paa_cc::llvm::prepare_branches(host, module) }
}

/// # Safety
/// Only the shim calls this, as `paa_cc::llvm::profile_branches` requires.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn paa_branches(host: *mut c_void, module: *mut c_void, prepared: *mut c_void) {
    // SAFETY: passed on from the caller.
    unsafe { paa_cc::llvm::profile_branches(host, module, prepared) }
}
