//! The run files of releases 0.4 and 0.5. Their areas are as today's, and only their names differ.
//!
//! A name is 32 hex digits and a letter for the file's state. A program of those releases takes over a
//! file that is *counting* by renaming it, and its counts would then be read again under the new name.

use std::fs;
use std::path::Path;

const NAME_BYTES: usize = 33;
const COUNTING: char = 'c';
const ENDED: &str = "e";
/// A second link to a file that is counting, and a file that holds no counts yet.
const SPARE: [char; 2] = ['t', 'n'];

pub fn may_be_renamed(name: &str) -> bool {
    name.len() == NAME_BYTES && name.ends_with(COUNTING)
}

/// Gives each file a name that it keeps. What fails is tried again by the next reader.
pub fn settle_names(runs: &Path) {
    for entry in fs::read_dir(runs).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if may_be_renamed(&name) {
            let _ = fs::rename(entry.path(), runs.join(name[..NAME_BYTES - 1].to_owned() + ENDED));
        } else if name.len() == NAME_BYTES && name.ends_with(SPARE) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
