//! Derives a function's record and its remarks from its plan.

use super::shim;
use super::study::Study;
use crate::analysis::{Region, Site};
use crate::ir::{FunctionId, Op};
use crate::plan::{self, LoopPlan, Plan, SitePlan};
use crate::store::units::{FunctionRecord, LoopRecord, Outcome, SiteRecord};

/// Must come before the function changes, which loses its places.
pub fn of(study: &Study, plan: &Plan, file_name: &str) -> FunctionRecord {
    let name = study.snapshot.function.name.clone();
    let sites = study.sites.iter().zip(&plan.sites).map(|(site, planned)| of_site(study, site, planned));
    let outside = plan::outside_loops(&study.snapshot.function);
    FunctionRecord {
        size: outside.instructions,
        calls: outside.calls,
        identity: study.identity,
        name_hash: FunctionId::of_name(file_name, &name),
        demangled: demangled(&name),
        name,
        sites: sites.collect(),
    }
}

fn demangled(symbol: &str) -> Option<String> {
    /// Templates can make a name far longer than anyone reads.
    const MAX_BYTES: usize = 1024;
    let mut text = [0; MAX_BYTES];
    // SAFETY: two slices with their lengths.
    let length = unsafe { shim::paa_demangle(symbol.as_ptr(), symbol.len(), text.as_mut_ptr(), text.len()) };
    symbol.starts_with("_Z").then(|| String::from_utf8_lossy(&text[..length]).into_owned())
}

fn of_site(study: &Study, site: &Site, planned: &SitePlan) -> SiteRecord {
    let outcome = match (&planned.candidate, &site.version) {
        (Some(candidate), _) => Outcome::Candidate(candidate.clone()),
        (None, Err(refusal)) => {
            let callee =
                refusal.culprit.and_then(|culprit| match &study.snapshot.function.values[culprit].op {
                    Op::Call(name) if !name.is_empty() => Some(name.clone()),
                    _ => None,
                });
            Outcome::Refused { obstacle: refusal.obstacle, callee, is_written: Some(refusal.is_written) }
        }
        (None, Ok(_)) => unreachable!("a site that can be guarded is a candidate"),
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
        outcome,
        is_outermost: matches!(site.region, Region::Loop(id) if study.snapshot.function.loops[id].parent.is_none()),
        exact_pairs: site.version.iter().flat_map(|own| own.pairs()).map(|pair| pair.is_exact).collect(),
    };
    let (subject, speculated) =
        (if record.is_loop { "loop" } else { "block" }, record.outcome.is_speculated());
    let verb = if speculated { "speculated" } else { "left alone" };
    study.snapshot.remark(
        site.region,
        !speculated,
        &format!("{subject} {verb}: {}", record.outcome.describe()),
    );
    record
}
