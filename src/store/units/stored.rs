//! How the types of other modules are written in a unit. A change to one of them does not compile until
//! it is made here too. A new field needs `#[serde(default)]`, and a name that was released stays.

use crate::{analysis, config, ir, plan};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(remote = "config::Mode")]
pub enum Mode {
    Auto,
    Collect,
    Use,
    Off,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "config::Policy")]
pub enum Policy {
    Both,
    Profile,
    Model,
    Always,
    Never,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "plan::Candidate")]
pub struct Candidate {
    #[serde(with = "Benefit")]
    benefit: analysis::Benefit,
    predicted: Vec<f32>,
    #[serde(with = "Verdict")]
    verdict: plan::Verdict,
    tried: bool,
    #[serde(default, with = "forecast")]
    forecast: Option<plan::Forecast>,
}

mod forecast {
    use crate::plan::Forecast;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(forecast: &Option<Forecast>, out: S) -> Result<S::Ok, S::Error> {
        forecast.map(|Forecast { equal, long, hot, rare }| [equal, long, hot, rare]).serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Forecast>, D::Error> {
        let stored = Option::<[f32; 4]>::deserialize(from)?;
        Ok(stored.map(|[equal, long, hot, rare]| Forecast { equal, long, hot, rare }))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "analysis::Benefit")]
struct Benefit {
    work_per_iteration: f32,
    saved_per_iteration: f32,
    saved_in_long_runs: f32,
    #[serde(default)]
    saved_conditionally: f32,
    guard_cost: f32,
    #[serde(default)]
    cost_to_function: f32,
    added_code: f32,
    fixed_iterations: Option<f32>,
    stride: f32,
    counted: bool,
    nested: bool,
    regular: bool,
    #[serde(default)]
    needs_profile: bool,
    #[serde(default)]
    length_cost: Option<f32>,
    #[serde(default)]
    can_wait: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "plan::Verdict")]
struct Verdict {
    #[serde(with = "Decision")]
    decision: plan::Decision,
    pass_chance: f32,
    iterations: f32,
    #[serde(default, with = "Hedge")]
    hedge: plan::Hedge,
    #[serde(default)]
    saved_share: f32,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "plan::Hedge")]
enum Hedge {
    None,
    Length(u8),
    WarmUp(u8),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "plan::Decision")]
enum Decision {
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

#[derive(Serialize, Deserialize)]
#[serde(remote = "analysis::Obstacle")]
pub enum Obstacle {
    NothingReloaded,
    InnerLoopsGuarded,
    Barrier(#[serde(with = "Barrier")] ir::Barrier),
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

#[derive(Serialize, Deserialize)]
#[serde(remote = "ir::Barrier")]
enum Barrier {
    Call,
    VolatileOrAtomic,
    Unusual,
}
