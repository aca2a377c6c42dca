//! Gives LLVM's branch counters their place in an area.

use super::Probes;
use crate::llvm::host::Function;
use crate::llvm::shim::{self, Counted};
use crate::llvm::sketch::Sketched;
use crate::profile::layout::{CountedFunction, SITE_WORDS};
use crate::profile::{Definition, Sketch};
use crate::runtime::Routine;
use anyhow::Result;
use inkwell::llvm_sys::prelude::LLVMValueRef;
use inkwell::values::AsValueRef;
use std::ffi::c_void;

struct Wanted<'p, 'h> {
    probes: &'p mut Probes<'h>,
    definition: Definition,
    link_name: u64,
    sketch: Option<Sketch>,
}

impl Probes<'_> {
    /// The function's counters are removed unless it comes with its definition and its link name.
    pub fn count_branches(&mut self, function: Function, names: Option<(Definition, u64)>) -> Result<()> {
        let routines =
            [self.routine(Routine::Targets)?, self.routine(Routine::Sizes)?].map(|own| own.as_value_ref());
        let host = self.host.raw;
        let sketch = Sketched::of(function).map(|own| own.sketch);
        let mut wanted =
            names.map(|(definition, link_name)| Wanted { probes: self, definition, link_name, sketch });
        let context = (&raw mut wanted).cast();
        // SAFETY: live functions, and the context that `allocate` expects.
        unsafe {
            shim::paa_lower_counters(
                host,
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
    // SAFETY: `count_branches` passes this.
    let wanted = unsafe { &mut *context.cast::<Option<Wanted>>() };
    let Some(Wanted { probes, definition, link_name, sketch }) = wanted else { return std::ptr::null_mut() };
    let function = CountedFunction { definition: *definition, shape: counted.shape, link_name: *link_name };
    let sites = counted.sites.map(|sites| sites as u32);
    let layout = probes.allocator.branches(function, counted.counters as u32, sites);
    probes.branches.push(layout);
    probes.sketches.push(sketch.take());
    probes.address_of(layout.first).as_value_ref()
}
