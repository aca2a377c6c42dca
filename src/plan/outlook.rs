//! How a site is expected to run: what its counts say, and the network's forecast where they are silent.

use super::Forecast;
use super::constants::{ENOUGH_ENTRIES, LIKELY, LONG_RUN, MIN_PASS_CHANCE, PRIOR_SAMPLES};
use crate::analysis::Benefit;
use crate::config::Policy;
use crate::profile::{ENOUGH_WORK, LoopCounts, Measured, Recent};

#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    /// The network's probability of overlap for each pair that the guard tests.
    pub overlaps: &'a [f32],
    pub forecast: Option<Forecast>,
    pub measured: Option<Measured>,
    /// Says which of those may be used.
    pub policy: Policy,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Forecast,
    Counts,
    /// The program did real work, and none of it here.
    NeverRan,
}

/// A run is one stretch of iterations after a try of the guard. A rare path ends it.
pub struct Outlook {
    pub source: Source,
    pub policy: Policy,
    /// Whether the policy or the version asks for counts that are missing.
    pub needs_a_profile: bool,
    pub pass_chance: f32,
    /// Of all iterations, those in runs whose guard passed.
    pub covered_share: f32,
    /// In a run whose guard passes.
    pub iterations: f32,
    /// In any run, if that was measured apart.
    pub mean_run: Option<f32>,
    /// The chance that runs are long, where their length is in doubt.
    pub long_chance: Option<f32>,
    /// Whether most iterations lie in long runs that the samples missed, which a cheap test of the length can find.
    pub has_unseen_long_runs: bool,
    /// For each try, the iterations that the guard lets go by.
    pub waiting: f32,
    counted_tries: f32,
    /// How far the forecast stands in for counts, from 0 to 1.
    doubt: f32,
    forecast: Forecast,
}

impl Outlook {
    /// Uses what the `benefit` says of the loop's shape, and none of its costs.
    pub fn of(benefit: &Benefit, Evidence { overlaps, forecast, measured, policy }: Evidence) -> Self {
        let uses_profile = matches!(policy, Policy::Both | Policy::Profile);
        let measured = measured.filter(|found| uses_profile && found.counts.is_telling());
        let ran = measured.filter(|found| found.counts.recent.entries > 0);
        let recent = ran.map(|found| found.counts.recent).unwrap_or_default();
        let asked = forecast.filter(|_| policy != Policy::Profile);
        let forecast = asked.unwrap_or(Forecast::hopeful(benefit.counted));

        let is_unlikely = asked.is_none_or(|forecast| forecast.suits_the_copy() < LIKELY);
        let is_doubtful = benefit.needs_profile && recent.tested == 0 && is_unlikely;
        let has_unseen_long_runs = has_unseen_long_runs(benefit, &recent);
        let long_chance = asked.and_then(|forecast| chance_of_long_run(benefit, forecast, ran));
        Outlook {
            source: match (measured, ran) {
                (None, _) => Source::Forecast,
                (Some(_), None) => Source::NeverRan,
                (Some(_), Some(_)) => Source::Counts,
            },
            policy,
            needs_a_profile: is_doubtful || (measured.is_none() && policy == Policy::Profile),
            pass_chance: pass_chance(overlaps, forecast.equal, ran.map(|found| found.counts), policy),
            covered_share: recent.covered as f32 / recent.iterations.max(1) as f32,
            iterations: if has_unseen_long_runs {
                recent.mean_run()
            } else {
                expected_iterations(benefit, forecast, ran)
            },
            mean_run: (recent.covered > 0).then(|| recent.mean_run()),
            long_chance: long_chance.filter(|_| policy != Policy::Always),
            has_unseen_long_runs,
            waiting: recent.waited as f32 / recent.tested.max(1) as f32,
            counted_tries: measured.map_or(0.0, |found| found.counts.entries.max(found.counts.tested) as f32),
            doubt: measured.map_or(1.0, |found| 1.0 - trust(&found.counts)),
            forecast,
        }
    }

    /// Of the guard, if each run has so many iterations. What a brief run did not reach, a real one may.
    pub fn tries(&self, iterations: f32) -> f32 {
        self.counted_tries + self.doubt * self.forecast.entries(iterations)
    }

    pub fn seems_long(&self) -> bool {
        self.long_chance.is_some() && self.iterations >= LONG_RUN
    }

    /// Whether the site gets no guard, whatever its copy would save.
    pub fn rules_out_a_guard(&self) -> bool {
        self.source == Source::NeverRan || self.needs_a_profile || self.mostly_fails()
    }

    pub fn mostly_fails(&self) -> bool {
        self.pass_chance.max(self.covered_share) < MIN_PASS_CHANCE
    }
}

/// A guard that needs a profile cannot be presumed to pass in those runs.
fn has_unseen_long_runs(benefit: &Benefit, recent: &Recent) -> bool {
    let never_failed = recent.covered > 0 && recent.passes == recent.tested;
    let is_cheap = benefit.length_cost.is_some() && !benefit.needs_profile;
    never_failed && is_cheap && recent.waited == 0 && 2 * recent.covered < recent.iterations
}

/// `None` where the length is known well enough, or matters little, as that of a nest does.
fn chance_of_long_run(benefit: &Benefit, forecast: Forecast, ran: Option<Measured>) -> Option<f32> {
    let doubt = match ran.filter(|found| found.counts.recent.iterations > 0) {
        None => 1.0,
        Some(found) if found.counts.recent.mean_run() >= LONG_RUN => 0.0,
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

fn pass_chance(overlaps: &[f32], equal: f32, ran: Option<LoopCounts>, policy: Policy) -> f32 {
    // The pairs of one guard overlap for a shared reason, so the worst one stands for all.
    let prior = equal * (1.0 - overlaps.iter().copied().fold(0.0, f32::max));
    let Some(counts) = ran.filter(|counts| counts.recent.tested > 0 && counts.samples > 0) else {
        return if matches!(policy, Policy::Always | Policy::Profile) { 1.0 } else { prior };
    };
    let rate = (counts.recent.passes as f32 / counts.recent.tested as f32).min(1.0);
    let weight = if policy == Policy::Profile { 0.0 } else { PRIOR_SAMPLES };
    (rate * counts.samples as f32 + prior * weight) / (counts.samples as f32 + weight)
}

fn expected_iterations(benefit: &Benefit, forecast: Forecast, ran: Option<Measured>) -> f32 {
    // An early exit makes a bound only a limit.
    let guessed = match benefit.fixed_iterations {
        Some(known) if benefit.counted => known,
        Some(limit) => (limit / 2.0).min(Forecast::hopeful(true).iterations()),
        None => forecast.iterations(),
    };
    let Some(Measured { counts, .. }) = ran.filter(|found| found.counts.recent.iterations > 0) else {
        return guessed;
    };
    let mean = counts.recent.mean_passing_run();
    let weight = trust_in_length(&counts);
    mean.max(libm::powf(mean, weight) * libm::powf(guessed, 1.0 - weight))
}
