//! The real programs against real clang. Each module is one promise or one part of the product.

mod advice;
mod branch_owners;
mod branch_targets;
mod branch_weights;
mod branches;
mod builds;
mod caches;
mod command_line;
mod counting;
mod damage;
mod dataset;
mod documentation;
mod edits;
#[cfg(feature = "train")]
mod experiments;
mod farms;
mod formats;
mod fuzz;
mod hedges;
mod hints;
mod layering;
mod linking;
mod lto;
mod no_loss;
mod optimize;
mod predicted_branches;
mod predictions;
mod privileges;
mod processor;
mod projects;
mod regalloc;
mod releases;
mod report;
mod run_files;
mod running;
mod runtime;
mod sealed;
mod settings;
mod sharing;
mod status;
mod stress;
mod strict;
#[path = "../support/mod.rs"]
mod support;
mod targets;
mod the_loop;
#[cfg(feature = "train")]
mod training;
