//! Explains the last build of a project in terms of its source.

mod advice;
mod build_system;
pub(crate) mod clones;
mod estimate;
pub(crate) mod html;
mod listing;
mod next_step;
pub(crate) mod project;
mod source;
pub(crate) mod text;

use crate::config::Settings;
use crate::format::DamagedFile;
use crate::plan::Decision;
use crate::profile::{Knowledge, Measured, TallyIndex};
use crate::store::Store;
use crate::store::feedback::{Feedback, ModuleFeedback};
use crate::store::generations::Generation;
use crate::store::staleness::Freshness;
use crate::store::units::{FunctionRecord, LoopRecord, Outcome, Place, SiteRecord, Unit, foremost};
use clones::ClonedFunction;
use estimate::{Estimate, work};
use project::Summary;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use source::Sources;
use std::collections::BTreeSet;
use std::path::Path;

#[derive(Serialize)]
pub struct Report {
    pub project: String,
    pub sources: usize,
    /// The share of the program's instructions that guards save, with today's counts.
    pub estimated_saving: f64,
    /// Whether branch counts let heat be a share of all the program's work, and not only of its loops'.
    pub heat_is_of_program: bool,
    /// Files that have changed since their lines were recorded.
    pub changed_sources: BTreeSet<String>,
    #[serde(flatten)]
    pub freshness: Freshness,
    pub next_step: String,
    /// Hottest first.
    pub loops: Vec<Row>,
    pub clones: Vec<ClonedFunction>,
    pub generations: Vec<Generation>,
}

#[derive(Serialize)]
pub struct Row {
    pub file: String,
    pub line: Option<u32>,
    #[serde(skip)]
    column: Option<u32>,
    pub function: String,
    /// `loop`, or `block` for unrolled straight-line code.
    pub kind: &'static str,
    /// Its share of the instructions that the program or its measured loops would run unspeculated, estimated.
    pub heat: f64,
    /// Its part of the report's.
    pub estimated_saving: f64,
    /// The loops inside it that its guard serves. Their heat is part of its own.
    pub inner: Vec<Inner>,
    pub samples: u64,
    pub entries: u64,
    pub mean_iterations: Option<f64>,
    /// Whether a guard is possible here.
    pub candidate: bool,
    pub speculated: bool,
    pub reason: String,
    pub guard_pass_rate: Option<f64>,
    pub pairs: Vec<Pair>,
    pub advice: Option<String>,
    pub warnings: Vec<String>,
    /// What a rebuild would do differently.
    pub on_rebuild: Option<String>,
}

#[derive(Serialize)]
pub struct Inner {
    pub file: String,
    pub line: Option<u32>,
    pub heat: f64,
    pub mean_iterations: Option<f64>,
}

#[derive(Serialize)]
pub struct Pair {
    pub first: String,
    pub second: String,
    pub predicted: f32,
    pub measured: Option<f32>,
    pub samples: u32,
    pub overlapped: u32,
}

pub fn demangle(name: &str) -> String {
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    symbol.and_then(|symbol| symbol.demangle().ok()).unwrap_or_else(|| name.to_owned())
}

/// LLVM also reads the names in C++20 modules, but older records lack its answer.
fn name_in_source(function: &FunctionRecord) -> String {
    function.demangled.clone().unwrap_or_else(|| demangle(&function.name))
}

impl Report {
    pub fn build(
        store: &Store,
        settings: &Settings,
        scope: &Path,
        shows: impl Fn(&Unit) -> bool,
    ) -> Result<Report, DamagedFile> {
        let units = foremost(store.units().filter(shows));
        let projects: FxHashSet<u64> = units.iter().map(|unit| unit.project).collect();
        let frozen = settings.feedback.as_deref().map(Feedback::frozen).transpose()?;
        if frozen.is_none() {
            projects.into_iter().find_map(|project| store.damaged_counts(project)).map_or(Ok(()), Err)?;
        }
        let (mut loops, mut sources, mut seen) = (Vec::new(), Sources::of(&units), FxHashSet::default());
        let mut total = Estimate::default();
        project::with_feedback(store, frozen.as_ref(), &units, |unit, feedback| {
            // An inline function is compiled in many files, and has one set of counts.
            for function in unit.functions.iter().filter(|function| seen.insert(function.id)) {
                total.add(Estimate::outside_loops(function, feedback));
                for site in &function.sites {
                    let estimate = Estimate::of(unit, function, site, feedback);
                    total.add(estimate);
                    if estimate.own > 0.0 || site.outcome != Outcome::InnerLoopsGuarded {
                        loops.push(Row::new(unit, function, site, estimate, feedback, &mut sources));
                    }
                }
            }
        });
        let whole_program = total.with_branch_counts(&units);
        let all_heat = whole_program.map_or(total.own, |whole| whole.own + whole.elsewhere).max(1.0);
        let total = whole_program.unwrap_or(total);
        let mut whole_paths = FxHashMap::default();
        for row in &mut loops {
            // Each build folder reaches a header by a path of its own.
            row.file =
                whole_paths.entry(row.file.clone()).or_insert_with(|| source::whole_path(&row.file)).clone();
            row.heat /= all_heat;
            row.estimated_saving = total.share(row.estimated_saving);
            row.inner.iter_mut().for_each(|inner| inner.heat /= all_heat);
        }
        loops.sort_by(|a, b| {
            b.heat.total_cmp(&a.heat).then_with(|| {
                (!a.speculated, !a.candidate, &a.file, a.line).cmp(&(
                    !b.speculated,
                    !b.candidate,
                    &b.file,
                    b.line,
                ))
            })
        });
        let summary = Summary::of(store, frozen.as_ref(), scope, &units);
        Ok(Report {
            project: scope.display().to_string(),
            sources: units.len(),
            estimated_saving: total.share(total.saved),
            heat_is_of_program: whole_program.is_some(),
            changed_sources: sources.changed,
            next_step: summary.next_step(settings),
            freshness: summary.freshness,
            loops,
            clones: clones::of(&units),
            generations: store.history().unwrap_or_default().generations,
        })
    }

    pub fn place_of(&self, row: &Row) -> String {
        let file = project::relative(&row.file, &self.project);
        row.line.map_or_else(|| file.clone(), |line| format!("{file}:{line}"))
    }
}

fn mean_iterations(measured: Option<Measured>) -> Option<f64> {
    let counts = measured?.counts;
    (counts.iterations > 0 && counts.entries > 0).then(|| counts.iterations as f64 / counts.entries as f64)
}

impl Row {
    fn new(
        unit: &Unit,
        function: &FunctionRecord,
        site: &SiteRecord,
        estimate: Estimate,
        feedback: &ModuleFeedback,
        sources: &mut Sources,
    ) -> Row {
        let about = |own: &LoopRecord| feedback.about(&function.name_of(own), false);
        let place = |start: Option<&Place>| {
            (start.map_or(&unit.source, |start| &start.file).clone(), start.map(|start| start.line))
        };
        let measured = site.loops.first().and_then(about);
        let counts = measured.map(|found| found.counts).unwrap_or_default();
        let inner = site.loops.iter().enumerate().skip(1).map(|(index, own)| {
            let (file, line) = place(site.places.inner.get(index - 1).and_then(Option::as_ref));
            Inner { file, line, heat: work(own, about(own)), mean_iterations: mean_iterations(about(own)) }
        });
        let candidate = site.guard.is_some();
        let pairs = pairs(function, site, feedback, sources);
        let warnings = pairs.iter().enumerate().filter(|(_, pair)| pair.overlapped > 0).map(|(index, pair)| {
            let Pair { first, second, overlapped, samples, .. } = pair;
            if site.guard.as_ref().and_then(|guard| guard.exact_pairs.get(index)) == Some(&true) {
                format!("{first} and {second} met in {overlapped} of {samples} samples; `restrict` here would be a bug")
            } else {
                format!("the ranges of {first} and {second} overlapped in {overlapped} of {samples} samples, though the accesses need not have met")
            }
        });
        let (changed, (file, line)) =
            (estimate::changed_verdict(unit, site, measured), place(site.places.start.as_ref()));
        let was_tested = candidate && counts.recent.tested > 0;
        Row {
            file,
            line,
            column: site.places.start.as_ref().map(|start| start.column),
            function: name_in_source(function),
            kind: if site.is_loop { "loop" } else { "block" },
            heat: estimate.own,
            estimated_saving: estimate.saved,
            inner: inner.collect(),
            samples: if counts.samples > 0 { counts.samples } else { counts.entries },
            entries: counts.entries,
            mean_iterations: mean_iterations(measured).filter(|_| site.is_loop),
            candidate,
            speculated: site.is_speculated(),
            reason: site.reason.clone(),
            guard_pass_rate: was_tested
                .then(|| (counts.passes as f64 / counts.tested.max(1) as f64).min(1.0)),
            advice: advice::for_site(site, sources),
            warnings: warnings.collect(),
            pairs,
            on_rebuild: changed.map(|now| {
                format!(
                    "a rebuild would {}: {}",
                    if now.decision == Decision::Speculate { "speculate" } else { "leave it alone" },
                    now.describe()
                )
            }),
        }
    }

    pub fn decision(&self) -> &'static str {
        if self.speculated { "speculated" } else { "left alone" }
    }
}

fn pairs(
    function: &FunctionRecord,
    site: &SiteRecord,
    feedback: &ModuleFeedback,
    sources: &mut Sources,
) -> Vec<Pair> {
    let (Some(guard), Some(own)) = (&site.guard, site.loops.first()) else {
        return Vec::new();
    };
    let described =
        guard.predicted.iter().take(crate::analysis::MAX_PAIRS).enumerate().map(|(index, &predicted)| {
            let tally = feedback.tally(function.id, TallyIndex::of_range(own.number, index));
            let [first, second] = [(0, "a reloaded value"), (1, "a store")].map(|(end, otherwise)| {
                sources.name(site.places.pairs.get(index).and_then(|ends| ends[end].as_ref()), otherwise)
            });
            Pair {
                first,
                second,
                predicted,
                measured: tally.probability(),
                samples: tally.samples,
                overlapped: tally.overlapped,
            }
        });
    described.collect()
}
