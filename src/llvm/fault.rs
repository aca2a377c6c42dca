//! Failures and hedges on request, by which tests see that neither changes a result.

use super::host::{self, terminator};
use crate::analysis::Speculation;
use crate::plan::Hedge;
use anyhow::{Context as _, Result, ensure};

/// `panic` or `invalid` for a half-finished change of a function, or `module`.
const VARIABLE: &str = "PAA_TEST_FAULT";

pub fn in_function(function: host::Function) -> Result<()> {
    match std::env::var(VARIABLE).as_deref() {
        Ok("panic") => panic!("{VARIABLE} asked for it"),
        Ok("invalid") => {
            terminator(function.get_last_basic_block().context("no block")?)?.erase_from_basic_block()
        }
        _ => {}
    }
    Ok(())
}

pub fn in_module() -> Result<()> {
    ensure!(std::env::var(VARIABLE).as_deref() != Ok("module"), "{VARIABLE} asked for it");
    Ok(())
}

/// With `PAA_TEST_HEDGE`, every guard gets one that is small enough for a test's loops to pass. It is a warm-up
/// where there can be one, unless the value is `length`.
pub fn hedge(speculation: &Speculation) -> Option<Hedge> {
    let warms_up = std::env::var_os("PAA_TEST_HEDGE")? != "length" && speculation.benefit.can_wait;
    Some(if warms_up { Hedge::WarmUp(2) } else { Hedge::Length(3) })
}
