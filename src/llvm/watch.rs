//! Chooses the sites that get a probe.
//!
//! A probe costs a few milliseconds of compile time, and one function may hold a hundred inlined
//! copies of a short loop. So `auto` watches every site that is likely to gain, and a few others.
//!
//! It also costs six instructions at each entry, which shows on a loop of a few nanoseconds. Once
//! such a loop is well measured, its probe rests.

use crate::analysis::{Obstacle, Region, Site};
use crate::ir::Function;
use crate::plan;
use crate::profile::SiteCounts;
use crate::store::records::{Outcome, SiteRecord};

/// In one function: candidates that would gain only if they ran longer than they seem to.
const DOUBTFUL_SITES: usize = 6;
/// In one function: loops that cannot be guarded, watched so that the report can rank them.
const REFUSED_LOOPS: usize = 6;
/// One run gives this many samples of a site that it enters 8,000 times.
const SETTLED_SAMPLES: u64 = 256;
/// With fewer entries, a probe has cost less than a millisecond in all.
const BUSY_ENTRIES: u64 = 100_000;
/// The instructions of one entry, beside which a probe no longer shows.
const BRIEF_WORK: f32 = 400.0;
/// Of each so many starts of a program, builds after the last few watch everything again.
const CYCLE_STARTS: u64 = 32;
const RESTING_STARTS: u64 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watch {
    Never,
    Entries,
    /// A guard that has always passed. The probe sits on the original path, so it can still be withdrawn.
    Failures,
    Resting,
}

/// Whether probes may rest in a source file whose present text has been started this often.
pub fn may_rest(starts: u64) -> bool {
    starts > 0 && starts % CYCLE_STARTS < RESTING_STARTS
}

/// How to watch a site that `chosen` chose, in a build where probes may rest.
pub fn once_measured(site: &SiteRecord, counts: &SiteCounts) -> Watch {
    if counts.samples < SETTLED_SAMPLES || counts.entries < BUSY_ENTRIES {
        return Watch::Entries;
    }
    let mean_iterations = counts.recent_iterations as f32 / counts.recent_entries.max(1) as f32;
    match &site.outcome {
        Outcome::Refused { .. } if mean_iterations * (site.size as f32) < BRIEF_WORK => Watch::Resting,
        Outcome::Candidate { benefit, verdict, .. } if site.outcome.is_speculated() => {
            let saved = benefit.saved_per_iteration.max(benefit.saved_in_long_runs);
            let is_brief = verdict.iterations * (benefit.work_per_iteration - saved) < BRIEF_WORK;
            let always_passed = counts.recent_passes >= counts.recent_entries;
            if is_brief && always_passed { Watch::Failures } else { Watch::Entries }
        }
        // One that only overlap holds back could gain from one run to the next.
        Outcome::Candidate { benefit, verdict, .. }
            if verdict.iterations * benefit.work_per_iteration < BRIEF_WORK
                && !plan::gains_if_it_passes(benefit, counts) =>
        {
            Watch::Resting
        }
        _ => Watch::Entries,
    }
}

/// For each site, whether it is watched.
pub fn chosen(function: &Function, sites: &[Site], all: bool) -> Vec<bool> {
    let mut watched = vec![false; sites.len()];
    let (mut doubtful, mut refused) = (Vec::new(), Vec::new());
    for (index, site) in sites.iter().enumerate().filter(|(_, site)| site.number.is_some()) {
        match (&site.speculation, site.region) {
            (Err(refusal), _) if refusal.obstacle == Obstacle::InnerLoopsGuarded => {}
            _ if all => watched[index] = true,
            (Ok(speculation), _) if plan::is_promising(&speculation.benefit) => watched[index] = true,
            (Ok(_), _) => doubtful.push(index),
            (Err(_), Region::Loop(id)) if !function.inner_loops(id).is_empty() => {}
            (Err(_), _) if site.trip_count.as_ref().is_some_and(|count| count.readable) => {
                refused.push(index)
            }
            (Err(_), _) => {}
        }
    }
    // Those that the report has advice for go first, then the deepest, then the largest.
    let rank = |&index: &usize| {
        let Site { region, speculation, .. } = &sites[index];
        let hopeless = matches!(speculation, Err(refusal) if refusal.obstacle == Obstacle::NothingReloaded);
        let depth = function.loops_around(region.entry(function)).count();
        (hopeless, std::cmp::Reverse((depth, region.size(function))))
    };
    for (mut waiting, room) in [(doubtful, DOUBTFUL_SITES), (refused, REFUSED_LOOPS)] {
        waiting.sort_by_cached_key(rank);
        waiting.into_iter().take(room).for_each(|index| watched[index] = true);
    }
    watched
}
