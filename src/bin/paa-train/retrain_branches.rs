//! Teaches the network the branches of a store's projects.
//!
//! That takes a few seconds, so it always starts from the shipped weights and learns them all again. So one project
//! cannot make it forget another.

use crate::branches::{Schedule, counted_in, fit};
use anyhow::Result;
use paa_cc::model::Model;
use paa_cc::model::branches::{BranchReadout, CountedBranch};
use paa_cc::profile::Branches;
use paa_cc::store::generations::Scores;

/// An edit keeps most fields, callees and tests, so the project's own names are learnt freely.
const SCHEDULE: Schedule = Schedule { epochs: 20, general_pull: 1.0, particular_pull: 0.1 };
/// In the Brier score. A new generation makes builds compile again, which less would not repay.
const LEAST_GAIN: f32 = 1e-3;
/// The readout has room for about so many.
const MAX_BRANCHES: usize = 20_000;

/// The projects that come first are sure of their place, and in each the branches that ran most.
fn chosen(projects: &[Branches]) -> Vec<CountedBranch> {
    let hottest_first = |project: &Branches| {
        let mut branches = counted_in(project);
        branches.sort_by(|a, b| b.total().total_cmp(&a.total()));
        branches
    };
    projects.iter().flat_map(hottest_first).take(MAX_BRANCHES).collect()
}

/// `None` unless it fits the branches better than `current` does.
pub fn improve(current: &BranchReadout, projects: &[Branches]) -> Result<Option<(BranchReadout, Scores)>> {
    let branches = chosen(projects);
    let fitted = fit(&Model::shipped()?.branches, &Vec::from_iter(&branches), &SCHEDULE)?;
    let scores = Scores { before: current.brier(&branches), after: fitted.brier(&branches) };
    Ok((fitted.is_sound() && scores.after < scores.before - LEAST_GAIN).then_some((fitted, scores)))
}
