//! The thesis's networks and their variations, behind `paa tune` and `paa eval`.

mod batch;
mod encoding;
pub mod eval;
mod network;
mod propagation;
mod training;
pub mod tune;
