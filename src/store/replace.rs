//! Files outside the store.

use crate::format::DamagedFile;
use anyhow::{Context, Result, anyhow};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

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
        path.parent().inspect(|folder| sync_folder(folder));
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Makes a rename outlast a power cut, before whatever it replaces is removed. Some file systems refuse.
pub(super) fn sync_folder(folder: &Path) {
    let _ = std::fs::File::open(folder).and_then(|folder| folder.sync_all());
}

/// As an error of its own, since `paa gc` is no cure for a file outside the store.
pub fn outside_store(damaged: DamagedFile) -> anyhow::Error {
    anyhow!("{damaged}")
}
