//! Puts a read that LLVM has made early back behind its test, in every function that we change.
//!
//! LLVM believes that a variable or a reference can always be read, although its memory may be freed or protected:
//!
//! ```text
//! the program:          x = ok ? table.key : 0;
//! what reaches us:      t = table.key;  x = ok ? t : 0;
//! what we make of it:   t = ok ? table.key : 0;  x = ok ? t : 0;
//! ```
//!
//! Clang's code generator often moves such a read back, and a guard or a probe nearby could stop it. So the read
//! gets a branch on the tests that all its uses lie behind, whether they are `select`s or branches further on.
//!
//! That takes two steps, since a change needs the blocks to stay as they were studied, and itself adds uses.

use super::host::{Function, Host};
use super::shim;
use inkwell::values::AsValueRef;

/// Whether a test of some read cannot be made where the read now is, as when it needs a later read. Such a function is
/// left alone.
pub fn has_stranded_read(host: &Host, function: Function) -> bool {
    // SAFETY: a live function, which LLVM's cached analyses still describe.
    unsafe { shim::paa_has_stranded_read(host.raw, function.as_value_ref()) }
}

/// Comes before any change. A branch would cost a loop its vectors, so if nothing is to go into the bodies of loops,
/// `spares_vector_loops` leaves those that LLVM may vectorise as clang has them. Their copies are not spared.
pub fn note(host: &Host, function: Function, spares_vector_loops: bool) {
    // SAFETY: a live function, which LLVM's cached analyses still describe.
    unsafe { shim::paa_note_early_reads(host.raw, function.as_value_ref(), spares_vector_loops) }
}

/// Comes after the last change, and splits blocks. Sealing a region has done the same there.
pub fn restore(function: Function) {
    // SAFETY: a live function.
    unsafe { shim::paa_restore_early_reads(function.as_value_ref()) }
}
