//! Hashes of a source file's text. Unlike those of its code, they are the same under any flags.

use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use xxhash_rust::xxh3::xxh3_64;

const BUCKETS: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Text {
    /// Of the file, and of each header that it may include, with their names. Empty if those are unknown.
    pub files: BTreeSet<u32>,
    pub sample: Sample,
    /// Of the options that shape the code, for each way in which it was compiled.
    pub flags: BTreeSet<u64>,
}

/// A MinHash of the file's runs of eight characters, without comments or spaces. Two files agree in about as many
/// bytes as they share runs. A byte is zero if no run fell to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Sample([u8; BUCKETS]);

impl Text {
    /// For two texts that gave the same code.
    pub fn merge(&mut self, other: &Text) {
        self.files.extend(&other.files);
        self.flags.extend(&other.flags);
        self.sample = self.sample.max(other.sample);
    }

    /// Whether it is the same source as `whole`, or a part of it, as each file of a unity build is.
    pub fn is_within(&self, whole: &Text) -> bool {
        !self.files.is_empty() && self.files.is_subset(&whole.files)
    }

    /// Whether the files have most of their text in common.
    pub fn resembles(&self, other: &Text) -> bool {
        let filled = || self.sample.0.iter().zip(&other.sample.0).filter(|&(a, b)| a | b != 0);
        2 * filled().filter(|(a, b)| a == b).count() > filled().count()
    }
}

impl Sample {
    pub fn of(text: &str) -> Self {
        let pieces = text.split("/*").map(|piece| piece.split_once("*/").map_or(piece, |(_, after)| after));
        let lines = pieces.flat_map(str::lines).filter_map(|line| line.split("//").next());
        let (mut least, mut run) = ([None; BUCKETS], 0u64);
        for byte in lines.flat_map(str::bytes).filter(|byte| !byte.is_ascii_whitespace()) {
            run = run << 8 | u64::from(byte);
            let hash = xxh3_64(&run.to_le_bytes());
            let own = least[hash as usize % BUCKETS].get_or_insert(hash);
            *own = hash.min(*own);
        }
        Sample(least.map(|hash| hash.map_or(0, |hash| ((hash >> 8) as u8).max(1))))
    }
}
