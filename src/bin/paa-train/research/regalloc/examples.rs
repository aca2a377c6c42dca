//! Labelled questions, in twins: one "yes", and the nearest "no". So every set is balanced.

use super::label;
use anyhow::{Context, Result};
use paa_cc::research::regalloc::graph::Graph;
use paa_cc::research::regalloc::machine;
use paa_cc::store::files_in;
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::hash::BuildHasher;
use std::ops::RangeInclusive;
use std::path::PathBuf;

/// Smaller graphs are trivial, and larger ones slow to train on.
const REAL_VERTICES: RangeInclusive<usize> = 8..=100;
const RANDOM_VERTICES: RangeInclusive<usize> = 15..=45;
const FEWEST_REGISTERS: usize = 3;

#[derive(Clone)]
pub struct Example {
    pub graph: Graph,
    pub registers: usize,
    pub suffice: bool,
}

pub type Twins = [Example; 2];

pub struct Examples {
    pub real: Vec<Twins>,
    pub random: Vec<Twins>,
    pub one_edge: Vec<Twins>,
}

impl Examples {
    pub fn gather(projects: &[PathBuf], random_graphs: usize, random: &mut fastrand::Rng) -> Result<Self> {
        let (mut real, mut seen) = (Vec::new(), FxHashSet::default());
        for file in projects.iter().flat_map(|project| files_in(project, "mir")) {
            let read = || machine::parse(&String::from_utf8_lossy(&std::fs::read(&file)?));
            let functions = read().with_context(|| file.display().to_string())?;
            let graphs = functions.iter().flat_map(machine::interference).flatten().map(|bank| bank.graph);
            let fresh = graphs
                .filter(|graph| REAL_VERTICES.contains(&graph.vertices().len()) && seen.insert(shape(graph)));
            real.extend(fresh.filter_map(at_threshold));
        }
        let mut any_graph = || Graph::random(random.usize(RANDOM_VERTICES), 0.1 + 0.5 * random.f64(), random);
        let generated =
            std::iter::repeat_with(&mut any_graph).filter_map(at_threshold).take(random_graphs).collect();
        let one_edge =
            std::iter::repeat_with(|| one_edge_apart(random)).flatten().take(random_graphs / 4).collect();
        Ok(Examples { real, random: generated, one_edge })
    }

    pub fn sets(&self) -> [(&'static str, &[Twins]); 3] {
        [("real", &self.real), ("random", &self.random), ("one_edge", &self.one_edge)]
    }

    /// Small functions of different projects often have the same graph.
    pub fn leave_out(&mut self, other: &Examples) {
        let all = other.sets().into_iter().flat_map(|(_, set)| set.as_flattened());
        let known: FxHashSet<u64> = all.map(|example| shape(&example.graph)).collect();
        for set in [&mut self.real, &mut self.random, &mut self.one_edge] {
            set.retain(|twins| twins.iter().all(|example| !known.contains(&shape(&example.graph))));
        }
    }
}

/// The same for graphs that differ only in their numbering, or in vertices with no edge.
fn shape(graph: &Graph) -> u64 {
    let digest = |mut labels: Vec<u64>| {
        labels.sort_unstable();
        FxBuildHasher.hash_one(labels)
    };
    let mut labels = vec![0; graph.vertices().len()];
    for _ in 0..3 {
        labels = graph
            .vertices()
            .map(|own| digest(graph.neighbours(own).iter().map(|&next| labels[next]).collect()))
            .collect();
    }
    digest(graph.vertices().filter(|&vertex| graph.degree(vertex) > 0).map(|vertex| labels[vertex]).collect())
}

fn at_threshold(graph: Graph) -> Option<Twins> {
    let fewest = label::chromatic_number(&graph).filter(|&fewest| fewest >= FEWEST_REGISTERS)?;
    Some([fewest, fewest - 1].map(|registers| Example {
        graph: graph.clone(),
        registers,
        suffice: registers == fewest,
    }))
}

/// Adds edges in a random order, and finds the one that makes the registers too few.
fn one_edge_apart(random: &mut fastrand::Rng) -> Option<Twins> {
    let (vertices, registers) = (random.usize(RANDOM_VERTICES), random.usize(FEWEST_REGISTERS..=6));
    let mut edges: Vec<(usize, usize)> = (0..vertices).flat_map(|a| (0..a).map(move |b| (a, b))).collect();
    random.shuffle(&mut edges);
    let with = |count: usize| Graph::new(vertices, edges[..count].iter().copied());
    let (mut fits, mut fails) = (0, edges.len());
    while fails - fits > 1 {
        let middle = fits.midpoint(fails);
        *if label::suffice(&with(middle), registers)? { &mut fits } else { &mut fails } = middle;
    }
    Some([fits, fails].map(|count| Example { graph: with(count), registers, suffice: count == fits }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn twins_straddle_the_threshold_and_known_graphs_are_left_out() {
        let gather = |graphs| Examples::gather(&[], graphs, &mut fastrand::Rng::with_seed(3)).unwrap();
        let mut examples = gather(20);
        for [yes, no] in examples.random.iter().chain(&examples.one_edge) {
            assert_eq!(
                [yes, no].map(|own| label::suffice(&own.graph, own.registers)),
                [Some(true), Some(false)]
            );
            assert_eq!(
                no.graph.edges().count() + yes.registers,
                yes.graph.edges().count() + no.registers + 1
            );
        }
        examples.leave_out(&gather(8));
        assert_eq!(examples.random.len(), 12);
    }
}
