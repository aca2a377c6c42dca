//! How good probabilities are.

use super::Model;
use super::examples::Example;
use crate::graph::Query;
use serde::{Deserialize, Serialize};

const CALIBRATION_BINS: usize = 10;

/// A prediction beside the measured probability.
#[derive(Clone, Copy, Debug)]
pub struct Guess {
    pub predicted: f32,
    pub measured: f32,
}

/// The model's guess for each query of the examples.
pub fn guesses<'a>(model: &Model, examples: &[&'a Example]) -> Vec<(&'a Query, Guess)> {
    let of_example = |example: &&'a Example| {
        let each = example.graph.queries.iter().zip(&example.labels).zip(model.predict(&example.graph));
        each.filter_map(|((query, label), predicted)| {
            Some((query, Guess { predicted, measured: label.probability()? }))
        })
    };
    examples.iter().flat_map(of_example).collect()
}

pub fn among(guesses: &[(&Query, Guess)], is_chosen: impl Fn(&Query) -> bool) -> Vec<Guess> {
    guesses.iter().filter(|(query, _)| is_chosen(query)).map(|&(_, guess)| guess).collect()
}

/// How the model does on the queries whose answer is mostly yes. Where those are rare, as overlaps
/// are, the Brier score hides them.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Positives {
    pub count: u64,
    pub mean_prediction: f32,
    /// Those that it gave a half or more.
    pub caught: u64,
    /// The other queries that it gave as much.
    pub false_alarms: u64,
}

impl Positives {
    pub fn of(guesses: &[Guess]) -> Self {
        let (yes, no): (Vec<Guess>, Vec<Guess>) = guesses.iter().partition(|guess| guess.measured >= 0.5);
        let raised = |guesses: &[Guess]| guesses.iter().filter(|guess| guess.predicted >= 0.5).count() as u64;
        let mean_prediction = mean(&yes, |guess| guess.predicted) as f32;
        Positives {
            count: yes.len() as u64,
            mean_prediction,
            caught: raised(&yes),
            false_alarms: raised(&no),
        }
    }
}

/// The guesses whose predictions are alike, and their means.
pub struct Bin {
    pub guesses: usize,
    pub predicted: f64,
    pub measured: f64,
}

fn mean(guesses: &[Guess], value: impl Fn(&Guess) -> f32) -> f64 {
    guesses.iter().map(|guess| f64::from(value(guess))).sum::<f64>() / guesses.len().max(1) as f64
}

/// The mean squared error, with every query counting alike.
pub fn brier(guesses: &[Guess]) -> f32 {
    mean(guesses, |guess| (guess.predicted - guess.measured).powi(2)) as f32
}

/// The Brier score of always guessing the measured mean, which no constant beats.
pub fn best_constant_brier(guesses: &[Guess]) -> f32 {
    let constant = mean(guesses, |guess| guess.measured) as f32;
    mean(guesses, |guess| (constant - guess.measured).powi(2)) as f32
}

/// Those of the ten that are not empty.
pub fn calibration_bins(guesses: &[Guess]) -> Vec<Bin> {
    let mut bins = vec![Vec::new(); CALIBRATION_BINS];
    for &guess in guesses {
        bins[((guess.predicted * CALIBRATION_BINS as f32) as usize).min(CALIBRATION_BINS - 1)].push(guess);
    }
    let summary = |own: &Vec<Guess>| Bin {
        guesses: own.len(),
        predicted: mean(own, |guess| guess.predicted),
        measured: mean(own, |guess| guess.measured),
    };
    bins.iter().filter(|own| !own.is_empty()).map(summary).collect()
}

/// The expected calibration error: how far, within bins of like predictions, their mean is from the
/// measured mean.
pub fn calibration_error(guesses: &[Guess]) -> f32 {
    let gaps = calibration_bins(guesses)
        .into_iter()
        .map(|bin| (bin.predicted - bin.measured).abs() * bin.guesses as f64);
    (gaps.sum::<f64>() / guesses.len().max(1) as f64) as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_honest_coin_is_calibrated_but_not_sharp() {
        let coin = [0.0, 1.0].map(|measured| Guess { predicted: 0.5, measured });
        assert_eq!((brier(&coin), calibration_error(&coin)), (0.25, 0.0));
        assert_eq!(calibration_error(&coin[..1]), 0.5);
    }
}
