//! Explains the last build of a project in terms of its source.

mod advice;
pub(crate) mod html;
pub(crate) mod project;
mod source;
pub(crate) mod text;

use crate::analysis::Obstacle;
use crate::format::DamagedFile;
use crate::plan::Decision;
use crate::profile::{Counts, Profile, TallyIndex};
use crate::store::Store;
use crate::store::generations::Generation;
use crate::store::records::{FunctionRecord, Outcome, SiteRecord, Unit};
use rustc_hash::FxHashSet;
use serde::Serialize;
use source::Sources;
use std::path::Path;

/// Used for ranking where a loop's length is not known on entry.
const ASSUMED_ITERATIONS: f64 = 8.0;

#[derive(Serialize)]
pub struct Report {
    pub project: String,
    pub sources: usize,
    /// Hottest first.
    pub loops: Vec<Row>,
    pub generations: Vec<Generation>,
}

#[derive(Serialize)]
pub struct Row {
    pub file: String,
    pub line: Option<u32>,
    pub function: String,
    /// `loop`, or `block` for unrolled straight-line code.
    pub kind: &'static str,
    /// Its share of the instructions that the measured loops would run unspeculated, estimated.
    pub heat: f64,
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

impl Report {
    pub fn build(store: &Store, scope: &Path) -> Result<Report, DamagedFile> {
        let counts = store.origins()?.total();
        let units: Vec<Unit> = store.units().filter(|unit| unit.belongs_to(scope)).collect();
        let (mut loops, mut sources, mut seen) = (Vec::new(), Sources::default(), FxHashSet::default());
        for unit in &units {
            // An inline function is compiled in many files, and has one set of counts.
            for function in unit.functions.iter().filter(|function| seen.insert(function.id)) {
                let own_sites = function.sites.iter().filter(|site| {
                    !matches!(site.outcome, Outcome::Refused { obstacle: Obstacle::InnerLoopsGuarded, .. })
                });
                loops.extend(own_sites.map(|site| Row::new(unit, function, site, &counts, &mut sources)));
            }
        }
        let total: f64 = loops.iter().map(|row| row.heat).sum();
        loops.iter_mut().for_each(|row| row.heat /= total.max(1.0));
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
        Ok(Report {
            project: scope.display().to_string(),
            sources: units.len(),
            loops,
            generations: store.history().unwrap_or_default().generations,
        })
    }

    pub fn place_of(&self, row: &Row) -> String {
        let file = project::relative(&row.file, &self.project);
        row.line.map_or_else(|| file.clone(), |line| format!("{file}:{line}"))
    }
}

impl Row {
    fn new(
        unit: &Unit,
        function: &FunctionRecord,
        site: &SiteRecord,
        counts: &Counts,
        sources: &mut Sources,
    ) -> Row {
        let measured = site.number.and_then(|number| counts.site(function.id, number));
        let (entries, candidate) =
            (measured.map_or(0, |counts| counts.entries), matches!(site.outcome, Outcome::Candidate { .. }));
        let per_entry = |total: u64| total as f64 / entries.max(1) as f64;
        let mean_iterations =
            measured.filter(|counts| counts.iterations > 0).map(|counts| per_entry(counts.iterations));
        let pairs = pairs(function, site, counts, sources);
        let warnings = pairs.iter().filter(|pair| pair.overlapped > 0).map(|pair| {
            format!(
                "{} and {} overlapped in {} of {} samples; `restrict` here would be a bug",
                pair.first, pair.second, pair.overlapped, pair.samples
            )
        });
        let changed = unit
            .changed_verdict(&site.outcome, measured, unit.has_run(counts))
            .filter(|_| measured.is_some() || unit.has_run(counts));
        Row {
            file: site.places.start.as_ref().map_or(&unit.source, |start| &start.file).clone(),
            line: site.places.start.as_ref().map(|start| start.line),
            function: demangle(&function.name),
            kind: if site.is_loop { "loop" } else { "block" },
            heat: entries as f64
                * f64::from(site.size)
                * if site.is_loop { mean_iterations.unwrap_or(ASSUMED_ITERATIONS) } else { 1.0 },
            samples: measured.map_or(0, |counts| counts.samples),
            entries,
            mean_iterations,
            candidate,
            speculated: site.outcome.is_speculated(),
            reason: site.outcome.describe(),
            guard_pass_rate: measured.filter(|_| candidate).map(|counts| per_entry(counts.passes).min(1.0)),
            advice: advice::for_site(site, &pairs, sources),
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

fn pairs(function: &FunctionRecord, site: &SiteRecord, counts: &Counts, sources: &mut Sources) -> Vec<Pair> {
    let (Outcome::Candidate { predicted, .. }, Some(number)) = (&site.outcome, site.number) else {
        return Vec::new();
    };
    let described =
        predicted.iter().take(crate::analysis::MAX_PAIRS).enumerate().map(|(index, &predicted)| {
            let tally = counts.tally(function.id, TallyIndex::of_range(number, index));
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
