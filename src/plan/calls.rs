//! What a guard costs the function that holds it.

use super::Findings;
use super::constants::{CELLS_THAT_NEED_NO_FRAME, LARGER_FUNCTION, LOST_CONTEXT, OUTLINED_CALL};
use super::usage::Clonable;
use crate::analysis::{Benefit, CALLS, Region, Site, Version};
use crate::ir::{BlockId, EntityRef};
use crate::profile::{Knowledge, LoopCounts, LoopName, Measured, Provenance};

/// How a function's calls may lead back to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recursion {
    None,
    /// As with any function that calls into another file, and can be called from one.
    ThroughOtherCode,
    InModule,
}

impl Recursion {
    /// Whether a guard and its copy go into a function of their own, so as not to enlarge each frame.
    pub fn outlines(self, version: &Version) -> bool {
        match self {
            Recursion::None => false,
            // Such a loop makes calls, so its function saves registers already.
            Recursion::ThroughOtherCode if !version.rare_blocks().is_empty() => {
                version.cells().count() > CELLS_THAT_NEED_NO_FRAME
            }
            _ => true,
        }
    }
}

/// How often a function is called.
pub struct Calls {
    pub name: LoopName,
    pub measured: Option<Measured>,
}

impl Calls {
    pub fn of(findings: &Findings, knowledge: &dyn Knowledge) -> Self {
        let name = LoopName { function: findings.id, number: CALLS, tag: None };
        let has_candidate = findings.sites.iter().any(|site| site.version.is_ok());
        let matters = has_candidate || findings.clonable == Clonable::Whole;
        Calls {
            name,
            measured: matters.then(|| knowledge.about(&name, findings.clonable == Clonable::Whole)).flatten(),
        }
    }

    pub fn charge(
        &self,
        findings: &Findings,
        site: &Site,
        benefit: Benefit,
        measured: Option<Measured>,
    ) -> Benefit {
        let recent = measured.map(|found| found.counts.recent).unwrap_or_default();
        let tries_per_entry = 1.0 + recent.rare as f32 / recent.entries.max(1) as f32;
        let idle_calls = self.per_entry(findings, site, measured).map_or(0.0, |calls| (calls - 1.0).max(0.0));
        let is_outlined = site.version.as_ref().is_ok_and(|own| findings.recursion.outlines(own));
        let lost_context = if findings.may_be_inlined && recent.entries > 0 { LOST_CONTEXT } else { 0.0 };
        Benefit {
            guard_cost: benefit.guard_cost + if is_outlined { OUTLINED_CALL } else { 0.0 },
            cost_to_function: (LARGER_FUNCTION * idle_calls + lost_context) / tries_per_entry,
            ..benefit
        }
    }

    /// For each time that the site is entered.
    fn per_entry(&self, findings: &Findings, site: &Site, measured: Option<Measured>) -> Option<f32> {
        if let Some(branches) = findings.branches {
            let entries = match site.region {
                Region::Loop(id) => branches.entries(findings.function, id),
                run => branches.of_block(run.entry(findings.function)),
            };
            return (entries > 0).then(|| branches.of_block(BlockId::new(0)) as f32 / entries as f32);
        }
        // One of the two may have been counted in fewer runs.
        let rate = |counts: LoopCounts| counts.entries as f32 / counts.work_seen.max(1) as f32;
        let own = measured
            .filter(|found| found.provenance != Provenance::SameSource && found.counts.entries > 0)?;
        Some(rate(self.measured?.counts) / rate(own.counts))
    }
}
