//! The cost model: turns probabilities and counts into a decision for one site.

use super::gamble::{Gamble, Hedge};
use super::saving::{self, LONG_RUN};
use super::{Answers, Forecast};
use crate::analysis::Benefit;
use crate::config::Policy;
use crate::profile::{ENOUGH_WORK, LoopCounts, Measured, Provenance, Recent};

/// The model's prediction counts as this many samples.
const PRIOR_SAMPLES: f32 = 2.0;
/// Below this chance the copy is mostly dead weight, however much it saves.
const MIN_PASS_CHANCE: f32 = 0.25;
/// How sure the network must be of equal pointers, or of a rare path that nothing marks as one.
const LIKELY: f32 = 0.5;
/// The least share of a site's work that speculation must remove.
const MIN_SHARE_SAVED: f32 = 0.08;
/// Instructions that must be saved, over the profiled runs, for each one added.
const PAYBACK: f32 = 20.0;
/// So many entries show how long a loop runs, however little else ran.
const ENOUGH_ENTRIES: f32 = 1000.0;
/// The share of a site's work that its guard may add if its branches go the wrong way.
const TOLERATED_LOSS: f32 = 0.02;
/// What an iteration pays while the guard waits: a second test, a jump, and the unrolling that it loses.
const WAITING: f32 = 4.0;
/// Where the long runs are few, shorter ones than this are spared the guard.
const SHORTEST_TRIED_RUN: u8 = 8;
const MOST_SHARE_SAVED: f32 = 0.98;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Speculate,
    Unmeasured,
    NeverRan,
    Overlaps,
    Short,
    SmallGain,
    Cold,
    /// `collect` and `survey` measure and do not speculate.
    Collecting,
    /// LLVM makes the original as good as the copy.
    NoBetter,
    /// The policy is `never`.
    Forbidden,
    /// It would cost the calls that never reach it, or the iterations that wait for it, too much.
    SlowsTheRest,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    pub decision: Decision,
    pub pass_chance: f32,
    pub iterations: f32,
    pub hedge: Hedge,
    /// Of the site's instructions, if it is guarded.
    pub saved_share: f32,
}

/// A site that can be guarded, and what was decided for it.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub benefit: Benefit,
    /// Whether the benefit is LLVM's estimate from a trial, and not our own.
    pub tried: bool,
    /// The model's probability of overlap for each pair that the guard tests.
    pub predicted: Vec<f32>,
    /// `None` in the records of releases up to 0.3.
    pub forecast: Option<Forecast>,
    pub verdict: Verdict,
}

impl Candidate {
    pub fn new(benefit: Benefit, answers: Answers, measured: Option<Measured>, policy: Policy) -> Self {
        let Answers { overlaps: predicted, forecast } = answers;
        let verdict = decide(&benefit, &predicted, forecast, measured, policy);
        Candidate { benefit, tried: false, predicted, forecast, verdict }
    }

    /// What would be decided with these counts.
    pub fn verdict_with(&self, measured: Option<Measured>, policy: Policy) -> Verdict {
        let verdict = decide(&self.benefit, &self.predicted, self.forecast, measured, policy);
        let saves_nothing = self.benefit.saved_per_iteration.min(self.benefit.saved_in_long_runs) <= 0.0;
        match verdict.decision {
            Decision::SmallGain if self.tried && saves_nothing => {
                Verdict { decision: Decision::NoBetter, ..verdict }
            }
            _ => verdict,
        }
    }

    pub fn is_speculated(&self) -> bool {
        self.verdict.decision == Decision::Speculate
    }
}

pub(super) fn decide(
    benefit: &Benefit,
    predicted: &[f32],
    forecast: Option<Forecast>,
    measured: Option<Measured>,
    policy: Policy,
) -> Verdict {
    let uses_profile = matches!(policy, Policy::Both | Policy::Profile);
    let measured = measured.filter(|found| uses_profile && found.counts.is_telling());
    let ran = measured.filter(|found| found.counts.recent.entries > 0);
    let asked = forecast.filter(|_| policy != Policy::Profile);
    let forecast = asked.unwrap_or(Forecast::hopeful(benefit.counted));
    let pass_chance = pass_chance(predicted, forecast.equal, ran.map(|found| found.counts), policy);
    let gamble = asked.and_then(|forecast| chance_of_long_run(benefit, forecast, ran));
    let gamble =
        gamble.filter(|_| policy != Policy::Always).map(|long| Gamble::best(benefit, pass_chance, long));
    let recent = ran.map(|found| found.counts.recent).unwrap_or_default();
    let has_unseen_runs = has_unseen_long_runs(benefit, &recent);
    let expected =
        if has_unseen_runs { recent.mean_run() } else { expected_iterations(benefit, forecast, ran) };
    let hedge = if has_unseen_runs { Hedge::Length(SHORTEST_TRIED_RUN) } else { Hedge::None };
    let (iterations, net, hedge) = match gamble {
        Some(Gamble { hedge, saving }) => (Gamble::ITERATIONS, saving * Gamble::ITERATIONS, hedge),
        None => (expected, saving::per_entry(benefit, pass_chance, expected), hedge),
    };
    let burden = benefit.cost_to_function + WAITING * recent.waited as f32 / recent.tested.max(1) as f32;
    let covered_share = recent.covered as f32 / recent.iterations.max(1) as f32;

    let saved = saving::per_iteration(benefit, iterations);
    let most_saved =
        if saving::is_long(benefit, iterations) { saved } else { saved.max(benefit.saved_in_long_runs) };
    let assumed_entries = forecast.entries(iterations);
    // What a brief run did not reach, a real one may.
    let entries = measured.map_or(assumed_entries, |found| {
        found.counts.entries.max(found.counts.tested) as f32 + (1.0 - trust(&found.counts)) * assumed_entries
    });
    let is_doubtful = benefit.needs_profile
        && ran.is_none_or(|found| found.counts.recent.tested == 0)
        && asked.is_none_or(|forecast| forecast.suits_the_copy() < LIKELY);
    let least_saving = MIN_SHARE_SAVED * benefit.work_per_iteration;
    let least_net = least_saving * iterations / 2.0;
    // The branches may all go the way in which the copy saves nothing. Only a long run can then bear the guard.
    let worst_net = net - pass_chance * benefit.saved_conditionally * iterations;
    let may_lose = gamble.is_none() && worst_net < -TOLERATED_LOSS * benefit.work_per_iteration * iterations;
    let repays_its_guard = saved >= least_saving && net >= least_net && !may_lose;
    let decision = match measured {
        _ if policy == Policy::Always => Decision::Speculate,
        _ if policy == Policy::Never => Decision::Forbidden,
        Some(_) if ran.is_none() => Decision::NeverRan,
        None if policy == Policy::Profile => Decision::Unmeasured,
        _ if is_doubtful => Decision::Unmeasured,
        _ if pass_chance.max(covered_share) < MIN_PASS_CHANCE => Decision::Overlaps,
        _ if most_saved < least_saving => Decision::SmallGain,
        // It would seem long enough, but the risk of short runs is too high.
        None if !repays_its_guard && gamble.is_some() && expected >= LONG_RUN => Decision::Unmeasured,
        _ if !repays_its_guard => Decision::Short,
        _ if net - burden < least_net => Decision::SlowsTheRest,
        _ if (net - burden) * entries >= PAYBACK * benefit.added_code => Decision::Speculate,
        Some(_) => Decision::Cold,
        None => Decision::SmallGain,
    };
    let iterations = if decision == Decision::Short { expected } else { iterations };
    let run = if ran.is_some() && recent.covered > 0 { recent.mean_run() } else { iterations };
    let saved_share =
        ((net - burden) / (benefit.work_per_iteration * run).max(1.0)).clamp(0.0, MOST_SHARE_SAVED);
    Verdict { decision, pass_chance, iterations, hedge, saved_share }
}

/// Whether most iterations lie in long runs that the samples missed, and a guard for them alone would be cheap.
/// One that needs a profile cannot be presumed to pass there.
fn has_unseen_long_runs(benefit: &Benefit, recent: &Recent) -> bool {
    let never_failed = recent.covered > 0 && recent.passes == recent.tested;
    let is_cheap = benefit.length_cost.is_some() && !benefit.needs_profile;
    never_failed && is_cheap && recent.waited == 0 && 2 * recent.covered < recent.iterations
}

/// `None` where the length is known well enough, or matters little, as that of a nest does.
fn chance_of_long_run(benefit: &Benefit, forecast: Forecast, ran: Option<Measured>) -> Option<f32> {
    let doubt = match ran.filter(|found| found.counts.recent.iterations > 0) {
        None => 1.0,
        Some(found)
            if found.provenance == Provenance::Bounds || found.counts.recent.mean_run() >= LONG_RUN =>
        {
            0.0
        }
        Some(found) => 1.0 - trust_in_length(&found.counts),
    };
    (doubt > 0.0 && !benefit.nested && benefit.fixed_iterations.is_none())
        .then_some(doubt * forecast.long * forecast.rare)
}

/// A few short entries in a brief run do not show that the loop is short.
fn trust_in_length(counts: &LoopCounts) -> f32 {
    trust(counts).max((counts.entries as f32 / ENOUGH_ENTRIES).min(1.0))
}

/// From 0 to 1: how far the runs that watched a loop stand for the program's real work.
fn trust(counts: &LoopCounts) -> f32 {
    (counts.work_seen as f32 / ENOUGH_WORK as f32).min(1.0)
}

fn pass_chance(predicted: &[f32], equal: f32, ran: Option<LoopCounts>, policy: Policy) -> f32 {
    // The pairs of one guard overlap for a shared reason, so the worst one stands for all.
    let prior = equal * (1.0 - predicted.iter().copied().fold(0.0, f32::max));
    let Some(counts) = ran.filter(|counts| counts.recent.tested > 0 && counts.samples > 0) else {
        return if matches!(policy, Policy::Always | Policy::Profile) { 1.0 } else { prior };
    };
    let rate = (counts.recent.passes as f32 / counts.recent.tested as f32).min(1.0);
    let weight = if policy == Policy::Profile { 0.0 } else { PRIOR_SAMPLES };
    (rate * counts.samples as f32 + prior * weight) / (counts.samples as f32 + weight)
}

/// In one run of the copy, which a rare path ends.
fn expected_iterations(benefit: &Benefit, forecast: Forecast, ran: Option<Measured>) -> f32 {
    // An early exit makes a bound only a limit.
    let from_bound = |bound: Option<f32>| match benefit.fixed_iterations.or(bound) {
        Some(known) if benefit.counted => known,
        Some(limit) => (limit / 2.0).min(Forecast::hopeful(true).iterations()),
        None => forecast.iterations(),
    };
    let Some(Measured { counts, provenance }) = ran.filter(|found| found.counts.recent.iterations > 0) else {
        return from_bound(None);
    };
    let mean = counts.recent.mean_passing_run();
    if provenance == Provenance::Bounds {
        return from_bound(Some(mean));
    }
    let weight = trust_in_length(&counts);
    mean.max(mean.powf(weight) * from_bound(None).powf(1.0 - weight))
}

impl Verdict {
    pub fn describe(&self) -> String {
        let (percent, iterations) = (self.pass_chance * 100.0, self.iterations);
        match self.decision {
            Decision::Speculate => {
                let when = match self.hedge {
                    Hedge::None => String::new(),
                    Hedge::Length(least) => format!(", and is tried for {least} iterations or more"),
                    Hedge::WarmUp(first) => format!(", and is tried after {first} iterations"),
                };
                format!("its guard should pass {percent:.0}% of the time{when}")
            }
            Decision::Unmeasured => "only a profile can show that a guard would pay".into(),
            Decision::NeverRan => "it is cold: the program ran and never reached it".into(),
            Decision::Overlaps => {
                format!("its accesses overlap: the guard would pass {percent:.0}% of the time")
            }
            Decision::Short => {
                format!("it is too short to repay a guard, at about {iterations:.0} iterations")
            }
            Decision::SmallGain => "the gain is too small for the added code".into(),
            Decision::Cold => "it is cold: it ran too little to repay the added code".into(),
            Decision::NoBetter => "LLVM makes it as fast without a guard".into(),
            Decision::SlowsTheRest => "a guard would slow the code around it by more than it saves".into(),
            Decision::Forbidden => "the policy is `never`".into(),
            Decision::Collecting => "the mode is `collect`, or `survey` is on".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BYTE_LOOP: Benefit = Benefit {
        work_per_iteration: 9.0,
        saved_per_iteration: 3.0,
        saved_in_long_runs: 5.0,
        saved_conditionally: 0.0,
        guard_cost: 20.0,
        cost_to_function: 0.0,
        added_code: 35.0,
        fixed_iterations: None,
        stride: 1.0,
        counted: true,
        nested: false,
        regular: true,
        needs_profile: false,
        length_cost: None,
        can_wait: false,
    };

    fn counted(entries: u64, passes: u64, trips: u64, work_seen: u64) -> Option<Measured> {
        let iterations = entries * trips;
        let recent = Recent { entries, iterations, tested: entries, passes, ..Recent::default() };
        let counts = LoopCounts {
            samples: entries.min(500),
            entries,
            iterations,
            passes,
            work_seen,
            recent,
            ..LoopCounts::default()
        };
        Some(Measured { counts, provenance: Provenance::Own })
    }

    fn ran(entries: u64, passes: u64, trips: u64) -> Option<Measured> {
        counted(entries, passes, trips, ENOUGH_WORK)
    }

    fn decision(predicted: f32, measured: Option<Measured>, policy: Policy) -> Decision {
        decide(&BYTE_LOOP, &[0.0, predicted], None, measured, policy).decision
    }

    #[test]
    fn the_model_answers_until_there_are_counts() {
        assert_eq!(decision(0.05, None, Policy::Both), Decision::Speculate);
        assert_eq!(decision(0.95, None, Policy::Both), Decision::Overlaps);
        assert_eq!(decision(0.95, ran(1000, 1000, 500), Policy::Both), Decision::Speculate);
        assert_eq!(decision(0.05, ran(1000, 0, 500), Policy::Both), Decision::Overlaps);
    }

    #[test]
    fn each_forecast_can_withhold_a_guard_until_counts_overrule_it() {
        let sure = Forecast { equal: 1.0, long: 0.9, hot: 0.5, rare: 1.0 };
        let unmarked = Benefit { needs_profile: true, ..BYTE_LOOP };
        for (forecast, expected) in [
            (sure, Decision::Speculate),
            (Forecast { long: 0.1, ..sure }, Decision::Short),
            (Forecast { long: 0.4, ..sure }, Decision::Unmeasured),
            (Forecast { hot: 0.0005, ..sure }, Decision::SmallGain),
            (Forecast { rare: 0.3, ..sure }, Decision::Unmeasured),
            (Forecast { equal: 0.3, ..sure }, Decision::Unmeasured),
        ] {
            let with = |measured| decide(&unmarked, &[0.0], Some(forecast), measured, Policy::Both).decision;
            assert_eq!([with(None), with(ran(1000, 1000, 500))], [expected, Decision::Speculate]);
        }
    }

    #[test]
    fn each_policy_reads_only_its_own_source() {
        assert_eq!(decision(0.05, ran(1000, 0, 500), Policy::Model), Decision::Speculate);
        assert_eq!(decision(0.05, None, Policy::Profile), Decision::Unmeasured);
        assert_eq!(decision(1.0, ran(1000, 0, 2), Policy::Always), Decision::Speculate);
    }

    #[test]
    fn a_saving_that_needs_a_long_run_does_not_count_in_a_short_one() {
        let stalled = Benefit { saved_per_iteration: 1.0, saved_in_long_runs: 9.0, ..BYTE_LOOP };
        let at = |trips| decide(&stalled, &[0.0], None, ran(9000, 9000, trips), Policy::Both).decision;
        assert_eq!([at(9), at(20)], [Decision::Short, Decision::Speculate]);
    }

    #[test]
    fn short_and_cold_loops_are_left_alone() {
        assert_eq!(decision(0.0, ran(100_000, 100_000, 4), Policy::Both), Decision::Short);
        assert_eq!(decision(0.0, ran(1, 1, 40), Policy::Both), Decision::Cold);
        assert_eq!(decision(0.0, ran(0, 0, 0), Policy::Both), Decision::NeverRan);
    }

    #[test]
    fn a_brief_run_withdraws_nothing() {
        for (entries, trips) in [(0, 0), (1, 2)] {
            assert_eq!(
                decision(0.0, counted(entries, entries, trips, 5000), Policy::Both),
                Decision::Speculate
            );
        }
    }

    #[test]
    fn a_rare_path_that_is_common_makes_the_runs_short() {
        let mut measured = ran(1000, 1000, 500).unwrap();
        measured.counts.recent.rare = measured.counts.recent.iterations / 2;
        assert_eq!(decision(0.0, Some(measured), Policy::Both), Decision::Short);
    }
}
