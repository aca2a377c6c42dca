//! Trains the register allocator's network, as scripts/train-allocator does, and scores it.

mod examples;
mod label;
mod network;

use crate::variables;
use anyhow::{Result, ensure};
use examples::{Example, Examples};
use network::Trainable;
use paa_cc::cli::output;
use paa_cc::format::Document;
use paa_cc::research::regalloc::classic;
use paa_cc::research::regalloc::graph::registers_in;
use paa_cc::research::regalloc::network::{Network, ROUNDS, SCHEMA};
use paa_cc::store::outside_store;
use paa_cc::store::replace_file;
use serde_json::{Map, Value, json};
use std::path::PathBuf;
use tch::nn::OptimizerConfig;

const LEARNING_RATE: f64 = 2e-3;
const MAX_GRADIENT_NORM: f64 = 1.0;
/// Gradients go back through only this many of the last rounds, which makes a step far cheaper.
const TAUGHT_ROUNDS: usize = 8;

#[derive(clap::Args)]
pub struct Options {
    /// Folders of .mir files, one for each project to train on
    #[arg(long, num_args = 1.., required = true)]
    projects: Vec<PathBuf>,
    /// The same for projects to score on, and never train on
    #[arg(long, num_args = 1.., required = true)]
    left_out: Vec<PathBuf>,
    /// Where to write the weights
    #[arg(long)]
    weights: PathBuf,
    /// With 0, the weights that are there are only scored
    #[arg(long, default_value_t = 5000)]
    steps: usize,
    /// How many random graphs to train on. A quarter as many pairs differ by one edge
    #[arg(long, default_value_t = 6000)]
    random_graphs: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub fn run(options: &Options) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(options.seed);
    let taught = Examples::gather(&options.projects, options.random_graphs, &mut random)?;
    let mut held_out = Examples::gather(&options.left_out, options.random_graphs / 8, &mut random)?;
    held_out.leave_out(&taught);
    ensure!(taught.sets().iter().all(|(_, set)| !set.is_empty()), "there are too few graphs to train on");
    if options.steps > 0 {
        replace_file(&options.weights, &train(&taught, options.steps, &mut random)?.encode())?;
    }
    let network = Network::read(&options.weights).map_err(outside_store)?;
    let sets = held_out.sets().into_iter().zip(taught.sets());
    let scores = sets.map(|((name, set), (_, taught))| {
        (name.to_owned(), score(&network, set.as_flattened(), 2 * taught.len()))
    });
    output::print_json(&scores.collect::<Map<_, _>>())
}

fn train(taught: &Examples, steps: usize, random: &mut fastrand::Rng) -> Result<Network> {
    tch::manual_seed(random.i64(0..));
    let network = Trainable::new();
    let mut optimiser = tch::nn::Adam::default().build(&network.variables, 0.0)?;
    let progress = output::progress(steps, "training");
    let mix = [vec![&taught.real; 3], vec![&taught.random; 6], vec![&taught.one_edge]].concat();
    let mut recent = [0.0; 2];
    for step in 0..steps {
        // Each graph comes with both of its questions, which is what teaches the threshold.
        let batch: Vec<&Example> = mix.iter().flat_map(|set| &set[random.usize(..set.len())]).collect();
        // Few rounds at first, and any number later, so that more rounds refine an answer.
        let rounds =
            random.usize(TAUGHT_ROUNDS..=TAUGHT_ROUNDS.max(ROUNDS * 3 * step / (2 * steps)).min(ROUNDS));
        optimiser.set_lr(LEARNING_RATE * variables::annealed(step, steps));
        let [vote, clash] = network.losses(&batch, rounds, TAUGHT_ROUNDS, random);
        recent = [
            recent[0] * 0.99 + vote.double_value(&[]) * 0.01,
            recent[1] * 0.99 + clash.double_value(&[]) * 0.01,
        ];
        if step % 250 == 249 {
            progress.suspend(|| {
                eprintln!(
                    "step {}: loss of the vote {:.3}, of the directions {:.3}",
                    step + 1,
                    recent[0],
                    recent[1]
                )
            });
        }
        optimiser.backward_step_clip_norm(&(vote + clash), MAX_GRADIENT_NORM);
        progress.inc(1);
    }
    Ok(Network { schema: SCHEMA, weights: variables::save(&network.variables)? })
}

/// The accuracy of the shipped inference code, and of each rule.
fn score(network: &Network, examples: &[Example], taught: usize) -> Value {
    let accuracy = |says_yes: &dyn Fn(&Example) -> bool| {
        examples.iter().filter(|example| says_yes(example) == example.suffice).count() as f64
            / examples.len().max(1) as f64
    };
    json!({
        "trained_on": taught,
        "examples": examples.len(),
        "network": accuracy(&|own| network.opinion(&own.graph, own.registers).chance >= 0.5),
        "majority": accuracy(&|_| true).max(accuracy(&|_| false)),
        "clique_bound": accuracy(&|own| classic::clique(&own.graph).len() <= own.registers),
        "dsatur": accuracy(&|own| registers_in(&classic::dsatur(&own.graph)) <= own.registers),
    })
}
