//! What a project's records and counts add up to, and whether its build is up to date.

use super::build_system::BuildSystem;
use super::estimate::{Estimate, changed_verdict};
use crate::config::{Mode, NO_PROJECT};
use crate::format::Document;
use crate::profile::Knowledge;
use crate::store::Store;
use crate::store::feedback::{Feedback, ModuleFeedback};
use crate::store::scope::Scope;
use crate::store::staleness::Freshness;
use crate::store::units::{Unit, foremost};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use std::path::Path;

/// `paa status` reads no more of the newest records than this, so that it stays quick.
const SUMMARY_BYTES: u64 = 8 << 20;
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
    #[serde(flatten)]
    pub freshness: Freshness,
    /// Sources that were built with branch counts.
    pub branch_counted_sources: u64,
    /// The share of the program's instructions that guards save, with today's counts.
    pub estimated_saving: f64,
    /// How often one of this project's programs has started.
    pub runs: u64,
    /// Whether any source was built with the `pgo` setting.
    #[serde(skip)]
    pub pgo: bool,
    #[serde(skip)]
    pub build_system: BuildSystem,
}

pub fn relative(path: &str, folder: &str) -> String {
    Path::new(path)
        .strip_prefix(folder)
        .ok()
        .filter(|rest| *rest != Path::new(""))
        .map_or_else(|| path.to_owned(), |rest| rest.display().to_string())
}

/// A build from an export belongs to no project, so its counts are with the build that ran before it.
fn counted_in(store: &Store, unit: &Unit) -> u64 {
    if unit.project != NO_PROJECT {
        return unit.project;
    }
    let mut earlier = store.units_of(&unit.source).map(|own| own.project);
    earlier.find(|&project| project != NO_PROJECT).unwrap_or(NO_PROJECT)
}

/// Whether runs have left enough branch counts for a release. They need no loop with probes.
fn has_counted_branches(store: &Store, units: &[Unit]) -> bool {
    let counting = units.iter().filter(|unit| unit.pgo && unit.mode.records());
    let projects: FxHashSet<u64> = counting.map(|unit| counted_in(store, unit)).collect();
    projects.into_iter().any(|project| !Feedback::live(Some(store), project).branches().lacks_own())
}

/// Visits each unit that has loops or probes with its own project's counts, or else the frozen ones.
pub fn with_feedback(
    store: &Store,
    frozen: Option<&Feedback>,
    units: &[Unit],
    mut visit: impl FnMut(&Unit, &ModuleFeedback),
) {
    let mut projects = FxHashMap::default();
    for (unit, module) in units.iter().filter_map(|unit| Some((unit, unit.module?))) {
        let project = counted_in(store, unit);
        let live = projects.entry(project).or_insert_with(|| Feedback::live(Some(store), project));
        visit(unit, &frozen.unwrap_or(live).of_module(module));
    }
}

fn freshness(store: &Store, frozen: Option<&Feedback>, units: &[Unit]) -> Freshness {
    let projects: Vec<u64> = units.iter().map(|unit| counted_in(store, unit)).collect();
    let live: FxHashMap<u64, Feedback> =
        projects.iter().map(|&own| (own, Feedback::live(Some(store), own))).collect();
    let histories: FxHashMap<u64, _> =
        live.iter().map(|(&own, live)| (own, frozen.unwrap_or(live).history())).collect();
    let each = units.iter().zip(&projects);
    Freshness::of(
        each.filter_map(|(unit, own)| Some((&unit.source[..], unit.staleness.as_ref()?, &histories[own]))),
    )
}

pub fn summarise(store: &Store, frozen: Option<&Feedback>, scope: &Scope) -> Summary {
    let paths = store.unit_paths();
    let sizes = paths.iter().map(|path| path.metadata().map_or(0, |found| found.len()));
    let totals = sizes.scan(0, |total, bytes| Some(std::mem::replace(total, *total + bytes)));
    let read = totals.take(SUMMARY_UNITS).take_while(|&before| before <= SUMMARY_BYTES).count();
    let units = foremost(
        paths[..read].iter().filter_map(|path| Unit::read(path).ok()).filter(|unit| scope.shows(unit)),
    );
    let projects: FxHashSet<u64> = units.iter().map(|unit| counted_in(store, unit)).collect();
    let counts = store.projects();
    let runs = projects.into_iter().filter_map(|project| counts.get(project).ok()).map(|own| own.starts);
    let runs = runs.fold(0, u64::saturating_add);
    Summary { complete: read == paths.len(), runs, ..Summary::of(store, frozen, &scope.root, &units) }
}

impl Summary {
    pub fn of(store: &Store, frozen: Option<&Feedback>, root: &Path, units: &[Unit]) -> Self {
        let count = |chosen: fn(&Unit) -> bool| units.iter().filter(|unit| chosen(unit)).count() as u64;
        let mut summary = Summary {
            folder: root.display().to_string(),
            sources: units.len() as u64,
            optimised_sources: count(|unit| unit.level > 0),
            instrumented_sources: count(|unit| unit.mode != Mode::Use),
            branch_counted_sources: count(|unit| unit.had_branch_counts),
            pgo: units.iter().any(|unit| unit.pgo),
            build_system: BuildSystem::of(root, units),
            ..Summary::default()
        };
        let (mut total, mut seen) = (Estimate::default(), FxHashSet::default());
        with_feedback(store, frozen, units, |unit, feedback| {
            summary.add_decisions(unit, feedback);
            for function in unit.functions.iter().filter(|function| seen.insert(function.id)) {
                total.add(Estimate::outside_loops(function, feedback));
                function
                    .sites
                    .iter()
                    .for_each(|site| total.add(Estimate::of(unit, function, site, feedback)));
            }
        });
        summary
            .worth_rebuilding
            .extend(store.with_new_branch_counts(frozen, units).map(|unit| unit.source.clone()));
        summary.worth_rebuilding.sort_unstable();
        summary.worth_rebuilding.dedup();
        let total = total.with_branch_counts(units).unwrap_or(total);
        // Branch counts make a file differ from the one that ran.
        summary.has_run |= summary.branch_counted_sources > 0 || has_counted_branches(store, units);
        Summary {
            freshness: freshness(store, frozen, units),
            estimated_saving: total.share(total.saved),
            ..summary
        }
    }

    fn add_decisions(&mut self, unit: &Unit, feedback: &ModuleFeedback) {
        let mut outdated = false;
        self.has_run |= feedback.has_run();
        for function in &unit.functions {
            for site in function.sites.iter().filter(|site| site.guard.is_some()) {
                self.candidates += 1;
                self.speculated += u64::from(site.is_speculated());
                let measured =
                    site.loops.first().and_then(|own| feedback.about(&function.name_of(own), false));
                outdated |= changed_verdict(unit, site, measured).is_some();
            }
        }
        self.worth_rebuilding.extend(outdated.then(|| unit.source.clone()));
    }
}
