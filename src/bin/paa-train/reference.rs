//! Examples from the project's own generated programs, which the shipped model also saw.

use anyhow::{Context, Result};
use paa_cc::format::Document;
use paa_cc::model::examples::{Example, Examples};

pub fn reference() -> Result<Vec<Example>> {
    Ok(Examples::decode(include_bytes!("reference.examples")).context("the built-in reference set")?.examples)
}
