//! One plan for a function: which sites get a guard, and which loops get a probe. It does no I/O.
//!
//! For each site, its evidence gives an outlook, the trial prices the copy, and one decision follows.
//!
//! A wrong plan costs time or space. It cannot change a result, because every copy is guarded.

mod branches;
mod calls;
mod constants;
mod estimate;
mod forecast;
mod gamble;
mod outlook;
pub mod processor;
mod proposal;
mod saving;
mod size;
mod trial;
pub mod usage;
mod verdict;
mod watch;

pub use calls::Recursion;
pub use forecast::{Answers, Forecast};
pub use outlook::Evidence;
pub use size::{counted_outside_loops, outside_loops};
pub use trial::{Costs, Instructions, LoopCost, Processor, Trial};
pub use verdict::{Candidate, Decision, Verdict};

use crate::analysis::{MAX_LOOPS, Region, Site};
use crate::config::Policy;
use crate::ir::{EntityRef, Frequencies, Function, FunctionId, LoopId};
use crate::profile::{Knowledge, LoopName, Measured};
use calls::Calls;
use outlook::Outlook;
use proposal::Proposal;
use usage::{Clonable, Usage};

/// What is known of a function before it is planned.
pub struct Findings<'a> {
    pub function: &'a Function,
    pub id: FunctionId,
    pub sites: &'a [Site],
    /// For each loop.
    pub tags: &'a [Option<u64>],
    /// For each site.
    pub answers: &'a [Answers],
    pub branches: Option<&'a Frequencies>,
    pub recursion: Recursion,
    /// At link time, after our pass.
    pub may_be_inlined: bool,
    pub clonable: Clonable,
    /// `None` without branch counts.
    pub is_hot_by_branches: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probing {
    None,
    /// Where a probe is worth its cost.
    Chosen,
    /// Everywhere. Nothing is then speculated, since a guarded copy cannot hold a survey's probes.
    All,
}

pub struct Plan {
    /// For each site, in order.
    pub sites: Vec<SitePlan>,
    /// What the function's calls are counted under, if they are.
    pub counted_calls: Option<LoopName>,
    /// How the function runs, if a clone for newer processors is worth a trial.
    pub usage: Option<Usage>,
}

pub struct SitePlan {
    /// `None` if the analysis refused it.
    pub candidate: Option<Candidate>,
    /// Its own first, and then the loops inside it that its guard serves. Empty past the limit of sites.
    pub loops: Vec<LoopPlan>,
    pub samples_guard: bool,
}

pub struct LoopPlan {
    /// `None` for straight-line code.
    pub id: Option<LoopId>,
    pub name: LoopName,
    /// Instructions in one iteration, without those of inner loops.
    pub size: f32,
    pub calls: f32,
    pub lanes: u8,
    pub measured: Option<Measured>,
    pub is_counted: bool,
}

impl SitePlan {
    pub fn speculated(&self) -> Option<&Candidate> {
        self.candidate.as_ref().filter(|candidate| candidate.is_speculated())
    }

    /// The loops that its guard's copy holds. The inner loops of one that is re-entered lie on its rare paths.
    pub fn copied(&self, site: &Site) -> &[LoopPlan] {
        match (&site.version, self.speculated()) {
            (Ok(version), Some(_)) if version.reentry.is_some() => &self.loops[..self.loops.len().min(1)],
            (Ok(_), Some(_)) => &self.loops,
            _ => &[],
        }
    }

    fn measured(&self) -> Option<Measured> {
        self.loops.first()?.measured
    }
}

impl Plan {
    pub fn make(
        findings: &Findings,
        knowledge: &dyn Knowledge,
        trial: &dyn Trial,
        policy: Policy,
        probing: Probing,
    ) -> Self {
        let calls = Calls::of(findings, knowledge);
        let unplanned = |site| SitePlan {
            candidate: None,
            loops: loops_of(findings, site, knowledge),
            samples_guard: false,
        };
        let mut sites: Vec<SitePlan> = findings.sites.iter().map(unplanned).collect();
        let mut proposals = Vec::new();
        for (index, site) in findings.sites.iter().enumerate() {
            let Ok(version) = &site.version else { continue };
            let (measured, Answers { overlaps, forecast }) =
                (sites[index].measured(), &findings.answers[index]);
            let benefit = calls.charge(findings, site, version.benefit, measured);
            let outlook = Outlook::of(&benefit, Evidence { overlaps, forecast: *forecast, measured, policy });
            proposals.push(Proposal { index, version, benefit, outlook, is_priced: false });
        }

        if probing != Probing::All && !matches!(policy, Policy::Always | Policy::Never) {
            proposal::price(&mut proposals, findings, &sites, trial, policy);
        }
        for Proposal { index, benefit, outlook, is_priced, .. } in proposals {
            let mut candidate = Candidate::new(benefit, is_priced, &outlook);
            if probing == Probing::All {
                candidate.verdict.decision = Decision::Collecting;
            }
            sites[index].candidate = Some(candidate);
        }
        watch::choose(findings.function, &mut sites, probing);
        // Each call of a function that is cloned whole pays for the test.
        let may_be_cloned =
            probing != Probing::None && findings.clonable == Clonable::Whole && findings.branches.is_none();
        let needs_calls = may_be_cloned || sites.iter().any(|site| site.samples_guard);
        let counted_calls = (needs_calls && !watch::is_costly(calls.measured)).then_some(calls.name);
        let usage = Usage::of(findings, &sites, calls.measured, policy).filter(|_| probing != Probing::All);
        Plan { sites, counted_calls, usage }
    }
}

fn loops_of(findings: &Findings, site: &Site, knowledge: &dyn Knowledge) -> Vec<LoopPlan> {
    let function = findings.function;
    let plan = |number: u8, id: Option<LoopId>| {
        let name =
            LoopName { function: findings.id, number, tag: id.and_then(|id| findings.tags[id.index()]) };
        let (region, probed) = (
            id.map_or(site.region, Region::Loop),
            knowledge.about(&name, site.version.is_ok() || findings.clonable != Clonable::Nothing),
        );
        let own = site.version.as_ref().ok().filter(|_| region == site.region);
        let rare = own.map_or(&[][..], |own| own.rare_blocks());
        let size = size::of(function, region, rare);
        LoopPlan {
            id,
            name,
            size: size.instructions,
            calls: size.calls,
            lanes: id.map_or(1, |id| size::lanes(function, id, site)),
            measured: findings
                .branches
                .and_then(|counts| branches::refine(counts, function, region, rare, probed))
                .or(probed),
            is_counted: false,
        }
    };
    match (site.number, site.region) {
        (None, _) => Vec::new(),
        (Some(number), Region::Run { .. }) => vec![plan(number, None)],
        (Some(number), Region::Loop(root)) if site.version.is_err() => vec![plan(number, Some(root))],
        (Some(_), Region::Loop(root)) => {
            let numbered = function.loops.keys().take(MAX_LOOPS).skip(root.index());
            let served = numbered.take_while(|&id| function.loop_contains(root, function.loops[id].header));
            served.map(|id| plan(id.index() as u8, Some(id))).collect()
        }
    }
}

#[cfg(test)]
mod tests;
