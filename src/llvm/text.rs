//! Reads a source file and its headers, which clang does not name to a plugin.
//!
//! Every header that a directive names is read, from every folder that has one, whatever the conditions around it.
//! So the set may be too large, but flags do not change it. Headers in the compiler's own folders are left out.

use crate::profile::{Sample, SourceId, Text};
use crate::store::units::source_text;
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_64;

/// Reading more would slow the compile.
const MAX_FILES: usize = 4096;
const SEARCH_VARIABLES: [&str; 3] = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"];

/// `includes` and `flags` are as in `Request`.
pub fn read(source: &str, includes: Option<&[String]>, flags: u64) -> Text {
    let Some(text) = source_text(source) else { return Text::default() };
    let files = includes.and_then(|includes| hashes_of_files(source.as_ref(), includes));
    Text {
        files: files.unwrap_or_default(),
        sample: Sample::of(&String::from_utf8_lossy(&text)),
        flags: [flags].into(),
    }
}

fn hashes_of_files(source: &Path, includes: &[String]) -> Option<BTreeSet<u32>> {
    let (mut folders, forced): (Vec<_>, Vec<_>) =
        includes.iter().map(PathBuf::from).partition(|path| path.is_dir());
    for list in SEARCH_VARIABLES.into_iter().filter_map(std::env::var_os) {
        folders.extend(std::env::split_paths(&list));
    }
    let mut searched = FxHashSet::default();
    let mut places_of = |name: &Path, beside: &Path| -> Vec<PathBuf> {
        let further = if searched.insert(name.to_owned()) { &folders[..] } else { &[] };
        further.iter().map(|folder| folder.join(name)).chain([beside.with_file_name(name)]).collect()
    };
    let mut waiting: Vec<PathBuf> = forced.iter().flat_map(|name| places_of(name, source)).collect();
    waiting.extend(forced.into_iter().chain([source.to_owned()]));
    let (mut seen, mut hashes) = (FxHashSet::default(), BTreeSet::new());
    while let Some(path) = waiting.pop() {
        if !path.is_file() || !seen.insert(path.canonicalize().ok()?) {
            continue;
        }
        let text = source_text(path.to_str()?).filter(|_| seen.len() <= MAX_FILES)?;
        hashes.insert((xxh3_64(&text) ^ SourceId::name_of(&path)) as u32);
        for line in String::from_utf8_lossy(&text).split('#').skip(1).filter_map(|rest| rest.lines().next()) {
            waiting.extend(header_in(line).map_or_else(Vec::new, |name| places_of(name.as_ref(), &path)));
        }
    }
    Some(hashes)
}

/// Any directive may name one, since `#include` may take a macro.
fn header_in(directive: &str) -> Option<&str> {
    directive.split(['"', '<', '>']).nth(1)
}
