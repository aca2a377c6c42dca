//! The cost model: turns probabilities and counts into a decision for one site. It does no I/O.
//!
//! A wrong decision costs time or space. It cannot change a result, because every copy is guarded.

use crate::analysis::Benefit;
use crate::config::Policy;
use crate::profile::SiteCounts;
use serde::{Deserialize, Serialize};

/// The model's prediction counts as this many samples.
const PRIOR_SAMPLES: f32 = 2.0;
/// Below this chance the copy is mostly dead weight, however much it saves.
const MIN_PASS_CHANCE: f32 = 0.25;
/// How far a counter is taken to go if nothing was measured. An early exit makes a bound only a limit.
const COUNTED_SPAN: f32 = 64.0;
const UNCOUNTED_SPAN: f32 = 8.0;
/// Shorter runs stay in the vectoriser's scalar remainder.
const LONG_RUN: f32 = 12.0;
/// What a copy spends on each entry once LLVM has unrolled or vectorised it.
const LOOP_SET_UP: f32 = 10.0;
/// The least share of a site's work that speculation must remove.
const MIN_SHARE_SAVED: f32 = 0.08;
/// Instructions that must be saved, over the profiled runs, for each one added.
const PAYBACK: f32 = 20.0;
/// How often a site with no profile is taken to be entered.
const ASSUMED_ENTRIES: f32 = 10.0;
const ASSUMED_BLOCK_ENTRIES: f32 = 200.0;

pub struct Evidence<'a> {
    /// The model's probability of overlap for each pair that the guard tests.
    pub predicted: &'a [f32],
    pub measured: Option<SiteCounts>,
    /// Whether a program containing this very source file has run.
    pub module_ran: bool,
}

/// Stored in records by position: add new ones at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub decision: Decision,
    pub pass_chance: f32,
    pub iterations: f32,
}

pub fn decide(benefit: &Benefit, evidence: &Evidence, policy: Policy) -> Verdict {
    let uses_profile = matches!(policy, Policy::Both | Policy::Profile);
    let measured = evidence.measured.filter(|counts| uses_profile && counts.recent_entries > 0);
    let pass_chance = pass_chance(evidence.predicted, measured, policy);
    let iterations = expected_iterations(benefit, measured);

    let is_long = iterations >= LONG_RUN || benefit.nested;
    let saved = benefit.saved_per_iteration.max(if is_long { benefit.saved_in_long_runs } else { 0.0 });
    let most_saved = benefit.saved_per_iteration.max(benefit.saved_in_long_runs);
    let set_up = if benefit.fixed_iterations == Some(1.0) { 0.0 } else { LOOP_SET_UP };
    let net = pass_chance * saved * iterations - benefit.guard_cost - set_up;
    let assumed_entries =
        if benefit.fixed_iterations == Some(1.0) { ASSUMED_BLOCK_ENTRIES } else { ASSUMED_ENTRIES };
    let entries = measured.map_or(assumed_entries, |counts| counts.entries as f32);
    let decision = match measured {
        _ if policy == Policy::Always => Decision::Speculate,
        // The others may have had no probe.
        None if uses_profile && evidence.module_ran && is_promising(benefit) => Decision::NeverRan,
        None if policy == Policy::Profile => Decision::Unmeasured,
        _ if pass_chance < MIN_PASS_CHANCE => Decision::Overlaps,
        _ if most_saved < MIN_SHARE_SAVED * benefit.work_per_iteration => Decision::SmallGain,
        _ if saved < MIN_SHARE_SAVED * benefit.work_per_iteration => Decision::Short,
        _ if net < MIN_SHARE_SAVED * benefit.work_per_iteration * iterations / 2.0 => Decision::Short,
        _ if net * entries >= PAYBACK * benefit.added_code => Decision::Speculate,
        Some(_) => Decision::Cold,
        None => Decision::SmallGain,
    };
    Verdict { decision, pass_chance, iterations }
}

/// Whether the site would be speculated with no profile, if its guard were sure to pass.
pub fn is_promising(benefit: &Benefit) -> bool {
    let no_doubts = Evidence { predicted: &[], measured: None, module_ran: false };
    decide(benefit, &no_doubts, Policy::Model).decision == Decision::Speculate
}

/// Whether a site with these counts would be speculated, had its guard always passed.
pub fn gains_if_it_passes(benefit: &Benefit, counts: &SiteCounts) -> bool {
    let measured = Some(SiteCounts { recent_passes: counts.recent_entries, ..*counts });
    let no_doubts = Evidence { predicted: &[], measured, module_ran: true };
    decide(benefit, &no_doubts, Policy::Profile).decision == Decision::Speculate
}

fn pass_chance(predicted: &[f32], measured: Option<SiteCounts>, policy: Policy) -> f32 {
    // The pairs of one guard overlap for a shared reason, so the worst one stands for all.
    let prior = 1.0 - predicted.iter().copied().fold(0.0, f32::max);
    let Some(counts) = measured else { return if policy == Policy::Always { 1.0 } else { prior } };
    let rate = (counts.recent_passes as f32 / counts.recent_entries as f32).min(1.0);
    let weight = if policy == Policy::Profile { 0.0 } else { PRIOR_SAMPLES };
    (rate * counts.samples as f32 + prior * weight) / (counts.samples as f32 + weight)
}

fn expected_iterations(benefit: &Benefit, measured: Option<SiteCounts>) -> f32 {
    let mean = measured
        .filter(|counts| counts.recent_iterations > 0)
        .map(|counts| counts.recent_iterations as f32 / counts.recent_entries as f32);
    match (benefit.fixed_iterations.or(mean), benefit.counted) {
        (known, true) => known.unwrap_or((COUNTED_SPAN / benefit.stride).max(1.0)),
        (known, false) => {
            known.map_or((UNCOUNTED_SPAN / benefit.stride).max(1.0), |limit| (limit / 2.0).min(COUNTED_SPAN))
        }
    }
}

impl Verdict {
    pub fn describe(&self) -> String {
        let (percent, iterations) = (self.pass_chance * 100.0, self.iterations);
        match self.decision {
            Decision::Speculate => format!("its guard should pass {percent:.0}% of the time"),
            Decision::Unmeasured => "it has no profile, and the policy is `profile`".into(),
            Decision::NeverRan => "it is cold: the program ran and never reached it".into(),
            Decision::Overlaps => {
                format!("its accesses overlap: the guard would pass {percent:.0}% of the time")
            }
            Decision::Short => {
                format!("it is too short to repay a guard, at about {iterations:.0} iterations")
            }
            Decision::SmallGain => "the gain is too small for the added code".into(),
            Decision::Cold => "it is cold: it ran too little to repay the added code".into(),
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
        guard_cost: 20.0,
        added_code: 35.0,
        fixed_iterations: None,
        stride: 1.0,
        counted: true,
        nested: false,
        regular: true,
    };

    fn ran(entries: u64, passes: u64, trips: u64) -> Option<SiteCounts> {
        let iterations = entries * trips;
        Some(SiteCounts {
            samples: entries.min(500),
            entries,
            passes,
            iterations,
            recent_entries: entries,
            recent_passes: passes,
            recent_iterations: iterations,
        })
    }

    fn decision(predicted: f32, measured: Option<SiteCounts>, policy: Policy) -> Decision {
        decide(
            &BYTE_LOOP,
            &Evidence { predicted: &[0.0, predicted], measured, module_ran: measured.is_some() },
            policy,
        )
        .decision
    }

    #[test]
    fn the_model_answers_until_there_are_counts() {
        assert_eq!(decision(0.05, None, Policy::Both), Decision::Speculate);
        assert_eq!(decision(0.95, None, Policy::Both), Decision::Overlaps);
        assert_eq!(decision(0.95, ran(1000, 1000, 500), Policy::Both), Decision::Speculate);
        assert_eq!(decision(0.05, ran(1000, 0, 500), Policy::Both), Decision::Overlaps);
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
        let at = |trips| {
            let evidence = Evidence { predicted: &[0.0], measured: ran(9000, 9000, trips), module_ran: true };
            decide(&stalled, &evidence, Policy::Both).decision
        };
        assert_eq!([at(9), at(20)], [Decision::Short, Decision::Speculate]);
    }

    #[test]
    fn short_and_cold_loops_are_left_alone() {
        assert_eq!(decision(0.0, ran(100_000, 100_000, 4), Policy::Both), Decision::Short);
        assert_eq!(decision(0.0, ran(1, 1, 40), Policy::Both), Decision::Cold);
        let unreached = Evidence { predicted: &[0.0], measured: None, module_ran: true };
        assert_eq!(decide(&BYTE_LOOP, &unreached, Policy::Both).decision, Decision::NeverRan);
    }
}
