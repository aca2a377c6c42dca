//! One run of `paa tune` with `propagation: shipped`.

use crate::architecture;
use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use paa_cc::graph::features::SCHEMA;
use paa_cc::model::Model;
use paa_cc::model::examples::Example;
use paa_cc::research::Weights;
use paa_cc::research::dataset::program::Program;
use paa_cc::research::experiment::evaluation::HeldOutSet;
use paa_cc::research::experiment::run::{Epoch, Run};
use paa_cc::research::experiment::settings::Settings;
use paa_cc::store::extract::LabelledGraph;

/// The accuracy in training is taken from so many functions.
const SCORED_FUNCTIONS: usize = 300;

/// It learns all that `taught` holds. The graphs are those that have the task's question.
pub fn train(
    settings: &Settings,
    taught: &[&Program],
    [training, validation]: [&[&LabelledGraph]; 2],
    split: u64,
    progress: &ProgressBar,
) -> Result<Run> {
    let functions = taught.iter().flat_map(|program| program.functions());
    let examples: Vec<Example> = functions
        .flat_map(|function| function.graphs.iter().map(move |labelled| (function.id, labelled)))
        .filter_map(|(id, labelled)| Example::new(id, labelled.graph.clone(), &labelled.tallies))
        .collect();
    let mut run = Run {
        schema: SCHEMA,
        settings: settings.clone(),
        split,
        columns: vec![0; settings.node_categories()],
        class_counts: settings.task.class_counts(training),
        epochs: Vec::new(),
        weights: Weights::default(),
    };
    let (class_counts, class_weights) = (run.class_counts.clone(), run.class_weights());
    let after_epoch = |train_loss: f64, model: &Model| {
        progress.inc(1);
        let names = model.shape.tensors().map(|(name, ..)| name.to_owned());
        let weights = Weights(names.into_iter().zip(model.tensors.clone()).collect());
        if !weights.are_finite() {
            return;
        }
        let [taught, held_out] =
            [&training[..training.len().min(SCORED_FUNCTIONS)], validation].map(|graphs| {
                let set = HeldOutSet {
                    task: settings.task,
                    graphs,
                    training_counts: &class_counts,
                    class_weights: &class_weights,
                };
                set.metrics(set.answers_of(model))
            });
        run.epochs.push(Epoch {
            train_loss,
            train_accuracy: taught.accuracy,
            validation_loss: held_out.loss.unwrap_or(f64::INFINITY),
            validation_accuracy: held_out.accuracy,
        });
        if run.best_epoch().0 == run.epochs.len() {
            run.weights = weights;
        }
    };
    architecture::train(settings, &examples.iter().collect::<Vec<_>>(), &[], after_epoch)?;
    ensure!(!run.epochs.is_empty(), "training diverged in its first epoch; lower `learning_rate`");
    Ok(run)
}
