//! What the network expects of a site, until counts say otherwise.

use super::constants::{HOT_ITERATIONS, LONG_TRIPS, SHORT_TRIPS};
use crate::graph::Question;

/// Probabilities. A question that does not arise counts as answered yes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Forecast {
    pub equal: f32,
    pub long: f32,
    pub hot: f32,
    pub rare: f32,
}

/// The network's answers for one site.
#[derive(Clone, Debug, Default)]
pub struct Answers {
    /// For each pair that the guard tests.
    pub overlaps: Vec<f32>,
    /// `None` if the network was not asked.
    pub forecast: Option<Forecast>,
}

impl Answers {
    pub fn add(&mut self, question: Question, probability: f32) {
        let forecast = self.forecast.get_or_insert(Forecast { equal: 1.0, long: 1.0, hot: 1.0, rare: 1.0 });
        match question {
            Question::Pointer | Question::Range => self.overlaps.push(probability),
            Question::Equal => forecast.equal = probability,
            Question::Long => forecast.long = probability,
            Question::Hot => forecast.hot = probability,
            Question::Rare => forecast.rare = probability,
        }
    }
}

impl Forecast {
    /// Takes the place of the network where that must have no say, as in the choice of probes.
    pub fn hopeful(is_counted: bool) -> Self {
        Forecast { equal: 1.0, long: if is_counted { 0.525 } else { 0.17 }, hot: 0.01, rare: 1.0 }
    }

    /// In one run of the copy, which a rare path ends. A geometric mean, since the lengths of loops are skewed.
    pub fn iterations(&self) -> f32 {
        SHORT_TRIPS * libm::powf(LONG_TRIPS / SHORT_TRIPS, self.long * self.rare)
    }

    pub fn entries(&self, iterations: f32) -> f32 {
        self.hot * HOT_ITERATIONS / iterations.max(1.0)
    }

    /// The chance that the copy is made for what usually happens.
    pub fn suits_the_copy(&self) -> f32 {
        self.equal * self.rare
    }
}
