//! An edit or a step that would let a loop run faster, where one is known.
//!
//! Whether other code may change a value is for the user to say, so each edit is labelled as a guess.

use super::demangle;
use super::source::Sources;
use crate::store::units::{Cause, Outcome, SiteRecord};

pub fn for_site(site: &SiteRecord, sources: &mut Sources) -> Option<String> {
    let (cause, is_written) = match &site.outcome {
        Outcome::Unprofiled => {
            return Some("if it matters, run a workload that uses it, then rebuild".into());
        }
        Outcome::Collecting => return Some("rebuild with PAA_MODE=use".into()),
        Outcome::Reloads { cause, is_written } => (cause, is_written),
        _ => return None,
    };
    let name = sources.variable(site.places.reloaded.as_ref()?)?;
    let condition = match cause {
        Cause::Call(Some(callee)) => format!("`{}` never changes {name}", demangle(callee)),
        Cause::Call(None) => format!("the function that it calls never changes {name}"),
        Cause::UnboundedAccess => format!("no other pointer in the loop reaches {name}"),
        Cause::UncertainLoad => {
            format!("{name} is always valid, and no other pointer in the loop reaches it")
        }
    };
    Some(match is_written {
        false => format!("a guess: if {condition}, copy it into a local variable before the loop"),
        true => {
            format!("a guess: if {condition}, keep it in a local variable and write that back after the loop")
        }
    })
}
