//! Trains the shipped model from a store for each project, and scores it on projects left out.

use crate::fit::{Pool, Schedule, fit};
use crate::incremental::HELD_OUT_ONE_IN;
use anyhow::{Context, Result, ensure};
use paa_cc::cli::output;
use paa_cc::dataset::scores::{Guess, brier, calibration_error, guesses};
use paa_cc::dataset::{self, Example, Examples};
use paa_cc::graph::features::{self, Kinship};
use paa_cc::graph::{Query, QueryKind};
use paa_cc::model::{Model, Shape};
use paa_cc::store::Store;
use paa_cc::store::envelope::Document;
use serde_json::json;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const SHAPE: Shape = Shape { width: 32, steps: 6 };
const REFERENCE_FUNCTIONS: usize = 600;

#[derive(clap::Args)]
pub struct Options {
    /// The store of the generated programs
    #[arg(long)]
    generated: PathBuf,
    /// Stores of real projects to train on
    #[arg(long, num_args = 0..)]
    projects: Vec<PathBuf>,
    /// Stores of projects to score on, and never train on
    #[arg(long, num_args = 0..)]
    left_out: Vec<PathBuf>,
    /// Where to write the weights
    #[arg(long)]
    model: Option<PathBuf>,
    /// Where to write the reference set, a sample of the generated programs
    #[arg(long)]
    reference: Option<PathBuf>,
    #[arg(long, default_value_t = 3000)]
    steps: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn examples_in(folder: &Path) -> Result<Vec<Example>> {
    let store = Store::at(folder);
    let counts = store.origins()?.total();
    let mut examples = Vec::new();
    for (function, kind) in dataset::measured_functions(&counts).into_keys() {
        if let Some(graph) = store.graph(function, kind)? {
            let labels = dataset::tallies(function, &graph, &counts);
            examples.extend(Example::new(function, graph, &labels));
        }
    }
    ensure!(!examples.is_empty(), "{} holds no measured function", folder.display());
    Ok(examples)
}

fn examples_in_all(folders: &[PathBuf]) -> Result<Vec<Example>> {
    Ok(folders.iter().map(|folder| examples_in(folder)).collect::<Result<Vec<_>>>()?.concat())
}

fn of_kind(examples: &[Example], kind: QueryKind) -> Vec<&Example> {
    examples.iter().filter(|example| example.graph.queries[0].kind == kind).collect()
}

pub fn run(options: &Options) -> Result<()> {
    let mut generated = examples_in(&options.generated)?;
    fastrand::Rng::with_seed(options.seed).shuffle(&mut generated);
    let reference = generated[..generated.len().min(REFERENCE_FUNCTIONS)].to_vec();
    generated.retain(|example| !example.is_held_out(HELD_OUT_ONE_IN));
    let (real, mut left_out) = (examples_in_all(&options.projects)?, examples_in_all(&options.left_out)?);
    // Projects share vendored and inline code.
    let known: BTreeSet<_> = real.iter().chain(&generated).map(|example| example.function).collect();
    left_out.retain(|example| !known.contains(&example.function));

    // Range pairs decide every guard but are the rarer kind, so they get most of each batch.
    let pools = [
        (&real, QueryKind::Range, 700),
        (&generated, QueryKind::Range, 900),
        (&real, QueryKind::Pointer, 600),
        (&generated, QueryKind::Pointer, 200),
    ];
    let pools = pools.map(|(examples, kind, nodes)| Pool { examples: of_kind(examples, kind), nodes });
    let schedule = Schedule { steps: options.steps, learning_rate: 3e-3, dropout: 0.3, seed: options.seed };
    let model = fit(&Model::untrained(SHAPE, options.seed), &pools, &schedule)?;
    let reference = Examples { schema: features::SCHEMA, examples: reference };
    for (path, bytes) in [(&options.model, model.encode()), (&options.reference, reference.encode())] {
        if let Some(path) = path {
            std::fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    let scores = QueryKind::ALL.map(|kind| {
        (kind.name().to_owned(), score(&model, &of_kind(&real, kind), &of_kind(&left_out, kind)))
    });
    output::print_json(&serde_json::Map::from_iter(scores))
}

/// The network beside simple rules, whose only numbers come from the real training projects.
fn score(model: &Model, taught: &[&Example], left_out: &[&Example]) -> serde_json::Value {
    let rate = |examples: &[&Example], chosen: &dyn Fn(&Query) -> bool| {
        let labels = examples
            .iter()
            .flat_map(|example| example.graph.queries.iter().zip(&example.labels))
            .filter(|(query, _)| chosen(query));
        let measured: Vec<f32> = labels.filter_map(|(_, label)| label.probability()).collect();
        measured.iter().sum::<f32>() / measured.len().max(1) as f32
    };
    let by_rule = |rule: &dyn Fn(&Query) -> f32| {
        guesses(left_out.iter().copied(), |example| example.graph.queries.iter().map(rule).collect())
    };
    let summary = |guesses: &[Guess]| json!({ "brier": brier(guesses), "calibration_error": calibration_error(guesses) });
    let network = guesses(left_out.iter().copied(), |example| model.predict(&example.graph));
    let (taught_rate, own_rate) = (rate(taught, &|_| true), rate(left_out, &|_| true));
    json!({
        "functions": left_out.len(),
        "queries": network.len(),
        "overlap_rate": own_rate,
        "network": summary(&network),
        "constant_from_training": summary(&by_rule(&|_| taught_rate)),
        "best_constant": summary(&by_rule(&|_| own_rate)),
        "same_base_means_overlap": summary(&by_rule(&|query| f32::from(query.kinship == Kinship::SameBase))),
    })
}
