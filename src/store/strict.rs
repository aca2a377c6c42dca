//! Whether feedback still describes the code, for `paa status` and the `strict` setting.

use super::Store;
use super::feedback::{Feedback, ModuleFeedback};
use super::projects::ProjectCounts;
use super::units::{FunctionRecord, Unit};
use crate::format::{DamagedFile, Document};
use crate::profile::Knowledge;
use std::collections::BTreeMap;

/// A function whose loops ran fewer instructions has nothing to lose.
const LEAST_WORK: u64 = 1000;
/// Sizes are estimates, and change with flags. So less than this share is not taken to be lost.
const LEAST_SHARE_LOST: f64 = 0.25;

/// Instructions that a function's loops ran when they were profiled.
pub struct Work {
    pub known: f64,
    /// In loops that have since changed.
    pub lost: f64,
}

impl Work {
    pub fn of(function: &FunctionRecord, feedback: &ModuleFeedback) -> Self {
        let (mut known, mut has_new_loop) = (0.0, false);
        for site in &function.sites {
            for own in &site.loops {
                match feedback.about(&function.name_of(own), false) {
                    Some(found) => {
                        known += found.counts.iterations as f64
                            * f64::from((own.size / f32::from(own.lanes.max(1))).ceil())
                    }
                    None => has_new_loop |= site.is_loop,
                }
            }
        }
        let profiled = feedback.work_of(function.name_hash);
        let lost = profiled as f64 - known;
        let is_stale = has_new_loop && profiled >= LEAST_WORK && lost >= LEAST_SHARE_LOST * profiled as f64;
        Work { known, lost: if is_stale { lost } else { 0.0 } }
    }
}

pub fn message(cause: &str) -> String {
    format!("paa-cc: {cause} (PAA_STRICT is set)")
}

/// Why the feedback will not do for these functions.
pub fn complaint<'f>(
    feedback: &ModuleFeedback,
    mut functions: impl Iterator<Item = &'f FunctionRecord>,
) -> Option<String> {
    if !feedback.has_counts() {
        return Some("the profile is missing; build with PAA_MODE=auto, and run a typical workload".into());
    }
    let stale = functions.find(|function| Work::of(function, feedback).lost > 0.0)?;
    Some(format!("the profile of `{}` is stale, since its loops have changed; profile it again", stale.name))
}

impl Store {
    /// The releases that today's branch counts would change. One is judged only by its own kind of feedback.
    pub fn with_new_branch_counts<'u>(
        &self,
        frozen: Option<&Feedback>,
        units: &'u [Unit],
    ) -> impl Iterator<Item = &'u Unit> + use<'u> {
        let mut by_project = BTreeMap::<u64, Vec<_>>::new();
        for unit in units {
            if let Some(used) = unit.counts_used.as_ref().filter(|used| used.is_frozen == frozen.is_some()) {
                by_project.entry(unit.project).or_default().push((unit, used));
            }
        }
        let mut outdated = Vec::new();
        for (project, mut releases) in by_project {
            let live = Feedback::live(Some(self), project);
            let pools = frozen.unwrap_or(&live).branches();
            releases.retain(|(_, used)| pools.matching(&used.source).digest() != used.digest);
            outdated.extend(releases.into_iter().map(|(unit, _)| unit));
        }
        outdated.into_iter()
    }

    /// The first damaged file of those that a compile in this project reads.
    pub fn damaged_feedback(&self, project: u64) -> Option<DamagedFile> {
        self.damaged_counts(project).or_else(|| self.model().err())
    }

    pub fn damaged_counts(&self, project: u64) -> Option<DamagedFile> {
        let counts = ProjectCounts::read_if_present(&self.project_path(project)).err();
        self.damaged_table().or(counts)
    }
}
