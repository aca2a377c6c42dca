//! How good probabilities are.

use super::Example;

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

/// The mean squared error, with every query counting alike.
pub fn brier(guesses: &[Guess]) -> f32 {
    guesses.iter().map(|guess| (guess.predicted - guess.measured).powi(2)).sum::<f32>()
        / guesses.len().max(1) as f32
}

/// The expected calibration error: how far, within bins of like predictions, their mean is from the
/// measured mean.
pub fn calibration_error(guesses: &[Guess]) -> f32 {
    let mut gaps = [0.0f32; CALIBRATION_BINS];
    for guess in guesses {
        gaps[((guess.predicted * CALIBRATION_BINS as f32) as usize).min(CALIBRATION_BINS - 1)] +=
            guess.predicted - guess.measured;
    }
    gaps.iter().map(|gap| gap.abs()).sum::<f32>() / guesses.len().max(1) as f32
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
