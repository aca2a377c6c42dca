//! One question about two nodes of a graph.

use super::features::{Kinship, SIZE_CLASSES};
use super::hints::Hint;
use crate::profile::{QueryKind, TallyIndex};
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Query {
    pub question: Question,
    pub nodes: [u16; 2],
    /// Size classes of the two locations.
    pub sizes: [u8; 2],
    pub kinship: Kinship,
    /// Where runs count the answer.
    pub tally: TallyIndex,
    /// How many loops after the site's own lie inside it.
    pub inner_loops: u8,
    pub hints: Vec<Hint>,
}

type Pair = ([u16; 2], [u8; 2], Kinship, TallyIndex);

/// The first two are how schemas 1 and 2 wrote a query: its kind, and then its fields.
#[derive(Serialize, Deserialize)]
enum Stored {
    Pointer(Pair),
    Range(Pair),
    Hinted(Question, Pair, u8, Vec<Hint>),
}

impl From<Stored> for Query {
    fn from(stored: Stored) -> Self {
        let (question, (nodes, sizes, kinship, tally), inner_loops, hints) = match stored {
            Stored::Pointer(pair) => (Question::Pointer, pair, 0, Vec::new()),
            Stored::Range(pair) => (Question::Range, pair, 0, Vec::new()),
            Stored::Hinted(question, pair, inner_loops, hints) => (question, pair, inner_loops, hints),
        };
        Query { question, nodes, sizes, kinship, tally, inner_loops, hints }
    }
}

impl From<Query> for Stored {
    fn from(Query { question, nodes, sizes, kinship, tally, inner_loops, hints }: Query) -> Self {
        let pair = (nodes, sizes, kinship, tally);
        match (question, hints.is_empty()) {
            (Question::Pointer, true) => Stored::Pointer(pair),
            (Question::Range, true) => Stored::Range(pair),
            _ => Stored::Hinted(question, pair, inner_loops, hints),
        }
    }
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

impl Query {
    /// Whether it is about two ranges that a guard tests.
    pub fn is_guarded_pair(&self) -> bool {
        self.question == Question::Range && !self.tally.is_surveyed()
    }

    pub(super) fn is_in_range(&self) -> bool {
        self.sizes.iter().all(|&size| usize::from(size) < SIZE_CLASSES)
            && self.hints.iter().all(|hint| hint.row() < Hint::ROWS)
    }
}
