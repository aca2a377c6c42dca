//! A unit of version 1. It is read by position: never edit these types.

use crate::analysis::{self, Obstacle};
use crate::config::{Mode, Policy};
use crate::ir::{self, FunctionId};
use crate::plan::{Candidate, Decision, Hedge, Verdict};
use crate::profile::Identity;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Unit {
    source: String,
    folder: String,
    #[serde(deserialize_with = "mode")]
    mode: Mode,
    #[serde(deserialize_with = "policy")]
    policy: Policy,
    optimised: bool,
    module: Option<u64>,
    functions: Vec<(u64, String, Vec<Site>)>,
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
    Candidate {
        benefit: Benefit,
        predicted: Vec<f32>,
        #[serde(deserialize_with = "decision")]
        decision: Decision,
        pass_chance: f32,
        iterations: f32,
    },
    Refused(Refusal, Option<String>),
}

#[derive(Deserialize)]
struct Benefit {
    work_per_iteration: f32,
    saved_per_iteration: f32,
    saved_in_long_runs: f32,
    guard_cost: f32,
    added_code: f32,
    fixed_iterations: Option<f32>,
    stride: f32,
    counted: bool,
    nested: bool,
    regular: bool,
}

#[derive(Deserialize)]
enum Refusal {
    NothingReloaded,
    InnerLoopsGuarded,
    Barrier(#[serde(deserialize_with = "barrier")] ir::Barrier),
    UnboundedAccess,
    UncertainLoad,
    AlwaysOverlaps,
    TooLarge,
    TooManyPairs,
    TooManySites,
    IrregularControl,
}

fn one_of<'de, D: serde::Deserializer<'de>, T: Copy>(from: D, variants: &[T]) -> Result<T, D::Error> {
    variants
        .get(usize::deserialize(from)?)
        .copied()
        .ok_or_else(|| serde::de::Error::custom("no such variant"))
}

fn mode<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Mode, D::Error> {
    one_of(from, &[Mode::Auto, Mode::Collect, Mode::Use, Mode::Off])
}

fn policy<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Policy, D::Error> {
    one_of(from, &[Policy::Both, Policy::Profile, Policy::Model, Policy::Always])
}

fn decision<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Decision, D::Error> {
    use Decision::*;
    one_of(from, &[Speculate, Unmeasured, NeverRan, Overlaps, Short, SmallGain, Cold, Collecting])
}

fn barrier<'de, D: serde::Deserializer<'de>>(from: D) -> Result<ir::Barrier, D::Error> {
    one_of(from, &[ir::Barrier::Call, ir::Barrier::VolatileOrAtomic, ir::Barrier::Unusual])
}

impl From<Unit> for super::Unit {
    fn from(old: Unit) -> Self {
        let identity = |hash| Identity { id: FunctionId(hash), ir_hash: FunctionId(hash) };
        let function = |(hash, name, sites): (u64, String, Vec<Site>)| super::FunctionRecord {
            identity: identity(hash),
            name,
            demangled: None,
            name_hash: FunctionId(hash),
            size: 0.0,
            calls: 0.0,
            sites: sites.into_iter().map(Into::into).collect(),
        };
        super::Unit {
            source: old.source,
            folder: old.folder,
            project: crate::config::NO_PROJECT,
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

impl From<Site> for super::SiteRecord {
    fn from(old: Site) -> Self {
        let place = |place: Option<Place>| {
            place.map(|(file, line, column, loads_pointer)| super::Place {
                file,
                line,
                column,
                loads_pointer,
                is_inlined: false,
            })
        };
        let own = old.number.map(|number| super::LoopRecord {
            number,
            tag: None,
            size: old.size as f32,
            calls: 0.0,
            lanes: 1,
        });
        super::SiteRecord {
            is_loop: old.is_loop,
            is_outermost: false,
            exact_pairs: Vec::new(),
            loops: Vec::from_iter(own),
            places: super::Places {
                start: place(old.start),
                inner: Vec::new(),
                pairs: old.pairs.into_iter().map(|ends| ends.map(place)).collect(),
                culprit: place(old.culprit),
                reloaded: place(old.reloaded),
            },
            outcome: match old.outcome {
                Outcome::Candidate { benefit, predicted, decision, pass_chance, iterations } => {
                    let verdict =
                        Verdict { decision, pass_chance, iterations, hedge: Hedge::None, saved_share: 0.0 };
                    super::Outcome::Candidate(Candidate {
                        forecast: None,
                        benefit: benefit.into(),
                        predicted,
                        verdict,
                        tried: false,
                    })
                }
                Outcome::Refused(refusal, callee) => {
                    super::Outcome::Refused { obstacle: refusal.into(), callee, is_written: None }
                }
            },
        }
    }
}

impl From<Benefit> for analysis::Benefit {
    fn from(old: Benefit) -> Self {
        analysis::Benefit {
            work_per_iteration: old.work_per_iteration,
            saved_per_iteration: old.saved_per_iteration,
            saved_in_long_runs: old.saved_in_long_runs,
            guard_cost: old.guard_cost,
            added_code: old.added_code,
            fixed_iterations: old.fixed_iterations,
            stride: old.stride,
            counted: old.counted,
            nested: old.nested,
            regular: old.regular,
            ..Default::default()
        }
    }
}

impl From<Refusal> for Obstacle {
    fn from(old: Refusal) -> Self {
        match old {
            Refusal::NothingReloaded => Obstacle::NothingReloaded,
            Refusal::InnerLoopsGuarded => Obstacle::InnerLoopsGuarded,
            Refusal::Barrier(kind) => Obstacle::Barrier(kind),
            Refusal::UnboundedAccess => Obstacle::UnboundedAccess,
            Refusal::UncertainLoad => Obstacle::UncertainLoad,
            Refusal::AlwaysOverlaps => Obstacle::AlwaysOverlaps,
            Refusal::TooLarge => Obstacle::TooLarge,
            Refusal::TooManyPairs => Obstacle::TooManyPairs,
            Refusal::TooManySites => Obstacle::TooManySites,
            Refusal::IrregularControl => Obstacle::IrregularControl,
        }
    }
}
