//! Tells `paa optimize` what a build asked of the wrapper.

use super::classify::classify;
use super::invocation::Invocation;
use crate::store::activity::Reason;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::Command;

/// Names the file, which gets a line of JSON for each event.
pub const VARIABLE: &str = "PAA_WRAPPER_LOG";

#[derive(Serialize, Deserialize)]
enum Event {
    Call(Call),
    LtoLink { failure: Option<Reason> },
}

#[derive(Serialize, Deserialize)]
pub struct Call {
    pub project: u64,
    pub folder: OsString,
    pub stood_aside: Option<Reason>,
    /// How many of its sources `PAA_LTO` would apply to.
    pub lto_sources: usize,
    pub links: bool,
    pub inputs: Vec<OsString>,
    pub outputs: Vec<OsString>,
}

#[derive(Default)]
pub struct Log {
    pub calls: Vec<Call>,
    /// For each link with `PAA_LTO`, why it was an ordinary one, if it was.
    pub lto_links: Vec<Option<Reason>>,
}

pub(super) fn note_call(
    clang: &Command,
    arguments: &[OsString],
    folder: &Path,
    project: impl FnOnce() -> u64,
) {
    note(|| {
        let (invocation, compile) = (Invocation::of(arguments, folder)?, classify(clang, arguments, folder));
        Some(Event::Call(Call {
            project: project(),
            folder: folder.into(),
            lto_sources: compile
                .as_ref()
                .map_or(0, |own| if own.suits_lto() { own.sources.len() } else { 0 }),
            stood_aside: compile.err(),
            links: invocation.links,
            inputs: invocation.inputs.into_iter().map(|input| input.path.into()).collect(),
            outputs: invocation.outputs.into_iter().map(Into::into).collect(),
        }))
    });
}

pub(super) fn note_lto_link(failure: Option<Reason>) {
    note(|| Some(Event::LtoLink { failure }));
}

fn note(event: impl FnOnce() -> Option<Event>) {
    let Some(file) = std::env::var_os(VARIABLE) else { return };
    let Some(event) = event() else { return };
    let line = serde_json::to_string(&event).expect("an event is plain data") + "\n";
    // One write, so that parallel compiles do not mix their lines. Without it the build still works.
    let _ =
        std::fs::File::options().append(true).open(file).and_then(|mut log| log.write_all(line.as_bytes()));
}

impl Log {
    pub fn read(file: &Path) -> anyhow::Result<Self> {
        let mut log = Log::default();
        for line in std::fs::read_to_string(file)?.lines() {
            match serde_json::from_str(line)? {
                Event::Call(call) => log.calls.push(call),
                Event::LtoLink { failure } => log.lto_links.push(failure),
            }
        }
        Ok(log)
    }

    /// The calls that the plugin could join.
    pub fn compiles(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(|call| call.stood_aside.is_none())
    }
}

impl Call {
    /// Whether it makes a part of the program, and is no query or configure probe.
    pub fn builds(&self) -> bool {
        self.stood_aside != Some(Reason::ConfigureProbe)
            && !self.inputs.is_empty()
            && !self.outputs.is_empty()
    }
}
