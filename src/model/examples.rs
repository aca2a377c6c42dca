//! Graphs joined with their measured answers, to train and score on.

use crate::format::{Damage, Document, Encoding, Kind};
use crate::graph::{Graph, QueryKind, Question, features};
use crate::ir::FunctionId;
use crate::profile::Tally;
use serde::{Deserialize, Serialize};

/// One function's measured queries, from one of its graphs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Example {
    pub function: FunctionId,
    pub graph: Graph,
    /// One for each query, each with samples.
    pub labels: Vec<Tally>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Examples {
    pub schema: u32,
    pub examples: Vec<Example>,
}

/// A function with thousands of pointer pairs would otherwise crowd out the rest.
const MAX_QUERIES: usize = 64;

impl Example {
    /// Keeps an even spread of each question's queries that have samples. `None` if none has.
    pub fn new(function: FunctionId, mut graph: Graph, all: &[Tally]) -> Option<Self> {
        let (asked, mut labels) = (std::mem::take(&mut graph.queries), Vec::new());
        for question in Question::ALL {
            let measured = asked
                .iter()
                .zip(all)
                .filter(|(query, label)| query.question == question && label.samples > 0);
            let stride = measured.clone().count().div_ceil(MAX_QUERIES).max(1);
            for (query, &label) in measured.step_by(stride) {
                graph.queries.push(query.clone());
                labels.push(label);
            }
        }
        (!labels.is_empty()).then_some(Example { function, graph, labels })
    }

    pub fn kind(&self) -> QueryKind {
        self.graph.queries[0].question.kind()
    }

    /// Whether it is among the one in `one_in` functions that are never trained on.
    pub fn is_held_out(&self, one_in: u64) -> bool {
        self.function.0.is_multiple_of(one_in)
    }
}

impl Document for Examples {
    const KIND: Kind = Kind::Examples;
    const VERSION: u32 = 1;
    const ENCODING: Encoding = Encoding::Positional;

    fn check(&self) -> Result<(), Damage> {
        features::check_schema(self.schema)?;
        let sound = |example: &Example| {
            example.graph.is_well_formed() && example.labels.len() == example.graph.queries.len()
        };
        if self.examples.iter().all(sound) { Ok(()) } else { Err(Damage::Contents) }
    }
}
