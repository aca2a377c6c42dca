//! Decides which code gets a clone for processors with AVX2, and how wide its vectors are.
//!
//! The counts say how often each loop runs and for how long, and a trial says what LLVM makes of it for
//! each processor. A clone is made where the saving, less the remainders and the test, repays its size.

use super::constants::*;
use super::{Findings, Instructions, LoopPlan, SitePlan};
use crate::analysis::Benefit;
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
    basis: Basis,
    /// `None` if they were not counted.
    pub calls: Option<f32>,
    /// Instructions in all calls, by our own estimate.
    outside_loops: f32,
    /// By number. Of a guarded loop, these are the runs of its copy.
    pub loops: BTreeMap<u8, Runs>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Basis {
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
    size: f32,
}

/// What could be cloned: a whole function, or a loop nest that would move to one of its own.
pub struct Part {
    pub is_whole: bool,
    pub entries: f32,
    pub loops: Vec<u8>,
    pub size: f32,
}

/// What LLVM makes of a part for one processor.
#[derive(Default, Debug)]
pub struct Prices {
    /// For each entry.
    pub outside_loops: f32,
    /// A loop may have become several, such as a vector loop and its remainders.
    pub loops: BTreeMap<u8, Vec<LoopPrice>>,
}

#[derive(Clone, Copy, Debug)]
pub struct LoopPrice {
    /// For one iteration, which does the work of `lanes` of the source's.
    pub instructions: Instructions,
    pub lanes: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Choice {
    /// `None` if the part is left as it is.
    pub vector_bits: Option<u32>,
    /// Of the whole function's instructions.
    pub saved_share: f32,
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

/// Whether a copy that was priced for AVX2 saves so much that its clone is sure to be made.
pub fn is_clear_gain(benefit: &Benefit) -> bool {
    benefit.saved_in_long_runs - benefit.saved_conditionally >= CLEAR_CLONE_SHARE * benefit.work_per_iteration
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
    fn estimate(&self, loops: &[u8]) -> f32 {
        self.runs_of(loops).map(|(_, runs)| runs.work()).sum()
    }

    fn estimate_all(&self) -> f32 {
        self.outside_loops + self.loops.values().map(Runs::work).sum::<f32>()
    }

    /// The loops with room for several vectors in an iteration.
    pub fn long_loops(&self) -> impl Iterator<Item = u8> {
        self.loops.iter().filter(|(_, runs)| runs.length >= INTERLEAVED_RUN).map(|(&number, _)| number)
    }

    fn runs_of<'a>(&'a self, loops: &'a [u8]) -> impl Iterator<Item = (u8, Runs)> + 'a {
        self.loops.iter().filter(|(number, _)| loops.contains(number)).map(|(&number, &runs)| (number, runs))
    }

    /// The instructions of a part, over all runs.
    fn work(&self, part: &Part, prices: &Prices) -> f32 {
        let each = self
            .runs_of(&part.loops)
            .map(|(number, runs)| runs.count * prices.of_run(number, runs.length, |own| own.all));
        each.sum::<f32>() + if part.is_whole { part.entries * prices.outside_loops } else { 0.0 }
    }

    /// `price` gives what a clone with vectors of so many bits would cost.
    pub fn choose(&self, part: &Part, baseline: &Prices, price: impl Fn(u32) -> Option<Prices>) -> Choice {
        let has_short_loop = self.runs_of(&part.loops).any(|(_, runs)| runs.length < NARROW_RUN);
        let widths = [256].into_iter().chain(has_short_loop.then_some(128));
        let savings = widths.filter_map(|bits| Some((bits, self.saving(part, baseline, &price(bits)?))));
        let Some((bits, saved)) = savings.reduce(|best, next| if next.1 > best.1 { next } else { best })
        else {
            return Choice { vector_bits: None, saved_share: 0.0 };
        };
        let share = saved / self.work(part, baseline).max(1.0);
        let pays = match self.basis {
            Basis::Counts(program_work) => {
                let for_each_added = program_work.map_or(0.0, |all| all * CLONE_PAYBACK_SHARE).max(PAYBACK);
                share >= MIN_CLONE_SHARE && saved >= for_each_added * part.size
            }
            Basis::Forecast => share >= CLEAR_CLONE_SHARE,
            Basis::Forced => saved > 0.0,
        };
        let part_of_function = if part.is_whole && part.loops.len() == self.loops.len() {
            1.0
        } else {
            self.estimate(&part.loops) / self.estimate_all()
        };
        Choice { vector_bits: pays.then_some(bits), saved_share: share * part_of_function }
    }

    fn saving(&self, part: &Part, baseline: &Prices, clone: &Prices) -> f32 {
        let per_entry = match part.is_whole {
            true => baseline.outside_loops - clone.outside_loops - DISPATCH,
            false => -clone.outside_loops - DISPATCH - OUTLINED_CALL,
        };
        let in_loops = self.runs_of(&part.loops).map(|(number, runs)| {
            // A vector loop runs every arm of its branches, where the scalar one may mostly skip them.
            let is_newly_wide = clone.lanes(number) > 1.0 && baseline.lanes(number) <= 1.0;
            let before: Count = if is_newly_wide { |own| own.unconditional } else { |own| own.all };
            let after: Count = if is_newly_wide { with_branching_lanes } else { |own| own.all };
            let saved_at =
                |length| baseline.of_run(number, length, before) - clone.of_run(number, length, after);
            // The runs may all have the mean length, or lie around it. Each way leaves other remainders.
            let around = LENGTH_SPREAD.iter().map(|factor| saved_at(factor * runs.length)).sum::<f32>();
            runs.count * saved_at(runs.length).min(around / LENGTH_SPREAD.len() as f32)
        });
        part.entries * per_entry + in_loops.sum::<f32>()
    }
}

type Count = fn(Instructions) -> f32;

fn with_branching_lanes(own: Instructions) -> f32 {
    own.unconditional + BRANCHING_LANES * (own.all - own.unconditional)
}

impl Runs {
    fn of(own: &LoopPlan, count: f32, length: f32) -> Option<(u8, Runs)> {
        Some((own.name.number, Runs { id: own.id?, count, length, size: own.size }))
    }

    fn work(&self) -> f32 {
        self.count * self.length * self.size
    }
}

impl Prices {
    fn versions(&self, number: u8) -> &[LoopPrice] {
        self.loops.get(&number).map_or(&[], Vec::as_slice)
    }

    fn lanes(&self, number: u8) -> f32 {
        self.versions(number).iter().map(|own| own.lanes).fold(0.0, f32::max)
    }

    /// The widest version takes what it can of the run, and leaves the rest to the next. A loop that LLVM
    /// has dissolved costs nothing here, since the code around it then has its instructions.
    fn of_run(&self, number: u8, length: f32, count: Count) -> f32 {
        let mut versions = self.versions(number).to_vec();
        versions.sort_by(|a, b| {
            b.lanes.total_cmp(&a.lanes).then(a.instructions.all.total_cmp(&b.instructions.all))
        });
        let (mut left, mut total) = (length.round().max(1.0), 0.0);
        for version in versions {
            let iterations = (left / version.lanes).floor();
            let set_up = if version.lanes > 1.0 && iterations > 0.0 { VECTOR_SET_UP } else { 0.0 };
            total += iterations * count(version.instructions) + set_up;
            left -= iterations * version.lanes;
        }
        total
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each version is its lanes and its instructions.
    fn prices(versions: &[(f32, f32)]) -> Prices {
        let price = |&(lanes, all): &(f32, f32)| LoopPrice {
            instructions: Instructions { all, unconditional: all },
            lanes,
        };
        Prices { outside_loops: 5.0, loops: [(0, versions.iter().map(price).collect())].into() }
    }

    fn width_for(length: f32, count: f32, is_whole: bool) -> Option<u32> {
        let runs = Runs { id: LoopId::new(0), count, length, size: 12.0 };
        let usage = Usage {
            outside_loops: 0.0,
            basis: Basis::Counts(Some(1e8)),
            calls: Some(count),
            loops: [(0, runs)].into(),
        };
        let part = Part { is_whole, entries: count, loops: vec![0], size: 40.0 };
        let clone = |bits| Some(prices(&[(bits as f32 / 32.0, 12.0), (1.0, 12.0)]));
        usage.choose(&part, &prices(&[(1.0, 12.0)]), clone).vector_bits
    }

    #[test]
    fn the_length_of_the_runs_chooses_the_width() {
        assert_eq!(
            [2.0, 7.0, 500.0].map(|length| width_for(length, 1e5, true)),
            [None, Some(128), Some(256)]
        );
    }

    #[test]
    fn a_nest_must_also_repay_its_call() {
        assert_eq!([6.0, 500.0].map(|length| width_for(length, 1e5, false)), [None, Some(256)]);
    }

    #[test]
    fn a_small_part_of_the_work_does_not_repay_a_clone() {
        assert_eq!(width_for(100.0, 2.0, true), None);
    }
}
