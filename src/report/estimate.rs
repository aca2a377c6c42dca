//! Estimates, from counts and static sizes, the instructions that a site runs and that its guard saves.

use crate::analysis::Benefit;
use crate::config::Policy;
use crate::plan::{Decision, Evidence, Forecast, Verdict};
use crate::profile::{Knowledge, Measured};
use crate::store::feedback::ModuleFeedback;
use crate::store::units::{FunctionRecord, GuardRecord, LoopRecord, SiteRecord, Unit};
use std::collections::BTreeMap;

/// Guards that save less leave little to show.
pub const NOTICEABLE_SAVING: f64 = 0.02;
/// What a callee is taken to run outside its own loops, which no probe sees.
const INSTRUCTIONS_PER_CALL: f64 = 50.0;

/// Instructions in one run of the program.
#[derive(Clone, Copy, Default)]
pub struct Estimate {
    /// In the site itself, without a guard.
    pub own: f64,
    /// In the code around and beneath it, which no probe sees.
    pub elsewhere: f64,
    /// By the guard that today's counts call for.
    pub saved: f64,
    /// The most runs that any of its loops was counted in.
    runs: u64,
}

/// In one run. A loop whose probe has gone is then set fairly beside those still counted.
fn iterations(measured: Option<Measured>) -> f64 {
    measured.map_or(0.0, |found| found.counts.iterations as f64 / found.counts.runs.max(1) as f64)
}

pub fn work(own: &LoopRecord, measured: Option<Measured>) -> f64 {
    let is_long = |found: Measured| {
        found.counts.iterations >= found.counts.entries.saturating_mul(2 * u64::from(own.lanes))
    };
    let lanes = if measured.is_some_and(is_long) { own.lanes.max(1) } else { 1 };
    iterations(measured) * f64::from(own.size) / f64::from(lanes)
}

fn verdict_with(guard: &GuardRecord, measured: Option<Measured>, policy: Policy) -> Verdict {
    let price = &guard.price;
    let benefit = Benefit {
        work_per_iteration: price.work_per_iteration,
        saved_per_iteration: price.saved_per_iteration,
        saved_in_long_runs: price.saved_in_long_runs,
        saved_conditionally: price.saved_conditionally,
        guard_cost: price.guard_cost,
        cost_to_function: price.cost_to_function,
        added_code: price.added_code,
        fixed_iterations: price.fixed_iterations,
        counted: price.counted,
        nested: price.nested,
        needs_profile: price.needs_profile,
        length_cost: price.length_cost,
        // Only the analysis asks.
        regular: false,
    };
    let forecast = guard.forecast.map(|[equal, long, hot, rare]| Forecast { equal, long, hot, rare });
    Verdict::of(&benefit, guard.tried, Evidence { overlaps: &guard.predicted, forecast, measured, policy })
}

/// What a rebuild would decide with today's counts, if that changes the code.
pub fn changed_verdict(unit: &Unit, site: &SiteRecord, measured: Option<Measured>) -> Option<Verdict> {
    // Only a compile can tell what branch counts say of this copy.
    let measured = measured.filter(|found| found.counts.is_telling() && !unit.had_branch_counts)?;
    let now = verdict_with(site.guard.as_ref()?, Some(measured), unit.policy);
    ((now.decision == Decision::Speculate) != site.is_speculated()).then_some(now)
}

impl Estimate {
    pub fn of(unit: &Unit, function: &FunctionRecord, site: &SiteRecord, feedback: &ModuleFeedback) -> Self {
        let about = |own: &LoopRecord| feedback.about(&function.name_of(own), false);
        let mut estimate = Estimate::default();
        for own in &site.loops {
            estimate.own += work(own, about(own));
            estimate.runs = estimate.runs.max(about(own).map_or(0, |found| found.counts.runs));
            estimate.elsewhere += iterations(about(own)) * f64::from(own.calls) * INSTRUCTIONS_PER_CALL;
        }
        if let Some(guard) = &site.guard {
            let measured = site.loops.first().and_then(about);
            let verdict = verdict_with(guard, measured, Policy::Both);
            let is_guarded = match changed_verdict(unit, site, measured) {
                Some(now) => now.decision == Decision::Speculate,
                None => site.is_speculated(),
            };
            if is_guarded {
                estimate.saved = estimate.own * f64::from(verdict.saved_share);
            }
        }
        estimate
    }

    /// A function was called at least as often as one of its outermost loops was entered.
    pub fn outside_loops(function: &FunctionRecord, feedback: &ModuleFeedback) -> Self {
        let outermost =
            function.sites.iter().filter(|site| site.is_outermost).filter_map(|site| site.loops.first());
        let counts = outermost.filter_map(|own| Some(feedback.about(&function.name_of(own), false)?.counts));
        let activations = counts.map(|own| own.entries as f64 / own.runs.max(1) as f64).fold(0.0, f64::max);
        let each = f64::from(function.size) + f64::from(function.calls) * INSTRUCTIONS_PER_CALL;
        Estimate { elsewhere: activations * each, ..Estimate::default() }
    }

    pub fn add(&mut self, other: Estimate) {
        self.own += other.own;
        self.elsewhere += other.elsewhere;
        self.saved += other.saved;
        self.runs = self.runs.max(other.runs);
    }

    /// For the sum over a program: the same with the work outside loops counted, and no longer guessed.
    pub fn with_branch_counts(self, units: &[Unit]) -> Option<Self> {
        // An inline function is compiled in many files, and has one set of counts.
        let functions: BTreeMap<_, _> = units.iter().flat_map(|unit| &unit.work_outside_loops).collect();
        let work: f64 = functions.values().map(|&&work| f64::from(work)).sum();
        (work > 0.0).then_some(Estimate { elsewhere: work / self.runs.max(1) as f64, ..self })
    }

    /// For the sum over a program: the share of its instructions that are `saved`.
    pub fn share(self, saved: f64) -> f64 {
        saved / (self.own + self.elsewhere).max(1.0)
    }
}
