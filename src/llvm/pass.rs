//! The pass: study the whole module, plan each function, carry out the plans, and record what was done.

use super::callers::Callers;
use super::edits::Edits;
use super::frames::{self, Recursive};
use super::host::{self, Host, guarded};
use super::original::Original;
use super::probes::Probes;
use super::processor::Clones;
use super::questions::Questions;
use super::snapshot::Snapshot;
use super::study::{Scope, Study};
use super::trial::Bench;
use super::{change, early, estimates, explain, extract, lto, processor, record, shim, tags};
use crate::analysis::Obstacle;
use crate::config::Mode;
use crate::graph::{ALL_POINTERS, FEW_POINTERS, QueryKind};
use crate::ir::{Barrier, FunctionId};
use crate::plan::{Answers, Findings, Plan, Probing, Recursion, counted_outside_loops};
use crate::profile::{Knowledge, counted_as};
use crate::request::{Request, names_file, names_function};
use crate::store::feedback::Feedback;
use crate::store::recorder::Recorder;
use crate::store::staleness::Staleness;
use crate::store::units::FunctionRecord;
use crate::store::{Store, activity::Reason, strict};
use anyhow::{Context as _, Result};
use std::io::Write;
use std::path::Path;

struct Pass<'h> {
    host: &'h Host,
    request: &'h Request,
    /// As in `Unit`.
    level: u8,
    feedback: &'h Feedback,
    recorder: Recorder,
    recursive: Recursive,
    /// The hash of each function that was looked at.
    hashes: Vec<FunctionId>,
}

/// A study, with the model's answers for each of its sites.
type Studied<'h> = (Study<'h>, Vec<Answers>);

pub fn start(host: &Host) {
    let Some(request) = Request::from_environment() else { return };
    if names_file(&request.exclude, host.source().as_ref()) {
        return;
    }
    for function in host.module.get_functions().filter(|function| function.count_basic_blocks() > 1) {
        let is_excluded = names_function(&request.exclude, &function.get_name().to_string_lossy());
        tags::add(function, is_excluded);
    }
    Original::note(host, &request);
}

pub fn run(host: &Host, level: u8) -> bool {
    let Some(request) = Request::from_environment() else { return false };
    // A fat LTO object goes through the pipeline again once its bitcode is embedded, with our work done.
    if let Some(bitcode) = host.module.get_global("llvm.embedded.object") {
        if request.lto {
            lto::hide(host, bitcode);
        }
        return request.lto;
    }
    // A failure of ours is recorded in the store, and must not reach the build's output.
    std::panic::set_hook(Box::new(|_| {}));
    let changed = guarded(|| run_requested(host, &request, level)).unwrap_or_else(|error| {
        Recorder::new(request.store.as_ref().map(Store::at), &host.source(), &request, level)
            .note_failure(&format!("{error:#}"));
        true
    });
    if request.lto {
        lto::keep_rounding(host);
    }
    changed | request.lto | (request.strip_locations && host.strip_locations())
}

fn run_requested(host: &Host, request: &Request, level: u8) -> Result<bool> {
    let store = request.store.as_ref().map(Store::at);
    let feedback = match load_feedback(host, request, store.as_ref()) {
        Ok(feedback) => feedback,
        Err(reason) => {
            // A store that cannot be written is no failure of the pass.
            let _ = store.map(|store| store.count_reason(reason));
            return Ok(false);
        }
    };
    let recorder =
        Recorder::new(store.filter(|_| request.predictions.is_none()), &host.source(), request, level);
    let recursive = Recursive::of(host);
    let mut pass =
        Pass { host, request, level, feedback: &feedback, recorder, recursive, hashes: Vec::new() };
    if let Some(file) = &request.predictions {
        return pass.write_predictions(file.as_ref()).map(|()| false);
    }
    let studies = pass.study_module()?;
    let module =
        (!studies.is_empty()).then(|| counted_as(FunctionId::of_module(pass.hashes.iter().copied())));
    let edits = if module.is_some() || request.pgo { pass.find_edits() } else { Edits::default() };
    let changed = module.map_or(Ok(false), |module| pass.plan_and_change(&studies, module, &edits))?;
    pass.recorder.note_staleness(edits.staleness);
    if request.pgo {
        // Counters and counts change what is inlined, and so every frame.
        host.module.get_functions().for_each(frames::lift_limit);
    }
    if request.pgo && request.mode.records() {
        pass.recorder.expect_runs();
    }
    pass.recorder.note_counts_used(super::branches::take_counts_used());
    pass.recorder.finish(module, host.has_branch_counts());
    Ok(changed)
}

fn load_feedback(host: &Host, request: &Request, store: Option<&Store>) -> Result<Feedback, Reason> {
    if !host.can_serve(request.mode) {
        return Err(Reason::ForeignTarget);
    }
    if names_file(&request.exclude, host.source().as_ref()) {
        return Err(Reason::Excluded);
    }
    // IR that has been through the pass before.
    if Probes::are_linked(host) {
        return Err(Reason::UnusualCommand);
    }
    let Some(export) = &request.feedback else { return Ok(Feedback::live(store, request.project)) };
    Feedback::frozen(export.as_ref()).map_err(|damaged| {
        if request.strict {
            fail_strictly(host, &format!("the feedback file {damaged}"));
        } else {
            let _ =
                writeln!(std::io::stderr(), "paa-cc: the feedback file {damaged}; compiling as plain clang");
        }
        Reason::BadSetting
    })
}

fn fail_strictly(host: &Host, cause: &str) {
    let text = std::ffi::CString::new(strict::message(cause)).unwrap_or_default();
    // SAFETY: a live module, and a C string.
    unsafe { shim::paa_error(host.module.as_mut_ptr(), text.as_ptr()) }
}

impl<'h> Pass<'h> {
    fn functions(&self) -> Vec<host::Function> {
        let ignored = self.request.extraction.as_ref().map_or(&[][..], |extraction| &extraction.ignored);
        let is_left_out = |function: host::Function| {
            let name = function.get_name().to_string_lossy();
            names_function(ignored, &name) || names_function(&self.request.exclude, &name)
        };
        let all = self.host.module.get_functions();
        all.filter(|&function| !self.host.traits(function).untouchable() && !is_left_out(function)).collect()
    }

    /// `None` after a failure, which is recorded.
    fn attempt<T>(
        &mut self,
        function: host::Function,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Option<T> {
        let result = guarded(|| work(self));
        // What LLVM has cached for us describes one function.
        // SAFETY: a live host.
        unsafe { shim::paa_forget_function(self.host.raw) };
        let name = function.get_name().to_string_lossy();
        result.map_err(|error| self.recorder.note_failure(&format!("{name}: {error:#}"))).ok()
    }

    fn probing(&self, study: &Study) -> Probing {
        // Even a counter may change how LLVM vectorises a loop, or where it reads.
        let is_barred = matches!(study.obstacle, Some(Obstacle::Rounding | Obstacle::EarlyRead))
            || self.host.traits(study.snapshot.handle).no_probes();
        match self.request.mode.records() && !is_barred {
            false => Probing::None,
            true if self.request.survey => Probing::All,
            true => Probing::Chosen,
        }
    }

    fn study(&mut self, function: host::Function) -> Option<Study<'h>> {
        let traits = self.host.traits(function);
        let recursion = match self.recursive.about(function) {
            // Its frame may become part of any caller's.
            Recursion::None if traits.may_be_inlined_at_link_time() => Recursion::ThroughOtherCode,
            found => found,
        };
        let pointers = match self.request.mode {
            _ if self.request.predictions.is_some() => FEW_POINTERS,
            _ if traits.no_probes() => 0,
            // In optimised code, each pointer that is followed takes a place in the frame.
            _ if self.level > 0 && recursion != Recursion::None && self.request.extraction.is_none() => 0,
            Mode::Collect => ALL_POINTERS,
            _ if self.level == 0 && self.request.survey => FEW_POINTERS,
            _ if self.level == 0 => return None,
            _ => 0,
        };
        let scope = Scope {
            sites: self.level > 0 && !traits.keep_small(),
            surveys: self.request.survey && !traits.no_probes(),
            clones: self.request.dispatch,
            pointers,
            pointee_sizes: self
                .request
                .extraction
                .as_ref()
                .is_some_and(|extraction| extraction.pointee_sizes),
        };
        let snapshot = Snapshot::take(self.host, function, scope.sites || pointers > 0);
        let hash = FunctionId::of(&snapshot.function);
        self.hashes.push(hash);
        if let Some(counts) = estimates::counted(&snapshot) {
            let work = counted_outside_loops(&snapshot.function, &counts).instructions;
            self.recorder.note_work_outside_loops(&snapshot.function.name, work);
        }
        // `PAA_LTO` spells out each `a * b + c` before the link.
        let may_round_otherwise = || {
            self.host.rounding_may_vary(function)
                || self.host.depends_on_loop_shapes(function, !self.request.lto)
        };
        let obstacle = if self.level > 0 && may_round_otherwise() {
            Some(Obstacle::Rounding)
        } else if self.level > 0 && early::has_stranded_read(self.host, function) {
            Some(Obstacle::EarlyRead)
        } else {
            traits.unusual_control().then_some(Obstacle::Barrier(Barrier::Unusual))
        };
        Study::of(snapshot, hash, &scope, obstacle, recursion)
    }

    fn write_predictions(&mut self, file: &Path) -> Result<()> {
        let model = self.feedback.model().context("there is no model")?;
        let (mut callers, mut predictions) = (Callers::default(), Vec::new());
        for function in self.functions() {
            let Some(study) = self.study(function) else { continue };
            for kind in [QueryKind::Range, QueryKind::Pointer] {
                predictions.extend(
                    Questions::of(&study, kind, &mut callers).iter().flat_map(|own| own.predictions(model)),
                );
            }
        }
        Ok(std::fs::write(file, serde_json::to_vec(&predictions)?)?)
    }

    /// A probe changes what LLVM knows of a function, and so what its callers' studies would find.
    fn study_module(&mut self) -> Result<Vec<Studied<'h>>> {
        let (mut studies, mut graphs, mut callers) = (Vec::new(), Vec::new(), Callers::default());
        for function in self.functions() {
            let studied = self.attempt(function, |pass| {
                let Some(study) = pass.study(function) else { return Ok(None) };
                explain::explain(&study.snapshot, &study.sites);
                graphs
                    .extend(pass.request.extraction.as_ref().map(|_| extract::graphs(&study, &mut callers)));
                let answers = pass.ask_model(&study, &mut callers)?;
                Ok(Some((study, answers)))
            });
            studies.extend(studied.flatten());
        }
        if let Some(extraction) = &self.request.extraction {
            extract::write(self.host, extraction, graphs)?;
        }
        Ok(studies)
    }

    /// Also keeps the graphs, for training on what the probes will count.
    fn ask_model(&mut self, study: &Study<'h>, callers: &mut Callers<'h>) -> Result<Vec<Answers>> {
        let (id, probing) = (study.id, self.probing(study));
        if probing != Probing::None {
            self.recorder.keep_graph(id, QueryKind::Pointer, || {
                Some(Questions::of(study, QueryKind::Pointer, callers)?.graph())
            });
        }
        let mut answers = vec![Answers::default(); study.sites.len()];
        let Some(questions) = Questions::of(study, QueryKind::Range, callers) else { return Ok(answers) };
        let graph = questions.graph();
        if study.sites.iter().any(|site| site.version.is_ok()) {
            answers = questions.answers(self.feedback.model().context("there is no model")?.predict(&graph));
        }
        if probing != Probing::None {
            self.recorder.keep_graph(id, QueryKind::Range, || Some(graph));
        }
        Ok(answers)
    }

    fn plan(&self, (study, answers): &Studied, known: &impl Knowledge) -> (Plan, FunctionRecord) {
        let Study { snapshot, id, sites, tags, branches, .. } = study;
        let findings = Findings {
            function: &snapshot.function,
            id: *id,
            sites,
            tags,
            answers,
            branches: branches.as_ref(),
            recursion: study.recursion,
            may_be_inlined: self.host.traits(snapshot.handle).may_be_inlined_at_link_time(),
            clonable: study.clonable,
            is_hot_by_branches: branches.as_ref().map(|_| processor::is_hot_by_branch_counts(snapshot)),
        };
        let bench = Bench { host: self.host, function: snapshot.handle, sites };
        let plan = Plan::make(&findings, known, &bench, self.request.policy, self.probing(study));
        let record = record::of(study, answers, &plan);
        (plan, record)
    }

    fn is_strict(&self) -> bool {
        self.request.strict && self.request.relies_on_feedback()
    }

    /// Also fails a strict compile whose profile is stale.
    fn find_edits(&self) -> Edits {
        let Some(original) = Original::noted() else { return Edits::default() };
        let edits = Edits::of(&original, self.feedback, self.request.pgo.then(super::branches::take_carried));
        let complaint = edits.staleness.as_ref().and_then(Staleness::complaint);
        complaint.filter(|_| self.is_strict()).inspect(|cause| fail_strictly(self.host, cause));
        edits
    }

    /// Returns whether the module changed.
    fn plan_and_change(
        &mut self,
        studies: &[Studied<'h>],
        module: FunctionId,
        edits: &Edits,
    ) -> Result<bool> {
        let counts = self.feedback.of_module(module);
        if self.is_strict() && !counts.has_counts() {
            fail_strictly(self.host, strict::MISSING);
        }
        let known = edits.carrying(&counts);
        // Branch counts, where there are any, tell more exactly where the work is.
        let counted = studies.iter().filter(|_| !Probes::count_branches_in(self.host));
        let counted = counted.map(|(study, _)| (study.id.0, study.snapshot.handle));
        let original = Original::noted().filter(|_| self.request.mode.records());
        let version = original.map(|original| original.layout(counted, true));
        let plans: Vec<_> = studies
            .iter()
            .filter_map(|own| {
                Some((&own.0, self.attempt(own.0.snapshot.handle, |pass| Ok(pass.plan(own, &known)))?))
            })
            .collect();
        let most_pointers = studies.iter().map(|own| own.0.pointers.len()).max().unwrap_or(0);
        let (mut probes, mut changed) =
            (Probes::new(self.host, self.request.mode == Mode::Auto, most_pointers), false);
        let mut clones = Clones::new(self.host);
        for (study, (plan, mut record)) in plans {
            let function = study.snapshot.handle;
            let carry_out = |pass: &mut Self| change::carry_out(pass.host, &mut probes, study, &plan);
            // A function that was restored is made of new instructions.
            let Some(outlined) = self.attempt(function, carry_out) else {
                changed = true;
                continue;
            };
            changed |= outlined.is_some();
            if let Some(usage) = &plan.usage {
                let outlined = outlined.unwrap_or_default();
                let outcome =
                    self.attempt(function, |_| clones.consider(function, study.clonable, &outlined, usage));
                changed |= outcome.is_none_or(|tried| tried.is_some_and(|own| own.is_cloned));
                record.processor = outcome.flatten().map(|own| record::of_clone(function, own));
            }
            self.recorder.add(record);
        }
        clones.link();
        if self.request.mode.records() {
            self.recorder.expect_runs();
            probes.link(self.request, module, version)?;
        }
        Ok(changed || self.request.mode.records())
    }
}
