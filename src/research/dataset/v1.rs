//! A recipe as version 1 stored it. It is read by position: never edit it.

use serde::{Deserialize, Deserializer};

#[derive(Deserialize)]
pub struct Recipe {
    pub schema: u32,
    pub from_store: bool,
    pub opt_level: String,
    pub flags: Vec<String>,
    pub argument_lists: Vec<Vec<String>>,
    pub ignored_functions: Vec<String>,
    /// A recipe from release 0.2 ends before this.
    #[serde(deserialize_with = "false_if_absent")]
    pub pointee_sizes: bool,
}

fn false_if_absent<'de, D: Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
    Ok(bool::deserialize(from).unwrap_or(false))
}
