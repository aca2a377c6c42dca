//! An edit or a step that would let a loop run faster, where one is known.
//!
//! Whether other code may change a value is for the user to say, so each edit is labelled as a guess.

use super::demangle;
use super::source::Sources;
use crate::analysis::Obstacle;
use crate::ir::Barrier;
use crate::plan::Decision;
use crate::store::units::{Outcome, SiteRecord};

pub fn for_site(site: &SiteRecord, sources: &mut Sources) -> Option<String> {
    let (obstacle, callee, is_written) = match &site.outcome {
        Outcome::Candidate(own) => return for_candidate(own.verdict.decision).map(String::from),
        Outcome::Refused { obstacle, callee, is_written } => (*obstacle, callee, (*is_written)?),
    };
    let name = sources.variable(site.places.reloaded.as_ref()?)?;
    let condition = match obstacle {
        Obstacle::Barrier(Barrier::Call) => {
            let callee = callee
                .as_ref()
                .map_or("the function that it calls".into(), |name| format!("`{}`", demangle(name)));
            format!("{callee} never changes {name}")
        }
        Obstacle::UnboundedAccess => format!("no other pointer in the loop reaches {name}"),
        Obstacle::UncertainLoad => {
            format!("{name} is always valid, and no other pointer in the loop reaches it")
        }
        _ => return None,
    };
    Some(match is_written {
        false => format!("a guess: if {condition}, copy it into a local variable before the loop"),
        true => {
            format!("a guess: if {condition}, keep it in a local variable and write that back after the loop")
        }
    })
}

fn for_candidate(decision: Decision) -> Option<&'static str> {
    match decision {
        Decision::Unmeasured | Decision::NeverRan => {
            Some("if it matters, run a workload that uses it, then rebuild")
        }
        Decision::Collecting => Some("rebuild with PAA_MODE=use"),
        _ => None,
    }
}
