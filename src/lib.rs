//! The internals of the `paa-cc` programs. `docs/internals/code-map.md` says how the parts fit.
//!
//! This library exists so that the executables can share code. It is not a stable interface.
#![deny(unsafe_code)]
#![doc(hidden)]

pub mod analysis;
pub mod cli;
pub mod config;
pub mod driver;
pub mod format;
pub mod graph;
mod interrupt;
pub mod ir;
#[allow(unsafe_code)]
pub mod llvm;
pub mod model;
pub mod plan;
pub mod profile;
mod report;
pub mod request;
pub mod research;
pub mod runtime;
pub mod store;
