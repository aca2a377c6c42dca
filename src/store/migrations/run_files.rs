//! The run files of releases 0.4 and 0.5. Their areas are as today's, and only their names differ.
//!
//! A name is 32 hex digits and a letter for the file's state. A program of those releases takes over a
//! file that is *counting* by renaming it, and its counts would then be read again under the new name.

use crate::store::origins::Origin;
use std::fs;
use std::path::Path;

const DIGITS: usize = 32;
/// The first digits are the program's hash, and the rest the run's number.
const HASH_DIGITS: usize = 16;
const COUNTING: &str = "c";
const ENDED: &str = "e";
/// A second link to a file that is counting, and a file that holds no counts yet.
const SPARE: [&str; 2] = ["t", "n"];

/// `None` if the name is not one of theirs.
fn state_of(name: &str) -> Option<&str> {
    let (digits, state) = name.split_at_checked(DIGITS)?;
    digits.chars().all(|digit| digit.is_ascii_hexdigit()).then_some(state)
}

pub fn holds_counts(name: &str) -> bool {
    matches!(state_of(name), Some(COUNTING | ENDED))
}

pub fn may_be_renamed(name: &str) -> bool {
    state_of(name) == Some(COUNTING)
}

/// Those releases kept no snapshot. They noted the run's number with its counts, and only then removed its file.
pub fn was_added(name: &str, project: u64, origin: &Origin) -> bool {
    let number = name.get(HASH_DIGITS..DIGITS).and_then(|digits| u64::from_str_radix(digits, 16).ok());
    number.is_some_and(|number| origin.runs.iter().any(|run| run.0 == number ^ project))
}

/// Gives each file a name that it keeps. What fails is tried again by the next reader.
pub fn settle_names(runs: &Path) {
    for entry in fs::read_dir(runs).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if may_be_renamed(&name) {
            let _ = fs::rename(entry.path(), runs.join(name[..DIGITS].to_owned() + ENDED));
        } else if state_of(&name).is_some_and(|state| SPARE.contains(&state)) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
