//! The `paa` command. Each subcommand has a file.

mod background;
mod config;
mod dataset;
mod doctor;
pub mod eval;
mod gc;
mod optimize;
pub mod output;
mod predict;
mod regalloc;
mod report;
mod reset;
mod setup;
mod share;
mod status;
pub mod train;
mod trial;
pub mod tune;

use crate::config::{Configuration, Settings};
use crate::driver::{self, installation};
use crate::store::Store;
use anyhow::{Context as _, Result, bail};
use clap::{Parser, Subcommand};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

const SETTINGS_HELP: &str =
    "Settings come from --paa-KEY=VALUE flags, PAA_KEY variables and YAML files; see `paa config`.";

/// Status, reports and upkeep for paa-cc, the drop-in for clang
#[derive(Parser)]
#[command(name = "paa", version, after_help = SETTINGS_HELP)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Profile and rebuild a project, and measure what that gained
    Optimize(optimize::Options),
    /// Show what has happened, and the next useful step
    Status,
    /// List loops by how hot they are, with each decision and its reason
    Report(report::Options),
    /// Try the whole chain and check the store, or say whether FILE holds probes
    Doctor {
        /// A program, library or object file
        file: Option<PathBuf>,
    },
    /// Show each setting and where it came from
    Config,
    /// Show the model's probability for each alias query in a source file
    Predict(predict::Options),
    /// Continue training on what is new in the store
    Train(train::Options),
    /// Write the model and profiles to one frozen file, for PAA_FEEDBACK or `paa import`
    Export(share::ExportOptions),
    /// Merge the profiles of exports into the store
    Import {
        /// Files from `paa export`
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Forget one project's counts and records
    Reset {
        /// A folder of the project; by default, the current one
        path: Option<PathBuf>,
    },
    /// Bring the store under its size limit, and remove damaged files
    Gc,
    /// Build, merge and inspect datasets of measured alias queries
    #[command(subcommand)]
    Dataset(dataset::Command),
    /// Train a network for each combination of settings in a grid
    Tune(tune::Options),
    /// Score a model on a dataset, beside simple baselines
    Eval(eval::Options),
    /// Allocate registers with a graph neural network, and show register pressure
    #[command(subcommand)]
    Regalloc(regalloc::Command),
    /// Install the man pages and shell completions
    Setup(setup::Options),
    /// Print a completion script
    Completions {
        /// The shell to print it for
        shell: clap_complete::Shell,
    },
    #[command(hide = true)]
    Background(background::Options),
}

/// What every subcommand is given.
pub struct Context {
    configuration: Configuration,
    json: bool,
    /// As typed, without the settings.
    arguments: Vec<OsString>,
}

impl Context {
    fn settings(&self) -> Result<&Settings> {
        match self.configuration.problems.iter().find(|problem| problem.intent_unknown) {
            Some(problem) => bail!("{}", problem.message),
            None => Ok(&self.configuration.settings),
        }
    }

    fn store(&self) -> Result<Store> {
        self.settings()?
            .store
            .as_ref()
            .map(Store::open)
            .inspect(Store::fold)
            .context("there is no home folder for the store; set PAA_STORE")
    }
}

pub fn main() -> ExitCode {
    installation::make_links();
    let (flags, rest): (Vec<OsString>, _) = driver::split_flags(std::env::args_os());
    let Arguments { command, json } = Arguments::parse_from(&rest);
    let context = Context { configuration: Configuration::load(&flags), json, arguments: rest[1..].to_vec() };
    output::finish(match command {
        Command::Optimize(options) => optimize::run(&context, &options),
        Command::Status => status::run(&context),
        Command::Report(options) => report::run(&context, &options),
        Command::Doctor { file: Some(file) } => doctor::examine_file(&context, &file),
        Command::Doctor { file: None } => doctor::run(&context),
        Command::Config => config::run(&context),
        Command::Predict(options) => predict::run(&context, &options),
        Command::Train(options) => train::run(&context, &options),
        Command::Export(options) => share::export(&context, &options),
        Command::Reset { path } => reset::run(&context, path.as_deref()),
        Command::Import { files } => share::import(&context, &files),
        Command::Gc => gc::run(&context),
        Command::Dataset(command) => dataset::run(&context, &command),
        Command::Tune(_) => train::hand_over(&context.arguments),
        Command::Eval(options) => eval::run(&context, &options),
        Command::Regalloc(command) => regalloc::run(&context, &command),
        Command::Setup(options) => setup::run(&context, &options),
        Command::Completions { shell } => output::print(&setup::completions(shell)),
        Command::Background(options) => background::run(&options),
    })
}
