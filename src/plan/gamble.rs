//! Weighs a guard for a loop whose length is only a probability.
//!
//! A long run gains, and a short one pays for the guard in vain. A hedge keeps short runs away from the
//! guard: it tests the loop's count first, so that a wrong forecast costs little.

use super::constants::{HEDGES, LONG_LOOPS_DO_THE_WORK, LONG_RUNS, SHORT_RUNS, TEST, WEIGHT_OF_A_LOSS};
use super::saving;
use crate::analysis::Benefit;

pub struct Gamble {
    /// As in `Verdict`.
    pub hedge: Option<u8>,
    /// The expected saving in one iteration, after all costs.
    pub saving: f32,
}

impl Gamble {
    pub fn best(benefit: &Benefit, pass_chance: f32, long: f32) -> Self {
        let working = LONG_LOOPS_DO_THE_WORK * long / (LONG_LOOPS_DO_THE_WORK * long + 1.0 - long);
        let with = |hedge: Option<u8>| {
            let mean = |runs: [f32; 3]| {
                let each = runs.map(|run| per_entry(benefit, pass_chance, hedge, run) / run);
                each.map(|saved| saved.min(WEIGHT_OF_A_LOSS * saved)).iter().sum::<f32>() / runs.len() as f32
            };
            Gamble { hedge, saving: working * mean(LONG_RUNS) + (1.0 - working) * mean(SHORT_RUNS) }
        };
        let hedges = HEDGES.map(Some).into_iter().filter(|_| benefit.length_cost.is_some());
        let better = |best: Gamble, other: Gamble| if other.saving > best.saving { other } else { best };
        hedges.map(with).fold(with(None), better)
    }
}

/// For runs whose lengths vary about a `mean`, as they do if each iteration is as likely to be the last.
fn per_entry(benefit: &Benefit, pass_chance: f32, hedge: Option<u8>, mean: f32) -> f32 {
    let guarded = |iterations: f32| saving::per_entry(benefit, pass_chance, iterations);
    let Some((least, refusal)) = hedge.map(f32::from).zip(benefit.length_cost) else { return guarded(mean) };
    let tried = libm::expf(-least / mean);
    tried * (guarded(least + mean) - TEST) - (1.0 - tried) * refusal
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hedge_turns_a_bad_bet_into_a_good_one() {
        let plain = Benefit {
            work_per_iteration: 20.0,
            saved_in_long_runs: 16.0,
            guard_cost: 60.0,
            ..Benefit::default()
        };
        assert!(Gamble::best(&plain, 1.0, 0.3).saving < 0.0);
        let best = Gamble::best(&Benefit { length_cost: Some(4.0), ..plain }, 1.0, 0.3);
        assert_eq!((best.hedge, best.saving > 1.0), (Some(8), true));
    }
}
