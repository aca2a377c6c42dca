//! `paa export` and `paa import`.

use super::{Context, output};
use crate::store::envelope::Document;
use crate::store::export::{Export, Origins};
use anyhow::{Context as _, Result, anyhow};
use serde_json::json;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub fn export(context: &Context, file: &Path) -> Result<()> {
    let export = context.store()?.export()?;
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

pub fn import(context: &Context, files: &[PathBuf]) -> Result<()> {
    // All are read first, so that one bad file imports nothing.
    let mut incoming = Origins::default();
    for file in files {
        incoming
            .merge(Export::read(file).map_err(|damaged| anyhow!("{damaged}; nothing was imported"))?.origins);
    }
    let added = context.store()?.import(incoming)?;
    let text = format!("Imported {}.\nNext: rebuild to use them.", output::counted(added, "new observation"));
    output::show_either(&text, &json!({ "files": files.len(), "new_observations": added }), context.json)
}

/// Writes a user's file whole or not at all. A device or pipe is written to, not replaced.
pub fn replace_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> std::io::Result<()> {
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return std::fs::write(path, bytes);
        }
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let mut file = tempfile::Builder::new()
            .permissions(std::fs::Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(&path))?;
        file.write_all(bytes)?;
        file.as_file().sync_data()?;
        file.persist(&path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
