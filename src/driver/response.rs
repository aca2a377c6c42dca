//! Expands `@file` arguments as clang does, only so that they can be classified.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const MAX_DEPTH: usize = 16;
const MAX_FILES: usize = 256;
const MAX_TOTAL_BYTES: u64 = 16 << 20;

pub type Argument = Vec<u8>;

struct Budget {
    files: usize,
    bytes: u64,
}

/// `None` for a cycle, too much text, or a file that clang could not read again after us.
pub fn expand(arguments: &[OsString], folder: &Path) -> Option<Vec<Argument>> {
    let mut expanded = Vec::new();
    let mut budget = Budget { files: MAX_FILES, bytes: MAX_TOTAL_BYTES };
    arguments.iter().try_for_each(|argument| {
        push(argument.as_bytes().to_vec(), folder, MAX_DEPTH, &mut budget, &mut expanded)
    })?;
    Some(expanded)
}

fn push(
    argument: Argument,
    folder: &Path,
    depth: usize,
    budget: &mut Budget,
    expanded: &mut Vec<Argument>,
) -> Option<()> {
    let file = argument.strip_prefix(b"@").map(|name| folder.join(OsStr::from_bytes(name)));
    let Some((metadata, file)) = file.and_then(|file| Some((file.metadata().ok()?, file))) else {
        expanded.push(argument);
        return Some(());
    };
    // Reading a pipe would take its contents from clang.
    if !metadata.is_file() {
        return None;
    }
    (budget.files, budget.bytes) = (budget.files.checked_sub(1)?, budget.bytes.checked_sub(metadata.len())?);
    let text = std::fs::read(file).ok().filter(|text| !text.contains(&0))?;
    let words = split(text.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&text));
    words.into_iter().try_for_each(|word| push(word, folder, depth.checked_sub(1)?, budget, expanded))
}

/// GNU quoting: a backslash escapes the next byte everywhere, and both kinds of quote group.
fn split(text: &[u8]) -> Vec<Argument> {
    let (mut words, mut word, mut quote) = (Vec::new(), Vec::new(), None);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => word.push(bytes.next().unwrap_or(byte)),
            (b'"' | b'\'', None) => quote = Some(byte),
            _ if Some(byte) == quote => quote = None,
            (b' ' | b'\t' | b'\r' | b'\n', None) => words.push(std::mem::take(&mut word)),
            _ => word.push(byte),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_backslashes_group_words() {
        let words = split(b"-c 'a b.c'\r\n\"-DX=\\\"y\\\"\" c\\ d");
        assert_eq!(words, [&b"-c"[..], b"a b.c", b"-DX=\"y\"", b"c d"]);
    }

    #[test]
    fn nested_files_expand_and_a_cycle_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [("outer", "-c @inner @absent"), ("inner", "a.c"), ("cycle", "@cycle @cycle")] {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        assert_eq!(expand(&["@outer".into()], folder.path()).unwrap(), [&b"-c"[..], b"a.c", b"@absent"]);
        assert_eq!(expand(&["@cycle".into()], folder.path()), None);
    }
}
