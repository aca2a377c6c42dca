//! The pass: study each function, decide, change it, and record what was done.

use super::emit::{Entrance, Writer};
use super::host::{self, Host, guarded};
use super::probes::Probes;
use super::snapshot::Snapshot;
use super::study::{Scope, Study};
use super::watch::{self, Watch};
use super::{explain, extract, version};
use crate::analysis::{MAX_DEPTH, Region, Site, Survey};
use crate::config::Mode;
use crate::graph::{ALL_POINTERS, QueryKind, SAMPLED_POINTERS};
use crate::ir::{Function, FunctionId};
use crate::profile::{Profile, SlotKey};
use crate::request::{Request, names_function};
use crate::runtime;
use crate::store::feedback::Feedback;
use crate::store::recorder::Recorder;
use crate::store::records::{FunctionRecord, Outcome, SiteRecord};
use crate::store::{Store, activity::Reason};
use anyhow::{Context as _, Result};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

/// Larger functions get a brief clean-up, since LLVM's whole pipeline would double their cost.
const THOROUGH_CLEAN_UP_INSTRUCTIONS: usize = 4000;
/// Tests set this to `panic` or `invalid` to see a half-finished change undone.
const FAULT_VARIABLE: &str = "PAA_TEST_FAULT";

struct Pass<'h> {
    host: &'h Host,
    request: &'h Request,
    optimising: bool,
    feedback: Feedback,
    recorder: Recorder,
    probes: Probes<'h>,
    module: Option<FunctionId>,
    changed: bool,
}

/// What is to be done at one site. It is speculated if it has a `pass_chance`.
struct Work<'s> {
    site: &'s Site,
    watch: Watch,
    pass_chance: Option<f32>,
}

pub fn run(host: &Host, optimising: bool) -> bool {
    let Some(request) = Request::from_environment() else { return false };
    // A failure of ours is recorded in the store, and must not reach the build's output.
    std::panic::set_hook(Box::new(|_| {}));
    let changed = guarded(|| run_requested(host, &request, optimising)).unwrap_or_else(|error| {
        let source = host.module.get_source_file_name().to_string_lossy();
        Recorder::new(request.store.as_ref().map(Store::at), &source, &request, optimising)
            .note_failure(&format!("{error:#}"));
        true
    });
    changed | (request.strip_locations && host.strip_locations())
}

fn run_requested(host: &Host, request: &Request, optimising: bool) -> Result<bool> {
    let store = request.store.as_ref().map(Store::at);
    if let Some(reason) = reason_to_stand_aside(host) {
        store.map(|store| store.count_reason(reason)).transpose()?;
        return Ok(false);
    }
    let feedback = match request.feedback.as_ref().map(|export| Feedback::frozen(export.as_ref())) {
        None => Feedback::live(store.as_ref()),
        Some(Ok(frozen)) => frozen,
        Some(Err(damaged)) => {
            writeln!(std::io::stderr(), "paa-cc: the feedback file {damaged}; compiling as plain clang")?;
            store.map(|store| store.count_reason(Reason::BadSetting)).transpose()?;
            return Ok(false);
        }
    };
    let source = host.module.get_source_file_name().to_string_lossy();
    let recorder =
        Recorder::new(store.filter(|_| request.predictions.is_none()), &source, request, optimising);
    let probes = Probes::new(host, request.mode == Mode::Auto);
    let mut pass =
        Pass { host, request, optimising, feedback, recorder, probes, module: None, changed: false };
    if let Some(file) = &request.predictions {
        return pass.write_predictions(file.as_ref()).map(|()| false);
    }
    if let Some(extraction) = &request.extraction {
        extract::write(host, extraction, pass.studies())?;
    }
    for function in pass.functions() {
        if let Err(error) = guarded(|| pass.visit(function)) {
            pass.recorder.note_failure(&format!("{}: {error:#}", function.get_name().to_string_lossy()));
        }
    }
    pass.finish()
}

fn reason_to_stand_aside(host: &Host) -> Option<Reason> {
    if !runtime::supports(&host.module.get_triple().as_str().to_string_lossy()) {
        Some(Reason::ForeignTarget)
    } else {
        // Fat LTO objects go through the pipeline twice.
        host.module.get_function(runtime::ATTACH).map(|_| Reason::UnusualCommand)
    }
}

impl<'h> Pass<'h> {
    fn functions(&self) -> Vec<host::Function> {
        let is_ignored = |function: host::Function| {
            let extraction = self.request.extraction.as_ref();
            extraction.is_some_and(|own| names_function(&own.ignored, &function.get_name().to_string_lossy()))
        };
        let all = self.host.module.get_functions();
        all.filter(|&function| !self.host.traits(function).untouchable() && !is_ignored(function)).collect()
    }

    fn study(&self, function: host::Function) -> Option<Study<'h>> {
        let traits = self.host.traits(function);
        let pointers = match self.request.mode {
            _ if self.request.predictions.is_some() => SAMPLED_POINTERS,
            _ if traits.no_probes() => 0,
            Mode::Collect => ALL_POINTERS,
            Mode::Auto if !self.optimising => SAMPLED_POINTERS,
            _ => 0,
        };
        let surveys = self.request.survey && !traits.no_probes();
        let pointee_sizes =
            self.request.extraction.as_ref().is_some_and(|extraction| extraction.pointee_sizes);
        let scope =
            Scope { sites: self.optimising && !traits.keep_small(), surveys, pointers, pointee_sizes };
        (scope.sites || pointers > 0)
            .then(|| Study::of(Snapshot::take(self.host, function, true), &scope, traits.unusual_control()))?
    }

    fn studies(&self) -> impl Iterator<Item = Study<'h>> {
        self.functions().into_iter().filter_map(|function| self.study(function))
    }

    fn write_predictions(&self, file: &std::path::Path) -> Result<()> {
        let mut predictions = Vec::new();
        for study in self.studies() {
            predictions.extend(study.predictions(&self.feedback)?);
        }
        Ok(std::fs::write(file, serde_json::to_vec(&predictions)?)?)
    }

    /// First asked for before any function has changed.
    fn module_id(&mut self) -> FunctionId {
        let identify = |function| FunctionId::of(&Snapshot::take(self.host, function, false).function);
        let id =
            self.module.unwrap_or_else(|| FunctionId::of_module(self.functions().into_iter().map(identify)));
        *self.module.insert(id)
    }

    fn visit(&mut self, function: host::Function) -> Result<()> {
        let Some(study) = self.study(function) else { return Ok(()) };
        explain::explain(&study.snapshot, &study.sites);
        let module = self.module_id();
        let ranges = study.graph(QueryKind::Range);
        let record = study.decide(
            ranges.as_ref(),
            self.request,
            &self.feedback,
            ranges.is_some() && self.feedback.module_ran(module),
        )?;
        for (site, decided) in study.sites.iter().zip(&record.sites) {
            let (subject, speculated) =
                (if decided.is_loop { "loop" } else { "block" }, decided.outcome.is_speculated());
            let verb = if speculated { "speculated" } else { "left alone" };
            study.snapshot.remark(
                site.region,
                !speculated,
                &format!("{subject} {verb}: {}", decided.outcome.describe()),
            );
        }
        let probing = self.request.mode.records() && !self.host.traits(function).no_probes();
        if probing {
            self.recorder.keep_graph(study.id, QueryKind::Range, || ranges);
            self.recorder.keep_graph(study.id, QueryKind::Pointer, || study.graph(QueryKind::Pointer));
        }
        let watches = if probing {
            self.watches(&study, &record, module)
        } else {
            vec![Watch::Never; study.sites.len()]
        };
        self.change(&study, &record, &watches)?;
        // The runtime goes on counting starts, by which a resting probe comes back.
        self.probes.used |= watches.contains(&Watch::Resting);
        self.recorder.add(record);
        Ok(())
    }

    fn watches(&self, study: &Study, record: &FunctionRecord, module: FunctionId) -> Vec<Watch> {
        let chosen = watch::chosen(&study.snapshot.function, &study.sites, self.request.survey);
        let may_rest = !self.request.survey && watch::may_rest(self.feedback.module_starts(module));
        let watch = |((site, decided), chosen): ((&Site, &SiteRecord), bool)| {
            // A guard must be watched, so that it can be withdrawn.
            if !(chosen || decided.outcome.is_speculated()) || !study.snapshot.can_enter(site.region) {
                return Watch::Never;
            }
            let counts =
                site.number.filter(|_| may_rest).and_then(|number| self.feedback.site(study.id, number));
            counts.map_or(Watch::Entries, |counts| watch::once_measured(decided, &counts))
        };
        study.sites.iter().zip(&record.sites).zip(chosen).map(watch).collect()
    }

    fn change(&mut self, study: &Study, record: &FunctionRecord, watches: &[Watch]) -> Result<()> {
        let Study { snapshot, .. } = study;
        let mut work: Vec<Work> = Vec::new();
        for ((site, decided), &watch) in study.sites.iter().zip(&record.sites).zip(watches) {
            let pass_chance = match decided.outcome {
                Outcome::Candidate { verdict, .. } if decided.outcome.is_speculated() => {
                    Some(verdict.pass_chance)
                }
                _ => None,
            };
            let has_work = watch == Watch::Entries || pass_chance.is_some();
            work.extend(has_work.then_some(Work { site, watch, pass_chance }));
        }
        let surveys: Vec<&Survey> =
            study.surveys.iter().filter(|survey| snapshot.can_enter(Region::Loop(survey.owner))).collect();
        if work.is_empty() && surveys.is_empty() && study.pointers.is_empty() {
            return Ok(());
        }
        // Last first: a later guard may use an earlier region's values, and must be there to be
        // updated when that region is copied.
        work.sort_by_key(|Work { site, .. }| {
            std::cmp::Reverse(snapshot.function.blocks[site.region.entry(&snapshot.function)].rank)
        });
        self.changed = true;
        let writer = Writer::new(self.host);
        self.host.transact(snapshot.handle, || {
            let entrances: Vec<Entrance> =
                work.iter().map(|job| Entrance::open(snapshot, job.site.region)).collect::<Result<_>>()?;
            for survey in &surveys {
                let region = Region::Loop(survey.owner);
                let opened = work.iter().position(|job| job.site.region == region).map(|job| entrances[job]);
                let entrance = opened.map_or_else(|| Entrance::open(snapshot, region), Ok)?;
                self.probes.record_survey(
                    snapshot,
                    survey,
                    SlotKey::of_survey(study.id, survey.owner),
                    entrance,
                )?;
            }
            let probe = |probes: &mut Probes, job: &Work, entrance, when| match job.site.number {
                Some(number) if job.watch == when => {
                    probes.record_site(snapshot, job.site, SlotKey::of_site(study.id, number), entrance, when)
                }
                _ => Ok(()),
            };
            for (job, &entrance) in work.iter().zip(&entrances) {
                probe(&mut self.probes, job, entrance, Watch::Entries)?;
            }
            if !study.pointers.is_empty() {
                self.probes.record_pointers(snapshot, study.id, &study.pointers)?;
            }
            for (job, &entrance) in work.iter().zip(&entrances) {
                if let (Some(pass_chance), Ok(speculation)) = (job.pass_chance, &job.site.speculation) {
                    version::apply(&writer, snapshot, job.site, speculation, entrance, pass_chance)?;
                    // The entrance now leads only to the original.
                    probe(&mut self.probes, job, entrance, Watch::Failures)?;
                }
            }
            inject_fault(snapshot.handle)
        })?;
        if work.iter().any(|job| job.pass_chance.is_some()) {
            self.host.clean_up(snapshot.handle, takes_thorough_clean_up(&snapshot.function));
        }
        Ok(())
    }

    fn finish(self) -> Result<bool> {
        if let (true, Some(module)) = (self.probes.used, self.module) {
            // A frozen build holds no path, and counts in the store of whoever runs it.
            let store = self.request.store.as_ref().filter(|_| self.request.feedback.is_none());
            self.probes.link_runtime(store.map_or(&[], |store| store.as_bytes()), module)?;
        }
        self.recorder.finish(self.module, self.probes.used);
        Ok(self.changed)
    }
}

/// LLVM's whole pipeline is slow on deep nests too, and may copy a loop with its pragma.
fn takes_thorough_clean_up(function: &Function) -> bool {
    function.instructions().len() <= THOROUGH_CLEAN_UP_INSTRUCTIONS
        && function.loops.values().all(|own| function.loops_around(own.header).count() <= MAX_DEPTH)
        && !function.has_pragma()
}

fn inject_fault(function: host::Function) -> Result<()> {
    match std::env::var(FAULT_VARIABLE).as_deref() {
        Ok("panic") => panic!("{FAULT_VARIABLE} asked for it"),
        Ok("invalid") => {
            host::terminator(function.get_last_basic_block().context("no block")?)?.erase_from_basic_block()
        }
        _ => {}
    }
    Ok(())
}
