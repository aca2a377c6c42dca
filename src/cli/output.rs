//! Printing that survives a closed pipe and users' text.

pub use crate::report::text::counted;

use crate::format::DamagedFile;
use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

/// File names and source text could otherwise carry terminal commands.
fn printable(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() && letter != '\n' && letter != '\t', "\u{fffd}")
}

pub fn print(text: &impl Display) -> Result<()> {
    // What an interrupted child left is no result.
    crate::interrupt::check()?;
    match std::io::stdout().lock().write_all(printable(&text.to_string()).as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn print_json(result: &impl Serialize) -> Result<()> {
    print(&(serde_json::to_string_pretty(result)? + "\n"))
}

pub fn show(result: &(impl Serialize + Display), json: bool) -> Result<()> {
    if json { print_json(result) } else { print(result) }
}

/// For a result that is a line or two.
pub fn show_either(text: &str, value: &impl Serialize, json: bool) -> Result<()> {
    if json { print_json(value) } else { print(&format_args!("{text}\n")) }
}

/// A step of a long command.
pub fn say(step: &str) {
    let _ = writeln!(std::io::stderr(), "{}", printable(step));
}

pub fn finish(result: Result<()>) -> ExitCode {
    crate::interrupt::pass_on();
    let Err(error) = result else { return ExitCode::SUCCESS };
    let hint = if error.is::<DamagedFile>() { "; `paa gc` removes a store's damaged files" } else { "" };
    let _ = writeln!(std::io::stderr(), "paa: {}{hint}", printable(&format!("{error:#}")));
    ExitCode::FAILURE
}

/// Drawn only on a terminal, and without colour.
pub fn progress(length: usize, activity: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}").expect("the template is valid");
    ProgressBar::new(length as u64)
        .with_style(style)
        .with_message(activity)
        .with_finish(ProgressFinish::AndClear)
}
