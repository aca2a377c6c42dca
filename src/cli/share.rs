//! `paa export` and `paa import`.

use super::{Context, output};
use crate::format::Document;
use crate::store::{export::Export, origins::Origins, replace_file, scope::Scope};
use anyhow::{Result, anyhow};
use serde_json::json;
use std::io::Write;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct ExportOptions {
    /// The file to write; `-` for standard output
    file: PathBuf,
    /// Export one project's counts: the current one's, or that around PATH
    #[arg(long, value_name = "PATH", num_args = 0..=1)]
    project: Option<Option<PathBuf>>,
}

pub fn export(context: &Context, options: &ExportOptions) -> Result<()> {
    let (store, settings, file) = (context.store()?, context.settings()?, &options.file);
    let export = match &options.project {
        None if settings.project.is_none() => store.export()?,
        chosen => {
            let scope = Scope::new(settings, chosen.as_ref().and_then(Option::as_deref))?;
            Export { model: store.model()?, origins: store.origins_of(&scope)? }
        }
    };
    if file.as_os_str() == "-" || is_standard_output(file) {
        return Ok(std::io::stdout().lock().write_all(&export.encode())?);
    }
    replace_file(file, &export.encode())?;
    let (counts, generation) = (export.origins.total(), export.model.generation);
    let functions = counts.functions().len() as u64;
    let text = format!(
        "Wrote model generation {generation} and {} of {} to {file}.\nNext: build with PAA_FEEDBACK={file}",
        output::counted(counts.observations, "observation"),
        output::counted(functions, "function"),
        file = std::path::absolute(file)?.display()
    );
    let result = json!({ "file": file.display().to_string(), "model_generation": generation, "observations": counts.observations, "functions": functions });
    output::show_either(&text, &result, context.json)
}

fn is_standard_output(file: &Path) -> bool {
    let ours = rustix::fs::fstat(std::io::stdout());
    ours.is_ok_and(|ours| {
        rustix::fs::stat(file).is_ok_and(|named| (named.st_dev, named.st_ino) == (ours.st_dev, ours.st_ino))
    })
}

pub fn import(context: &Context, files: &[PathBuf]) -> Result<()> {
    // All are read first, so that one bad file imports nothing.
    let mut incoming = Origins::default();
    for file in files {
        incoming
            .merge(Export::read(file).map_err(|damaged| anyhow!("{damaged}; nothing was imported"))?.origins);
    }
    let added = context
        .store()?
        .import(incoming, context.settings()?.store_limit_mb << 20)
        .map_err(|error| anyhow!("{error:#}; nothing was imported"))?;
    let text = format!("Imported {}.\nNext: rebuild to use them.", output::counted(added, "new observation"));
    output::show_either(&text, &json!({ "files": files.len(), "new_observations": added }), context.json)
}
