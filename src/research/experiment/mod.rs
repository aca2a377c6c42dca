//! The thesis's experiments, but for the networks themselves, which need libtorch: their settings,
//! their results on disk, and how those are scored and drawn.

pub mod evaluation;
pub mod grid;
mod metrics;
pub(crate) mod plots;
pub mod pointees;
pub mod run;
pub mod settings;
pub mod task;
