//! Trains the network that compiles use from nothing, by the settings of a grid.

use crate::fit::{Fitting, Pool, Schedule, is_scarce};
use crate::network::Dropout;
use anyhow::Result;
use paa_cc::graph::{Graph, Query, QueryKind};
use paa_cc::model::examples::Example;
use paa_cc::model::{Model, READOUT_PARTS, Shape};
use paa_cc::research::experiment::settings::Settings;

/// Without graphs, a step is cheap enough for this many functions, and such a batch bears a higher rate.
const FUNCTIONS_IN_A_HINT_BATCH: usize = 256;
const HINT_RATE_FACTOR: f64 = 3.0;

type Filter<'a> = &'a dyn Fn(&Example) -> bool;

/// Calls `after_epoch` with the mean loss and the weights so far. An epoch draws as many nodes as `real` has.
pub fn train(
    settings: &Settings,
    real: &[&Example],
    generated: &[&Example],
    mut after_epoch: impl FnMut(f64, &Model),
) -> Result<Model> {
    let start = match settings.hint_epochs {
        0 => Model::untrained(settings.shape(), settings.seed),
        _ => from_hints_alone(settings, real, generated)?,
    };
    let pools = pools(real, generated, settings.batch_size);
    let nodes: usize = real.iter().map(|example| example.graph.nodes.len()).sum();
    let steps_per_epoch = nodes.div_ceil(settings.batch_size);
    let schedule = Schedule {
        steps: settings.epochs * steps_per_epoch,
        learning_rate: settings.learning_rate,
        weight_decay: settings.weight_decay,
        dropout: Dropout { nodes: settings.readout_dropout, hints: settings.embedding_dropout },
        seed: settings.seed,
    };
    let mut fitting = Fitting::new(&start, &pools, schedule)?;
    for _ in 0..settings.epochs {
        let total: f64 = (0..steps_per_epoch).map(|_| fitting.step()).sum();
        after_epoch(total / steps_per_epoch as f64, &fitting.model()?);
    }
    fitting.model()
}

fn pools<'a>(real: &[&'a Example], generated: &[&'a Example], batch_nodes: usize) -> [Pool<'a>; 5] {
    let is_range = |example: &Example| example.kind() == QueryKind::Range;
    let has_scarce = |example: &Example| example.graph.queries.iter().any(is_scarce);
    // Pointer pairs decide no guard, so they get little of each batch.
    let parts: [(_, Filter, usize); 5] = [
        (real, &has_scarce, 20),
        (real, &is_range, 62),
        (real, &|example| !is_range(example), 9),
        (generated, &is_range, 7),
        (generated, &|example| !is_range(example), 2),
    ];
    parts.map(|(examples, is_chosen, percent)| Pool {
        examples: examples.iter().copied().filter(|example| is_chosen(example)).collect(),
        nodes: (batch_nodes * percent).div_ceil(100),
    })
}

/// A graph is quick to memorise, and would leave the hints half learnt.
fn from_hints_alone(settings: &Settings, real: &[&Example], generated: &[&Example]) -> Result<Model> {
    let [real, generated] =
        [real, generated].map(|examples| examples.iter().map(|own| without_graph(own)).collect::<Vec<_>>());
    let pools = pools(&Vec::from_iter(&real), &Vec::from_iter(&generated), FUNCTIONS_IN_A_HINT_BATCH);
    let steps = settings.hint_epochs * real.len().div_ceil(FUNCTIONS_IN_A_HINT_BATCH);
    let schedule = Schedule {
        steps,
        learning_rate: HINT_RATE_FACTOR * settings.learning_rate,
        weight_decay: settings.weight_decay,
        dropout: Dropout { nodes: 1.0, hints: settings.embedding_dropout },
        seed: settings.seed,
    };
    let untrained = Model::untrained(settings.shape(), settings.seed);
    let start = Model { shape: Shape { steps: 0, ..untrained.shape }, ..untrained.clone() };
    let mut fitting = Fitting::new(&start, &pools, schedule)?;
    for _ in 0..steps {
        fitting.step();
    }
    let [_, queries, .., mut hidden, hidden_bias, output, output_bias]: [Vec<f32>; 11] =
        fitting.model()?.tensors.try_into().expect("a model has all its tensors");
    // So the graph starts with no say.
    let from_nodes = hidden.len() / READOUT_PARTS * (READOUT_PARTS - 1);
    hidden[..from_nodes].fill(0.0);
    let mut model = untrained;
    model.tensors[1] = queries;
    model.tensors.splice(7.., [hidden, hidden_bias, output, output_bias]);
    Ok(model)
}

/// It keeps one node, so that a pool counts it as one.
fn without_graph(example: &Example) -> Example {
    let queries = example.graph.queries.iter().map(|query| Query { nodes: [0; 2], ..query.clone() });
    let graph = Graph { nodes: vec![[0; _]], edges: Vec::new(), queries: queries.collect() };
    Example { function: example.function, graph, labels: example.labels.clone() }
}
