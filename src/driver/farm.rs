//! Compiles that a build farm has preprocessed on one machine and sent to another.

use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// distcc's server names the files that it compiles.
pub fn is_on_a_worker(arguments: &[OsString]) -> bool {
    let mut names = arguments.iter().filter_map(|argument| Path::new(argument).file_name());
    names.any(|name| name.as_bytes().starts_with(b"distccd_"))
}

/// Clang names a preprocessed file by its first line marker, and so do the counts.
pub fn original_name(source: &OsString) -> OsString {
    let path = Path::new(source);
    let marked = || {
        let is_preprocessed =
            path.extension().is_some_and(|ending| ending == "i" || ending == "ii") && path.is_file();
        let line = BufReader::new(is_preprocessed.then(|| std::fs::File::open(path))?.ok()?)
            .split(b'\n')
            .next()?
            .ok()?;
        let name = line.strip_prefix(b"# ")?.split(|&byte| byte == b'"').nth(1)?;
        Some(OsStr::from_bytes(name).to_owned())
    };
    marked().unwrap_or_else(|| source.clone())
}
