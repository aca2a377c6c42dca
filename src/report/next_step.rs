//! What to do next with a project.

use super::estimate::NOTICEABLE_SAVING;
use super::project::Summary;
use crate::config::Settings;

impl Summary {
    pub fn next_step(&self, settings: &Settings) -> String {
        let uses_pgo = settings.pgo || self.pgo || self.branch_counted_sources > 0;
        let build = |mode: &[&str]| {
            let pgo: &[&str] = if uses_pgo { &["PAA_PGO=1"] } else { &[] };
            format!("`{}`", self.build_system.command(&[pgo, mode].concat()))
        };
        let (profiling, release) = (build(&["PAA_MODE=auto"]), build(&["PAA_MODE=use"]));
        let has_probes = self.instrumented_sources > 0;
        let has_little_to_gain =
            self.candidates == 0 || (self.has_run && self.estimated_saving < NOTICEABLE_SAVING);
        if self.sources == 0 {
            format!("build this project with {}.", build(&[]))
        } else if self.optimised_sources == 0 {
            "everything was built at -O0, where nothing is speculated; build with -O2.".into()
        } else if !self.freshness.stale_functions.is_empty() {
            format!(
                "some hot functions have changed; build with {profiling}, and run a typical workload again."
            )
        } else if !self.worth_rebuilding.is_empty() {
            format!("rebuild those sources whose decisions have changed, for example with {}.", build(&[]))
        } else if has_little_to_gain && !uses_pgo {
            let finding = if self.candidates == 0 {
                "there are no candidate loops"
            } else {
                "guards have little to gain here"
            };
            let command = self.build_system.command(&["PAA_PGO=1"]);
            format!(
                "{finding}, but branch counts speed up most programs; build with `{command}`, and run a typical workload."
            )
        } else if !self.has_run && has_probes {
            "the program has not run yet; run it on a typical workload.".into()
        } else if !self.has_run {
            format!("this build records nothing; for a profile, build with {profiling} and run it.")
        } else if has_probes {
            format!("build the release with {release}.")
        } else {
            "this build has no probes and is ready to ship; `paa optimize` measures what it gained.".into()
        }
    }
}
