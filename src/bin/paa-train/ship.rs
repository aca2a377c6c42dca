//! Trains the shipped model from a store for each project, and scores it on projects left out.

use crate::calibrate::Scaling;
use crate::fit::{Pool, Schedule, fit};
use crate::incremental::HELD_OUT_ONE_IN;
use anyhow::{Context, Result, ensure};
use paa_cc::cli::output;
use paa_cc::format::Document;
use paa_cc::graph::features;
use paa_cc::graph::{Graph, Query, QueryKind};
use paa_cc::model::examples::{self, Example, Examples};
use paa_cc::model::scores::{Guess, best_constant_brier, brier, calibration_error, guesses};
use paa_cc::model::{Model, Shape};
use paa_cc::store::Store;
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

const SHAPE: Shape = Shape { width: 32, steps: 6 };
const REFERENCE_FUNCTIONS: usize = 600;
const FOLDS: usize = 3;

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
    #[arg(long, default_value_t = 1600)]
    steps: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn examples_in(folder: &Path) -> Result<Vec<Example>> {
    let store = Store::at(folder);
    let counts = store.origins()?.total();
    let mut examples = Vec::new();
    for (function, kind) in examples::measured_functions(&counts).into_keys() {
        if let Some(graph) = store.graph(function, kind)? {
            let labels = examples::tallies(function, &graph, &counts);
            examples.extend(Example::new(function, graph, &labels));
        }
    }
    ensure!(!examples.is_empty(), "{} holds no measured function", folder.display());
    Ok(examples)
}

fn examples_in_each(folders: &[PathBuf]) -> Result<Vec<Vec<Example>>> {
    folders.iter().map(|folder| examples_in(folder)).collect()
}

fn of_kind(examples: &[Example], kind: QueryKind) -> Vec<&Example> {
    examples.iter().filter(|example| example.graph.queries[0].kind == kind).collect()
}

/// More steps, or less dropout, learn the training projects by heart and score worse on others.
fn train(real: &[Example], generated: &[Example], options: &Options) -> Result<Model> {
    // Range pairs decide every guard but are the rarer kind, so they get most of each batch.
    let pools = [
        (real, QueryKind::Range, 1400),
        (generated, QueryKind::Range, 250),
        (real, QueryKind::Pointer, 400),
        (generated, QueryKind::Pointer, 100),
    ];
    let pools = pools.map(|(examples, kind, nodes)| Pool { examples: of_kind(examples, kind), nodes });
    let schedule = Schedule { steps: options.steps, learning_rate: 3e-3, dropout: 0.6, seed: options.seed };
    fit(&Model::untrained(SHAPE, options.seed), &pools, &schedule)
}

/// For each project's range pairs, the answers of a network that was trained without that project.
fn guesses_out_of_fold(
    projects: &[Vec<Example>],
    generated: &[Example],
    options: &Options,
) -> Result<Vec<Guess>> {
    let mut all = Vec::new();
    for fold in 0..FOLDS {
        let part = |inside: bool| -> Vec<Example> {
            let chosen = projects.iter().enumerate().filter(|(index, _)| (index % FOLDS == fold) == inside);
            chosen.flat_map(|(_, project)| project.clone()).collect()
        };
        let model = train(&part(false), generated, options)?;
        all.extend(guesses(of_kind(&part(true), QueryKind::Range), |example| model.predict(&example.graph)));
    }
    Ok(all)
}

pub fn run(options: &Options) -> Result<()> {
    let mut generated = examples_in(&options.generated)?;
    fastrand::Rng::with_seed(options.seed).shuffle(&mut generated);
    let reference = generated[..generated.len().min(REFERENCE_FUNCTIONS)].to_vec();
    generated.retain(|example| !example.is_held_out(HELD_OUT_ONE_IN));
    let (projects, mut left_out) =
        (examples_in_each(&options.projects)?, examples_in_each(&options.left_out)?);
    let real = projects.concat();
    // Projects share vendored and inline code.
    let known: BTreeSet<_> = real.iter().chain(&generated).map(|example| example.function).collect();
    left_out.iter_mut().for_each(|project| project.retain(|example| !known.contains(&example.function)));

    let unfamiliar = guesses_out_of_fold(&projects, &generated, options)?;
    let scaling = Scaling::fit(&unfamiliar);
    let mut model = train(&real, &generated, options)?;
    scaling.apply(&mut model);
    let reference = Examples { schema: features::SCHEMA, examples: reference };
    for (path, bytes) in [(&options.model, model.encode()), (&options.reference, reference.encode())] {
        if let Some(path) = path {
            std::fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    let is_range: Chosen = &|query| query.kind == QueryKind::Range;
    let each = options.left_out.iter().zip(&left_out).map(|(folder, project)| {
        (folder.file_name().unwrap_or_default().to_string_lossy(), score(&model, &real, project, is_range))
    });
    let (all, scaled): (_, Vec<Guess>) =
        (left_out.concat(), unfamiliar.iter().map(|&guess| scaling.of(guess)).collect());
    output::print_json(&json!({
        "pointer": score(&model, &real, &all, &|query| query.kind == QueryKind::Pointer),
        "range": score(&model, &real, &all, is_range),
        "range_in_guards": score(&model, &real, &all, &|query| is_range(query) && !query.tally.is_surveyed()),
        "range_by_project": each.collect::<BTreeMap<_, _>>(),
        "scaling": scaling,
        // Settings are chosen by this, so that the projects left out stay unseen.
        "out_of_fold": {
            "queries": scaled.len(),
            "network": summary(&scaled),
            "best_constant_brier": best_constant_brier(&scaled),
        },
    }))
}

fn summary(guesses: &[Guess]) -> serde_json::Value {
    json!({ "brier": brier(guesses), "calibration_error": calibration_error(guesses) })
}

type Chosen<'a> = &'a dyn Fn(&Query) -> bool;

/// The network beside simple rules, whose only numbers come from the real training projects.
fn score(model: &Model, taught: &[Example], left_out: &[Example], chosen: Chosen) -> serde_json::Value {
    let by_graph = |examples: &[Example], predict: &dyn Fn(&Graph) -> Vec<f32>| -> Vec<Guess> {
        let examples = || examples.iter().filter(|example| example.graph.queries.iter().any(chosen));
        let all = guesses(examples(), |example| predict(&example.graph));
        let queries = examples().flat_map(|example| &example.graph.queries);
        all.into_iter().zip(queries).filter(|(_, query)| chosen(query)).map(|(guess, _)| guess).collect()
    };
    let by_rule = |examples, rule: &dyn Fn(&Query) -> f32| {
        by_graph(examples, &|graph| graph.queries.iter().map(rule).collect())
    };
    let same_base = |query: &Query| f32::from(query.kinship.is_same_base());
    let rate = |guesses: &[Guess]| {
        guesses.iter().map(|guess| guess.measured).sum::<f32>() / guesses.len().max(1) as f32
    };
    let known = by_rule(taught, &same_base);
    let (same, other): (Vec<Guess>, Vec<Guess>) = known.iter().partition(|guess| guess.predicted > 0.0);
    let [overall, if_same, otherwise] = [&known, &same, &other].map(|guesses| rate(guesses));

    let network = by_graph(left_out, &|graph| model.predict(graph));
    json!({
        "trained_on": known.len(),
        "queries": network.len(),
        "overlap_rate": rate(&network),
        "network": summary(&network),
        "constant_from_training": summary(&by_rule(left_out, &|_| overall)),
        "best_constant_brier": best_constant_brier(&network),
        "same_base_means_overlap": summary(&by_rule(left_out, &same_base)),
        "same_base_with_rates": summary(&by_rule(left_out, &|query| if same_base(query) > 0.0 { if_same } else { otherwise })),
    })
}
