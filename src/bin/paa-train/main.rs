//! Training on libtorch. `paa train` starts it; the other programs never load libtorch.

mod fit;
mod incremental;
mod network;
mod ship;

use clap::Parser;
use paa_cc::cli::output;
use paa_cc::store::Store;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Parser)]
#[command(version, about = "The trainer behind `paa train`")]
enum Command {
    /// Continue from the store's model on what is new in it
    Incremental {
        store: PathBuf,
        #[arg(long)]
        json: bool,
        /// Leave at once if another trainer is at work
        #[arg(long)]
        unless_busy: bool,
    },
    /// Train the shipped model from nothing, as scripts/train-model does
    Ship(ship::Options),
}

fn main() -> ExitCode {
    // The matrices are too small to gain from more, and a build may be running.
    tch::set_num_threads(1);
    output::finish(match Command::parse() {
        Command::Incremental { store, json, unless_busy } => {
            incremental::run(&Store::at(store), unless_busy).and_then(|trained| output::show(&trained, json))
        }
        Command::Ship(options) => ship::run(&options),
    })
}
