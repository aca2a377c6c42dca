//! Gives LLVM's branch counters their place in an area.

use super::Probes;
use crate::llvm::host::Function;
use crate::llvm::shim::{self, Counted};
use crate::profile::BranchKey;
use crate::profile::layout::SITE_WORDS;
use crate::runtime::Routine;
use anyhow::Result;
use inkwell::llvm_sys::prelude::LLVMValueRef;
use inkwell::values::AsValueRef;
use std::ffi::c_void;

impl Probes<'_> {
    /// The function's counters are removed unless it is `wanted`.
    pub fn count_branches(&mut self, function: Function, wanted: bool) -> Result<()> {
        let routines =
            [self.routine(Routine::Targets)?, self.routine(Routine::Sizes)?].map(|own| own.as_value_ref());
        let context = if wanted { (&raw mut *self).cast() } else { std::ptr::null_mut() };
        // SAFETY: live functions, and the context that `allocate` expects.
        unsafe {
            shim::paa_lower_counters(
                function.as_value_ref(),
                routines.as_ptr(),
                SITE_WORDS.into(),
                context,
                allocate,
            )
        };
        Ok(())
    }
}

unsafe extern "C" fn allocate(context: *mut c_void, counted: &Counted) -> LLVMValueRef {
    // SAFETY: `count_branches` passes its probes, or null.
    let Some(probes) = (unsafe { context.cast::<Probes>().as_mut() }) else { return std::ptr::null_mut() };
    let key = BranchKey { name: counted.name, shape: counted.shape };
    let layout =
        probes.allocator.branches(key, counted.counters as u32, counted.sites.map(|sites| sites as u32));
    probes.branches.push(layout);
    probes.address_of(layout.first).as_value_ref()
}
