//! What every network here shares: moving weights in and out of libtorch, and the learning rate.

use anyhow::{Context, Result};
use paa_cc::research::Weights;
use tch::{Tensor, nn};

pub fn save(variables: &nn::VarStore) -> Result<Weights> {
    let each = variables.variables().into_iter();
    each.map(|(name, tensor)| Ok((name, Vec::try_from(tensor.detach().flatten(0, -1))?)))
        .collect::<Result<_>>()
        .map(Weights)
}

pub fn load(variables: &nn::VarStore, weights: &Weights) -> Result<()> {
    for (name, mut tensor) in variables.variables() {
        let values = weights.0.get(&name).filter(|values| values.len() == tensor.numel());
        let values =
            values.with_context(|| format!("its tensor `{name}` is missing or has the wrong size"))?;
        tch::no_grad(|| tensor.copy_(&Tensor::from_slice(values).view_as(&tensor)));
    }
    Ok(())
}

pub fn indices(list: impl IntoIterator<Item = usize>) -> Tensor {
    Tensor::from_slice(&list.into_iter().map(|index| index as i64).collect::<Vec<_>>())
}

/// The share of the full learning rate at a step: it warms up, and then falls to nothing.
pub fn annealed(step: usize, steps: usize) -> f64 {
    let done = (step as f64 + 0.5) / steps as f64;
    (done * 10.0).min(1.0 - done)
}
