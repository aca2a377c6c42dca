//! The gated graph neural network: its weights, and inference without libtorch.
//!
//! Node categories are embedded, then exchanged along each kind of edge in both directions for a
//! few steps, with a GRU as the update. A readout that is symmetric in the two queried nodes gives
//! a probability for each question. `paa-train` computes the same function with `tch`.

pub(crate) mod activation;
pub mod branches;
pub mod examples;
mod infer;
pub mod labels;
mod layout;
pub mod scores;

pub use layout::{CHANNELS, Messages, READOUT_PARTS, Shape};

use crate::format::{Damage, Document, Encoding, Kind};
use crate::graph::features::{FIRST_HINT_ROW, SCHEMA};
use branches::BranchReadout;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Model {
    pub schema: u32,
    /// 0 for the shipped model; each promotion in a store adds one.
    pub generation: u64,
    pub shape: Shape,
    /// Row-major, in the order of `Shape::tensors`.
    pub tensors: Vec<Vec<f32>>,
    pub branches: BranchReadout,
}

/// A model of any schema. Since schema 5, its last tensor is for branches.
#[derive(Serialize, Deserialize)]
struct Stored(u32, u64, Shape, Vec<Vec<f32>>);

impl From<Stored> for Model {
    fn from(Stored(schema, generation, shape, mut tensors): Stored) -> Model {
        let branches = BranchReadout(tensors.split_off(tensors.len().min(Shape::TENSORS)).concat());
        Model { schema, generation, shape, tensors, branches }.upgraded()
    }
}

impl From<Model> for Stored {
    fn from(Model { schema, generation, shape, mut tensors, branches }: Model) -> Stored {
        tensors.push(branches.0);
        Stored(schema, generation, shape, tensors)
    }
}

impl Model {
    pub fn shipped() -> Result<Model, Damage> {
        Model::decode(include_bytes!("shipped.model"))
    }

    /// Small seeded weights, from which training starts. A hint that it never meets has no effect.
    pub fn untrained(shape: Shape, seed: u64) -> Model {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut tensors: [Vec<f32>; _] = shape.tensors().map(|(_, rows, columns)| {
            let reach = if rows == 1 { 0.0 } else { (3.0 / rows.min(2 * shape.width) as f32).sqrt() };
            (0..rows * columns).map(|_| (random.f32() * 2.0 - 1.0) * reach).collect()
        });
        tensors[1][FIRST_HINT_ROW * shape.width..].fill(0.0);
        Model {
            schema: SCHEMA,
            generation: 0,
            shape,
            tensors: tensors.into(),
            branches: BranchReadout::untrained(),
        }
    }
}

impl Document for Model {
    const KIND: Kind = Kind::Model;
    const VERSION: u32 = 1;
    const ENCODING: Encoding = Encoding::Positional;

    fn check(&self) -> Result<(), Damage> {
        if self.schema != SCHEMA {
            return Err(Damage::Schema { found: self.schema, expected: SCHEMA });
        }
        let fits = self.shape.is_reasonable()
            && self
                .tensors
                .iter()
                .map(Vec::len)
                .eq(self.shape.tensors().map(|(_, rows, columns)| rows * columns));
        if fits && self.branches.is_sound() && self.tensors.iter().flatten().all(|weight| weight.is_finite())
        {
            Ok(())
        } else {
            Err(Damage::Contents)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shipped_model_opens_and_is_small() {
        assert!(Model::shipped().unwrap().encode().len() < 2 << 20);
    }

    #[test]
    fn another_schema_or_a_missing_tensor_is_refused() {
        let mut model = Model::untrained(Shape { width: 4, steps: 1 }, 1);
        let foreign = Model { schema: SCHEMA + 1, ..model.clone() };
        assert!(matches!(Model::decode(&foreign.encode()), Err(Damage::Schema { .. })));
        model.tensors.pop();
        assert!(matches!(Model::decode(&model.encode()), Err(Damage::Contents)));
    }
}
