//! What a network is asked, and the classes of its answers.

use crate::graph::Question;
use crate::research::dataset::program::Program;
use crate::store::extract::LabelledGraph;
use serde::{Deserialize, Serialize};

const PROBABILITY_CLASSES: usize = 9;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Task {
    /// How often a pointer pair overlapped, in nine classes
    Probabilistic,
    /// LLVM's answer for a pointer pair
    Conventional,
    /// How often a range pair overlapped, in nine classes
    Range,
    /// How often a loop worked in place, in nine classes
    Equal,
    /// Whether a loop ran long
    Long,
    /// Whether a site was hot
    Hot,
    /// Whether a loop's rare paths were rare
    Rare,
}

impl Task {
    pub const OF_SITES: [Task; 4] = [Task::Equal, Task::Long, Task::Hot, Task::Rare];

    pub fn question(self) -> Question {
        match self {
            Task::Probabilistic | Task::Conventional => Question::Pointer,
            Task::Range => Question::Range,
            Task::Equal => Question::Equal,
            Task::Long => Question::Long,
            Task::Hot => Question::Hot,
            Task::Rare => Question::Rare,
        }
    }

    pub fn class_names(self) -> &'static [&'static str] {
        match self {
            Task::Conventional => &["No", "May", "Partial", "Must"],
            _ => &["0", "1", "2", "3", "4", "5", "6", "7", "8"],
        }
    }

    pub fn classes(self) -> usize {
        self.class_names().len()
    }

    /// The queries that have an answer, each with its class.
    pub fn labels(self, labelled: &LabelledGraph) -> impl Iterator<Item = (usize, usize)> {
        let class = move |query: usize| match self {
            _ if labelled.graph.queries[query].question != self.question() => None,
            Task::Conventional => labelled.facts.get(query).map(|facts| facts.conventional as usize),
            _ => labelled.tallies[query].probability().map(class_of),
        };
        (0..labelled.tallies.len()).filter_map(move |query| Some((query, class(query)?)))
    }

    /// The graphs with at least one answer.
    pub fn graphs<'p>(self, programs: &[&'p Program]) -> Vec<&'p LabelledGraph> {
        let all = programs.iter().flat_map(|program| program.graphs(self.question().kind()));
        all.filter(|labelled| self.labels(labelled).next().is_some()).collect()
    }

    pub fn class_counts(self, graphs: &[&LabelledGraph]) -> Vec<u64> {
        let mut counts = vec![0; self.classes()];
        graphs.iter().flat_map(|labelled| self.labels(labelled)).for_each(|(_, class)| counts[class] += 1);
        counts
    }
}

pub fn class_of(probability: f32) -> usize {
    ((probability * PROBABILITY_CLASSES as f32) as usize).min(PROBABILITY_CLASSES - 1)
}

/// The probability that a class stands for. Nearly all of the end classes is exactly 0 or 1.
pub fn probability_of(class: usize) -> f32 {
    class as f32 / (PROBABILITY_CLASSES - 1) as f32
}

/// With `power` 1 every class counts alike in the loss, and with 0 every query. A class with less
/// than the share `rare` is too small to learn, and gets no weight.
pub fn class_weights(counts: &[u64], power: f64, rare: f64) -> Vec<f32> {
    let total = counts.iter().sum::<u64>() as f64;
    let weight = |&count: &u64| match count as f64 / total {
        share if count > 0 && share >= rare => share.powf(-power) as f32,
        _ => 0.0,
    };
    counts.iter().map(weight).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn probabilities_fall_in_the_classes_that_the_thesis_names() {
        assert_eq!([0.0, 1.0 / 3.0, 0.5, 1.0].map(class_of), [0, 3, 4, 8]);
    }

    #[test]
    fn weights_make_classes_count_alike_and_leave_out_rare_ones() {
        assert_eq!(
            class_weights(&[750, 249, 1, 0], 1.0, 0.01).iter().map(|w| w.round()).collect::<Vec<_>>(),
            [1.0, 4.0, 0.0, 0.0]
        );
    }
}
