//! `paa regalloc`.

mod color;
mod pressure;

use super::Context;
use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Assign registers to the vertices of an interference graph
    #[command(alias = "colour")]
    Color(color::Options),
    /// Show how many registers each function of a source file needs, and what would spill
    Pressure(pressure::Options),
}

pub fn run(context: &Context, command: &Command) -> Result<()> {
    match command {
        Command::Color(options) => color::run(options, context.json),
        Command::Pressure(options) => pressure::run(context, options),
    }
}
