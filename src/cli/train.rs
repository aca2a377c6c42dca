//! `paa train`.

use super::{Context, output};
use crate::driver::installation::sibling;
use crate::format::Document;
use crate::model::Model;
use crate::research::experiment::run::Run;
use crate::store::generations::Generation;
use crate::store::{Store, outside_store};
use anyhow::{Context as _, Result, bail};
use serde_json::json;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

pub const HOW_TO_ADD_TRAINER: &str = "run scripts/quickstart from the paa-cc sources, or install again with LIBTORCH set and `--features train`";

#[derive(clap::Args)]
pub struct Options {
    /// List the model's generations instead of training
    #[arg(long, conflicts_with = "rollback")]
    list: bool,
    /// Make an earlier generation current; 0 is the shipped model
    #[arg(long, value_name = "GENERATION")]
    rollback: Option<u64>,
    /// Make a network from `paa tune` the next generation; it must have `propagation: shipped`
    #[arg(long, value_name = "RUN", conflicts_with_all = ["list", "rollback"])]
    adopt: Option<PathBuf>,
}

pub fn run(context: &Context, options: &Options) -> Result<()> {
    let store = context.store()?;
    if options.list {
        return list(&store, context.json);
    }
    if let Some(generation) = options.rollback {
        return roll_back(&store, generation, context.json);
    }
    if let Some(file) = &options.adopt {
        return adopt(&store, file, context.json);
    }
    let json = context.json.then(|| "--json".into());
    hand_over(&["incremental".into(), store.root().into()].into_iter().chain(json).collect::<Vec<_>>())
}

/// Becomes the trainer, and returns only if that fails.
pub fn hand_over(arguments: &[OsString]) -> Result<()> {
    let trainer = sibling("paa-train")
        .with_context(|| format!("the trainer is not installed; {HOW_TO_ADD_TRAINER}"))?;
    let error = std::process::Command::new(&trainer).args(arguments).exec();
    Err(error).with_context(|| format!("cannot run {}", trainer.display()))
}

/// What a generation was trained on.
pub fn subject_of(record: &Generation) -> String {
    let functions = (record.new_functions > 0).then(|| output::counted(record.new_functions, "function"));
    let branches = record.on_branches.map(|_| "the branch counts".to_owned());
    functions.into_iter().chain(branches).collect::<Vec<_>>().join(" and ")
}

fn list(store: &Store, json: bool) -> Result<()> {
    let (current, kept, history) =
        (store.model()?.generation, store.kept_generations(), store.history()?.generations);
    let mark = |generation: u64| if generation == current { "*" } else { " " };
    let mut lines = vec![format!("{} 0  the shipped model", mark(0))];
    let is_adopted = |generation: &&u64| history.iter().all(|past| past.generation != **generation);
    lines.extend(
        kept.iter().filter(is_adopted).map(|&adopted| format!("{} {adopted}  adopted", mark(adopted))),
    );
    for past in &history {
        let scores = past.on_branches.filter(|_| past.new_functions == 0).unwrap_or(past.on_new);
        lines.push(format!(
            "{} {}  from {}, on {}: Brier score {:.4} -> {:.4}{}",
            mark(past.generation),
            past.generation,
            past.parent,
            subject_of(past),
            scores.before,
            scores.after,
            if kept.contains(&past.generation) { "" } else { " (no longer kept)" }
        ));
    }
    output::show_either(
        &lines.join("\n"),
        &json!({ "model_generation": current, "kept": kept, "generations": history }),
        json,
    )
}

fn roll_back(store: &Store, generation: u64, json: bool) -> Result<()> {
    replace_model(store, json, || match Model::read_if_present(&store.generation_path(generation))? {
        _ if generation == 0 => Ok(Model::shipped()?),
        Some(model) => Ok(model),
        None => bail!("generation {generation} is not kept; `paa train --list` shows those that are"),
    })
}

fn adopt(store: &Store, file: &Path, json: bool) -> Result<()> {
    let run = Run::read(file).map_err(outside_store)?;
    let model = run.model().with_context(|| format!("cannot adopt {}", file.display()))?;
    model.check().map_err(|damage| outside_store(damage.at(file)))?;
    replace_model(store, json, || {
        let model =
            Model { generation: store.next_generation()?, branches: store.model()?.branches, ..model };
        store.write(&store.generation_path(model.generation), &model)?;
        Ok(model)
    })
}

fn replace_model(store: &Store, json: bool, choose: impl FnOnce() -> Result<Model>) -> Result<()> {
    // A trainer at work would promote over the change.
    let lock =
        store.lock_file("training").with_context(|| format!("cannot write to {}", store.root().display()))?;
    lock.lock()?;
    let model = choose()?;
    store.make_current(&model)?;
    output::show_either(
        &format!("Generation {} is now current.", model.generation),
        &json!({ "model_generation": model.generation }),
        json,
    )
}
