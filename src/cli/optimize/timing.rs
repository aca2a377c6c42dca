//! How much faster one build is than another, from times that were taken in pairs.
//!
//! The estimate is Hodges and Lehmann's, and its interval is that of Wilcoxon's signed-rank test. Neither
//! assumes a shape for the noise, and a few slow runs move neither.

use serde::Serialize;

pub const CONFIDENCE: f64 = 0.99;
/// The normal quantile for `CONFIDENCE`.
const DEVIATIONS: f64 = 2.576;
/// Where code lies in memory can change its time by this much, however often it is run.
const LEAST_DIFFERENCE: f64 = 0.005;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Ratio {
    pub speedup: f64,
    /// `None` with too few rounds.
    pub interval: Option<[f64; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    Faster,
    Slower,
    NoDifference,
}

pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

impl Ratio {
    pub fn of(before: &[f64], after: &[f64]) -> Self {
        let logs: Vec<f64> = before.iter().zip(after).map(|(before, after)| (before / after).ln()).collect();
        let pairs = logs
            .iter()
            .enumerate()
            .flat_map(|(index, first)| logs[index..].iter().map(|second| first.midpoint(*second)));
        let mut means: Vec<f64> = pairs.collect();
        means.sort_by(f64::total_cmp);
        let rounds = logs.len() as f64;
        let spread = (rounds * (rounds + 1.0) * (2.0 * rounds + 1.0) / 24.0).sqrt();
        let outside = means.len() as f64 / 2.0 - DEVIATIONS * spread - 0.5;
        let ends = (outside >= 0.0).then(|| [outside as usize, means.len() - 1 - outside as usize]);
        Ratio { speedup: median(&means).exp(), interval: ends.map(|ends| ends.map(|end| means[end].exp())) }
    }

    pub fn finding(self) -> Finding {
        match self.interval {
            Some([low, _]) if low > 1.0 + LEAST_DIFFERENCE => Finding::Faster,
            Some([_, high]) if high < 1.0 - LEAST_DIFFERENCE => Finding::Slower,
            _ => Finding::NoDifference,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 1,000 trials claim a gain, with noise that is mostly small and sometimes doubles a time.
    fn claims(speedup: f64, rounds: usize) -> usize {
        let mut chance = fastrand::Rng::with_seed(1);
        let mut times = |scale: f64| {
            (0..rounds)
                .map(|_| scale * (1.0 + 0.05 * chance.f64() + chance.f64().powi(20)))
                .collect::<Vec<_>>()
        };
        (0..1000).filter(|_| Ratio::of(&times(speedup), &times(1.0)).finding() == Finding::Faster).count()
    }

    #[test]
    fn noise_alone_is_seldom_called_a_gain() {
        for rounds in [3, 10, 30, 100] {
            assert!(claims(1.0, rounds) <= 10, "{rounds}");
        }
    }

    #[test]
    fn a_real_gain_is_found_once_there_are_enough_rounds() {
        assert!(claims(1.1, 60) > 950 && claims(3.0, 10) > 950);
        assert_eq!(claims(3.0, 5), 0);
    }
}
