//! A unit of version 1. It is read by position: never edit these types.

use super::super::bounds::renamed;
use super::v2::{self, Decision, Identity, Obstacle};
use crate::config::{Mode, NO_PROJECT, Policy};
use crate::ir::FunctionId;
use crate::store::units::{self, LoopRecord, Places, Price};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Unit {
    source: String,
    folder: String,
    mode: Mode,
    policy: Policy,
    optimised: bool,
    module: Option<FunctionId>,
    functions: Vec<(FunctionId, String, Vec<Site>)>,
}

#[derive(Deserialize)]
struct Site {
    number: Option<u8>,
    is_loop: bool,
    size: u32,
    start: Option<Place>,
    pairs: Vec<[Option<Place>; 2]>,
    culprit: Option<Place>,
    reloaded: Option<Place>,
    outcome: Outcome,
}

/// The file, line and column, and whether it loads a pointer.
type Place = (String, u32, u32, bool);

#[derive(Deserialize)]
enum Outcome {
    Candidate { benefit: Benefit, predicted: Vec<f32>, decision: Decision, pass_chance: f32, iterations: f32 },
    Refused(Obstacle, Option<String>),
}

#[derive(Deserialize)]
struct Benefit {
    work_per_iteration: f32,
    saved_per_iteration: f32,
    saved_in_long_runs: f32,
    guard_cost: f32,
    added_code: f32,
    fixed_iterations: Option<f32>,
    _stride: f32,
    counted: bool,
    nested: bool,
    _regular: bool,
}

impl From<Unit> for v2::Unit {
    fn from(old: Unit) -> Self {
        let identity = |hash| Identity { id: renamed(hash) };
        let function = |(hash, name, sites): (FunctionId, String, Vec<Site>)| v2::Function {
            identity: identity(hash),
            name,
            demangled: None,
            size: 0.0,
            calls: 0.0,
            sites: sites.into_iter().map(Into::into).collect(),
        };
        v2::Unit {
            source: old.source,
            folder: old.folder,
            project: NO_PROJECT,
            mode: old.mode,
            policy: old.policy,
            level: if old.optimised { 2 } else { 0 },
            module: old.module.map(identity),
            functions: old.functions.into_iter().map(function).collect(),
            pgo: false,
            had_branch_counts: false,
            counts_used: None,
            texts: Default::default(),
            work_outside_loops: Default::default(),
        }
    }
}

fn place(old: Option<Place>) -> Option<units::Place> {
    let (file, line, column, loads_pointer) = old?;
    Some(units::Place { file, line, column, loads_pointer, is_inlined: false })
}

impl From<Site> for v2::Site {
    fn from(old: Site) -> Self {
        let size = old.size as f32;
        let own = old.number.map(|number| LoopRecord { number, tag: None, size, calls: 0.0, lanes: 1 });
        v2::Site {
            is_loop: old.is_loop,
            is_outermost: false,
            exact_pairs: Vec::new(),
            loops: Vec::from_iter(own),
            places: Places {
                start: place(old.start),
                inner: Vec::new(),
                pairs: old.pairs.into_iter().map(|ends| ends.map(place)).collect(),
                culprit: place(old.culprit),
                reloaded: place(old.reloaded),
            },
            outcome: match old.outcome {
                Outcome::Candidate { benefit, predicted, decision, pass_chance, iterations } => {
                    let verdict = v2::Verdict { decision, pass_chance, iterations, hedge: v2::Hedge::None };
                    v2::Outcome::Candidate {
                        benefit: benefit.into(),
                        predicted,
                        verdict,
                        tried: false,
                        forecast: None,
                    }
                }
                Outcome::Refused(obstacle, callee) => {
                    v2::Outcome::Refused { obstacle, callee, is_written: None }
                }
            },
        }
    }
}

impl From<Benefit> for Price {
    fn from(old: Benefit) -> Self {
        Price {
            work_per_iteration: old.work_per_iteration,
            saved_per_iteration: old.saved_per_iteration,
            saved_in_long_runs: old.saved_in_long_runs,
            guard_cost: old.guard_cost,
            added_code: old.added_code,
            fixed_iterations: old.fixed_iterations,
            counted: old.counted,
            nested: old.nested,
            ..Price::default()
        }
    }
}
