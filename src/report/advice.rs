//! A concrete edit for a loop that was left alone.

use super::source::Sources;
use super::{Pair, demangle};
use crate::analysis::Obstacle;
use crate::ir::Barrier;
use crate::plan::Decision;
use crate::store::units::{Outcome, SiteRecord};

pub fn for_site(site: &SiteRecord, pairs: &[Pair], sources: &mut Sources) -> Option<String> {
    let (obstacle, callee) = match &site.outcome {
        Outcome::Candidate(own) => return for_candidate(own.verdict.decision, pairs),
        Outcome::Refused { obstacle, callee } => (*obstacle, callee),
    };
    let reloaded =
        sources.name(site.places.reloaded.as_ref(), "the bound or base pointer that it reads from memory");
    let copy = format!("if the loop never changes {reloaded}, copy it into a local variable before the loop");
    let line =
        site.places.culprit.as_ref().map_or(String::new(), |culprit| format!(" at line {}", culprit.line));
    Some(match obstacle {
        Obstacle::Barrier(Barrier::Call) => {
            let call = callee
                .as_ref()
                .map_or("the indirect call".into(), |name| format!("the call to `{}`", demangle(name)));
            let inline = format!("move {call}{line} out of the loop, or let it be inlined");
            if site.places.reloaded.is_some() { format!("{inline}; or, {copy}") } else { inline }
        }
        Obstacle::Barrier(Barrier::VolatileOrAtomic) => format!(
            "move the volatile or atomic access{line} out of the loop, or into an outer loop over chunks"
        ),
        Obstacle::Barrier(Barrier::Unusual)
        | Obstacle::IrregularControl
        | Obstacle::TooManySites
        | Obstacle::TooDeep
        | Obstacle::OverBudget => "move the hot part into a plain loop in a function of its own".into(),
        Obstacle::UnboundedAccess => {
            let access = sources.name(site.places.culprit.as_ref(), "the access");
            format!("{copy}; or bound the index of {access}{line} with a mask or a counted loop")
        }
        Obstacle::UncertainLoad => format!(
            "if {reloaded} is always valid and the loop never changes it, copy it into a local variable before the loop"
        ),
        Obstacle::AlwaysOverlaps => format!(
            "if the loop is meant to use the first value of {reloaded} throughout, copy it into a local variable"
        ),
        Obstacle::TooLarge | Obstacle::TooManyPairs | Obstacle::Unsettled => {
            "split the loop, or copy the bounds and base pointers that it reads into local variables".into()
        }
        Obstacle::NothingReloaded | Obstacle::InnerLoopsGuarded | Obstacle::Pragma => return None,
    })
}

fn for_candidate(decision: Decision, pairs: &[Pair]) -> Option<String> {
    let likeliest = pairs
        .iter()
        .max_by(|a, b| a.measured.unwrap_or(a.predicted).total_cmp(&b.measured.unwrap_or(b.predicted)))?;
    let Pair { first, second, .. } = likeliest;
    Some(match decision {
        Decision::Speculate | Decision::NoBetter => return None,
        Decision::Overlaps if likeliest.overlapped > 0 => {
            format!("keep {first} outside the memory that {second} covers, if the algorithm allows")
        }
        Decision::Overlaps | Decision::Unmeasured | Decision::NeverRan | Decision::Cold => {
            "if it matters, run a workload that uses it, then rebuild".into()
        }
        Decision::Short | Decision::SmallGain => format!(
            "if the loop never changes {first}, copy it into a local variable before the loop, which needs no guard"
        ),
        Decision::Collecting => "rebuild with PAA_MODE=use".into(),
    })
}
