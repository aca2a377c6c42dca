//! `paa report`.

use super::{Context, output};
use crate::report::{Report, html, text};
use crate::store::{replace_file, scope::Scope};
use anyhow::{Context as _, Result};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Options {
    /// A source file or folder; by default, the current project
    path: Option<PathBuf>,
    /// Write one self-contained web page instead
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// How many loops to print; 0 for all, with those that have nothing to do. JSON always has all
    #[arg(long, value_name = "COUNT", default_value_t = 15)]
    top: usize,
}

pub fn run(context: &Context, options: &Options) -> Result<()> {
    let store = context.store()?;
    let report = match &options.path {
        None => {
            let scope = Scope::new(context.settings()?, None)?;
            Report::build(&store, context.settings()?, &scope.root, |unit| scope.shows(unit))?
        }
        Some(path) => {
            // The store may know a build folder that is gone.
            let whole = path.canonicalize().or_else(|_| std::path::absolute(path));
            let whole = whole.with_context(|| format!("cannot use {}", path.display()))?;
            Report::build(&store, context.settings()?, &whole, |unit| unit.belongs_to(&whole))?
        }
    };
    if let (Some(path), 0) = (&options.path, report.sources) {
        path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
    }
    match &options.html {
        Some(page) => {
            replace_file(page, html::render(&report).as_bytes())?;
            output::show_either(&format!("Wrote {}.", page.display()), &report, context.json)
        }
        None if context.json => output::print_json(&report),
        None => output::print(&text::render(&report, Some(options.top).filter(|&top| top > 0))),
    }
}
