//! The settings of one training run. With `pointee_types`, the defaults are the thesis's best network.

use super::pointees;
use super::task::Task;
use crate::graph::features::NODE_ROWS;
use crate::model::Shape;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Propagation {
    Ggnn,
    Gat,
    Mlp,
    /// The network that compiles use. It learns every question, and the task only says how it is scored.
    Shipped,
}

/// `docs/internals/research.md` describes each. Runs store them by name, so a new one needs only a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub task: Task,
    pub seed: u64,
    pub epochs: usize,
    pub hint_epochs: usize,
    pub batch_size: usize,
    pub learning_rate: f64,
    pub weight_decay: f64,
    pub class_weighting: f64,
    pub rare_features: f64,
    pub rare_classes: f64,
    pub queries_per_function: usize,
    pub batch_norm: bool,
    pub pointee_types: bool,

    pub embedding_layers: usize,
    pub embedding_width: usize,
    pub embedding_dropout: f64,
    pub propagation: Propagation,
    pub layers: usize,
    pub width: usize,
    pub dropout: f64,
    pub readout_layers: usize,
    pub readout_width: usize,
    pub readout_dropout: f64,

    pub value_nodes: bool,
    pub node_details: bool,
    pub operand_positions: bool,
    pub reverse_edges: bool,
    pub compare_readout: bool,
    pub kinship: bool,
    pub access_paths: bool,
    pub sample_weights: bool,
    pub anneal: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            task: Task::Probabilistic,
            seed: 1,
            epochs: 100,
            hint_epochs: 0,
            batch_size: 1024,
            learning_rate: 0.01,
            weight_decay: 0.0005,
            class_weighting: 1.0,
            rare_features: 0.0001,
            rare_classes: 0.01,
            queries_per_function: 64,
            batch_norm: true,
            pointee_types: false,
            embedding_layers: 2,
            embedding_width: 64,
            embedding_dropout: 0.5,
            propagation: Propagation::Ggnn,
            layers: 6,
            width: 64,
            dropout: 0.0,
            readout_layers: 2,
            readout_width: 64,
            readout_dropout: 0.5,
            value_nodes: false,
            node_details: false,
            operand_positions: false,
            reverse_edges: false,
            compare_readout: false,
            kinship: false,
            access_paths: false,
            sample_weights: false,
            anneal: false,
        }
    }
}

impl Settings {
    pub fn check(&self) -> Result<()> {
        for (name, value, most) in [
            ("epochs", self.epochs, 100_000),
            ("batch_size", self.batch_size, 1_000_000),
            ("queries_per_function", self.queries_per_function, 1_000_000),
            ("embedding_layers", self.embedding_layers, 32),
            ("layers", self.layers, 32),
            ("readout_layers", self.readout_layers, 32),
            ("embedding_width", self.embedding_width, 1024),
            ("width", self.width, 1024),
            ("readout_width", self.readout_width, 1024),
        ] {
            ensure!((1..=most).contains(&value), "`{name}` must be from 1 to {most}, not {value}");
        }
        for (name, value) in [
            ("learning_rate", self.learning_rate),
            ("weight_decay", self.weight_decay),
            ("rare_features", self.rare_features),
            ("rare_classes", self.rare_classes),
            ("embedding_dropout", self.embedding_dropout),
            ("dropout", self.dropout),
            ("readout_dropout", self.readout_dropout),
        ] {
            ensure!((0.0..1.0).contains(&value), "`{name}` must be at least 0 and under 1, not {value}");
        }
        ensure!(
            self.hint_epochs <= 100_000,
            "`hint_epochs` must be at most 100000, not {}",
            self.hint_epochs
        );
        if self.propagation == Propagation::Shipped {
            ensure!(self.shape().is_reasonable(), "with `propagation: shipped`, `width` must be at most 256");
            ensure!(
                self.task != Task::Conventional,
                "`propagation: shipped` does not learn `task: conventional`"
            );
        }
        let weighting = self.class_weighting;
        ensure!((0.0..=1.0).contains(&weighting), "`class_weighting` must be from 0 to 1, not {weighting}");
        Ok(())
    }

    pub fn shape(&self) -> Shape {
        Shape { width: self.width, steps: self.layers }
    }

    /// How many categories a node can be in.
    pub fn node_categories(&self) -> usize {
        NODE_ROWS + if self.pointee_types { pointees::CATEGORIES } else { 0 }
    }

    pub fn fields(&self) -> serde_json::Map<String, serde_json::Value> {
        match serde_json::json!(self) {
            serde_json::Value::Object(fields) => fields,
            _ => unreachable!("a struct is an object"),
        }
    }

    /// Names these settings among `all`: by task and propagation, and by what else varies.
    pub fn label(&self, all: &[&Settings]) -> String {
        let (own, others): (_, Vec<_>) = (self.fields(), all.iter().map(|other| other.fields()).collect());
        let text = |name: &str| own[name].to_string().replace('"', "");
        let varies = |name: &&String| {
            !["task", "propagation"].contains(&name.as_str())
                && others.iter().any(|other| other[*name] != own[*name])
        };
        let rest = own.keys().filter(varies).map(|name| format!("{name}={}", text(name)));
        [text("task"), text("propagation")].into_iter().chain(rest).collect::<Vec<_>>().join(" ")
    }
}
