//! Expands `@file` arguments and configuration files as clang does, only so that they can be classified.
//!
//! `None` stands for a cycle, too much text, or a file that clang could not read again after us.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const MAX_DEPTH: usize = 16;
const MAX_FILES: usize = 256;
const MAX_TOTAL_BYTES: usize = 16 << 20;
const CONFIG_FOLDER: &[u8] = b"<CFGDIR>";

pub type Argument = Vec<u8>;

struct Expansion {
    arguments: Vec<Argument>,
    files_left: usize,
    bytes_left: usize,
}

pub fn expand(arguments: &[OsString], folder: &Path) -> Option<Vec<Argument>> {
    let mut expansion = Expansion::new();
    for argument in arguments {
        expansion.add_argument(argument.as_bytes().to_vec(), folder, MAX_DEPTH)?;
    }
    Some(expansion.arguments)
}

/// A `--config=NAME` within the files is looked for in `search`.
pub fn expand_config_files(files: &[PathBuf], search: &[PathBuf]) -> Option<Vec<Argument>> {
    let mut expansion = Expansion::new();
    for file in files {
        expansion.add_config_file(file, search, MAX_DEPTH)?;
    }
    Some(expansion.arguments)
}

pub fn as_path(argument: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(argument))
}

impl Expansion {
    fn new() -> Self {
        Expansion { arguments: Vec::new(), files_left: MAX_FILES, bytes_left: MAX_TOTAL_BYTES }
    }

    fn add_argument(&mut self, argument: Argument, folder: &Path, depth: usize) -> Option<()> {
        let file = argument.strip_prefix(b"@").map(|name| folder.join(as_path(name)));
        let Some(file) = file.filter(|file| file.exists()) else {
            self.arguments.push(argument);
            return Some(());
        };
        let words = split(&self.read(&file)?);
        words.into_iter().try_for_each(|word| self.add_argument(word, folder, depth.checked_sub(1)?))
    }

    /// Unlike a response file, it names other files from its own folder, and they must exist.
    fn add_config_file(&mut self, file: &Path, search: &[PathBuf], depth: usize) -> Option<()> {
        let folder = file.parent()?;
        for word in config_lines(&self.read(file)?).iter().flat_map(|line| split(line)) {
            let word = self.fill_in_folder(&word, folder)?;
            let included = match (word.strip_prefix(b"@"), word.strip_prefix(b"--config=")) {
                (Some(name), _) => folder.join(as_path(name)),
                // Even an absolute path is appended to the folder.
                (_, Some(name)) if name.contains(&b'/') => folder.join(as_path(&[b"./", name].concat())),
                (_, Some(name)) => {
                    search.iter().map(|place| place.join(as_path(name))).find(|file| file.is_file())?
                }
                (None, None) => {
                    self.arguments.push(word);
                    continue;
                }
            };
            self.add_config_file(&included, search, depth.checked_sub(1)?)?;
        }
        Some(())
    }

    fn fill_in_folder(&mut self, mut rest: &[u8], folder: &Path) -> Option<Argument> {
        let (folder, mut filled) = (folder.as_os_str().as_bytes(), Vec::new());
        while let Some(at) = memchr::memmem::find(rest, CONFIG_FOLDER) {
            self.bytes_left = self.bytes_left.checked_sub(folder.len())?;
            filled.extend([&rest[..at], folder].concat());
            rest = &rest[at + CONFIG_FOLDER.len()..];
            filled.extend(rest.first().is_some_and(|&next| next != b'/').then_some(b'/'));
        }
        filled.extend(rest);
        Some(filled)
    }

    fn read(&mut self, file: &Path) -> Option<Vec<u8>> {
        // Reading a pipe would take its contents from clang.
        let length = file.metadata().ok().filter(|found| found.is_file())?.len();
        self.files_left = self.files_left.checked_sub(1)?;
        self.bytes_left = self.bytes_left.checked_sub(length.try_into().ok()?)?;
        let text = std::fs::read(file).ok().filter(|text| !text.contains(&0))?;
        Some(text.strip_prefix(b"\xEF\xBB\xBF").map(Vec::from).unwrap_or(text))
    }
}

/// Drops lines that start with `#`, and joins one that ends in a backslash to the next.
fn config_lines(text: &[u8]) -> Vec<Vec<u8>> {
    let (mut lines, mut continued) = (Vec::<Vec<u8>>::new(), false);
    for line in text.split(|&byte| byte == b'\n') {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if !continued {
            if line.trim_ascii_start().starts_with(b"#") {
                continue;
            }
            lines.push(Vec::new());
        }
        continued = line.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
        lines.last_mut().expect("a line was started").extend(&line[..line.len() - usize::from(continued)]);
    }
    lines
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

    #[test]
    fn only_whole_lines_are_comments_and_a_comment_is_not_continued() {
        let lines = config_lines(b" # -a \\\n-b\\\r\nc # -d\\\\\n-e \\\n# -f");
        assert_eq!(lines, [&b"-bc # -d\\\\"[..], b"-e # -f"]);
    }
}
