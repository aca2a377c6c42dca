//! The training loop.

use crate::network::{Batch, Network};
use crate::variables::annealed;
use anyhow::Result;
use paa_cc::cli::output;
use paa_cc::model::Model;
use paa_cc::model::{examples::Example, scores};
use tch::nn::OptimizerConfig;
use tch::{Reduction, Tensor};

const WEIGHT_DECAY: f64 = 0.02;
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
    pub dropout: f64,
    pub seed: u64,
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

/// Trains on from `start` with Adam, at a rate that warms up and then falls to nothing.
pub fn fit(start: &Model, pools: &[Pool], schedule: &Schedule) -> Result<Model> {
    let network = Network::new(start);
    let mut optimiser =
        tch::nn::AdamW { wd: WEIGHT_DECAY, ..Default::default() }.build(&network.variables, 0.0)?;
    let mut random = fastrand::Rng::with_seed(schedule.seed);
    tch::manual_seed(schedule.seed as i64);
    let progress = output::progress(schedule.steps, "training");
    for step in 0..schedule.steps {
        optimiser.set_lr(schedule.learning_rate * annealed(step, schedule.steps));
        let examples: Vec<&Example> = pools.iter().flat_map(|pool| pool.draw(&mut random)).collect();
        let logits =
            network.logits(&Batch::new(examples.iter().map(|example| &example.graph)), schedule.dropout);
        optimiser.backward_step_clip_norm(&loss(&logits, &examples), MAX_GRADIENT_NORM);
        progress.inc(1);
    }
    Ok(Model { tensors: network.weights()?, ..start.clone() })
}

/// Cross-entropy against the measured probabilities. A function with many queries counts for more,
/// but not in proportion.
fn loss(logits: &Tensor, examples: &[&Example]) -> Tensor {
    let (mut targets, mut weights) = (Vec::new(), Vec::new());
    for example in examples {
        for label in &example.labels {
            let samples = label.samples as f32;
            targets.push(label.probability().unwrap_or(0.0));
            weights.push(samples / (samples + HALF_WEIGHT_SAMPLES) / (example.labels.len() as f32).sqrt());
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

pub fn brier(model: &Model, examples: &[&Example]) -> f32 {
    scores::brier(&scores::guesses(examples.iter().copied(), |example| model.predict(&example.graph)))
}
