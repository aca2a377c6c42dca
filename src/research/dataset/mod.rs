//! Datasets of measured alias queries: built from programs, or taken from a store.

pub(crate) mod build;
mod confine;
pub mod folder;
pub(crate) mod from_store;
mod measure;
pub mod program;
mod similarity;
pub(crate) mod sources;
pub mod split;
pub(crate) mod summary;
mod v1;
