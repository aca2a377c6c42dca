//! Whether feedback is sound and up to date, for `paa status` and the `strict` setting.

use super::Store;
use super::feedback::Feedback;
use super::projects::ProjectCounts;
use super::units::Unit;
use crate::format::{DamagedFile, Document};
use std::collections::BTreeMap;

pub const MISSING: &str = "the profile is missing; build with PAA_MODE=auto, and run a typical workload";

pub fn message(cause: &str) -> String {
    format!("paa-cc: {cause} (PAA_STRICT is set)")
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
