//! Tells `paa optimize` what a build asked of the wrapper.

use super::classify::classify;
use super::options;
use crate::store::activity::Reason;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::process::Command;

/// Names the file, which gets a line of JSON for each call.
pub const VARIABLE: &str = "PAA_WRAPPER_LOG";

#[derive(Serialize, Deserialize)]
pub struct Call {
    pub project: u64,
    pub stood_aside: Option<Reason>,
    pub output: Option<OsString>,
}

pub(super) fn note(file: &Path, clang: &Command, arguments: &[OsString], project: u64) {
    let here = std::env::current_dir().unwrap_or_default();
    let expanded = super::response::expand(arguments, &here).unwrap_or_default();
    let (mut words, mut output) = (expanded.into_iter(), None);
    while let Some(word) = words.next() {
        let value = options::takes_next(&word).then(|| words.next()).flatten();
        if word == b"-o" {
            output = value.map(|name| here.join(OsString::from_vec(name)).into());
        }
    }
    let call = Call { project, stood_aside: classify(clang, arguments, &here).err(), output };
    let line = serde_json::to_string(&call).expect("a call is plain data") + "\n";
    // One write, so that parallel compiles do not mix their lines. Without it the build still works.
    let _ =
        std::fs::File::options().append(true).open(file).and_then(|mut log| log.write_all(line.as_bytes()));
}

pub fn read(file: &Path) -> anyhow::Result<Vec<Call>> {
    Ok(std::fs::read_to_string(file)?.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}
