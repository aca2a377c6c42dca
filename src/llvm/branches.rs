//! Counts branches with LLVM's PGO instrumentation, and hands LLVM the counts of earlier runs.
//!
//! This takes the place of LLVM's own reading of a profile, after its early inlining. The counters get an
//! area of their own, so they need no profile runtime and last as all our counts do.

use super::fault;
use super::host::{Function, Host, guarded};
use super::original::{Original, defined, definition};
use super::probes::Probes;
use super::shim::{self, Counted, Record};
use super::sketch::{self, Sketched};
use crate::config::{Policy, root_around};
use crate::model::Model;
use crate::model::branches::BranchReadout;
use crate::profile::{
    BranchPools, Carried, CountsUsed, Definition, FunctionBranches, Matched, SourceCode, SourceId,
};
use crate::request::{Request, names_file, names_function};
use crate::store::Store;
use crate::store::feedback::Feedback;
use crate::store::recorder::Recorder;
use anyhow::Result;
use inkwell::llvm_sys::prelude::LLVMValueRef;
use inkwell::module::Linkage;
use inkwell::values::AsValueRef;
use rustc_hash::FxHashMap;
use std::cell::LazyCell;
use std::cmp::Reverse;
use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// These wait for the pass, which runs later and writes the compile's record.
static COUNTS_USED: Mutex<Option<CountsUsed>> = Mutex::new(None);
static CARRIED: Mutex<Vec<(u32, f32)>> = Mutex::new(Vec::new());

/// What is worked out before any pass has run.
pub struct Prepared {
    request: Request,
    feedback: Feedback,
    source: SourceId,
    /// By name.
    bodies: FxHashMap<u64, Definition>,
    /// Whether this very code has been profiled. Its functions then take nothing from any others.
    is_profiled: bool,
}

/// Gives counts to the functions whose control flow is no longer the one that was counted, and the network's odds to
/// the branches that are left.
struct Carrier<'c> {
    prepared: &'c Prepared,
    matched: &'c Matched,
    /// By name.
    functions: &'c FxHashMap<u64, Function>,
    readout: Option<&'c BranchReadout>,
    /// As `Staleness::carried`.
    shares: Vec<(u32, f32)>,
    failure: Result<()>,
}

pub fn are_wanted() -> bool {
    Request::from_environment().is_some_and(|request| request.pgo)
}

pub fn take_counts_used() -> Option<CountsUsed> {
    COUNTS_USED.lock().ok()?.take()
}

pub fn take_carried() -> Vec<(u32, f32)> {
    CARRIED.lock().map(|mut shares| std::mem::take(&mut *shares)).unwrap_or_default()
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
    let is_profiled = feedback.history().has_branches_of(id.code);
    let may_have_counts = || {
        let (pools, all) = (pools_in(&feedback, host, &request), defined(host).zip(&source.functions));
        let stems = all.filter(|own| !own.1.is_shared).map(|own| sketch::stem(own.0));
        pools.may_match(&source)
            || (!is_profiled && pools.may_have_relatives(&source, &stems.collect::<Vec<_>>()))
    };
    if !request.mode.records() && !may_have_counts() {
        // Headers bring thousands, and most are inlined at once.
        source.functions.retain(|function| !function.is_shared);
        note_counts_used(&request, source, &Matched::default());
        return Ok(None);
    }
    let bodies = source.functions.iter().map(|&function| (function.name, function)).collect();
    Ok(Some(Prepared { request, feedback, source: id, bodies, is_profiled }))
}

/// `prepare` runs before the original has been noted.
fn pools_in<'f>(feedback: &'f Feedback, host: &Host, request: &Request) -> BranchPools<'f> {
    let original = LazyCell::new(|| Original::noted().unwrap_or_else(|| Original::of(host, request).into()));
    feedback.branches_for(|versions| versions.has_file(&original.written))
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

pub fn run(host: &Host, prepared: Prepared) {
    if let Err(error) = guarded(|| prepared.profile(host)) {
        let store = prepared.request.store.as_ref().map(Store::at);
        Recorder::new(store, &host.source(), &prepared.request, 2)
            .note_failure(&format!("counting branches: {error:#}"));
    }
}

impl Prepared {
    /// The shipped weights are only where retraining starts. By themselves they slowed code that had not run.
    fn readout(&self) -> Option<&BranchReadout> {
        let is_asked = self.request.policy != Policy::Profile && !fault::is_without("network");
        let readout = &self.feedback.model().filter(|model| is_asked && model.generation > 0)?.branches;
        (*readout != Model::shipped().ok()?.branches).then_some(readout)
    }

    fn profile(&self, host: &Host) -> Result<()> {
        let definitions: Vec<Definition> = defined(host).map(|own| definition(own, &self.bodies)).collect();
        let functions: FxHashMap<u64, Function> =
            definitions.iter().map(|own| own.name).zip(defined(host)).collect();
        let (source, pools) = (
            SourceCode { id: self.source, functions: definitions },
            pools_in(&self.feedback, host, &self.request),
        );
        let mut matched = pools.matching(&source);
        note_counts_used(&self.request, source.clone(), &matched);
        if !self.is_profiled && !fault::is_without("matching") {
            pools.add_relatives(&mut matched, &source, |name| Some(Sketched::of(functions[&name])?.sketch));
        }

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
        let mut carrier = Carrier {
            prepared: self,
            matched: &matched,
            functions: &functions,
            readout: if records.is_empty() { None } else { self.readout() },
            shares: Vec::new(),
            failure: Ok(()),
        };
        // SAFETY: a live module, records whose words outlive the call and have the lengths that they state, and
        // the context that `carry` expects.
        unsafe {
            shim::paa_profile_branches(
                host.raw,
                host.module.as_mut_ptr(),
                counts,
                records.as_ptr(),
                records.len(),
                carrier.levels(),
                shim::Carrier { context: (&raw mut carrier).cast(), carry },
            )
        };
        if let Ok(mut shares) = CARRIED.lock() {
            *shares = carrier.shares;
        }
        if counts {
            self.lower_counters(host)?;
        }
        defined(host).for_each(sketch::forget_ways);
        carrier.failure
    }

    fn lower_counters(&self, host: &Host) -> Result<()> {
        // LLVM's name for a local function holds its file's path, as the command gave it.
        let hides_folder = self.request.feedback.is_some() && Path::new(&host.source()).is_absolute();
        let mut probes = Probes::new(host, true, 0);
        let counted = defined(host).map(|own| (definition(own, &self.bodies).name, own));
        let version = Original::noted().map(|original| original.layout(counted, false));
        for function in defined(host).collect::<Vec<_>>() {
            let definition = definition(function, &self.bodies);
            // SAFETY: a live function.
            let link_name = unsafe { shim::paa_link_name(function.as_value_ref()) };
            let is_hidden = hides_folder && function.get_linkage() == Linkage::Internal;
            let names = (definition, if is_hidden { definition.name } else { link_name });
            probes.count_branches(
                function,
                (!is_excluded(&self.request, function) && !host.traits(function).no_probes())
                    .then_some(names),
            )?;
        }
        // SAFETY: a live module.
        unsafe { shim::paa_finish_counters(host.raw, host.module.as_mut_ptr()) };
        probes.link_branches(&self.request, self.source, version)
    }
}

unsafe extern "C" fn carry(context: *mut c_void, function: LLVMValueRef, has_counts: bool) {
    // SAFETY: `profile` passes this, and the shim a live function.
    let (carrier, function) = unsafe { (&mut *context.cast::<Carrier>(), Function::new(function)) };
    // A panic must not unwind into the shim.
    let outcome = guarded(|| {
        function.into_iter().for_each(|function| carrier.visit(function, has_counts));
        Ok(())
    });
    if outcome.is_err() {
        carrier.failure = outcome;
    }
}

impl Carrier<'_> {
    fn levels(&self) -> shim::Levels {
        shim::Levels { mean: self.matched.levels.mean, least_hot: self.matched.levels.least_hot }
    }

    fn visit(&mut self, function: Function, has_counts: bool) {
        let own = definition(function, &self.prepared.bodies);
        if let Some(share) = self.carry_over(function, own, has_counts).or(has_counts.then_some(1.0)) {
            let earlier_name = self.matched.relatives.get(&own.name).unwrap_or(&own.name);
            self.shares.push((*earlier_name as u32, share));
        } else if self.readout.is_some() && function.count_basic_blocks() > 1 {
            Sketched::of(function).inspect(|sketched| self.predict(function, sketched));
        }
    }

    fn predict(&self, function: Function, sketched: &Sketched) {
        if let Some(readout) = self.readout.filter(|_| !is_excluded(&self.prepared.request, function)) {
            sketched.predict(readout);
        }
    }

    /// Returns the share of the old function's work that was found again. If it `has_counts`, LLVM has given
    /// them out by position, which is wrong only where an edit has moved blocks.
    fn carry_over(&self, function: Function, own: Definition, has_counts: bool) -> Option<f32> {
        let variants = || self.matched.functions.variants_of(own.name).map(|(_, variant)| variant);
        if has_counts && variants().any(|old| old.body == own.body) {
            return None;
        }
        let may_be_edited = !self.prepared.is_profiled && !fault::is_without("matching");
        let mut variants = variants().filter(|old| old.body == own.body || may_be_edited).peekable();
        variants.peek()?;
        let sketched = Sketched::of(function)?;
        let all = variants.filter_map(|old| Some((old, Carried::to(&sketched.sketch, old)?)));
        let (_, best) = all
            .max_by_key(|(old, carried)| (old.body == own.body, Reverse(old.age), carried.share.to_bits()))?;
        if has_counts && !best.has_moved_blocks {
            return None;
        }
        // Counts then take the place of these, wherever there are any.
        self.predict(function, &sketched);
        sketched.annotate(&best, self.levels(), |name| self.functions.get(&name).copied());
        Some(best.share)
    }
}

fn is_excluded(request: &Request, function: Function) -> bool {
    names_function(&request.exclude, &function.get_name().to_string_lossy())
}

fn flattened(function: &FunctionBranches) -> Vec<u64> {
    let mut words = function.counters.clone();
    for site in function.values.iter().flatten() {
        words.push(site.len() as u64);
        words.extend(site.iter().flat_map(|(&value, &count)| [value, count]));
    }
    words
}
