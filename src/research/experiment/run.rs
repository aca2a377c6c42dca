//! One finished training run on disk, and the choice among several.

use super::settings::{Propagation, Settings};
use crate::format::{Damage, Document, Encoding, Kind};
use crate::graph::features::{self, NODE_ROWS};
use crate::model::Model;
use crate::research::Weights;
use crate::store::files_in;
use crate::store::outside_store;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_64;

#[derive(Debug, Serialize, Deserialize)]
pub struct Run {
    pub schema: u32,
    #[serde(with = "by_name")]
    pub settings: Settings,
    /// The digest of the split that it was trained on.
    pub split: u64,
    /// For each node category, its column among the network's inputs. Rare ones share a column.
    pub columns: Vec<u16>,
    /// In the training part.
    pub class_counts: Vec<u64>,
    pub epochs: Vec<Epoch>,
    /// Those of the epoch with the lowest validation loss.
    pub weights: Weights,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Epoch {
    pub train_loss: f64,
    pub train_accuracy: f64,
    pub validation_loss: f64,
    pub validation_accuracy: f64,
}

/// Runs that differ only in their seed, by rising validation loss.
pub struct Seeds(pub Vec<(PathBuf, Run)>);

/// Postcard goes by position, so the settings are stored as JSON text.
mod by_name {
    use super::Settings;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(settings: &Settings, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&serde_json::json!(settings).to_string())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Settings, D::Error> {
        serde_json::from_str(&String::deserialize(from)?).map_err(D::Error::custom)
    }
}

impl Document for Run {
    const KIND: Kind = Kind::Run;
    const VERSION: u32 = 1;
    const ENCODING: Encoding = Encoding::Positional;

    fn check(&self) -> Result<(), Damage> {
        features::check_schema(self.schema)?;
        let sound = self.settings.check().is_ok()
            && self.columns.len() == self.settings.node_categories()
            && self.columns.iter().all(|&column| usize::from(column) < 2 * NODE_ROWS)
            && self.class_counts.len() == self.settings.task.classes()
            && !self.epochs.is_empty()
            && self.weights.are_finite();
        if sound { Ok(()) } else { Err(Damage::Contents) }
    }
}

impl Run {
    /// Named by the settings that are not defaults, so that the name outlives the adding of a setting.
    pub fn path(folder: &Path, settings: &Settings) -> PathBuf {
        let (defaults, all) = (Settings::default().fields(), settings.fields());
        let own: serde_json::Map<_, _> =
            all.into_iter().filter(|(name, value)| defaults[name] != *value).collect();
        let digest = xxh3_64(serde_json::Value::Object(own).to_string().as_bytes());
        folder.join(format!("{}-{digest:016x}.run", settings.label(&[]).replace(' ', "-")))
    }

    /// The number of the best epoch, from 1, and its scores.
    pub fn best_epoch(&self) -> (usize, Epoch) {
        let numbered = (1..).zip(self.epochs.iter().copied());
        numbered
            .min_by(|a, b| a.1.validation_loss.total_cmp(&b.1.validation_loss))
            .expect("a run has an epoch")
    }

    /// The network, in the form that compiles use.
    pub fn model(&self) -> Result<Model> {
        ensure!(
            self.settings.propagation == Propagation::Shipped,
            "it was not trained with `propagation: shipped`"
        );
        let shape = self.settings.shape();
        let tensors = shape.tensors().map(|(name, ..)| self.weights.0.get(name).cloned().unwrap_or_default());
        let model = Model {
            schema: self.schema,
            generation: 0,
            shape,
            tensors: tensors.into(),
            branches: Model::shipped()?.branches,
        }
        .upgraded();
        model.check().context("one of its tensors is missing or has the wrong size")?;
        Ok(model)
    }

    pub fn class_weights(&self) -> Vec<f32> {
        super::task::class_weights(
            &self.class_counts,
            self.settings.class_weighting,
            self.settings.rare_classes,
        )
    }
}

impl Seeds {
    /// Reads one run, or all in a folder. Within a task, the best settings come first.
    pub fn read(path: &Path) -> Result<Vec<Seeds>> {
        let files = if path.is_dir() { files_in(path, "run") } else { vec![path.to_owned()] };
        ensure!(!files.is_empty(), "{} holds no finished run; `paa tune` makes them", path.display());
        let mut runs = Vec::new();
        for file in files {
            runs.push((file.clone(), Run::read(&file).map_err(outside_store)?));
        }
        let loss = |run: &Run| run.best_epoch().1.validation_loss;
        runs.sort_by(|a, b| loss(&a.1).total_cmp(&loss(&b.1)));
        let mut groups: Vec<Seeds> = Vec::new();
        for (file, run) in runs {
            let settings = Settings { seed: 0, ..run.settings.clone() };
            match groups.iter_mut().find(|group| group.settings() == settings) {
                Some(group) => group.0.push((file, run)),
                None => groups.push(Seeds(vec![(file, run)])),
            }
        }
        groups.sort_by(|a, b| loss(&a.median().1).total_cmp(&loss(&b.median().1)));
        groups.sort_by_key(|group| group.settings().task as u8);
        Ok(groups)
    }

    /// With the seed zero.
    pub fn settings(&self) -> Settings {
        Settings { seed: 0, ..self.0[0].1.settings.clone() }
    }

    /// Of an even number, the worse of the middle two.
    pub fn median(&self) -> &(PathBuf, Run) {
        &self.0[self.0.len() / 2]
    }

    pub fn labels(groups: &[Seeds]) -> Vec<String> {
        let all: Vec<Settings> = groups.iter().map(Seeds::settings).collect();
        all.iter().map(|own| own.label(&all.iter().collect::<Vec<_>>())).collect()
    }
}
