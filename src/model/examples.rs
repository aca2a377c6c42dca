//! Graphs joined with their measured answers, to train and score on.

use crate::format::{Damage, Document, Encoding, Kind};
use crate::graph::{Graph, QueryKind, features};
use crate::ir::FunctionId;
use crate::profile::{Counts, Profile, Tally};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// One function's measured queries of one kind.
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
    /// Keeps an even spread of the queries that have samples. `None` if none has.
    pub fn new(function: FunctionId, mut graph: Graph, labels: &[Tally]) -> Option<Self> {
        let measured: Vec<_> = graph
            .queries
            .iter()
            .copied()
            .zip(labels.iter().copied())
            .filter(|(_, label)| label.samples > 0)
            .collect();
        let stride = measured.len().div_ceil(MAX_QUERIES).max(1);
        let labels: Vec<Tally>;
        (graph.queries, labels) = measured.into_iter().step_by(stride).unzip();
        (!labels.is_empty()).then_some(Example { function, graph, labels })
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

/// The number of samples for each function and kind of query, found without reading a graph.
pub fn measured_functions(counts: &Counts) -> BTreeMap<(FunctionId, QueryKind), u64> {
    let mut samples = BTreeMap::new();
    for (key, slot) in &counts.slots {
        if let Some(kind) = key.tallies() {
            *samples.entry((key.function(), kind)).or_default() +=
                slot.iter().map(|&word| u64::from(Tally::unpack(word).samples)).sum::<u64>();
        }
    }
    samples
}

pub fn tallies(function: FunctionId, graph: &Graph, counts: &Counts) -> Vec<Tally> {
    graph.queries.iter().map(|query| counts.tally(function, query.tally)).collect()
}
