//! One question about two nodes of a graph.

use super::Question;
use super::features::{self, FIRST_HINT_ROW, FIRST_SIZE_ROW, Kinship, QUERY_ROWS_OF_SCHEMA_2, SIZE_CLASSES};
use super::hints::Hint;
use crate::profile::TallyIndex;
use serde::{Deserialize, Serialize};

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
        let (question, (nodes, sizes, kinship, tally), inner_loops, mut hints) = match stored {
            Stored::Pointer(pair) => (Question::Pointer, pair, 0, Vec::new()),
            Stored::Range(pair) => (Question::Range, pair, 0, Vec::new()),
            Stored::Hinted(question, pair, inner_loops, hints) => (question, pair, inner_loops, hints),
        };
        hints.retain(|hint| !hint.is_retired());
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

impl Query {
    /// Whether it is about two ranges that a guard tests.
    pub fn is_guarded_pair(&self) -> bool {
        self.question == Question::Range && !self.tally.is_surveyed()
    }

    /// Its rows of the query embedding. The two sizes share rows, so their order does not matter.
    pub fn rows(&self) -> impl Iterator<Item = usize> {
        let ([a, b], kind) =
            (self.sizes.map(|size| FIRST_SIZE_ROW + usize::from(size)), self.question.kind());
        let of_pair = (self.question <= Question::Equal)
            .then(|| [features::kind_row(kind), self.kinship.row(kind), a, b]);
        let hints = self.hints.iter().map(|hint| FIRST_HINT_ROW + hint.row());
        of_pair.into_iter().flatten().chain([QUERY_ROWS_OF_SCHEMA_2 + self.question as usize]).chain(hints)
    }

    pub(super) fn is_in_range(&self) -> bool {
        self.sizes.iter().all(|&size| usize::from(size) < SIZE_CLASSES)
            && self.hints.iter().all(|hint| hint.row() < Hint::ROWS)
    }
}
