//! The types of version 1, for the kinds that have moved on. They are read by position: never edit them.

use serde::Deserialize;
use std::collections::BTreeMap;

/// A reason is stored as its position here.
pub const REASONS: [&str; 13] = [
    "not_compiling",
    "configure_probe",
    "shows_commands",
    "sanitizer",
    "coverage",
    "freestanding",
    "foreign_target",
    "offloading",
    "unusual_command",
    "other_clang",
    "plugin_missing",
    "bad_setting",
    "pass_failed",
];

#[derive(Deserialize)]
pub struct Activity {
    pub compiled: u64,
    pub stood_aside: Vec<(usize, u64)>,
    #[serde(with = "postcard::fixint::le")]
    pub bytes_since_upkeep: u64,
    #[serde(with = "postcard::fixint::le")]
    pub observations_at_training: u64,
    #[serde(with = "postcard::fixint::le")]
    pub time_of_training: u64,
}

#[derive(Deserialize)]
pub struct Failure {
    pub source: String,
    pub message: String,
}

/// The hash of a compiler and a plugin, and whether they work together.
pub type Compilers = Vec<(u64, bool)>;

pub type History = Vec<Generation>;

/// Each pair is a score before and after.
#[derive(Deserialize)]
pub struct Generation {
    pub generation: u64,
    pub parent: u64,
    pub time: u64,
    pub new_functions: u64,
    pub on_new: (f32, f32),
    pub on_held_out: Option<(f32, f32)>,
    pub on_reference: (f32, f32),
}

/// The observations, and the slots by key.
pub type Counts = (u64, BTreeMap<u64, [u64; 7]>);

/// By the random number of the store that they came from.
pub type Origins = BTreeMap<u64, Counts>;
