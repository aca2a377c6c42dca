//! The thesis's datasets, experiments and register allocation. No compile passes through here.

pub mod dataset;
pub mod experiment;
pub mod regalloc;
mod weights;

pub use weights::Weights;
