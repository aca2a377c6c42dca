//! Counts branches with LLVM's PGO instrumentation, and hands LLVM the counts of earlier runs.
//!
//! This takes the place of LLVM's own reading of a profile, after its early inlining. The counters get an
//! area of their own, so they need no profile runtime and last as all our counts do.

use super::host::{Function, Host, guarded};
use super::probes::Probes;
use super::shim::{self, Counted, Record};
use crate::config::root_around;
use crate::profile::{CountsUsed, Definition, FunctionBranches, Matched, SourceCode, SourceId};
use crate::request::{Request, names_file, names_function};
use crate::store::Store;
use crate::store::feedback::Feedback;
use crate::store::recorder::Recorder;
use anyhow::Result;
use inkwell::module::Linkage;
use inkwell::values::AsValueRef;
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// Waits for the pass, which runs later and writes the compile's record.
static COUNTS_USED: Mutex<Option<CountsUsed>> = Mutex::new(None);

/// What is worked out before any pass has run.
pub struct Prepared {
    request: Request,
    feedback: Feedback,
    source: SourceId,
    /// By name.
    bodies: FxHashMap<u64, u64>,
}

pub fn are_wanted() -> bool {
    Request::from_environment().is_some_and(|request| request.pgo)
}

pub fn take_counts_used() -> Option<CountsUsed> {
    COUNTS_USED.lock().ok()?.take()
}

fn note_counts_used(request: &Request, source: SourceCode, matched: &Matched) {
    if let (false, Ok(mut slot)) = (request.mode.records(), COUNTS_USED.lock()) {
        *slot = Some(CountsUsed { source, digest: matched.digest(), is_frozen: request.feedback.is_some() });
    }
}

/// `None` if there is nothing to count or to use, so that the file is compiled as without the setting.
pub fn prepare(host: &Host) -> Option<Prepared> {
    let request = Request::from_environment()?;
    if !host.can_serve(request.mode) || names_file(&request.exclude, host.source().as_ref()) {
        return None;
    }
    // Counters and counts change which loops are vectorised, and what is inlined.
    if defined(host).any(|function| host.rounding_may_vary(function)) {
        return None;
    }
    std::panic::set_hook(Box::new(|_| {}));
    // The pass reports a damaged export.
    guarded(|| prepare_requested(host, request)).ok()?
}

fn prepare_requested(host: &Host, request: Request) -> Result<Option<Prepared>> {
    let feedback = match &request.feedback {
        Some(export) => Feedback::frozen(export.as_ref())?,
        None => Feedback::live(request.store.as_ref().map(Store::at).as_ref(), request.project),
    };
    let none_yet = FxHashMap::default();
    let functions: Vec<Definition> = defined(host).map(|function| definition(function, &none_yet)).collect();
    let id = SourceId::new(&path_of_source(host, &request), request.macros, &functions);
    let mut source = SourceCode { id, functions };
    if !request.mode.records() && !feedback.branches().may_match(&source) {
        // Headers bring thousands, and most are inlined at once.
        source.functions.retain(|function| !function.is_shared);
        note_counts_used(&request, source, &Matched::default());
        return Ok(None);
    }
    let bodies = source.functions.iter().map(|function| (function.name, function.body)).collect();
    Ok(Some(Prepared { request, feedback, source: id, bodies }))
}

/// A frozen build holds nothing of its folder.
fn path_of_source(host: &Host, request: &Request) -> PathBuf {
    let given = PathBuf::from(host.source());
    let whole = given.canonicalize().unwrap_or(given);
    if request.feedback.is_none() {
        return whole;
    }
    let root = root_around(&std::env::current_dir().unwrap_or_default());
    whole.strip_prefix(root).unwrap_or(whole.file_name().unwrap_or_default().as_ref()).to_owned()
}

fn defined(host: &Host) -> impl Iterator<Item = Function> {
    host.module.get_functions().filter(|function| function.count_basic_blocks() > 0)
}

fn definition(function: Function, original_bodies: &FxHashMap<u64, u64>) -> Definition {
    // SAFETY: a live function.
    let name = unsafe { shim::paa_branch_name(function.as_value_ref()) };
    // SAFETY: as above.
    let as_it_is = || unsafe { shim::paa_hash_body(function.as_value_ref()) };
    let is_shared = matches!(
        function.get_linkage(),
        Linkage::LinkOnceAny | Linkage::LinkOnceODR | Linkage::WeakODR | Linkage::AvailableExternally
    );
    Definition { name, body: original_bodies.get(&name).copied().unwrap_or_else(as_it_is), is_shared }
}

pub fn run(host: &Host, prepared: Prepared) {
    if let Err(error) = guarded(|| prepared.profile(host)) {
        let store = prepared.request.store.as_ref().map(Store::at);
        Recorder::new(store, &host.source(), &prepared.request, 2)
            .note_failure(&format!("counting branches: {error:#}"));
    }
}

impl Prepared {
    fn profile(&self, host: &Host) -> Result<()> {
        let functions = defined(host).map(|function| definition(function, &self.bodies)).collect();
        let source = SourceCode { id: self.source, functions };
        let matched = self.feedback.branches().matching(&source);
        note_counts_used(&self.request, source, &matched);

        let words: Vec<Vec<u64>> = matched.functions.0.values().map(flattened).collect();
        let records = matched.functions.0.iter().zip(&words).map(|((key, own), words)| {
            let sites = own.values.each_ref().map(|sites| sites.len() as u64);
            let counters = own.counters.len() as u64;
            Record {
                function: Counted { name: key.name, shape: key.shape, counters, sites },
                words: words.as_ptr(),
            }
        });
        let records: Vec<Record> = records.collect();
        let counts = self.request.mode.records();
        // SAFETY: a live module, and records whose words outlive the call and have the lengths that they state.
        unsafe {
            shim::paa_profile_branches(
                host.raw,
                host.module.as_mut_ptr(),
                counts,
                records.as_ptr(),
                records.len(),
                shim::Levels { mean: matched.levels.mean, least_hot: matched.levels.least_hot },
            )
        };
        if counts { self.lower_counters(host) } else { Ok(()) }
    }

    fn lower_counters(&self, host: &Host) -> Result<()> {
        // LLVM's name for a local function holds its file's path, as the command gave it.
        let hides_folder = self.request.feedback.is_some() && Path::new(&host.source()).is_absolute();
        let mut probes = Probes::new(host, true, 0);
        for function in defined(host).collect::<Vec<_>>() {
            let is_excluded = names_function(&self.request.exclude, &function.get_name().to_string_lossy());
            let definition = definition(function, &self.bodies);
            // SAFETY: a live function.
            let link_name = unsafe { shim::paa_link_name(function.as_value_ref()) };
            let is_hidden = hides_folder && function.get_linkage() == Linkage::Internal;
            let names = (definition, if is_hidden { definition.name } else { link_name });
            probes.count_branches(
                function,
                (!is_excluded && !host.traits(function).no_probes()).then_some(names),
            )?;
        }
        // SAFETY: a live module.
        unsafe { shim::paa_finish_counters(host.raw, host.module.as_mut_ptr()) };
        probes.link_branches(&self.request, self.source)
    }
}

fn flattened(function: &FunctionBranches) -> Vec<u64> {
    let mut words = function.counters.clone();
    for site in function.values.iter().flatten() {
        words.push(site.len() as u64);
        words.extend(site.iter().flat_map(|(&value, &count)| [value, count]));
    }
    words
}
