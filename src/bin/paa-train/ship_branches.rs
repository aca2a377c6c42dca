//! Trains the shipped model's answers on branches, from a store for each project.

use crate::branches::{Schedule, counted_in, fit};
use anyhow::{Context, Result, ensure};
use paa_cc::cli::output;
use paa_cc::format::Document;
use paa_cc::model::Model;
use paa_cc::model::branches::{BranchReadout, CountedBranch};
use paa_cc::store::Store;
use serde_json::json;
use std::path::PathBuf;

/// Names mean little in another project, so they are held near nothing.
const SCHEDULE: Schedule = Schedule { epochs: 10, general_pull: 10.0, particular_pull: 200.0 };
const FOLDS: usize = 3;
/// So that no large project outweighs the others.
const MAX_BRANCHES_OF_A_PROJECT: usize = 2000;

#[derive(clap::Args)]
pub struct Options {
    /// Stores of projects that were profiled with PAA_PGO=1
    #[arg(long, num_args = 1.., required = true)]
    projects: Vec<PathBuf>,
    /// The model to put the weights in. Without it, they are only scored
    #[arg(long)]
    model: Option<PathBuf>,
}

fn sample_of(folder: &PathBuf) -> Result<Vec<CountedBranch>> {
    let mut branches = counted_in(&Store::at(folder).origins()?.total().branches);
    ensure!(!branches.is_empty(), "{} holds no branch counts", folder.display());
    fastrand::Rng::with_seed(1).shuffle(&mut branches);
    branches.truncate(MAX_BRANCHES_OF_A_PROJECT);
    Ok(branches)
}

pub fn run(options: &Options) -> Result<()> {
    let projects: Vec<Vec<CountedBranch>> = options.projects.iter().map(sample_of).collect::<Result<_>>()?;
    let (all, untrained) = (Vec::from_iter(projects.iter().flatten()), BranchReadout::untrained());
    let mut error = 0.0;
    for fold in 0..FOLDS {
        let part = |inside: bool| -> Vec<&CountedBranch> {
            let chosen = projects.iter().enumerate().filter(|(index, _)| (index % FOLDS == fold) == inside);
            chosen.flat_map(|(_, project)| project).collect()
        };
        error += fit(&untrained, &part(false), &SCHEDULE)?.brier(part(true)) * part(true).len() as f32;
    }
    if let Some(path) = &options.model {
        let model = Model { branches: fit(&untrained, &all, &SCHEDULE)?, ..Model::read(path)? };
        std::fs::write(path, model.encode()).with_context(|| format!("cannot write {}", path.display()))?;
    }
    let (out_of_fold, llvm) = (error / all.len() as f32, untrained.brier(all.iter().copied()));
    output::print_json(&json!({ "branches": all.len(), "out_of_fold": out_of_fold, "llvm": llvm }))
}
