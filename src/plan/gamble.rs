//! Weighs a guard for a loop whose length is only a probability.
//!
//! A long run gains, and a short one pays for the guard in vain. A hedge keeps short runs away from the
//! guard, so that a wrong forecast costs little.

use super::constants::{LONG_LOOPS_DO_THE_WORK, LONG_RUNS, SHORT_RUNS, TEST, WARM_UP, WEIGHT_OF_A_LOSS};
use super::saving;
use crate::analysis::Benefit;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hedge {
    #[default]
    None,
    /// The rest of the guard is tried only for a run of at least this many iterations.
    Length(u8),
    /// The original runs this many iterations before the guard is tried, and again after a rare path.
    WarmUp(u8),
}

pub struct Gamble {
    pub hedge: Hedge,
    /// The expected saving in one iteration, after all costs.
    pub saving: f32,
}

impl Gamble {
    pub fn best(benefit: &Benefit, pass_chance: f32, long: f32) -> Self {
        let working = LONG_LOOPS_DO_THE_WORK * long / (LONG_LOOPS_DO_THE_WORK * long + 1.0 - long);
        let with = |hedge: Hedge| {
            let mean = |runs: [f32; 3]| {
                let each = runs.map(|run| hedge.per_entry(benefit, pass_chance, run) / run);
                each.map(|saved| saved.min(WEIGHT_OF_A_LOSS * saved)).iter().sum::<f32>() / runs.len() as f32
            };
            Gamble { hedge, saving: working * mean(LONG_RUNS) + (1.0 - working) * mean(SHORT_RUNS) }
        };
        let lengths = [4, 8, 16].map(Hedge::Length).into_iter().filter(|_| benefit.length_cost.is_some());
        let warm_ups = [4, 8, 16].map(Hedge::WarmUp).into_iter().filter(|_| benefit.can_wait);
        let better = |best: Gamble, other: Gamble| if other.saving > best.saving { other } else { best };
        lengths.chain(warm_ups).map(with).fold(with(Hedge::None), better)
    }
}

impl Hedge {
    /// For runs whose lengths vary about a `mean`, as they do if each iteration is as likely to be the last.
    fn per_entry(self, benefit: &Benefit, pass_chance: f32, mean: f32) -> f32 {
        let guarded = |iterations: f32| saving::per_entry(benefit, pass_chance, iterations);
        let share_beyond = |iterations: u8| libm::expf(-f32::from(iterations) / mean);
        match self {
            Hedge::None => guarded(mean),
            Hedge::Length(least) => {
                let (tried, refusal) =
                    (share_beyond(least), benefit.length_cost.unwrap_or(benefit.guard_cost));
                tried * (guarded(f32::from(least) + mean) - TEST) - (1.0 - tried) * refusal
            }
            Hedge::WarmUp(first) => {
                let tried = share_beyond(first);
                tried * guarded(mean) - (1.0 - tried) * mean * WARM_UP
            }
        }
    }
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
        for (benefit, hedge) in [
            (Benefit { length_cost: Some(4.0), ..plain }, Hedge::Length(8)),
            (Benefit { can_wait: true, ..plain }, Hedge::WarmUp(16)),
        ] {
            let best = Gamble::best(&benefit, 1.0, 0.3);
            assert_eq!((best.hedge, best.saving > 1.0), (hedge, true));
        }
    }
}
