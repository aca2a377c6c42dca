//! The plugin's part in `PAA_LTO`.

use super::host::Host;
use super::shim;
use crate::request::BITCODE_SECTION;
use inkwell::values::GlobalValue;

/// No link reads this one, so the object is linked as machine code.
const UNUSED_SECTION: &str = ".paa.unused";

/// Before the bitcode is embedded.
pub fn keep_rounding(host: &Host) {
    // SAFETY: a live module, in which we hold no instruction.
    unsafe { shim::paa_split_multiply_adds(host.module.as_mut_ptr()) }
}

pub fn hide(host: &Host, bitcode: GlobalValue) {
    // SAFETY: a live module, which is only read.
    let must_stay_apart = unsafe { shim::paa_assembly_needs_own_object(host.module.as_mut_ptr()) };
    bitcode.set_section(Some(if must_stay_apart { UNUSED_SECTION } else { BITCODE_SECTION }));
}
