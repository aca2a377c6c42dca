//! The training loop.

use crate::network::{Batch, Dropout, Network};
use crate::variables::annealed;
use anyhow::Result;
use paa_cc::graph::{Query, Question};
use paa_cc::model::Model;
use paa_cc::model::examples::Example;
use tch::nn::{Optimizer, OptimizerConfig};
use tch::{Reduction, Tensor};

const MAX_GRADIENT_NORM: f64 = 1.0;
/// A label from this many samples counts half as much as a certain one.
const HALF_WEIGHT_SAMPLES: f32 = 1.0;

/// Examples, and how many nodes of every batch to draw from them.
pub struct Pool<'a> {
    pub examples: Vec<&'a Example>,
    pub nodes: usize,
}

pub struct Schedule {
    pub steps: usize,
    pub learning_rate: f64,
    pub weight_decay: f64,
    pub dropout: Dropout,
    pub seed: u64,
}

/// Trains with Adam, at a rate that warms up and then falls to nothing.
pub struct Fitting<'a> {
    start: &'a Model,
    pools: &'a [Pool<'a>],
    schedule: Schedule,
    network: Network,
    optimiser: Optimizer,
    random: fastrand::Rng,
    steps_taken: usize,
}

impl<'a> Pool<'a> {
    fn draw(&self, random: &mut fastrand::Rng) -> Vec<&'a Example> {
        let (mut drawn, mut nodes) = (Vec::new(), 0);
        while nodes < self.nodes && drawn.len() < self.examples.len() {
            let example = self.examples[random.usize(..self.examples.len())];
            nodes += example.graph.nodes.len();
            drawn.push(example);
        }
        drawn
    }
}

impl<'a> Fitting<'a> {
    pub fn new(start: &'a Model, pools: &'a [Pool], schedule: Schedule) -> Result<Self> {
        let network = Network::new(start);
        let optimiser = tch::nn::AdamW { wd: schedule.weight_decay, ..Default::default() }
            .build(&network.variables, 0.0)?;
        tch::manual_seed(schedule.seed as i64);
        let random = fastrand::Rng::with_seed(schedule.seed);
        Ok(Fitting { start, pools, schedule, network, optimiser, random, steps_taken: 0 })
    }

    /// Returns the batch's loss.
    pub fn step(&mut self) -> f64 {
        let Schedule { steps, learning_rate, dropout, .. } = self.schedule;
        self.optimiser.set_lr(learning_rate * annealed(self.steps_taken, steps));
        self.steps_taken += 1;
        let examples: Vec<&Example> =
            self.pools.iter().flat_map(|pool| pool.draw(&mut self.random)).collect();
        let logits = self.network.logits(&Batch::new(examples.iter().map(|example| &example.graph)), dropout);
        let loss = loss(&logits, &examples);
        self.optimiser.backward_step_clip_norm(&loss, MAX_GRADIENT_NORM);
        loss.double_value(&[])
    }

    pub fn model(&self) -> Result<Model> {
        Ok(Model { tensors: self.network.weights()?, ..self.start.clone() })
    }
}

/// Every loop is asked whether it is long and hot, which would drown the questions that few sites raise.
pub fn is_scarce(query: &Query) -> bool {
    query.is_guarded_pair() || matches!(query.question, Question::Equal | Question::Rare)
}

/// Cross-entropy against the measured probabilities. A function with many queries of one question
/// counts for more, but not in proportion.
fn loss(logits: &Tensor, examples: &[&Example]) -> Tensor {
    let (mut targets, mut weights) = (Vec::new(), Vec::new());
    for example in examples {
        let mut alike = [0.0f32; Question::ALL.len()];
        example.graph.queries.iter().for_each(|query| alike[query.question as usize] += 1.0);
        for (query, label) in example.graph.queries.iter().zip(&example.labels) {
            let samples = label.samples as f32;
            targets.push(label.probability().unwrap_or(0.0));
            weights.push(samples / (samples + HALF_WEIGHT_SAMPLES) / alike[query.question as usize].sqrt());
        }
    }
    let total = f64::from(weights.iter().sum::<f32>());
    logits.binary_cross_entropy_with_logits(
        &Tensor::from_slice(&targets),
        Some(Tensor::from_slice(&weights)),
        None,
        Reduction::Sum,
    ) / total
}
