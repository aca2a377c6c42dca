//! The C runtime, as bitcode, and the names that probes call it by.
//!
//! Every instrumented object carries a hidden, mergeable copy, so any linker works with no added
//! flag. The version in the names lets objects from different releases share one program.

pub const BITCODE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/runtime.bc"));

pub const ATTACH: &str = "__paa_v1_attach";
pub const DETACH: &str = "__paa_v1_detach";
pub const RECORD_SITE: &str = "__paa_v1_site";
pub const RECORD_SURVEY: &str = "__paa_v1_survey";
pub const BEGIN_ACTIVATION: &str = "__paa_v1_begin";
pub const RECORD_POINTER: &str = "__paa_v1_pointer";

/// Text that every instrumented file holds, even stripped.
pub const MARKER: &[u8] = b"/counts.paa\0";

/// The words of `struct activation` before its addresses.
pub const ACTIVATION_HEADER_WORDS: u32 = 2;

/// Bits of the `outcome` of a site. Below them, bit `n` says that pair `n` overlapped.
pub const PAIRS_SHIFT: u32 = 24;
/// The probe sees only the guard's failures, so they are no sample of its entries or its pairs.
pub const FAILURES_ONLY: u64 = 1 << 30;
pub const PASSED: u64 = 1 << 31;

/// The runtime makes x86-64 Linux system calls itself.
pub fn supports(triple: &str) -> bool {
    triple.starts_with("x86_64")
        && triple.contains("-linux")
        && !triple.ends_with("x32")
        && !triple.contains("android")
}
