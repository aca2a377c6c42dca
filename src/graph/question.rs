//! What the network can be asked.

use crate::profile::QueryKind;
use serde::{Deserialize, Serialize};

/// Each has a probability for its answer. Stored by position, which also picks the network's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Question {
    /// Do two pointers' locations overlap?
    Pointer,
    /// Do the ranges of two accesses overlap?
    Range,
    /// Is a loop's output one of its inputs?
    Equal,
    /// Does a loop run long enough for vectors?
    Long,
    /// Does a site do a noticeable share of its program's work?
    Hot,
    /// Are the paths that a copy leaves out rare?
    Rare,
}

impl Question {
    pub const ALL: [Question; 6] =
        [Self::Pointer, Self::Range, Self::Equal, Self::Long, Self::Hot, Self::Rare];

    pub fn name(self) -> &'static str {
        ["pointer", "range", "equal", "long", "hot", "rare"][self as usize]
    }

    /// The graph that holds it.
    pub fn kind(self) -> QueryKind {
        if self == Question::Pointer { QueryKind::Pointer } else { QueryKind::Range }
    }

    pub fn is_about_overlap(self) -> bool {
        matches!(self, Question::Pointer | Question::Range)
    }
}
