//! Counts branches with LLVM's PGO instrumentation, and hands LLVM the counts of earlier runs.
//!
//! This takes the place of LLVM's own reading of a profile, after its early inlining. The counters get an
//! area of their own, so they need no profile runtime and last as all our counts do.

use super::host::{Host, guarded};
use super::probes::Probes;
use super::shim::{self, Counted, Record};
use crate::profile::{BranchKey, Branches, FunctionBranches, SourceId};
use crate::request::{Request, names_file, names_function};
use crate::store::Store;
use crate::store::feedback::{BranchFeedback, Feedback};
use crate::store::recorder::Recorder;
use anyhow::Result;
use inkwell::module::Linkage;
use inkwell::values::AsValueRef;
use std::path::Path;

/// What is worked out before clang builds its pipeline.
pub struct Prepared {
    request: Request,
    feedback: BranchFeedback,
}

/// `None` if there is nothing to count or to use, so that the pipeline stays clang's.
pub fn prepare() -> Option<Prepared> {
    let request = Request::from_environment()?;
    let sources =
        request.pgo_sources.iter().map(Path::new).filter(|file| !names_file(&request.exclude, file));
    let sources: Vec<SourceId> = sources.map(SourceId::of).collect();
    if sources.is_empty() {
        return None;
    }
    std::panic::set_hook(Box::new(|_| {}));
    let read = || {
        Ok(match &request.feedback {
            Some(export) => Feedback::frozen(export.as_ref())?,
            None => Feedback::live(request.store.as_ref().map(Store::at).as_ref(), request.project),
        }
        .branches(&sources))
    };
    // The pass reports a damaged export.
    let feedback = guarded(read).ok()?;
    (request.mode.records() || feedback.may_be_enough()).then_some(Prepared { request, feedback })
}

pub fn run(host: &Host, Prepared { request, feedback }: Prepared) {
    let source = host.source();
    if !host.can_serve(request.mode) || names_file(&request.exclude, source.as_ref()) {
        return;
    }
    if let Err(error) = guarded(|| profile(host, &request, feedback)) {
        Recorder::new(request.store.as_ref().map(Store::at), &source, &request, 2)
            .note_failure(&format!("counting branches: {error:#}"));
    }
}

fn profile(host: &Host, request: &Request, feedback: BranchFeedback) -> Result<()> {
    let defined = host.module.get_functions().filter(|function| {
        function.count_basic_blocks() > 0
            && matches!(function.get_linkage(), Linkage::External | Linkage::Internal)
    });
    // SAFETY: a live function.
    let names: Vec<u64> =
        defined.map(|function| unsafe { shim::paa_branch_name(function.as_value_ref()) }).collect();
    let known = feedback.of_functions(&names).unwrap_or_default();
    let (least_hot, Branches(known)) = (known.least_hot(), known);
    let words: Vec<Vec<u64>> = known.values().map(flattened).collect();
    let records = known.iter().zip(&words).map(|((&BranchKey { name, shape }, own), words)| {
        let sites = own.values.each_ref().map(|sites| sites.len() as u64);
        Record {
            function: Counted { name, shape, counters: own.counters.len() as u64, sites },
            words: words.as_ptr(),
        }
    });
    let (records, counts): (Vec<Record>, _) = (records.collect(), request.mode.records());
    // SAFETY: a live module, and records whose words outlive the call and have the lengths that they state.
    unsafe {
        shim::paa_profile_branches(
            host.raw,
            host.module.as_mut_ptr(),
            counts,
            records.as_ptr(),
            records.len(),
            least_hot,
        )
    };
    if counts { lower_counters(host, request) } else { Ok(()) }
}

fn flattened(function: &FunctionBranches) -> Vec<u64> {
    let mut words = function.counters.clone();
    for site in function.values.iter().flatten() {
        words.push(site.len() as u64);
        words.extend(site.iter().flat_map(|(&value, &count)| [value, count]));
    }
    words
}

fn lower_counters(host: &Host, request: &Request) -> Result<()> {
    let mut probes = Probes::new(host, true, 0);
    let functions: Vec<_> = host.module.get_functions().collect();
    for function in functions {
        let is_excluded = names_function(&request.exclude, &function.get_name().to_string_lossy());
        probes.count_branches(function, !is_excluded && !host.traits(function).no_probes())?;
    }
    // SAFETY: a live module.
    unsafe { shim::paa_finish_counters(host.raw, host.module.as_mut_ptr()) };
    // A frozen build holds nothing of its folder.
    let source = Path::new(&host.source()).to_owned();
    let whole = source.canonicalize().ok().filter(|_| request.feedback.is_none());
    let name = Path::new(source.file_name().unwrap_or_default());
    let id = SourceId { name: SourceId::of(name).name, ..SourceId::of(whole.as_deref().unwrap_or(name)) };
    probes.link_branches(request, id)
}
