//! Decides whether a command compiles C or C++ in a way that the plugin can join.

use super::overrides::Overrides;
use super::response::{self, Argument};
use super::{config_files, options};
use crate::runtime;
use crate::store::activity::Reason;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;
use xxhash_rust::xxh3::xxh3_64;

/// Of several reasons in one command, the first here is the one that is counted.
const PRECEDENCE: [Reason; 9] = [
    Reason::NotCompiling,
    Reason::ConfigureProbe,
    Reason::ShowsCommands,
    Reason::Sanitizer,
    Reason::Coverage,
    Reason::Freestanding,
    Reason::ForeignTarget,
    Reason::Offloading,
    Reason::UnusualCommand,
];

/// The request is one variable of the environment, and Linux refuses those over 128 KB.
const MAX_INCLUDES_BYTES: usize = 16 << 10;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Compile {
    pub writes_depfile: bool,
    /// The user's own remark options keep locations, and must not be overridden.
    pub asks_for_remarks: bool,
    /// The user names a profile, or asks for none.
    pub has_own_pgo: bool,
    /// A hash of the options that define or undefine macros, in any order.
    pub macros: u64,
    /// As in `Request`.
    pub flags: u64,
    includes: Vec<Argument>,
    hides_headers: bool,
    is_optimised: bool,
    rules_out_lto: bool,
    pub sources: Vec<OsString>,
}

impl Compile {
    pub fn suits_lto(&self) -> bool {
        self.is_optimised && !self.rules_out_lto
    }

    /// As in `Request`.
    pub fn includes(&self) -> Option<Vec<String>> {
        let fits = self.includes.iter().map(|own| own.len() + 1).sum::<usize>() <= MAX_INCLUDES_BYTES;
        let each = self.includes.iter().map(|own| String::from_utf8(own.clone()).ok());
        each.collect::<Option<_>>().filter(|_| fits && !self.hides_headers)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Input {
    Source,
    Device,
    /// Objects, assembly, headers and IR.
    Other,
}

/// Takes in what `clang` would: response files, then the edits in its environment, then configuration files.
pub fn classify(clang: &Command, arguments: &[OsString], folder: &Path) -> Result<Compile, Reason> {
    let expanded = response::expand(arguments, folder).ok_or(Reason::UnusualCommand)?;
    let command_line = Overrides::from_environment().ok_or(Reason::UnusualCommand)?.apply(expanded);
    // The command line has the last word, so no file can lift an obstacle in it.
    let alone = classify_arguments(&command_line, folder)?;
    let changes_answer =
        |arguments: &[Argument]| classify_arguments(arguments, folder).as_ref() != Ok(&alone);
    let whole = config_files::surround(&command_line, clang, folder, changes_answer);
    classify_arguments(&whole.ok_or(Reason::UnusualCommand)?, folder)
}

fn classify_arguments(arguments: &[Argument], folder: &Path) -> Result<Compile, Reason> {
    let mut arguments = arguments.iter().map(Vec::as_slice);
    let (mut compile, mut obstacles, mut sanitizers) = (Compile::default(), Vec::new(), Vec::new());
    let (mut language, mut target, mut only_inputs) = (None, None, false);
    while let Some(argument) = arguments.next() {
        if only_inputs || argument == b"-" || !argument.starts_with(b"-") {
            let path = response::as_path(argument);
            match language.unwrap_or_else(|| by_extension(path)) {
                Input::Source if is_configure_probe(&folder.join(path)) => {
                    obstacles.push(Reason::ConfigureProbe)
                }
                Input::Device => obstacles.push(Reason::Offloading),
                Input::Source => {}
                Input::Other => continue,
            }
            compile.sources.push(path.into());
            continue;
        }
        let value = if options::takes_next(argument) {
            Some(arguments.next().ok_or(Reason::UnusualCommand)?)
        } else {
            None
        };
        let after = |prefixes: &[&str]| {
            prefixes
                .iter()
                .find_map(|prefix| argument.strip_prefix(prefix.as_bytes()))
                .map(|joined| value.unwrap_or(joined))
        };
        obstacles.extend(options::obstacle(argument));
        only_inputs = argument == b"--";
        compile.writes_depfile |= after(&["-MD", "-MMD", "-Wp,-MD", "-Wp,-MMD"]).is_some();
        compile.asks_for_remarks |= after(&[
            "-R",
            "-fsave-optimization-record",
            "-foptimization-record",
            "-fprofile-sample",
            "-fauto-profile",
            "-fdiagnostics-show-hotness",
            "-fdiagnostics-misexpect",
            "-Wmisexpect",
        ])
        .is_some();
        compile.has_own_pgo |= after(&[
            "-fprofile-use",
            "-fprofile-instr-use",
            "-fprofile-sample-use",
            "-fauto-profile",
            "-fno-profile-use",
            "-fno-profile-instr-use",
            "-fno-profile-generate",
            "-fno-profile-instr-generate",
        ])
        .is_some();
        compile.rules_out_lto |= options::rules_out_lto(argument);
        if options::may_shape_code(argument) {
            compile.flags = compile.flags.wrapping_add(xxh3_64(argument));
        }
        compile.hides_headers |= options::hides_headers(argument);
        // CMake names a precompiled header through `-Xclang`, and then its source.
        let include = after(&["-I", "-iquote", "-isystem", "-idirafter", "-include", "-imacros", "-Xclang"]);
        let include = include.filter(|name| !name.ends_with(b".pch"));
        let in_macro = || after(&["-D"])?.split(|byte| b"\"<>".contains(byte)).nth(1);
        let is_header = |name: &&[u8]| name.ends_with(b".h") || name.ends_with(b".hpp");
        compile.includes.extend(include.or_else(|| in_macro().filter(is_header)).map(Vec::from));
        if let Some(level) = after(&["-O"]) {
            compile.is_optimised = level != b"0";
        } else if let Some(text) = after(&["-D", "-U", "-Wp,-D", "-Wp,-U"]) {
            // Strings are mostly versions, dates and folders, which differ between builds of the same code.
            if !text.contains(&b'"') {
                compile.macros = compile.macros.wrapping_add(xxh3_64(text));
            }
        } else if let Some(name) = after(&["-x", "--language=", "--language"]) {
            language = by_name(name);
        } else if let Some(triple) = after(&["--target=", "-target"]) {
            target = Some(triple);
        } else if let Some(names) = after(&["-fsanitize="]) {
            sanitizers.extend(names.split(|&byte| byte == b','));
        } else if let Some(names) = after(&["-fno-sanitize="]) {
            sanitizers.retain(|on| !names.split(|&byte| byte == b',').any(|off| off == *on || off == b"all"));
        } else if let Some(passed_on) = after(&["-Xclang=", "-Xclang"]) {
            obstacles.extend(
                options::obstacle(passed_on)
                    .or(passed_on.starts_with(b"-fsanitize=").then_some(Reason::Sanitizer)),
            );
        }
    }
    obstacles.extend(compile.sources.is_empty().then_some(Reason::NotCompiling));
    obstacles.extend((!sanitizers.is_empty()).then_some(Reason::Sanitizer));
    obstacles.extend(
        target
            .is_some_and(|triple| !runtime::can_guard(&String::from_utf8_lossy(triple)))
            .then_some(Reason::ForeignTarget),
    );
    let rank = |reason: &Reason| PRECEDENCE.iter().take_while(|&earlier| earlier != reason).count();
    obstacles.into_iter().min_by_key(rank).map_or(Ok(compile), Err)
}

fn by_name(language: &[u8]) -> Option<Input> {
    match language {
        b"none" => None,
        b"c" | b"c++" | b"cpp-output" | b"c++-cpp-output" | b"c++-module" | b"pcm" => Some(Input::Source),
        b"cuda" | b"hip" | b"cl" | b"clcpp" => Some(Input::Device),
        _ => Some(Input::Other),
    }
}

fn by_extension(path: &Path) -> Input {
    match path.extension().map(OsStr::as_bytes).unwrap_or_default() {
        b"c" | b"i" | b"C" | b"cc" | b"CC" | b"cp" | b"cpp" | b"CPP" | b"cxx" | b"CXX" | b"c++" | b"C++"
        | b"ii" | b"cppm" | b"ccm" | b"cxxm" | b"c++m" | b"iim" | b"pcm" => Input::Source,
        b"cu" | b"hip" | b"cl" | b"clcpp" => Input::Device,
        _ => Input::Other,
    }
}

/// The throw-away programs of autoconf, CMake, Meson, zlib's script and Rust's `cc` crate.
pub(super) fn is_configure_probe(source: &Path) -> bool {
    let stem = source.file_stem().unwrap_or_default().as_bytes();
    let in_probe_folder = source.iter().map(OsStr::as_bytes).any(|part| {
        matches!(part, b"CMakeScratch" | b"CMakeTmp" | b"meson-private")
            || part.starts_with(b"CompilerId")
            || part.starts_with(b"_CMakeLTOTest")
    });
    in_probe_folder
        || matches!(stem, b"conftest" | b"flag_check")
        || stem
            .strip_prefix(b"ztest")
            .is_some_and(|rest| !rest.is_empty() && rest.iter().all(u8::is_ascii_digit))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(line: &str) -> Result<Compile, Reason> {
        classify_arguments(&line.split(' ').map(Vec::from).collect::<Vec<_>>(), Path::new("/nowhere"))
    }

    #[test]
    fn real_compiles_are_joined() {
        for line in [
            "-c a.c",
            "a.cpp b.o -o x",
            "-x c -",
            "-S -- -E.c",
            "-o -E a.c",
            "-mllvm -v a.c",
            "-fsanitize=address -fno-sanitize=all a.c",
            "--target=x86_64-unknown-linux-gnu a.c",
        ] {
            assert_eq!(of(line).map(|compile| compile.sources.len()), Ok(1), "{line}");
        }
    }

    #[test]
    fn headers_and_their_folders_are_found_or_known_to_be_hidden() {
        let includes = |line: &str| Some(of(line).unwrap().includes()?.join(" "));
        let line = "a.c -Ia -isystem b -include c.h -DUSER=<d.h> -DNAME=\"e\" -Xclang f.pch -Xclang f.hxx";
        assert_eq!(includes(line).unwrap(), "a b c.h d.h f.hxx");
        assert_eq!(includes("a.c -include-pch a.pch"), None);
        assert_eq!(includes(&format!("a.c{}", " -Ifolder".repeat(9000))), None);
    }

    #[test]
    fn everything_else_has_its_reason() {
        for (line, reason) in [
            ("a.o -o a.c", Reason::NotCompiling),
            ("-E a.c -fsanitize=address", Reason::NotCompiling),
            ("-x assembler a.c", Reason::NotCompiling),
            ("-xc++-header a.cpp", Reason::NotCompiling),
            ("-include a.c b.S", Reason::NotCompiling),
            ("conftest.c", Reason::ConfigureProbe),
            ("-fsanitize=address,undefined -fno-sanitize=address a.c", Reason::Sanitizer),
            ("-target armv7-linux-gnueabihf a.c", Reason::ForeignTarget),
            ("a.cu", Reason::Offloading),
            ("a.c -o", Reason::UnusualCommand),
        ] {
            assert_eq!(of(line), Err(reason), "{line}");
        }
    }
}
