//! How often a function and its loops run, as far as that bears on a clone for newer processors.

use super::constants::*;
use super::{Findings, LoopPlan, SitePlan};
use crate::config::Policy;
use crate::ir::{BlockId, EntityRef, LoopId};
use crate::profile::Measured;
use std::collections::BTreeMap;

/// What may be cloned of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clonable {
    Nothing,
    Nests,
    Whole,
}

/// How a function is expected to run.
#[derive(Clone, Debug)]
pub struct Usage {
    pub(super) basis: Basis,
    /// `None` if they were not counted.
    pub calls: Option<f32>,
    /// Instructions in all calls, by our own estimate.
    pub(super) outside_loops: f32,
    /// By number. Of a guarded loop, these are the runs of its copy.
    pub loops: BTreeMap<u8, Runs>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Basis {
    /// With the instructions of all the program's loops, unless the counts are of branches.
    Counts(Option<f32>),
    Forecast,
    /// The policy is `always`, so any saving will do.
    Forced,
}

#[derive(Clone, Copy, Debug)]
pub struct Runs {
    pub id: LoopId,
    pub count: f32,
    pub length: f32,
    /// Instructions in an iteration, by our own estimate.
    pub(super) size: f32,
}

/// Whether counts show that a site does enough work for a clone of it to be tried.
pub fn is_hot(findings: &Findings, site: &SitePlan, policy: Policy) -> bool {
    let share = |own: &LoopPlan| {
        own.measured.map_or(0.0, |found| {
            own.size * found.counts.iterations as f32 / found.counts.work_seen.max(1) as f32
        })
    };
    let may_be_cloned = findings.clonable != Clonable::Nothing && policy != Policy::Model;
    may_be_cloned
        && findings.is_hot_by_branches != Some(false)
        && site.loops.iter().map(share).sum::<f32>() >= LEAST_CLONED_SHARE
}

impl Usage {
    /// `None` if no clone could repay its size.
    pub fn of(
        findings: &Findings,
        sites: &[SitePlan],
        calls: Option<Measured>,
        policy: Policy,
    ) -> Option<Self> {
        let mut usage = match policy {
            _ if findings.clonable == Clonable::Nothing => return None,
            Policy::Never => return None,
            Policy::Always => return Some(Usage::forced(sites)),
            Policy::Model => Usage::forecast(findings, sites),
            Policy::Both | Policy::Profile => {
                Usage::counted(findings, sites, calls).unwrap_or_else(|| Usage::forecast(findings, sites))
            }
        };
        usage.loops.retain(|_, runs| runs.count > 0.0);
        usage.outside_loops =
            usage.calls.unwrap_or(0.0) * super::outside_loops(findings.function).instructions;
        (usage.is_worth_trying(usage.estimate_all()) && findings.is_hot_by_branches != Some(false))
            .then_some(usage)
    }

    fn forced(sites: &[SitePlan]) -> Self {
        let loops =
            sites.iter().flat_map(|site| &site.loops).filter_map(|own| Runs::of(own, 1.0, TYPICAL_LONG_RUN));
        Usage { outside_loops: 0.0, basis: Basis::Forced, calls: Some(1.0), loops: loops.collect() }
    }

    /// `None` if no run tells of the function.
    fn counted(findings: &Findings, sites: &[SitePlan], calls: Option<Measured>) -> Option<Self> {
        let all = sites.iter().flat_map(|site| &site.loops).filter_map(|own| own.measured).chain(calls);
        let work_seen =
            all.filter(|found| found.counts.is_telling()).map(|found| found.counts.work_seen).max();
        let program_work = match findings.branches {
            Some(_) => None,
            None => Some(work_seen?.max(1) as f32),
        };
        // A probe that was dropped for its cost has seen fewer runs.
        let scale =
            |found: &Measured| program_work.map_or(1.0, |all| all / found.counts.work_seen.max(1) as f32);
        let mut loops = BTreeMap::new();
        for (index, site) in sites.iter().enumerate() {
            let (guard, copied) =
                (site.speculated().map(|own| own.verdict), site.copied(&findings.sites[index]).len());
            for (position, own) in site.loops.iter().enumerate() {
                let Some(found) = own.measured.filter(|found| found.counts.iterations > 0) else { continue };
                let guard = guard.filter(|_| position < copied);
                let length = match guard {
                    Some(verdict) if position == 0 => verdict.iterations,
                    _ => found.counts.recent.mean_run(),
                };
                let iterations =
                    found.counts.iterations as f32 * scale(&found) * guard.map_or(1.0, |own| own.pass_chance);
                loops.extend(Runs::of(own, iterations / length.max(1.0), length.max(1.0)));
            }
        }
        let calls = match findings.branches {
            Some(branches) => Some(branches.of_block(BlockId::new(0)) as f32),
            None => calls
                .filter(|found| found.counts.entries > 0)
                .map(|found| found.counts.entries as f32 * scale(&found)),
        };
        Some(Usage { outside_loops: 0.0, basis: Basis::Counts(program_work), calls, loops })
    }

    /// Only a loop that the network expects to be long enough for a guard is taken to run at all.
    fn forecast(findings: &Findings, sites: &[SitePlan]) -> Self {
        let (function, mut loops) = (findings.function, BTreeMap::new());
        let depth = |id: LoopId| function.loops_around(function.loops[id].header).count() as i32;
        for (index, site) in sites.iter().enumerate() {
            let copied = site.copied(&findings.sites[index]);
            let (Some(root), Some(guard)) = (copied.first().and_then(|own| own.id), site.speculated()) else {
                continue;
            };
            if copied.len() == 1 && guard.verdict.iterations < LONG_RUN {
                continue;
            }
            for own in copied {
                let count = TYPICAL_LONG_RUN.powi(own.id.map_or(0, |id| depth(id) - depth(root)));
                loops.extend(Runs::of(own, count, TYPICAL_LONG_RUN));
            }
        }
        Usage { outside_loops: 0.0, basis: Basis::Forecast, calls: None, loops }
    }

    fn is_worth_trying(&self, work: f32) -> bool {
        match self.basis {
            Basis::Counts(Some(program_work)) => work > 0.0 && work >= LEAST_CLONED_SHARE * program_work,
            Basis::Counts(None) | Basis::Forecast => work > 0.0,
            Basis::Forced => true,
        }
    }

    /// Whether a nest of these loops is worth a trial.
    pub fn is_hot(&self, loops: &[u8]) -> bool {
        self.is_worth_trying(self.estimate(loops))
    }

    /// The instructions of these loops over all runs, without a trial.
    pub(super) fn estimate(&self, loops: &[u8]) -> f32 {
        self.runs_of(loops).map(|(_, runs)| runs.work()).sum()
    }

    pub(super) fn estimate_all(&self) -> f32 {
        self.outside_loops + self.loops.values().map(Runs::work).sum::<f32>()
    }

    /// The loops with room for several vectors in an iteration.
    pub fn long_loops(&self) -> impl Iterator<Item = u8> {
        self.loops.iter().filter(|(_, runs)| runs.length >= INTERLEAVED_RUN).map(|(&number, _)| number)
    }

    pub(super) fn runs_of<'a>(&'a self, loops: &'a [u8]) -> impl Iterator<Item = (u8, Runs)> + 'a {
        self.loops.iter().filter(|(number, _)| loops.contains(number)).map(|(&number, &runs)| (number, runs))
    }
}

impl Runs {
    fn of(own: &LoopPlan, count: f32, length: f32) -> Option<(u8, Runs)> {
        Some((own.name.number, Runs { id: own.id?, count, length, size: own.size }))
    }

    fn work(&self) -> f32 {
        self.count * self.length * self.size
    }
}
