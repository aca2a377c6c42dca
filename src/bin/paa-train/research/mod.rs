//! The thesis's networks and their variations, behind `paa tune`, `paa eval` and `paa regalloc`.

mod batch;
mod encoding;
pub mod eval;
mod network;
mod propagation;
pub mod regalloc;
mod shipped;
mod training;
pub mod tune;
