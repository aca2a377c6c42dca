//! Trains the shipped model from a store for each project, and scores it on projects left out.

use crate::architecture;
use crate::baselines::{self, Scored};
use crate::calibrate::{Scaling, log_odds};
use crate::incremental::HELD_OUT_ONE_IN;
use anyhow::{Context, Result, ensure};
use paa_cc::cli::output;
use paa_cc::format::Document;
use paa_cc::graph::hints::Topic;
use paa_cc::graph::{Graph, Query, Question, features};
use paa_cc::ir::FunctionId;
use paa_cc::model::examples::{Example, Examples};
use paa_cc::model::scores::{self, Guess, best_constant_brier, brier};
use paa_cc::model::{Model, Shape, labels};
use paa_cc::profile::Tally;
use paa_cc::research::experiment::grid;
use paa_cc::research::experiment::settings::{Propagation, Settings};
use paa_cc::store::Store;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::path::PathBuf;

const REFERENCE_FUNCTIONS: usize = 600;
const FOLDS: usize = 3;

#[derive(clap::Args)]
pub struct Options {
    /// The settings to try. Those that do best on projects that they were not trained on are used
    #[arg(long)]
    grid: PathBuf,
    /// The store of the generated programs
    #[arg(long)]
    generated: PathBuf,
    /// Stores of real projects to train on
    #[arg(long, num_args = 1.., required = true)]
    projects: Vec<PathBuf>,
    /// Stores of projects to score on, and never train on. Without them, it only tries the settings
    #[arg(long, num_args = 0..)]
    left_out: Vec<PathBuf>,
    /// Where to write the weights
    #[arg(long)]
    model: Option<PathBuf>,
    /// Where to write the reference set, a sample of the generated programs
    #[arg(long)]
    reference: Option<PathBuf>,
    /// Where to write weights that answer each question with its rate in training
    #[arg(long)]
    constants: Option<PathBuf>,
}

/// A function's graph, with a label for each query.
pub type Labelled = (FunctionId, Graph, Vec<Tally>);

/// How one choice of settings did on projects that it had not seen.
struct Trial {
    settings: Settings,
    scalings: [Scaling; Question::ALL.len()],
    /// The mean, over the plan's questions, of the Brier score over a constant's.
    error: f32,
    scores: Value,
}

pub fn labelled_in(store: &Store) -> Result<Vec<Labelled>> {
    let (counts, mut found) = (store.origins()?.total(), Vec::new());
    for (function, kind) in labels::measured_functions(&counts).into_keys() {
        if let Some(graph) = store.graph(function, kind)? {
            let labels = labels::tallies(function, &graph, &counts);
            found.push((function, graph, labels));
        }
    }
    Ok(found)
}

/// Projects share vendored and inline code, so a function that is `known` already is left out.
fn examples_in_each(folders: &[PathBuf], known: &mut BTreeSet<FunctionId>) -> Result<Vec<Vec<Example>>> {
    let of_project = |folder: &PathBuf| {
        let labelled = labelled_in(&Store::at(folder))?;
        ensure!(!labelled.is_empty(), "{} holds no measured function", folder.display());
        let new = labelled.into_iter().filter(|own| !known.contains(&own.0));
        let examples: Vec<Example> =
            new.filter_map(|(id, graph, labels)| Example::new(id, graph, &labels)).collect();
        known.extend(examples.iter().map(|example| example.function));
        Ok(examples)
    };
    folders.iter().map(of_project).collect()
}

/// A generated kernel shows how accesses overlap and what a call settles, but not what real programs spend their time on. So its
/// other labels are dropped, or with a `teacher` are that model's answers, which keep retraining near them.
fn of_generated((function, graph, measured): &Labelled, teacher: Option<&Model>) -> Option<Example> {
    const SAMPLES: u32 = 1000;
    let (mut labels, answers) = (measured.clone(), teacher.map(|model| model.predict(graph)));
    let is_settled = |query: &Query| match query.question {
        Question::Pointer | Question::Range => true,
        Question::Equal => query.hints.iter().any(|hint| hint.is_about(Topic::PassedKinship)),
        Question::Long => query.hints.iter().any(|hint| hint.is_about(Topic::PassedBoundSize)),
        Question::Hot | Question::Rare => false,
    };
    for (index, _) in graph.queries.iter().enumerate().filter(|(_, query)| !is_settled(query)) {
        let taught = |answers: &Vec<f32>| Tally {
            overlapped: (answers[index] * SAMPLES as f32) as u32,
            samples: SAMPLES,
        };
        labels[index] = answers.as_ref().map(taught).unwrap_or_default();
    }
    Example::new(*function, graph.clone(), &labels)
}

fn only<'a>(scored: &[Scored<'a>], is_chosen: impl Fn(&Query) -> bool) -> Vec<Scored<'a>> {
    scored.iter().copied().filter(|(query, _)| is_chosen(query)).collect()
}

fn compare_each(taught: &[Scored], judged: &[Scored]) -> Value {
    let compare = |question, is_chosen: &dyn Fn(&Query) -> bool| {
        baselines::compare(question, &only(taught, is_chosen), &only(judged, is_chosen))
    };
    let mut all = json!({
        "range_in_guards": compare(Question::Range, &Query::is_guarded_pair),
        // Where two ranges meet only if the accesses do.
        "range_exact": compare(Question::Range, &|query| [1, 3].iter().any(|&own| query.hints.contains(&Topic::Exactness.is(own)))),
    });
    for question in Question::ALL {
        all[question.name()] = compare(question, &|query| query.question == question);
    }
    all
}

fn try_out(settings: Settings, projects: &[Vec<Example>], generated: &[&Example]) -> Result<Trial> {
    ensure!(
        settings.propagation == Propagation::Shipped,
        "every run of the grid needs `propagation: shipped`"
    );
    let mut unfamiliar: Vec<Scored> = Vec::new();
    for fold in 0..FOLDS {
        let part = |inside: bool| -> Vec<&Example> {
            let chosen = projects.iter().enumerate().filter(|(index, _)| (index % FOLDS == fold) == inside);
            chosen.flat_map(|(_, project)| project).collect()
        };
        let model = architecture::train(&settings, &part(false), generated, |_, _| {})?;
        unfamiliar.extend(scores::guesses(&model, &part(true)));
    }
    let scalings = Question::ALL
        .map(|question| Scaling::fit(&scores::among(&unfamiliar, |query| query.question == question)));
    unfamiliar.iter_mut().for_each(|(query, guess)| *guess = scalings[query.question as usize].of(*guess));
    let relative = |question: &Question| {
        let own: Vec<Guess> =
            scores::among(&unfamiliar, |query| query.question == *question && !query.tally.is_surveyed());
        brier(&own) / best_constant_brier(&own).max(f32::EPSILON)
    };
    let of_the_plan = &Question::ALL[1..];
    let error = of_the_plan.iter().map(relative).sum::<f32>() / of_the_plan.len() as f32;
    Ok(Trial { settings, scalings, error, scores: compare_each(&unfamiliar, &unfamiliar) })
}

fn constants(taught: &[Scored]) -> Model {
    let mut constants = Model::untrained(Shape { width: 1, steps: 0 }, 1);
    constants.tensors.iter_mut().for_each(|tensor| tensor.fill(0.0));
    let rates = Question::ALL.map(|question| {
        baselines::rate(&only(taught, |query| query.question == question && !query.tally.is_surveyed()))
    });
    *constants.tensors.last_mut().expect("a model ends with its output's bias") = rates.map(log_odds).into();
    constants
}

pub fn run(options: &Options) -> Result<()> {
    let mut kernels = labelled_in(&Store::at(&options.generated))?;
    fastrand::Rng::with_seed(1).shuffle(&mut kernels);
    let generated: Vec<Example> = kernels.iter().filter_map(|kernel| of_generated(kernel, None)).collect();
    let generated: Vec<&Example> = generated.iter().filter(|own| !own.is_held_out(HELD_OUT_ONE_IN)).collect();
    let mut known = BTreeSet::new();
    let projects = examples_in_each(&options.projects, &mut known)?;
    let left_out = examples_in_each(&options.left_out, &mut known)?;

    let tried =
        grid::read(&options.grid)?.into_iter().map(|settings| try_out(settings, &projects, &generated));
    let trials: Vec<Trial> = tried.collect::<Result<_>>()?;
    let all_settings: Vec<&Settings> = trials.iter().map(|trial| &trial.settings).collect();
    let described = trials.iter().map(|trial| {
        json!({ "settings": trial.settings.label(&all_settings), "error": trial.error, "scores": trial.scores })
    });
    let mut result = json!({ "out_of_fold": described.collect::<Vec<_>>() });
    if let Some(best) =
        trials.iter().min_by(|a, b| a.error.total_cmp(&b.error)).filter(|_| !left_out.is_empty())
    {
        let real: Vec<&Example> = projects.iter().flatten().collect();
        let mut model = architecture::train(&best.settings, &real, &generated, |_, _| {})?;
        Question::ALL
            .into_iter()
            .zip(best.scalings)
            .for_each(|(question, own)| own.apply(&mut model, question));
        let taught = scores::guesses(&model, &real);
        result["left_out"] =
            compare_each(&taught, &scores::guesses(&model, &left_out.iter().flatten().collect::<Vec<_>>()));

        let examples = kernels.iter().filter_map(|kernel| of_generated(kernel, Some(&model)));
        let reference =
            Examples { schema: features::SCHEMA, examples: examples.take(REFERENCE_FUNCTIONS).collect() };
        for (path, bytes) in [
            (&options.model, model.encode()),
            (&options.reference, reference.encode()),
            (&options.constants, constants(&taught).encode()),
        ] {
            if let Some(path) = path {
                std::fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
            }
        }
    }
    output::print_json(&result)
}
