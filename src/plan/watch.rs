//! Chooses the probes.
//!
//! Every loop starts with counters, which cost a few instructions at each entry. Those show on a loop of a
//! few nanoseconds, so once they have measured one that cannot be guarded, they go.
//!
//! Sampling a guard costs compile time, and one function may hold a hundred inlined copies of a short
//! loop. So it is done where a guard could repay itself, and at a few other sites.

use super::constants::{
    BUSY_ITERATIONS, COUNTING_AN_ENTRY, COUNTING_AN_ITERATION, DOUBTFUL_SITES, TOLERATED_SHARE,
};
use super::estimate::Estimate;
use super::outlook::{Evidence, Outlook, Source};
use super::{Probing, SitePlan};
use crate::config::Policy;
use crate::ir::Function;
use crate::profile::{Measured, Provenance, Recent};

pub fn choose(function: &Function, sites: &mut [SitePlan], probing: Probing) {
    if probing == Probing::None {
        return;
    }
    let mut room = DOUBTFUL_SITES;
    let mut largest_first: Vec<&mut SitePlan> =
        sites.iter_mut().filter(|site| !site.loops.is_empty()).collect();
    largest_first.sort_by(|a, b| b.loops[0].size.total_cmp(&a.loops[0].size));
    for site in largest_first {
        let may_gain = site.speculated().is_some() || gains_if_it_passes(site);
        let is_candidate = site.candidate.is_some();
        let takes_room = is_candidate && !may_gain && room > 0 && !is_costly(site.measured());
        room -= usize::from(takes_room);
        site.samples_guard = is_candidate && (probing == Probing::All || may_gain || takes_room);
        for (index, own) in site.loops.iter_mut().enumerate() {
            // A candidate stays counted, so that a build notices when it has become long.
            let must_stay =
                probing == Probing::All || (is_candidate && (may_gain || (index == 0 && own.id.is_some())));
            let is_inside_pragma = own
                .id
                .and_then(|id| function.loops[id].parent)
                .is_some_and(|parent| function.is_under_vector_pragma(function.loops[parent].header));
            own.is_counted = (must_stay || !is_costly(own.measured)) && !is_inside_pragma;
        }
    }
}

fn gains_if_it_passes(site: &SitePlan) -> bool {
    // One that never ran may run next time.
    let ran = site.measured().filter(|found| found.counts.entries > 0).map(|mut found| {
        found.counts.recent = Recent { tested: 0, covered: 0, waited: 0, ..found.counts.recent };
        found
    });
    site.candidate.as_ref().is_some_and(|own| {
        let evidence = Evidence { overlaps: &[], forecast: None, measured: ran, policy: Policy::Both };
        let outlook = Outlook::of(&own.benefit, evidence);
        outlook.source != Source::NeverRan && Estimate::of(&own.benefit, &outlook).pays()
    })
}

/// Only this very code's counts tell, so an edit of the function brings the probe back.
pub fn is_costly(measured: Option<Measured>) -> bool {
    let Some(Measured { counts, provenance: Provenance::Own }) = measured else { return false };
    let cost = COUNTING_AN_ENTRY * counts.entries as f32 + COUNTING_AN_ITERATION * counts.iterations as f32;
    counts.iterations >= BUSY_ITERATIONS
        && counts.runs > 0
        && cost > TOLERATED_SHARE * counts.work_seen as f32
}
