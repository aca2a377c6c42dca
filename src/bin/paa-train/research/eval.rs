//! `paa eval --runs`: scores the median run of each setting.

use super::network::Network;
use super::training::{answers, encode};
use crate::variables;
use anyhow::{Context, Result, ensure};
use paa_cc::cli::eval::Options;
use paa_cc::research::dataset::folder::Dataset;
use paa_cc::research::dataset::split::Split;
use paa_cc::research::experiment::evaluation::{HeldOutSet, Training};
use paa_cc::research::experiment::run::Seeds;
use paa_cc::research::experiment::settings::Propagation;

pub fn run(options: &Options, json: bool) -> Result<()> {
    let groups = Seeds::read(options.runs.as_ref().context("--runs is missing")?)?;
    let programs = Dataset::open(&options.dataset)?.programs()?;
    let split = Split::of(&programs);
    let mut evaluations = Vec::new();
    for (group, label) in groups.iter().zip(Seeds::labels(&groups)) {
        let (file, run) = group.median();
        ensure!(
            options.whole || run.split == split.digest,
            "{} was trained on other programs, so this dataset's parts may hold what it has seen; --whole scores on all of it",
            file.display()
        );
        let (task, damaged) = (run.settings.task, || format!("{} is damaged", file.display()));
        let (graphs, class_weights) =
            (task.graphs(&options.programs(&split, &programs)), run.class_weights());
        if graphs.is_empty() {
            continue;
        }
        let held_out = HeldOutSet {
            task,
            graphs: &graphs,
            training_counts: &run.class_counts,
            class_weights: &class_weights,
        };
        let mut evaluation = if run.settings.propagation == Propagation::Shipped {
            held_out.score(
                label,
                options.part_name(),
                held_out.answers_of(&run.model().with_context(damaged)?),
            )
        } else {
            let network = Network::new(&run.settings, &run.columns);
            variables::load(&network.variables, &run.weights).with_context(damaged)?;
            held_out.score(
                label,
                options.part_name(),
                answers(&network, &encode(&graphs, run), &class_weights),
            )
        };
        let (best_epoch, best) = run.best_epoch();
        evaluation.training = Some(Training {
            file: file.display().to_string(),
            seed: run.settings.seed,
            best_epoch,
            validation_loss: best.validation_loss,
            validation_accuracy: best.validation_accuracy,
            validation_accuracy_of_each_seed: group
                .0
                .iter()
                .map(|(_, own)| own.best_epoch().1.validation_accuracy)
                .collect(),
            epochs: run.epochs.clone(),
        });
        evaluations.push(evaluation);
    }
    options.show(&evaluations, json)
}
