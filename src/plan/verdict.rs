//! The decision for one site, and the words for it.

use super::constants::MOST_SHARE_SAVED;
use super::estimate::Estimate;
use super::outlook::{Evidence, Outlook, Source};
use crate::analysis::Benefit;
use crate::config::Policy;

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
    /// The guard is tried only for a run of at least this many iterations.
    pub hedge: Option<u8>,
    /// Of the site's instructions, if it is guarded.
    pub saved_share: f32,
}

/// A site that can be guarded, and what was decided for it.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub benefit: Benefit,
    /// Whether the benefit is LLVM's estimate from a trial, and not our own.
    pub tried: bool,
    pub verdict: Verdict,
}

impl Candidate {
    pub(super) fn new(benefit: Benefit, tried: bool, outlook: &Outlook) -> Self {
        Candidate { benefit, tried, verdict: decide(&benefit, tried, outlook) }
    }

    pub fn is_speculated(&self) -> bool {
        self.verdict.decision == Decision::Speculate
    }
}

fn decide(benefit: &Benefit, tried: bool, outlook: &Outlook) -> Verdict {
    let estimate = Estimate::of(benefit, outlook);
    let saves_nothing = benefit.saved_per_iteration.min(benefit.saved_in_long_runs) <= 0.0;
    let small_gain = if tried && saves_nothing { Decision::NoBetter } else { Decision::SmallGain };
    let decision = match outlook.source {
        _ if outlook.policy == Policy::Always => Decision::Speculate,
        _ if outlook.policy == Policy::Never => Decision::Forbidden,
        Source::NeverRan => Decision::NeverRan,
        _ if outlook.needs_a_profile => Decision::Unmeasured,
        _ if outlook.mostly_fails() => Decision::Overlaps,
        _ if !estimate.saves_enough => small_gain,
        // It would seem long enough, but the risk of short runs is too high.
        Source::Forecast if !estimate.repays_guard && outlook.seems_long() => Decision::Unmeasured,
        _ if !estimate.repays_guard => Decision::Short,
        _ if !estimate.repays_burden => Decision::SlowsTheRest,
        _ if estimate.repays_code => Decision::Speculate,
        Source::Counts => Decision::Cold,
        Source::Forecast => small_gain,
    };
    let work = benefit.work_per_iteration * outlook.mean_run.unwrap_or(estimate.iterations);
    Verdict {
        decision,
        pass_chance: outlook.pass_chance,
        iterations: if decision == Decision::Short { outlook.iterations } else { estimate.iterations },
        hedge: estimate.hedge,
        saved_share: (estimate.net / work.max(1.0)).clamp(0.0, MOST_SHARE_SAVED),
    }
}

impl Verdict {
    /// What a compile with this evidence would decide, if it arrived at the same benefit.
    pub fn of(benefit: &Benefit, tried: bool, evidence: Evidence) -> Self {
        decide(benefit, tried, &Outlook::of(benefit, evidence))
    }

    pub fn describe(&self) -> String {
        let (percent, iterations) = (self.pass_chance * 100.0, self.iterations);
        match self.decision {
            Decision::Speculate => {
                let when = self.hedge.map(|least| format!(", and is tried for {least} iterations or more"));
                format!("its guard should pass {percent:.0}% of the time{}", when.unwrap_or_default())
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
    use crate::plan::Forecast;
    use crate::profile::{ENOUGH_WORK, LoopCounts, Measured, Provenance, Recent};

    fn decide(
        benefit: &Benefit,
        overlaps: &[f32],
        forecast: Option<Forecast>,
        measured: Option<Measured>,
        policy: Policy,
    ) -> Verdict {
        Verdict::of(benefit, false, Evidence { overlaps, forecast, measured, policy })
    }

    const BYTE_LOOP: Benefit = Benefit {
        work_per_iteration: 9.0,
        saved_per_iteration: 3.0,
        saved_in_long_runs: 5.0,
        saved_conditionally: 0.0,
        guard_cost: 20.0,
        cost_to_function: 0.0,
        added_code: 35.0,
        fixed_iterations: None,
        counted: true,
        nested: false,
        regular: true,
        needs_profile: false,
        length_cost: None,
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
