//! A unit of version 2, which held the planner's own types. Version 1 has the same enums by position, so
//! never edit them.

use crate::config::{Mode, Policy};
use crate::ir::FunctionId;
use crate::profile::CountsUsed;
use crate::store::units::{self, Cause, FunctionRecord, GuardRecord, LoopRecord, Places, Price, SiteRecord};
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Deserialize)]
pub struct Unit {
    pub source: String,
    pub folder: String,
    pub project: u64,
    pub mode: Mode,
    pub policy: Policy,
    pub level: u8,
    pub module: Option<Identity>,
    pub functions: Vec<Function>,
    #[serde(default)]
    pub pgo: bool,
    #[serde(default)]
    pub had_branch_counts: bool,
    pub counts_used: Option<CountsUsed>,
    #[serde(default)]
    pub texts: BTreeMap<String, u64>,
    #[serde(default)]
    pub work_outside_loops: BTreeMap<u64, f32>,
}

/// It also had the hash under which releases up to 0.3 counted.
#[derive(Deserialize)]
pub struct Identity {
    pub id: FunctionId,
}

#[derive(Deserialize)]
pub struct Function {
    pub identity: Identity,
    pub name: String,
    pub demangled: Option<String>,
    pub sites: Vec<Site>,
    #[serde(default)]
    pub size: f32,
    #[serde(default)]
    pub calls: f32,
}

#[derive(Deserialize)]
pub struct Site {
    pub is_loop: bool,
    #[serde(default)]
    pub is_outermost: bool,
    pub loops: Vec<LoopRecord>,
    pub places: Places,
    pub outcome: Outcome,
    #[serde(default)]
    pub exact_pairs: Vec<bool>,
}

#[derive(Deserialize)]
pub enum Outcome {
    Candidate {
        benefit: Price,
        predicted: Vec<f32>,
        verdict: Verdict,
        tried: bool,
        forecast: Option<[f32; 4]>,
    },
    Refused {
        obstacle: Obstacle,
        callee: Option<String>,
        is_written: Option<bool>,
    },
}

#[derive(Deserialize)]
pub struct Verdict {
    pub decision: Decision,
    pub pass_chance: f32,
    pub iterations: f32,
    #[serde(default)]
    pub hedge: Hedge,
}

#[derive(Default, Deserialize)]
pub enum Hedge {
    #[default]
    None,
    Length(u8),
    WarmUp(u8),
}

#[derive(Deserialize)]
pub enum Decision {
    Speculate,
    Unmeasured,
    NeverRan,
    Overlaps,
    Short,
    SmallGain,
    Cold,
    Collecting,
    NoBetter,
    Forbidden,
    SlowsTheRest,
}

#[derive(Deserialize)]
pub enum Obstacle {
    NothingReloaded,
    InnerLoopsGuarded,
    Barrier(Barrier),
    UnboundedAccess,
    UncertainLoad,
    AlwaysOverlaps,
    TooLarge,
    TooManyPairs,
    TooManySites,
    IrregularControl,
    Pragma,
    TooDeep,
    OverBudget,
    Unsettled,
    Rounding,
}

#[derive(Deserialize)]
pub enum Barrier {
    Call,
    VolatileOrAtomic,
    Unusual,
}

impl From<Unit> for units::Unit {
    fn from(old: Unit) -> Self {
        let function = |old: Function| FunctionRecord {
            id: old.identity.id,
            name: old.name,
            demangled: old.demangled,
            sites: old.sites.into_iter().map(Into::into).collect(),
            size: old.size,
            calls: old.calls,
            processor: None,
        };
        units::Unit {
            staleness: None,
            source: old.source,
            folder: old.folder,
            project: old.project,
            mode: old.mode,
            policy: old.policy,
            level: old.level,
            module: old.module.map(|module| module.id),
            functions: old.functions.into_iter().map(function).collect(),
            pgo: old.pgo,
            had_branch_counts: old.had_branch_counts,
            counts_used: old.counts_used,
            texts: old.texts,
            work_outside_loops: old.work_outside_loops,
        }
    }
}

impl From<Site> for SiteRecord {
    fn from(Site { is_loop, is_outermost, loops, places, outcome, exact_pairs }: Site) -> Self {
        let (outcome, reason, guard) = match outcome {
            Outcome::Candidate { benefit: price, predicted, verdict, tried, forecast } => {
                let guard = GuardRecord { predicted, exact_pairs, forecast, price, tried };
                (verdict.outcome(), verdict.reason(), Some(guard))
            }
            Outcome::Refused { obstacle, callee, is_written } => {
                (obstacle.outcome(callee, is_written), obstacle.reason().into(), None)
            }
        };
        SiteRecord { is_loop, is_outermost, loops, places, outcome, reason, guard }
    }
}

impl Verdict {
    fn outcome(&self) -> units::Outcome {
        match self.decision {
            Decision::Speculate => units::Outcome::Speculated,
            Decision::Unmeasured | Decision::NeverRan => units::Outcome::Unprofiled,
            Decision::Collecting => units::Outcome::Collecting,
            _ => units::Outcome::LeftAlone,
        }
    }

    /// As release 0.6 put it.
    fn reason(&self) -> String {
        let (percent, iterations) = (self.pass_chance * 100.0, self.iterations);
        let when = match self.hedge {
            Hedge::None => String::new(),
            Hedge::Length(least) => format!(", and is tried for {least} iterations or more"),
            Hedge::WarmUp(first) => format!(", and is tried after {first} iterations"),
        };
        match self.decision {
            Decision::Speculate => format!("its guard should pass {percent:.0}% of the time{when}"),
            Decision::Unmeasured => "only a profile can show that a guard would pay".into(),
            Decision::NeverRan => "it is cold: the program ran and never reached it".into(),
            Decision::Overlaps => {
                format!("its accesses overlap: the guard would pass {percent:.0}% of the time")
            }
            Decision::Short => {
                format!("it is too short to repay a guard, at about {iterations:.0} iterations")
            }
            Decision::SmallGain => "the gain is too small for the added code".into(),
            Decision::Cold => "it is cold: it ran too little to repay the added code".into(),
            Decision::Collecting => "the mode is `collect`, or `survey` is on".into(),
            Decision::NoBetter => "LLVM makes it as fast without a guard".into(),
            Decision::Forbidden => "the policy is `never`".into(),
            Decision::SlowsTheRest => "a guard would slow the code around it by more than it saves".into(),
        }
    }
}

impl Obstacle {
    fn outcome(&self, callee: Option<String>, is_written: Option<bool>) -> units::Outcome {
        let cause = match self {
            Self::InnerLoopsGuarded => return units::Outcome::InnerLoopsGuarded,
            Self::Barrier(Barrier::Call) => Cause::Call(callee),
            Self::UnboundedAccess => Cause::UnboundedAccess,
            Self::UncertainLoad => Cause::UncertainLoad,
            _ => return units::Outcome::LeftAlone,
        };
        // Advice that does not know this could be wrong.
        is_written
            .map_or(units::Outcome::LeftAlone, |is_written| units::Outcome::Reloads { cause, is_written })
    }

    /// As release 0.6 put it.
    fn reason(&self) -> &'static str {
        match self {
            Self::NothingReloaded => "no store forces it to read anything again",
            Self::InnerLoopsGuarded => "its inner loops are better guarded on their own",
            Self::Barrier(Barrier::Call) => "it calls a function that may write anywhere or not return",
            Self::Barrier(Barrier::VolatileOrAtomic) => "it has a volatile or atomic access",
            Self::Barrier(Barrier::Unusual) => {
                "it uses assembly, exceptions, setjmp, computed goto or alloca"
            }
            Self::UnboundedAccess => "the range of an access is not known on entry",
            Self::UncertainLoad => "a guard would have to read memory that the loop may never read",
            Self::AlwaysOverlaps => "an access always reaches the value that is read again",
            Self::TooLarge => "it exceeds the limit of 2000 instructions or 256 accesses",
            Self::TooManyPairs => "its guard would exceed the limit of 21 checks",
            Self::TooManySites => "its function exceeds the limit of 224 loops",
            Self::IrregularControl => "its control flow is too irregular to follow",
            Self::Pragma => "a pragma already says how to transform it",
            Self::TooDeep => "it exceeds the limit of 8 nested loops",
            Self::OverBudget => "its function has spent its budget of analysis",
            Self::Unsettled => "too many of its values depend on one another to follow",
            Self::Rounding => "with these flags, a faster copy might round differently",
        }
    }
}
