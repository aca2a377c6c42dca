//! Derives a function's record and its remarks from its plan.

use super::study::Study;
use super::{host, processor, shim};
use crate::analysis::{Obstacle, Refusal, Region, Site, Version};
use crate::ir::{Barrier, Function, Op};
use crate::plan::{self, Answers, Candidate, Decision, LoopPlan, Plan, SitePlan};
use crate::store::units::{
    Cause, CloneRecord, FunctionRecord, GuardRecord, LoopRecord, Outcome, Price, SiteRecord,
};
use std::ffi::CString;

/// Must come before the function changes, which loses its places.
pub fn of(study: &Study, answers: &[Answers], plan: &Plan) -> FunctionRecord {
    let name = study.snapshot.function.name.clone();
    let sites = study.sites.iter().zip(answers).zip(&plan.sites);
    let sites = sites.map(|((site, answers), planned)| of_site(study, site, answers, planned));
    let outside = plan::outside_loops(&study.snapshot.function);
    FunctionRecord {
        size: outside.instructions,
        calls: outside.calls,
        id: study.id,
        demangled: demangled(&name),
        name,
        sites: sites.collect(),
        processor: None,
    }
}

pub fn demangled(symbol: &str) -> Option<String> {
    /// Templates can make a name far longer than anyone reads.
    const MAX_BYTES: usize = 1024;
    let mut text = [0; MAX_BYTES];
    // SAFETY: two slices with their lengths.
    let length = unsafe { shim::paa_demangle(symbol.as_ptr(), symbol.len(), text.as_mut_ptr(), text.len()) };
    symbol.starts_with("_Z").then(|| String::from_utf8_lossy(&text[..length]).into_owned())
}

fn of_site(study: &Study, site: &Site, answers: &Answers, planned: &SitePlan) -> SiteRecord {
    let function = &study.snapshot.function;
    let (outcome, reason, guard) = match (&site.version, &planned.candidate) {
        (Err(refusal), _) => (refused(function, refusal), refusal.obstacle.describe(), None),
        (Ok(version), Some(candidate)) => {
            let verdict = &candidate.verdict;
            (decided(verdict.decision), verdict.describe(), Some(of_guard(version, answers, candidate)))
        }
        (Ok(_), None) => unreachable!("a site that can be guarded is a candidate"),
    };
    let own = |own: &LoopPlan| LoopRecord {
        number: own.name.number,
        tag: own.name.tag,
        size: own.size,
        calls: own.calls,
        lanes: own.lanes,
    };
    let record = SiteRecord {
        is_loop: matches!(site.region, Region::Loop(_)),
        loops: planned.loops.iter().map(own).collect(),
        places: study.snapshot.places(site, planned.loops.iter().skip(1).filter_map(|inner| inner.id)),
        is_outermost: matches!(site.region, Region::Loop(id) if function.loops[id].parent.is_none()),
        outcome,
        reason,
        guard,
    };
    let subject = if record.is_loop { "loop" } else { "block" };
    let verb = if record.is_speculated() { "speculated" } else { "left alone" };
    study.snapshot.remark(
        site.region,
        !record.is_speculated(),
        &format!("{subject} {verb}: {}", record.reason),
    );
    record
}

fn decided(decision: Decision) -> Outcome {
    match decision {
        Decision::Speculate => Outcome::Speculated,
        Decision::Unmeasured | Decision::NeverRan => Outcome::Unprofiled,
        Decision::Collecting => Outcome::Collecting,
        _ => Outcome::LeftAlone,
    }
}

fn refused(function: &Function, refusal: &Refusal) -> Outcome {
    let callee = refusal.culprit.and_then(|culprit| match &function.values[culprit].op {
        Op::Call(name) if !name.is_empty() => Some(name.clone()),
        _ => None,
    });
    let cause = match refusal.obstacle {
        Obstacle::InnerLoopsGuarded => return Outcome::InnerLoopsGuarded,
        Obstacle::Barrier(Barrier::Call) => Cause::Call(callee),
        Obstacle::UnboundedAccess => Cause::UnboundedAccess,
        Obstacle::UncertainLoad => Cause::UncertainLoad,
        _ => return Outcome::LeftAlone,
    };
    Outcome::Reloads { cause, is_written: refusal.is_written }
}

fn of_guard(
    version: &Version,
    answers: &Answers,
    Candidate { benefit, tried, .. }: &Candidate,
) -> GuardRecord {
    GuardRecord {
        predicted: answers.overlaps.clone(),
        exact_pairs: version.pairs().map(|pair| pair.is_exact).collect(),
        forecast: answers.forecast.map(|own| [own.equal, own.long, own.hot, own.rare]),
        tried: *tried,
        price: Price {
            work_per_iteration: benefit.work_per_iteration,
            saved_per_iteration: benefit.saved_per_iteration,
            saved_in_long_runs: benefit.saved_in_long_runs,
            saved_conditionally: benefit.saved_conditionally,
            guard_cost: benefit.guard_cost,
            cost_to_function: benefit.cost_to_function,
            added_code: benefit.added_code,
            fixed_iterations: benefit.fixed_iterations,
            counted: benefit.counted,
            nested: benefit.nested,
            needs_profile: benefit.needs_profile,
            length_cost: benefit.length_cost,
        },
    }
}

/// Also makes the remark.
pub fn of_clone(function: host::Function, outcome: processor::Outcome) -> CloneRecord {
    let processor::Outcome { is_cloned, saved_share } = outcome;
    let reason = match is_cloned {
        true => format!("it should run {:.0}% fewer instructions", saved_share * 100.0),
        false => "it would save too little".into(),
    };
    let verb = if is_cloned { "cloned" } else { "not cloned" };
    let name = function.get_name().to_string_lossy();
    let name = demangled(&name).unwrap_or(name.into_owned());
    let text = CString::new(format!("{name} {verb} for AVX2: {reason}")).unwrap_or_default();
    if let Some(entry) = function.get_first_basic_block() {
        // SAFETY: a live block, no location, and a C string.
        unsafe { shim::paa_remark(entry.as_mut_ptr(), std::ptr::null_mut(), !is_cloned, text.as_ptr()) }
    }
    CloneRecord { is_cloned, reason, saving: saved_share.into() }
}
