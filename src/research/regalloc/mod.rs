//! Register allocation as graph colouring, guided by a graph neural network. No compile uses it.
//!
//! The network votes on "do R registers suffice?", and gives each vertex a direction. `decode` puts
//! vertices with like directions in one register, `repair` takes registers away by local search,
//! `spill` gives up vertices if there are still too many, and `check` has the last word.

pub(crate) mod allocate;
pub(crate) mod check;
pub mod classic;
mod decode;
pub mod graph;
pub mod machine;
pub mod network;
pub(crate) mod pressure;
pub(crate) mod read;
mod repair;
mod spill;
