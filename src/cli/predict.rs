//! `paa predict`.

use super::{Context, output};
use crate::config::Settings;
use crate::driver::installation::Clang;
use crate::driver::{self, Language, classify};
use crate::report::demangle;
use crate::request::{self, Prediction, Request};
use crate::store::outside_store;
use crate::store::{Store, feedback::Feedback};
use anyhow::{Context as _, Result, anyhow, ensure};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Options {
    /// A C or C++ source file
    file: PathBuf,
    /// Also show the answers about each site that can be guarded: equal, long, hot and rare
    #[arg(long)]
    sites: bool,
    /// Flags for clang, such as -O2 and -I; range queries need optimisation
    #[arg(last = true)]
    flags: Vec<OsString>,
}

pub fn run(context: &Context, options: &Options) -> Result<()> {
    crate::interrupt::watch()?;
    let mut predictions = predict(context.settings()?, &options.file, &options.flags)?;
    predictions.retain(|found| options.sites || found.kind.is_about_overlap());
    let mut lines = vec![format!("{:<7} {:<11} {:<13} function", "kind", "probability", "lines")];
    lines.extend(predictions.iter().map(|found| {
        let [first, second] = found.lines.map(|line| line.map_or("?".into(), |line| line.to_string()));
        format!(
            "{:<7} {:<11.3} {:<13} {}",
            found.kind.name(),
            found.probability,
            format!("{first}, {second}"),
            demangle(&found.function)
        )
    }));
    let text =
        if predictions.is_empty() { "The file has no alias queries.".into() } else { lines.join("\n") };
    output::show_either(&text, &predictions, context.json)
}

pub fn predict(settings: &Settings, file: &Path, flags: &[OsString]) -> Result<Vec<Prediction>> {
    ensure!(file.is_file(), "{} is not a file", file.display());
    let store = settings.store.as_ref().map(Store::open);
    // A compile would quietly fall back on the shipped model; a question deserves the truth.
    match (&settings.feedback, &store) {
        (Some(export), _) => drop(Feedback::frozen(export).map_err(outside_store)?),
        (None, Some(store)) => drop(store.model()?),
        (None, None) => {}
    }
    let scratch = tempfile::tempdir()?;
    let answers = scratch.path().join("predictions.json");
    let ours =
        ["-c".into(), std::path::absolute(file)?.into(), "-o".into(), scratch.path().join("unused.o").into()];
    let arguments: Vec<OsString> = flags.iter().cloned().chain(ours).collect();
    let refusal = |reason: crate::store::activity::Reason| {
        anyhow!("paa-cc stands aside for this command: {}", reason.describe())
    };
    let clang = Clang::find(settings.clang.as_deref())?;
    let mut command = clang.command(Language::C);
    classify::classify(&command, &arguments, &std::env::current_dir()?).map_err(refusal)?;
    driver::load_plugin(&mut command, &clang.plugin(store.as_ref()).map_err(refusal)?);
    let request =
        Request { predictions: Some(answers.clone().into()), survey: false, ..Request::new(settings) };
    let status = command
        .arg(driver::KEEP_LOCATIONS)
        .args(arguments)
        .env(request::VARIABLE, request.encode())
        .status()?;
    ensure!(status.success(), "clang could not compile {}", file.display());
    Ok(serde_json::from_slice(&std::fs::read(answers).context("the plugin gave no answer")?)?)
}
