//! The thesis's experiments, but for the networks themselves, which need libtorch: their settings,
//! their results on disk, and how those are scored and drawn.

pub mod evaluation;
pub mod grid;
pub mod metrics;
pub mod plots;
pub mod run;
pub mod settings;
pub mod task;
