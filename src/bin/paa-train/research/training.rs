//! One run: Adam on a class-weighted loss, keeping the epoch with the lowest validation loss.

use super::batch::{Asked, pieces};
use super::encoding::{self, Encoded, Question};
use super::network::Network;
use crate::variables::{self, indices};
use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use paa_cc::graph::features::SCHEMA;
use paa_cc::research::experiment::evaluation::{Answer, HeldOutSet};
use paa_cc::research::experiment::run::{Epoch, Run};
use paa_cc::research::experiment::settings::Settings;
use paa_cc::research::experiment::task::{Task, probability_of};
use paa_cc::store::extract::LabelledGraph;
use tch::nn::{self, OptimizerConfig};
use tch::{Kind, Tensor};

const MAX_GRADIENT_NORM: f64 = 1.0;

/// Sums over the questions of an epoch, each standing for those of its function that were not asked.
#[derive(Default)]
struct Totals {
    loss: f64,
    weight: f64,
    right: f64,
    questions: f64,
}

struct Trainer<'a> {
    settings: &'a Settings,
    class_weights: Vec<f32>,
    network: Network,
    optimiser: nn::Optimizer,
    random: fastrand::Rng,
}

pub fn train(
    settings: &Settings,
    [training, validation]: [&[&LabelledGraph]; 2],
    split: u64,
    progress: &ProgressBar,
) -> Result<Run> {
    tch::manual_seed(settings.seed as i64);
    let mut run = Run {
        schema: SCHEMA,
        settings: settings.clone(),
        split,
        columns: encoding::columns(training, settings),
        class_counts: settings.task.class_counts(training),
        epochs: Vec::new(),
        weights: Default::default(),
    };
    let network = Network::new(settings, &run.columns);
    let optimiser = nn::Adam { wd: settings.weight_decay, ..Default::default() }
        .build(&network.variables, settings.learning_rate)?;
    let random = fastrand::Rng::with_seed(settings.seed);
    let mut trainer = Trainer { settings, class_weights: run.class_weights(), network, optimiser, random };
    let (mut taught, held_out) = (encode(training, &run), encode(validation, &run));
    let batches = taught.len().div_ceil(settings.batch_size);
    for epoch in 0..settings.epochs {
        trainer.random.shuffle(&mut taught);
        let mut totals = Totals::default();
        for (index, batch) in taught.chunks(taught.len().div_ceil(batches)).enumerate() {
            if settings.anneal {
                let share = variables::annealed(epoch * batches + index, settings.epochs * batches);
                trainer.optimiser.set_lr(settings.learning_rate * share);
            }
            trainer.step(batch, &mut totals);
        }
        let validation_set = HeldOutSet {
            task: settings.task,
            graphs: validation,
            training_counts: &run.class_counts,
            class_weights: &trainer.class_weights,
        };
        let scores = validation_set.metrics(answers(&trainer.network, &held_out, &trainer.class_weights));
        let weights = variables::save(&trainer.network.variables)?;
        if !weights.are_finite() {
            break;
        }
        run.epochs.push(Epoch {
            train_loss: totals.loss / totals.weight,
            train_accuracy: totals.right / totals.questions,
            validation_loss: scores.loss.unwrap_or(f64::INFINITY),
            validation_accuracy: scores.accuracy,
        });
        if run.best_epoch().0 == run.epochs.len() {
            run.weights = weights;
        }
        progress.inc(1);
    }
    ensure!(!run.epochs.is_empty(), "training diverged in its first epoch; lower `learning_rate`");
    Ok(run)
}

pub fn encode(graphs: &[&LabelledGraph], run: &Run) -> Vec<Encoded> {
    graphs.iter().map(|labelled| Encoded::of(labelled, &run.settings, &run.columns)).collect()
}

impl Trainer<'_> {
    /// Pairs grow as the square of a function's size, so each step asks only a sample of them.
    fn ask<'g>(&mut self, graph: &'g Encoded) -> Asked<'g> {
        let (all, most) = (&graph.questions, self.settings.queries_per_function);
        (
            graph,
            if all.len() <= most {
                all.clone()
            } else {
                (0..most).map(|_| all[self.random.usize(..all.len())]).collect()
            },
        )
    }

    /// Each question, with how many it stands for and its weight in the loss.
    fn weighed<'q>(&self, graphs: &'q [Asked]) -> impl Iterator<Item = (&'q Question, f32, f32)> {
        let by_samples = self.settings.sample_weights && self.settings.task != Task::Conventional;
        graphs.iter().flat_map(move |(graph, asked)| {
            let stands_for = graph.questions.len() as f32 / asked.len() as f32;
            asked.iter().map(move |question| {
                let certainty = if by_samples { 1.0 - 1.0 / (question.samples as f32 + 1.0) } else { 1.0 };
                (
                    question,
                    stands_for,
                    stands_for * certainty * self.class_weights[usize::from(question.class)],
                )
            })
        })
    }

    fn step(&mut self, batch: &[Encoded], totals: &mut Totals) {
        let graphs: Vec<Asked> = batch.iter().map(|graph| self.ask(graph)).collect();
        let whole: f64 = self.weighed(&graphs).map(|(.., weight)| f64::from(weight)).sum();
        self.optimiser.zero_grad();
        for piece in pieces(&graphs) {
            let classes = indices(self.weighed(piece).map(|(question, ..)| question.class.into()));
            let (counts, weights): (Vec<f32>, Vec<f32>) =
                self.weighed(piece).map(|(_, count, weight)| (count, weight)).unzip();
            let log_chances = self.network.log_chances(piece, true);
            let loss = -log_chances
                .gather(1, &classes.unsqueeze(1), false)
                .squeeze_dim(1)
                .dot(&Tensor::from_slice(&weights));
            (&loss / whole.max(f64::EPSILON)).backward();
            let right = log_chances.argmax(1, false).eq_tensor(&classes).to_kind(Kind::Float);
            totals.loss += loss.double_value(&[]);
            totals.right += right.dot(&Tensor::from_slice(&counts)).double_value(&[]);
            totals.questions += f64::from(counts.iter().sum::<f32>());
        }
        totals.weight += whole;
        if self.settings.anneal {
            self.optimiser.clip_grad_norm(MAX_GRADIENT_NORM);
        }
        self.optimiser.step();
    }
}

/// The answer to every question of the graphs, in order.
pub fn answers(network: &Network, graphs: &[Encoded], class_weights: &[f32]) -> impl Iterator<Item = Answer> {
    let asked: Vec<Asked> = graphs.iter().map(|graph| (graph, graph.questions.clone())).collect();
    let chances_of = |piece| {
        let chances = tch::no_grad(|| network.log_chances(piece, false).exp().flatten(0, -1));
        Vec::<f32>::try_from(chances).expect("the network computes in floats")
    };
    let all: Vec<f32> = pieces(&asked).flat_map(chances_of).collect();
    let classes = class_weights.len();
    (0..all.len() / classes).map(move |row| answer(&all[row * classes..][..classes], class_weights))
}

/// Class weights multiply a class's learnt chance, so the probability divides them out again.
fn answer(chances: &[f32], class_weights: &[f32]) -> Answer {
    let honest = || {
        (0..chances.len())
            .filter(|&class| class_weights[class] > 0.0)
            .map(|class| (class, chances[class] / class_weights[class]))
    };
    let total: f32 = honest().map(|(_, chance)| chance).sum();
    Answer {
        class: (0..chances.len()).max_by(|&a, &b| chances[a].total_cmp(&chances[b])).unwrap_or(0),
        probability: honest().map(|(class, chance)| chance * probability_of(class)).sum::<f32>()
            / total.max(f32::MIN_POSITIVE),
        chances: chances.to_vec(),
    }
}
