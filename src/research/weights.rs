//! Named tensors, as the trainer leaves them.

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Each is row-major, and its shape follows from the network that it belongs to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Weights(pub BTreeMap<String, Vec<f32>>);

impl Weights {
    pub fn are_finite(&self) -> bool {
        self.0.values().flatten().all(|weight| weight.is_finite())
    }

    /// `None` if there is no such tensor, or it has another size.
    pub fn matrix(&self, name: &str, rows: usize, columns: usize) -> Option<ArrayView2<'_, f32>> {
        let values = self.0.get(name).filter(|values| values.len() == rows * columns)?;
        ArrayView2::from_shape((rows, columns), values).ok()
    }
}
