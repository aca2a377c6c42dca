//! Compiles that a build farm has preprocessed on one machine and sent to another.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// distcc's server names the files that it compiles.
pub fn is_on_a_worker(arguments: &[OsString]) -> bool {
    let mut names = arguments.iter().filter_map(|argument| Path::new(argument).file_name());
    names.any(|name| name.as_bytes().starts_with(b"distccd_"))
}
