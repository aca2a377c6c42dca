//! Training on libtorch. `paa train` starts it; the other programs never load libtorch.

mod architecture;
mod baselines;
mod branches;
mod calibrate;
mod compare;
mod fit;
mod incremental;
mod network;
mod reference;
mod research;
mod retrain_branches;
mod ship;
mod ship_branches;
mod variables;

use clap::Parser;
use paa_cc::cli::{eval, output, tune};
use paa_cc::store::Store;
use research::regalloc;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Parser)]
#[command(version, about = "The trainer behind `paa train`")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Continue from the store's model on what is new in it
    Incremental {
        store: PathBuf,
        /// Leave at once if another trainer is at work
        #[arg(long)]
        unless_busy: bool,
    },
    /// Train the shipped model from nothing, as scripts/train-model does
    Ship(ship::Options),
    /// Train a model's answers on branches from nothing, as scripts/train-model does
    ShipBranches(ship_branches::Options),
    /// Score the model of one store on the code that is new or edited in another
    Compare { earlier: PathBuf, later: PathBuf },
    /// Train the network of `paa regalloc`, as scripts/train-allocator does
    Regalloc(regalloc::Options),
    /// As `paa tune`
    Tune(tune::Options),
    /// As `paa eval --runs`
    Eval(eval::Options),
}

fn main() -> ExitCode {
    // The matrices are too small to gain from more, and a build may be running.
    tch::set_num_threads(1);
    let Arguments { command, json } = Arguments::parse();
    output::finish(match command {
        Command::Incremental { store, unless_busy } => {
            incremental::run(&Store::at(store), unless_busy).and_then(|trained| output::show(&trained, json))
        }
        Command::Ship(options) => ship::run(&options),
        Command::ShipBranches(options) => ship_branches::run(&options),
        Command::Compare { earlier, later } => compare::run(&Store::at(earlier), &Store::at(later)),
        Command::Regalloc(options) => regalloc::run(&options),
        Command::Tune(options) => research::tune::run(&options, json),
        Command::Eval(options) => research::eval::run(&options, json),
    })
}
