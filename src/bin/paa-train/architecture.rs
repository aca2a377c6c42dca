//! Trains the network that compiles use from nothing, by the settings of a grid.

use crate::fit::{Fitting, Pool, Schedule, is_scarce};
use crate::network::Dropout;
use anyhow::Result;
use paa_cc::graph::QueryKind;
use paa_cc::model::Model;
use paa_cc::model::examples::Example;
use paa_cc::research::experiment::settings::Settings;

type Filter<'a> = &'a dyn Fn(&Example) -> bool;

/// Calls `after_epoch` with the mean loss and the weights so far. An epoch draws as many nodes as `real` has.
pub fn train(
    settings: &Settings,
    real: &[&Example],
    generated: &[&Example],
    mut after_epoch: impl FnMut(f64, &Model),
) -> Result<Model> {
    let is_range = |example: &Example| example.kind() == QueryKind::Range;
    let has_scarce = |example: &Example| example.graph.queries.iter().any(is_scarce);
    // Pointer pairs decide no guard, so they get little of each batch.
    let parts: [(_, Filter, usize); 5] = [
        (real, &has_scarce, 40),
        (real, &is_range, 42),
        (real, &|example| !is_range(example), 9),
        (generated, &is_range, 7),
        (generated, &|example| !is_range(example), 2),
    ];
    let pools = parts.map(|(examples, is_chosen, percent)| Pool {
        examples: examples.iter().copied().filter(|example| is_chosen(example)).collect(),
        nodes: (settings.batch_size * percent).div_ceil(100),
    });
    let nodes: usize = real.iter().map(|example| example.graph.nodes.len()).sum();
    let steps_per_epoch = nodes.div_ceil(settings.batch_size);
    let schedule = Schedule {
        steps: settings.epochs * steps_per_epoch,
        learning_rate: settings.learning_rate,
        weight_decay: settings.weight_decay,
        dropout: Dropout { nodes: settings.readout_dropout, hints: settings.embedding_dropout },
        seed: settings.seed,
    };
    let start = Model::untrained(settings.shape(), settings.seed);
    let mut fitting = Fitting::new(&start, &pools, schedule)?;
    for _ in 0..settings.epochs {
        let total: f64 = (0..steps_per_epoch).map(|_| fitting.step()).sum();
        after_epoch(total / steps_per_epoch as f64, &fitting.model()?);
    }
    fitting.model()
}
