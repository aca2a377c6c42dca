//! Which of the store's sources belong to a project, and whether they are up to date.

use crate::config::{Mode, PROJECT_FILE};
use crate::format::Document;
use crate::plan::{self, Decision, Evidence, Verdict};
use crate::profile::{Profile, SiteCounts};
use crate::store::Store;
use crate::store::records::{Outcome, Unit};
use serde::Serialize;
use std::path::{Path, PathBuf};

/// `paa status` reads no more of the newest records than this, so that it stays quick.
const SUMMARY_BYTES: u64 = 4 << 20;
const SUMMARY_UNITS: usize = 4000;

#[derive(Default, Serialize)]
pub struct Summary {
    pub folder: String,
    /// False if the store has more records than were read.
    pub complete: bool,
    pub sources: u64,
    pub optimised_sources: u64,
    pub instrumented_sources: u64,
    pub has_run: bool,
    pub candidates: u64,
    pub speculated: u64,
    /// Sources in which a decision would now be different.
    pub worth_rebuilding: Vec<String>,
}

/// The nearest folder with a settings file or a repository, or else `folder` itself.
pub fn around(folder: &Path) -> PathBuf {
    let is_root =
        |candidate: &&Path| [PROJECT_FILE, ".git", ".hg"].iter().any(|mark| candidate.join(mark).exists());
    folder.ancestors().find(is_root).unwrap_or(folder).to_owned()
}

pub fn relative(path: &str, folder: &str) -> String {
    Path::new(path)
        .strip_prefix(folder)
        .ok()
        .filter(|rest| *rest != Path::new(""))
        .map_or_else(|| path.to_owned(), |rest| rest.display().to_string())
}

impl Unit {
    /// By its source, or by its build folder.
    pub fn belongs_to(&self, scope: &Path) -> bool {
        [&self.source, &self.folder].iter().any(|path| Path::new(path).starts_with(scope))
    }

    pub fn has_run(&self, profile: &impl Profile) -> bool {
        self.module.is_some_and(|module| profile.module_ran(module))
    }

    /// What a rebuild would decide with today's counts, if that changes the code.
    pub fn changed_verdict(
        &self,
        outcome: &Outcome,
        measured: Option<SiteCounts>,
        module_ran: bool,
    ) -> Option<Verdict> {
        let Outcome::Candidate { benefit, predicted, .. } = outcome else { return None };
        let now = plan::decide(benefit, &Evidence { predicted, measured, module_ran }, self.policy);
        ((now.decision == Decision::Speculate) != outcome.is_speculated()).then_some(now)
    }
}

pub fn summarise(store: &Store, profile: &impl Profile, scope: &Path) -> Summary {
    let mut summary = Summary { folder: scope.display().to_string(), complete: true, ..Summary::default() };
    let mut files: Vec<_> =
        store.unit_paths().into_iter().filter_map(|path| Some((path.metadata().ok()?, path))).collect();
    files.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.modified().ok()));
    let mut bytes = 0;
    for (index, (metadata, path)) in files.into_iter().enumerate() {
        if bytes > SUMMARY_BYTES || index == SUMMARY_UNITS {
            summary.complete = false;
            break;
        }
        bytes += metadata.len();
        if let Some(unit) = Unit::read(&path).ok().filter(|unit| unit.belongs_to(scope)) {
            summary.add(&unit, profile);
        }
    }
    summary.worth_rebuilding.sort();
    summary
}

impl Summary {
    fn add(&mut self, unit: &Unit, profile: &impl Profile) {
        let (ran, mut outdated) = (unit.has_run(profile), false);
        self.sources += 1;
        self.optimised_sources += u64::from(unit.optimised);
        self.instrumented_sources += u64::from(unit.mode != Mode::Use);
        self.has_run |= ran;
        for function in &unit.functions {
            for site in function.sites.iter().filter(|site| matches!(site.outcome, Outcome::Candidate { .. }))
            {
                self.candidates += 1;
                self.speculated += u64::from(site.outcome.is_speculated());
                let measured = site.number.and_then(|number| profile.site(function.id, number));
                outdated |= (ran || measured.is_some())
                    && unit.changed_verdict(&site.outcome, measured, ran).is_some();
            }
        }
        self.worth_rebuilding.extend(outdated.then(|| unit.source.clone()));
    }
}
