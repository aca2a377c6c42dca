//! The files that a command line reads and writes.

use super::options;
use super::response::{self, Argument, as_path};
use crate::store::activity::Reason;
use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};

pub struct Invocation {
    /// With response files opened.
    pub arguments: Vec<Argument>,
    pub links: bool,
    /// The files that it names, and the archives that `-l` is certain to find through `-L`.
    pub inputs: Vec<Input>,
    pub outputs: Vec<PathBuf>,
}

pub struct Input {
    pub path: PathBuf,
    /// The arguments that name it.
    pub position: Range<usize>,
}

impl Invocation {
    /// Every path is made to start from `folder`. `None` if a response file cannot be opened.
    pub fn of(arguments: &[OsString], folder: &Path) -> Option<Self> {
        let arguments = response::expand(arguments, folder)?;
        let (mut inputs, mut libraries, mut search) = (Vec::new(), Vec::new(), Vec::new());
        let (mut output, mut only_inputs, mut end) = (None, false, 0);
        let (mut links, mut makes_objects, mut is_static) = (true, false, false);
        while let Some(argument) = arguments.get(end) {
            let is_option = !only_inputs && argument.starts_with(b"-");
            let takes_next = is_option && options::takes_next(argument);
            let position = end..end + 1 + usize::from(takes_next);
            end = position.end;
            if !is_option {
                inputs.push(Input { path: folder.join(as_path(argument)), position });
                continue;
            }
            let value =
                if takes_next { arguments.get(end - 1)? } else { argument.get(2..).unwrap_or_default() };
            match argument.as_slice() {
                b"--" => only_inputs = true,
                b"-c" | b"--compile" => (links, makes_objects) = (false, true),
                b"-S" | b"--assemble" => links = false,
                b"-static" | b"-static-pie" => is_static = true,
                b"--output" | [b'-', b'o', ..] => output = Some(folder.join(as_path(value))),
                joined if joined.starts_with(b"--output=") => {
                    output = Some(folder.join(as_path(&joined["--output=".len()..])))
                }
                [b'-', b'L', ..] => search.push(folder.join(as_path(value))),
                [b'-', b'l', ..] => libraries.push((value, position)),
                other => links &= options::obstacle(other) != Some(Reason::NotCompiling),
            }
        }
        let object_of = |input: &Input| Some(folder.join(input.path.file_name()?).with_extension("o"));
        let outputs = match output {
            Some(named) => vec![named],
            None if links => vec![folder.join("a.out")],
            None if makes_objects => inputs.iter().filter_map(object_of).collect(),
            None => Vec::new(),
        };
        for (name, position) in libraries {
            inputs.extend(find_archive(name, &search, is_static).map(|path| Input { path, position }));
        }
        Some(Invocation { arguments, links, inputs, outputs })
    }
}

/// `None` also where the linker's own options would choose between an archive and a shared library.
fn find_archive(name: &[u8], search: &[PathBuf], is_static: bool) -> Option<PathBuf> {
    let [archive, shared] = [&b".a"[..], b".so"].map(|ending| match name.strip_prefix(b":") {
        Some(exact) => exact.to_vec(),
        None => [b"lib", name, ending].concat(),
    });
    let candidates = if is_static { vec![&archive] } else { vec![&shared, &archive] };
    let mut paths = search.iter().flat_map(|folder| candidates.iter().map(|name| folder.join(as_path(name))));
    paths.find(|path| path.exists()).filter(|path| path.extension().is_some_and(|ending| ending == "a"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(line: &str, folder: &Path) -> Invocation {
        Invocation::of(&line.split(' ').map(OsString::from).collect::<Vec<_>>(), folder).unwrap()
    }

    #[test]
    fn outputs_are_known_with_and_without_a_name() {
        for (line, links, outputs) in [
            ("-c a.c -I x lib/b.cpp", false, &["/a.o", "/b.o"][..]),
            ("-c a.c -oout/x.o", false, &["/out/x.o"]),
            ("a.o -Xlinker -E", true, &["/a.out"]),
            ("-E a.c", false, &[]),
        ] {
            let invocation = of(line, Path::new("/"));
            assert_eq!(invocation.links, links, "{line}");
            assert_eq!(invocation.outputs, outputs.iter().map(Path::new).collect::<Vec<_>>(), "{line}");
        }
    }

    #[test]
    fn a_library_counts_only_if_the_linker_must_take_its_archive() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["liba.a", "libb.a", "libb.so"] {
            std::fs::write(folder.path().join(name), "").unwrap();
        }
        let found =
            |line| of(line, folder.path()).inputs.into_iter().map(|own| own.position).collect::<Vec<_>>();
        assert_eq!(found("-l a -lb -l:libb.a -lm -L."), [0..2, 3..4]);
        assert_eq!(found("-static -L . -la -lb"), [3..4, 4..5]);
    }
}
