//! Refuses a link in the mode `use` whose result holds probes.
//!
//! A compiler cache or a stale object can bring them in, and the wrapper sees neither. Only the linker
//! knows which members of which archives it takes, so the check is on what it wrote. Other modes link
//! objects with and without probes freely.

use super::classify::is_configure_probe;
use super::invocation::Invocation;
use super::response::{Argument, as_path};
use super::warn;
use crate::runtime::markers::{ATTACH_SYMBOLS, holds_probes};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const OBJECTS_SHOWN: usize = 20;

/// The file that the command links, unless it links nothing or is a configure script's trial.
pub fn linked_file(arguments: &[OsString]) -> Option<PathBuf> {
    let folder = std::env::current_dir().ok()?;
    let mut link = Invocation::of(arguments, &folder).filter(|own| own.links)?;
    let output = named_to_linker(&link.arguments).map(|name| folder.join(name)).or(link.outputs.pop())?;
    (!is_configure_probe(&output)).then(|| output.strip_prefix(&folder).unwrap_or(&output).to_owned())
}

/// An output that is named to the linker itself, and so overrides clang's.
fn named_to_linker(arguments: &[Argument]) -> Option<&Path> {
    let (mut rest, mut passed) = (arguments.iter(), Vec::new());
    while let Some(argument) = rest.next() {
        if let Some(list) = argument.strip_prefix(b"-Wl,") {
            passed.extend(list.split(|&byte| byte == b','));
        } else if argument == b"-Xlinker" {
            passed.push(rest.next()?.as_slice());
        }
    }
    let name = passed.iter().enumerate().rev().find_map(|(index, &word)| match word {
        b"-o" | b"--output" => passed.get(index + 1).copied(),
        joined => joined.strip_prefix(b"--output="),
    });
    name.map(as_path)
}

/// If `clang` has just linked probes into `output`, says so and removes it. `before` is its `last_change` then.
pub fn refuses(clang: &mut Command, output: &Path, before: Option<(u64, i64, i64)>) -> bool {
    // What is unchanged is not this link's, and what cannot be read, such as `/dev/null`, is not shipped.
    if last_change(output) == before || !holds_probes(output).unwrap_or(false) {
        return false;
    }
    let objects = objects_with_probes(clang);
    let removal = std::fs::remove_file(output);
    warn(&refusal(output, &objects));
    if let Err(error) = removal {
        warn(&format!("error: cannot remove {}: {error}", output.display()));
    }
    true
}

pub fn last_change(file: &Path) -> Option<(u64, i64, i64)> {
    file.metadata().ok().map(|found| (found.ino(), found.ctime(), found.ctime_nsec()))
}

/// Links again, and asks the linker where the runtime comes from.
fn objects_with_probes(clang: &mut Command) -> BTreeSet<String> {
    clang.args(ATTACH_SYMBOLS.map(|symbol| format!("-Wl,--trace-symbol={symbol}")));
    clang.env("LC_ALL", "C").stdin(Stdio::null());
    let Ok(traced) = clang.output() else { return BTreeSet::new() };
    let text = String::from_utf8_lossy(&[traced.stdout, traced.stderr].concat()).into_owned();
    text.lines().filter_map(traced_object).map(str::to_owned).collect()
}

/// GNU ld puts its own name before the object's, and mold a label.
fn traced_object(line: &str) -> Option<&str> {
    let (before, _) = line.split_once(": definition of ").or(line.split_once(": reference to "))?;
    before.rsplit(": ").next()
}

fn refusal(output: &Path, objects: &BTreeSet<String>) -> String {
    let mut lines = vec![format!("error: {} would hold probes, and the mode is `use`", output.display())];
    lines.extend(objects.iter().take(OBJECTS_SHOWN).map(|object| format!("  {object} holds probes")));
    if let Some(more @ 1..) = objects.len().checked_sub(OBJECTS_SHOWN) {
        lines.push(format!("  and so do {more} more objects"));
    }
    lines.push(
        "  fix: remove the old objects, as `make clean` does, and build again with PAA_MODE=use".into(),
    );
    lines.push("  with ccache, first: export CCACHE_COMPILERCHECK='%compiler% --paa-fingerprint'".into());
    lines.push(
        "  with sccache, first: export SCCACHE_C_CUSTOM_CACHE_BUSTER=$(paa-cc --paa-fingerprint)".into(),
    );
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_real_link_has_a_file_to_check() {
        for (line, expected) in [
            ("a.o", Some("a.out")),
            ("a.c -o first -osecond", Some("second")),
            ("a.o --output lib.so -Xlinker -S", Some("lib.so")),
            ("a.o --output=-c", Some("-c")),
            ("a.o -Wl,-s,-o,linked -o unused", Some("linked")),
            ("a.o -Wl,--output=first -Xlinker -o -Xlinker second", Some("second")),
            ("-c a.c -o a.o", None),
            ("--version", None),
            ("conftest.c -o conftest", None),
        ] {
            let arguments: Vec<OsString> = line.split(' ').map(Into::into).collect();
            assert_eq!(linked_file(&arguments), expected.map(PathBuf::from), "{line}");
        }
    }
}
