//! `PAA_LTO=1`: link-time optimisation that the build does not have to know about.
//!
//! A compile makes an ordinary object, with the module's bitcode in a section that no tool reads. A link
//! runs twice. The first is the user's command, so the messages and the exit status are clang's. The
//! second, with `-flto`, is silent and reads copies of the inputs in which the bitcode shows. If that
//! fails, or the result has other dynamic symbols or libraries, the first is made again.

mod bitcode;
mod interface;
mod order;

use super::invocation::Invocation;
use super::options;
use super::response::{Argument, as_path};
use crate::interrupt;
use crate::store::activity::Reason;
use interface::Interface;
use order::Order;
use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

/// Through `-Xclang`, so that clang's driver still sees the user's command and makes the same files.
pub const COMPILE_FLAGS: [&str; 6] =
    ["-Xclang", "-flto=full", "-Xclang", "-flto-unit", "-Xclang", "-ffat-lto-objects"];

/// How the linker's options start that name symbols or files behind the optimiser's back, or ask for a map,
/// which would name the copies.
const UNSUITED: [&str; 10] = [
    "wrap",
    "defsym",
    "script",
    "T",
    "relocatable",
    "retain-symbols-file",
    "plugin",
    "for-linker",
    "Map",
    "print-map",
];
/// How those start with which the output offers its symbols to others.
const EXPORTING: [&str; 5] = ["shared", "rdynamic", "E", "export-dynamic", "dynamic-list"];

pub struct Link {
    invocation: Invocation,
    /// Whether the command also compiles sources.
    has_sources: bool,
}

impl Link {
    /// `None` for a command that is no link, or whose own options decide about LTO.
    pub fn of(arguments: &[OsString], folder: &Path, has_sources: bool) -> Option<Self> {
        let invocation = Invocation::of(arguments, folder)?;
        let is_ruled_out = |argument: &Argument| options::rules_out_lto(argument) || argument == b"-###";
        let is_link = invocation.links && (has_sources || !invocation.inputs.is_empty());
        (is_link && !invocation.arguments.iter().any(is_ruled_out))
            .then_some(Link { invocation, has_sources })
    }

    /// Follows the `ordinary` link, which is `clang` with the user's arguments. If that is what stays, says why.
    pub fn run(&self, clang: &Command, ordinary: &mut Command) -> io::Result<(ExitStatus, Option<Reason>)> {
        let status = ExitStatus::default();
        let Ok(scratch) = tempfile::Builder::new().prefix("paa-lto").tempdir() else {
            return Ok((status, Some(Reason::LtoFailed)));
        };
        let revealed = match self.revealed(scratch.path()) {
            Ok(revealed) => revealed,
            Err(reason) => return Ok((status, Some(reason))),
        };
        match self.optimise(clang, revealed, scratch.path()) {
            Ok(()) => Ok((status, None)),
            Err(reason) => {
                // What an interrupted link leaves would look up to date.
                let status = interrupt::run(silent(ordinary))
                    .inspect_err(|_| drop(std::fs::remove_file(&self.invocation.outputs[0])))?;
                Ok((status, Some(reason)))
            }
        }
    }

    /// The arguments, with each input that holds bitcode replaced by a copy in which it shows.
    fn revealed(&self, scratch: &Path) -> Result<Vec<Argument>, Reason> {
        let mut arguments: Vec<Option<Argument>> =
            self.invocation.arguments.iter().cloned().map(Some).collect();
        let mut has_bitcode = self.has_sources;
        let mut order = Order::default();
        for input in &self.invocation.inputs {
            if order::is_start_file(&input.path) {
                continue;
            }
            if let Some(copy) =
                bitcode::reveal(&input.path, scratch, &mut order).map_err(|_| Reason::LtoFailed)?
            {
                arguments[input.position.clone()].fill(None);
                arguments[input.position.start] = Some(copy.as_os_str().as_bytes().to_vec());
                has_bitcode = true;
            }
        }
        if !has_bitcode {
            return Err(Reason::NoBitcode);
        }
        if !self.is_suited() {
            return Err(Reason::LtoUnsuited);
        }
        if order.may_change(self.has_sources) {
            return Err(Reason::LtoChangedOrder);
        }
        Ok(arguments.into_iter().flatten().collect())
    }

    fn is_suited(&self) -> bool {
        let is_unsuited = |option: &[u8]| {
            option == b"r" || UNSUITED.iter().any(|start| option.starts_with(start.as_bytes()))
        };
        // A pipe or a device cannot be read or written twice.
        let Invocation { arguments, inputs, outputs, .. } = &self.invocation;
        let mut files = inputs.iter().map(|input| &input.path).chain(outputs);
        files.all(|path| path.is_file() && !path.starts_with("/dev"))
            && !arguments.iter().any(|argument| argument == b"-" || argument == b"--")
            && !self.options().any(is_unsuited)
            && !self.words().any(|word| word.starts_with(b"@"))
    }

    /// Clang's arguments and those that it passes to the linker.
    fn words(&self) -> impl Iterator<Item = &[u8]> {
        self.invocation.arguments.iter().flat_map(|argument| {
            let is_list = argument.starts_with(b"-Wl,");
            argument.split(move |&byte| is_list && byte == b',')
        })
    }

    /// Without their dashes.
    fn options(&self) -> impl Iterator<Item = &[u8]> {
        self.words().filter_map(|word| word.strip_prefix(b"--").or(word.strip_prefix(b"-")))
    }

    fn has_option(&self, start: &str) -> bool {
        self.options().any(|option| option.starts_with(start.as_bytes()))
    }

    fn optimise(&self, clang: &Command, mut arguments: Vec<Argument>, scratch: &Path) -> Result<(), Reason> {
        let output = &self.invocation.outputs[0];
        let interface = || Interface::of(output, EXPORTING.iter().any(|start| self.has_option(start)));
        let wanted = interface().ok_or(Reason::LtoUnsuited)?;
        let mut to_linker = |option: Argument| arguments.extend([b"-Xlinker".to_vec(), option]);
        // LTO drops the weak copies of inline functions unless something asks for them.
        for (name, _) in wanted.exports.iter().filter(|(_, is_weak)| *is_weak) {
            to_linker([b"--undefined=", name.as_slice()].concat());
        }
        // The first link has listed the real inputs, and make must not hear of their copies.
        if self.has_option("dependency-file") {
            to_linker([b"--dependency-file=", scratch.join("inputs").as_os_str().as_bytes()].concat());
        }
        let response = response_file(&arguments, scratch).map_err(|_| Reason::LtoFailed)?;
        let links_with = |flags: &[&str]| {
            let mut command = copy_of(clang);
            command.args(flags).arg(&response).arg("-w").env("TMPDIR", scratch);
            interrupt::run(silent(&mut command)).is_ok_and(|status| status.success())
        };
        // The usual linker comes first, since the build is known to work with it. It needs LLVM's plugin.
        let has_own_linker = self.has_option("fuse-ld=") || self.has_option("ld-path=");
        if !links_with(&["-flto"]) && (has_own_linker || !links_with(&["-flto", "-fuse-ld=lld"])) {
            return Err(Reason::LtoFailed);
        }
        if interface().is_some_and(|found| found.can_replace(&wanted)) {
            Ok(())
        } else {
            Err(Reason::LtoChangedExports)
        }
    }
}

/// The argument that stands for these, which may be too many for a command line.
fn response_file(arguments: &[Argument], scratch: &Path) -> io::Result<OsString> {
    let mut text = Vec::new();
    for argument in arguments {
        text.extend(argument.iter().flat_map(|&byte| [b'\\', byte]));
        text.push(b'\n');
    }
    let file = scratch.join("arguments");
    std::fs::write(&file, text)?;
    Ok(as_path(&[b"@", file.as_os_str().as_bytes()].concat()).into())
}

pub fn copy_of(command: &Command) -> Command {
    let mut copy = Command::new(command.get_program());
    copy.args(command.get_args());
    copy.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    copy
}

fn silent(command: &mut Command) -> &mut Command {
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null())
}
