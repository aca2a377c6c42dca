//! `paa reset`.

use super::{Context, output};
use crate::config::forget_releases;
use crate::store::scope::Scope;
use anyhow::{Context as _, Result};
use std::path::Path;

pub fn run(context: &Context, path: Option<&Path>) -> Result<()> {
    let (settings, store) = (context.settings()?, context.store()?);
    let scope = Scope::new(settings, path)?;
    let unwritable = || format!("cannot write to {}", store.root().display());
    let build_folders = store.build_folders(&scope);
    for folder in build_folders.iter().filter(|folder| folder.is_absolute()).chain([&scope.root]) {
        forget_releases(store.root(), folder).with_context(unwritable)?;
    }
    let forgotten = store.forget(&scope).with_context(unwritable)?;
    if let (Some(path), 0, 0) = (path, forgotten.records, forgotten.observations) {
        path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
    }
    let text = format!(
        "Forgot {} and {} of {}.\nNext: build it again from clean, and run it.",
        output::counted(forgotten.observations, "observation"),
        output::counted(forgotten.records, "record"),
        scope.root.display()
    );
    output::show_either(&text, &forgotten, context.json)
}
