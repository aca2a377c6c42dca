//! How good probabilities are.

use super::examples::Example;

const CALIBRATION_BINS: usize = 10;

/// A prediction beside the measured probability.
#[derive(Clone, Copy, Debug)]
pub struct Guess {
    pub predicted: f32,
    pub measured: f32,
}

pub fn guesses<'a>(
    examples: impl IntoIterator<Item = &'a Example>,
    mut predict: impl FnMut(&Example) -> Vec<f32>,
) -> Vec<Guess> {
    let each = examples.into_iter().flat_map(|example| predict(example).into_iter().zip(&example.labels));
    each.filter_map(|(predicted, label)| Some(Guess { predicted, measured: label.probability()? })).collect()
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
