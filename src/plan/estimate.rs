//! What a guard would gain, given what its copy saves and how its site is expected to run.

use super::constants::*;
use super::gamble::Gamble;
use super::outlook::{Outlook, Source};
use super::saving;
use crate::analysis::Benefit;

pub struct Estimate {
    /// The length of the run that it is priced for.
    pub iterations: f32,
    pub hedge: Option<u8>,
    /// The instructions saved for each try of the guard, after all costs.
    pub net: f32,
    /// Whether the copy saves a useful share of an iteration, at least in long runs.
    pub saves_enough: bool,
    pub repays_guard: bool,
    /// The same with what it costs the calls that never reach it, and the iterations that wait for it.
    pub repays_burden: bool,
    pub repays_code: bool,
    loses_next_to_nothing: bool,
    /// The share of the site's work that a copy must save to repay all three. `None` unless counts show how it runs.
    break_even: Option<f32>,
}

impl Estimate {
    pub fn of(benefit: &Benefit, outlook: &Outlook) -> Self {
        let pass_chance = outlook.pass_chance;
        let (iterations, gain, hedge) = match outlook.long_chance {
            Some(long) => {
                let Gamble { hedge, saving } = Gamble::best(benefit, pass_chance, long);
                (GAMBLED_RUN, saving * GAMBLED_RUN, hedge)
            }
            None => {
                let hedge = outlook.has_unseen_long_runs.then_some(SHORTEST_TRIED_RUN);
                (outlook.iterations, saving::per_entry(benefit, pass_chance, outlook.iterations), hedge)
            }
        };
        let burden = benefit.cost_to_function + WAITING * outlook.waiting;
        let net = gain - burden;
        let saved = saving::per_iteration(benefit, iterations);
        let most_saved =
            if saving::is_long(benefit, iterations) { saved } else { saved.max(benefit.saved_in_long_runs) };
        let least_saving = MIN_SHARE_SAVED * benefit.work_per_iteration;
        let least_gain = least_saving * iterations / 2.0;
        // The branches may all go the way in which the copy saves nothing. Only a long run can then bear the guard.
        let worst_gain = gain - pass_chance * benefit.saved_conditionally * iterations;
        let may_lose = outlook.long_chance.is_none()
            && worst_gain < -TOLERATED_LOSS * benefit.work_per_iteration * iterations;
        let least_net = PAYBACK * benefit.added_code / outlook.tries(iterations);
        let to_repay = saving::overhead(benefit) + burden + least_gain.max(least_net);
        let is_measured = outlook.source == Source::Counts && outlook.long_chance.is_none();
        Estimate {
            iterations,
            hedge,
            net,
            saves_enough: most_saved >= least_saving,
            repays_guard: saved >= least_saving && gain >= least_gain && !may_lose,
            repays_burden: net >= least_gain,
            repays_code: net >= least_net,
            loses_next_to_nothing: net >= -TOLERATED_LOSS * benefit.work_per_iteration * iterations,
            break_even: is_measured
                .then(|| to_repay / (pass_chance * benefit.work_per_iteration * iterations)),
        }
    }

    pub fn pays(&self) -> bool {
        self.repays_guard && self.repays_burden && self.repays_code
    }

    pub fn is_about_even(&self) -> bool {
        !self.pays() && self.loses_next_to_nothing
    }

    /// Whether it pays, or would with a saving that LLVM may find and we did not.
    pub fn is_worth_a_trial(&self) -> bool {
        self.pays() || self.break_even.is_some_and(|share| share <= MOST_SHARE_FOUND)
    }
}
