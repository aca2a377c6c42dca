//! The options of `paa tune`, which the trainer carries out.

use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Options {
    /// A folder from `paa dataset build`
    pub dataset: PathBuf,
    /// A YAML file of settings; every combination of its lists is one run
    #[arg(long, value_name = "FILE")]
    pub grid: PathBuf,
    /// The folder for the runs. Finished ones are not repeated, and several processes may share it
    #[arg(short, long, value_name = "RUNS")]
    pub out: PathBuf,
}
