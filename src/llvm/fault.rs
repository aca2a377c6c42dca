//! Failures and hedges on request, by which tests see that neither changes a result. A release build has none.

use super::host::{self, terminator};
use crate::analysis::Version;
use crate::plan::Hedge;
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

/// With `PAA_TEST_HEDGE`, every guard gets one that is small enough for a test's loops to pass. It is a warm-up
/// where there can be one, unless the value is `length`.
pub fn hedge(version: &Version) -> Option<Hedge> {
    let warms_up = asked("PAA_TEST_HEDGE")? != "length" && version.benefit.can_wait;
    Some(if warms_up { Hedge::WarmUp(2) } else { Hedge::Length(3) })
}
