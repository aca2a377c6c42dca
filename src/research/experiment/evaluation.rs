//! Scores a model on one part of a dataset, beside the baselines.

use super::metrics::{Confusion, Metrics, Scores};
use super::run::Epoch;
use super::task::{Task, class_of};
use crate::graph::PathRelation;
use crate::model::Model;
use crate::model::scores::{self, Guess};
use crate::store::extract::LabelledGraph;
use serde::Serialize;
use std::fmt;

/// What a model says to one query.
pub struct Answer {
    pub class: usize,
    /// The chance that it gives to each class.
    pub chances: Vec<f32>,
    /// Its calibrated probability of overlap.
    pub probability: f32,
}

/// The queries to score on, and what the baselines may know.
pub struct HeldOutSet<'a> {
    pub task: Task,
    pub graphs: &'a [&'a LabelledGraph],
    pub training_counts: &'a [u64],
    pub class_weights: &'a [f32],
}

#[derive(Serialize)]
pub struct Evaluation {
    pub model: String,
    pub task: Task,
    pub part: &'static str,
    pub queries: u64,
    #[serde(flatten)]
    pub metrics: Metrics,
    pub probabilities: Option<Probabilities>,
    pub baselines: Vec<Baseline>,
    pub training: Option<Training>,
    #[serde(skip)]
    pub guesses: Vec<Guess>,
}

#[derive(Serialize)]
pub struct Probabilities {
    pub brier: f32,
    pub calibration_error: f32,
    /// Of always guessing this part's own mean.
    pub constant_brier: f32,
}

#[derive(Serialize)]
pub struct Baseline {
    pub name: &'static str,
    #[serde(flatten)]
    pub metrics: Metrics,
}

/// Of the median run among those that differ only in their seed.
#[derive(Serialize)]
pub struct Training {
    pub file: String,
    pub seed: u64,
    pub best_epoch: usize,
    pub validation_loss: f64,
    pub validation_accuracy: f64,
    pub validation_accuracy_of_each_seed: Vec<f64>,
    #[serde(skip)]
    pub epochs: Vec<Epoch>,
}

impl Answer {
    /// From a model that gives one probability.
    pub fn of_probability(probability: f32) -> Self {
        let mut chances = vec![0.0; class_of(1.0) + 1];
        (chances[0], chances[class_of(1.0)]) = (1.0 - probability, probability);
        Answer { class: class_of(probability.round()), chances, probability }
    }
}

impl HeldOutSet<'_> {
    pub fn answers_of(&self, model: &Model) -> impl Iterator<Item = Answer> {
        self.graphs.iter().flat_map(move |labelled| {
            let probabilities = model.predict(&labelled.graph);
            self.task.labels(labelled).map(move |(query, _)| Answer::of_probability(probabilities[query]))
        })
    }

    pub fn metrics(&self, answers: impl Iterator<Item = Answer>) -> Metrics {
        let mut confusion = Confusion::new(self.class_weights);
        for ((.., class), answer) in self.labels().zip(answers) {
            confusion.add(class, answer.class, answer.chances[class].max(f32::MIN_POSITIVE).into());
        }
        confusion.metrics(self.task.class_names())
    }

    /// `answers` follow the order of the graphs and of their labels.
    pub fn score(
        &self,
        model: String,
        part: &'static str,
        answers: impl Iterator<Item = Answer>,
    ) -> Evaluation {
        let mut guesses = Vec::new();
        let metrics = self.metrics(self.labels().zip(answers).map(|((labelled, query, _), answer)| {
            let measured = labelled.tallies[query].probability().filter(|_| self.task != Task::Conventional);
            guesses.extend(measured.map(|measured| Guess { predicted: answer.probability, measured }));
            answer
        }));
        let probabilities = (!guesses.is_empty()).then(|| Probabilities {
            brier: scores::brier(&guesses),
            calibration_error: scores::calibration_error(&guesses),
            constant_brier: scores::best_constant_brier(&guesses),
        });
        Evaluation {
            model,
            task: self.task,
            part,
            queries: self.labels().count() as u64,
            metrics,
            probabilities,
            baselines: self.baselines(),
            training: None,
            guesses,
        }
    }

    fn labels(&self) -> impl Iterator<Item = (&LabelledGraph, usize, usize)> {
        self.graphs.iter().flat_map(|&labelled| {
            self.task.labels(labelled).map(move |(query, class)| (labelled, query, class))
        })
    }

    fn baselines(&self) -> Vec<Baseline> {
        let (classes, counts) = (self.task.classes(), self.training_counts);
        let (total, queries) =
            (counts.iter().sum::<u64>().max(1) as f64, self.task.class_counts(self.graphs));
        let commonest = (0..classes).max_by_key(|&class| counts[class]).unwrap_or(0);
        let guessing = |chance: &dyn Fn(usize) -> f64| {
            Confusion::of_guessing(
                self.class_weights,
                &queries,
                &(0..classes).map(chance).collect::<Vec<_>>(),
            )
        };
        let mut all = vec![
            ("uniform", guessing(&|_| 1.0 / classes as f64)),
            ("label_distribution", guessing(&|class| counts[class] as f64 / total)),
            ("majority", guessing(&|class| f64::from(class == commonest))),
        ];
        if matches!(self.task, Task::Probabilistic | Task::Range) {
            all.push((
                "same_base",
                self.by_rule(|labelled, query| labelled.graph.queries[query].kinship.is_same_base()),
            ));
            if self.graphs.iter().all(|labelled| !labelled.facts.is_empty()) {
                all.push((
                    "same_path",
                    self.by_rule(|labelled, query| labelled.facts[query].paths == PathRelation::Overlapping),
                ));
            }
        }
        let names = self.task.class_names();
        all.into_iter()
            .map(|(name, confusion)| Baseline { name, metrics: confusion.metrics(names) })
            .collect()
    }

    fn by_rule(&self, overlaps: impl Fn(&LabelledGraph, usize) -> bool) -> Confusion {
        let mut confusion = Confusion::new(self.class_weights);
        for (labelled, query, class) in self.labels() {
            let answer = class_of(overlaps(labelled, query).into());
            confusion.add(class, answer, f64::from(answer == class));
        }
        confusion
    }
}

impl fmt::Display for Scores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3} {:.3} {:.3}", self.precision, self.recall, self.f1)
    }
}

impl fmt::Display for Evaluation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {} queries of {}", self.model, self.queries, self.part)?;
        if let Some(training) = &self.training {
            let each: Vec<String> =
                training.validation_accuracy_of_each_seed.iter().map(|own| format!("{own:.3}")).collect();
            writeln!(
                f,
                "  seed {}, epoch {}: validation loss {:.3}, accuracy {:.3} (of each seed: {})",
                training.seed,
                training.best_epoch,
                training.validation_loss,
                training.validation_accuracy,
                each.join(" ")
            )?;
        }
        writeln!(f, "  {:<18}   loss accuracy  macro P, R, F1     weighted P, R, F1", "")?;
        let baselines = self.baselines.iter().map(|baseline| (baseline.name, &baseline.metrics));
        for (name, Metrics { loss, accuracy, macro_average, weighted, .. }) in
            [("model", &self.metrics)].into_iter().chain(baselines)
        {
            let loss = loss.map_or("-".into(), |loss| format!("{loss:.3}"));
            writeln!(f, "  {name:<18} {loss:>6} {accuracy:>8.3}  {macro_average}  {weighted}")?;
        }
        writeln!(f, "  class     queries  P, R, F1")?;
        for class in &self.metrics.classes {
            writeln!(f, "  {:<7} {:>9}  {}", class.class, class.queries, class.scores)?;
        }
        self.probabilities.iter().try_for_each(|Probabilities { brier, calibration_error, constant_brier }| {
            writeln!(f, "  Brier score {brier:.4} (a constant: {constant_brier:.4}), calibration error {calibration_error:.4}")
        })
    }
}
