//! Failures, hedges and missing parts on request, for tests and benchmarks. A release build has none.

use super::host::{self, terminator};
use anyhow::{Context as _, Result, ensure};

/// `panic` or `invalid` for a half-finished change of a function, or `module`.
const VARIABLE: &str = "PAA_TEST_FAULT";

fn asked(variable: &str) -> Option<String> {
    if cfg!(debug_assertions) { std::env::var(variable).ok() } else { None }
}

pub fn in_function(function: host::Function) -> Result<()> {
    match asked(VARIABLE).as_deref() {
        Some("panic") => panic!("{VARIABLE} asked for it"),
        Some("invalid") => {
            terminator(function.get_last_basic_block().context("no block")?)?.erase_from_basic_block()
        }
        _ => {}
    }
    Ok(())
}

pub fn in_module() -> Result<()> {
    ensure!(asked(VARIABLE).as_deref() != Some("module"), "{VARIABLE} asked for it");
    Ok(())
}

/// With `PAA_TEST_HEDGE`, every guard that can take one gets one that is small enough for a test's loops to pass.
pub fn hedge() -> Option<u8> {
    asked("PAA_TEST_HEDGE").map(|_| 3)
}

/// Whether `PAA_TEST_WITHOUT` names `matching` or `network`, so that a benchmark can tell what each gives to edited code.
pub fn is_without(part: &str) -> bool {
    asked("PAA_TEST_WITHOUT").is_some_and(|parts| parts.contains(part))
}
