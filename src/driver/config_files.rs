//! Finds the options that clang takes from configuration files.
//!
//! Which default files it reads depends on its name, its target and folders that were fixed when it
//! was built. So clang is asked, but only if a file that it might read would change our answer.

use super::response::{self, Argument, as_path};
use super::{NESTED_VARIABLE, options, overrides};
use crate::store::files_in;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Where distributions have clang look.
const SYSTEM_FOLDERS: [&str; 2] = ["/etc/clang", concat!("/etc/clang/", env!("PAA_LLVM_MAJOR"))];
/// How the options start that choose among configuration files.
const SELECTORS: [&str; 7] = [
    "--config",
    "--driver-mode=",
    "--no-default-config",
    "--target=",
    "-canonical-prefixes",
    "-no-canonical-prefixes",
    "-target",
];

/// The command's options that choose among configuration files, each with its value.
struct Selection<'a>(Vec<(&'a [u8], Option<&'a [u8]>)>);

/// `command_line` with the options of the files around it. `None` if they cannot be worked out.
pub fn surround(
    command_line: &[Argument],
    clang: &Command,
    folder: &Path,
    changes_answer: impl Fn(&[Argument]) -> bool,
) -> Option<Vec<Argument>> {
    let selection = Selection::of(command_line);
    let search = selection.search_folders(clang, folder);
    let with_files =
        |files: &[PathBuf]| arrange(response::expand_config_files(files, &search)?, command_line);
    let named = selection.named_files();
    let a_default_may_matter = || {
        let mut candidates = search.iter().flat_map(|place| files_in(place, "cfg"));
        candidates.any(|file| with_files(&[file]).is_none_or(|arguments| changes_answer(&arguments)))
    };
    if named.iter().any(|name| !name.contains(&b'/')) || a_default_may_matter() {
        with_files(&selection.ask(clang, folder)?)
    } else {
        with_files(&named.iter().map(|name| folder.join(as_path(name))).collect::<Vec<_>>())
    }
}

/// The files' options go first, but for those marked with `$`, which are for the linker and go last.
fn arrange(from_files: Vec<Argument>, command_line: &[Argument]) -> Option<Vec<Argument>> {
    // It ends the options of its own file only, which one list cannot express.
    if from_files.iter().any(|argument| argument == b"--") {
        return None;
    }
    let (last, first): (Vec<_>, Vec<_>) = from_files.into_iter().partition(|word| word.starts_with(b"$"));
    let last = last.iter().map(|word| word[1..].to_vec());
    Some(first.into_iter().chain(command_line.iter().cloned()).chain(last).collect())
}

impl<'a> Selection<'a> {
    fn of(command_line: &'a [Argument]) -> Self {
        let (mut arguments, mut selected) = (command_line.iter().map(Vec::as_slice), Vec::new());
        while let Some(option) = arguments.next().filter(|&option| option != b"--") {
            let value = options::takes_next(option).then(|| arguments.next()).flatten();
            if SELECTORS.iter().any(|start| option.starts_with(start.as_bytes())) {
                selected.push((option, value));
            }
        }
        Selection(selected)
    }

    fn named_files(&self) -> Vec<&'a [u8]> {
        let name = |&(option, value): &(&'a [u8], Option<&'a [u8]>)| {
            option.strip_prefix(b"--config=").or(value.filter(|_| option == b"--config"))
        };
        self.0.iter().filter_map(name).collect()
    }

    fn last_after(&self, start: &str) -> Option<&'a Path> {
        self.0.iter().rev().find_map(|(option, _)| option.strip_prefix(start.as_bytes())).map(as_path)
    }

    /// The user's folder, the system's, then the compiler's own.
    fn search_folders(&self, clang: &Command, folder: &Path) -> Vec<PathBuf> {
        let home = std::env::home_dir().unwrap_or_default();
        let user = match self.last_after("--config-user-dir=") {
            Some(given) => given.strip_prefix("~").map_or(given.to_owned(), |rest| home.join(rest)),
            None => home.join(".config/clang"),
        };
        let system = self
            .last_after("--config-system-dir=")
            .map_or(SYSTEM_FOLDERS.map(PathBuf::from).into(), |given| vec![given.to_owned()]);
        let program = folder.join(clang.get_program());
        let keeps_links = self.last_after("-no-canonical-prefixes").is_some();
        let program = program.canonicalize().ok().filter(|_| !keeps_links).unwrap_or(program);
        let all = [user].into_iter().chain(system).chain(program.parent().map(Path::to_owned));
        all.filter(|place| !place.as_os_str().is_empty()).map(|place| folder.join(place)).collect()
    }

    /// Clang lists the files that it has read along with its version.
    fn ask(&self, clang: &Command, folder: &Path) -> Option<Vec<PathBuf>> {
        let selectors = self.0.iter().flat_map(|&(option, value)| [option].into_iter().chain(value));
        let answer = Command::new(clang.get_program())
            .args(clang.get_args())
            .args(selectors.map(as_path))
            .arg("--version")
            .current_dir(folder)
            .env_remove(overrides::VARIABLE)
            .env(NESTED_VARIABLE, "1")
            .stdin(Stdio::null())
            .output()
            .ok()?;
        let lines = answer.stdout.split(|&byte| byte == b'\n');
        let files = lines.filter_map(|line| line.strip_prefix(b"Configuration file: "));
        (answer.status.success() && answer.stderr.is_empty())
            .then(|| files.map(|file| folder.join(as_path(file))).collect())
    }
}
