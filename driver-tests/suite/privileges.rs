//! What some tests need of the machine, and how they say that it is missing.

use crate::support::{Run, Sandbox};
use std::io::Write;
use std::process::Command;

/// The test harness hides what `eprintln!` prints in a test that passes.
pub fn report_skip(reason: &str) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    std::io::stderr().write_all(format!("test {test} ... SKIPPED: {reason}\n").as_bytes()).unwrap();
}

/// For a test that CI must be able to run.
pub fn skip(reason: &str) {
    assert!(std::env::var_os("CI").is_none(), "CI may not skip this test: {reason}");
    report_skip(reason);
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileSystem {
    Tmpfs { megabytes: u32 },
    Overlay,
    Btrfs,
}

/// A file system on `store`, which each script gets afresh and nothing else sees.
pub struct MountedStore<'s> {
    sandbox: &'s Sandbox,
    mount: String,
}

impl<'s> MountedStore<'s> {
    /// `None`, with the test reported as skipped, if it cannot be mounted.
    pub fn new(sandbox: &'s Sandbox, kind: FileSystem) -> Option<Self> {
        let mount = match kind {
            FileSystem::Tmpfs { megabytes } => format!("mount -t tmpfs -o size={megabytes}m none store"),
            // An overlay cannot lie on another, as a container's scratch folder does.
            FileSystem::Overlay => "mkdir -p layers; mount -t tmpfs none layers; mkdir layers/{lower,upper,work}
                mount -t overlay -o lowerdir=layers/lower,upperdir=layers/upper,workdir=layers/work none store"
                .into(),
            FileSystem::Btrfs => "truncate -s 120M disk; mkfs.btrfs -qf disk > /dev/null; mount -o loop disk store".into(),
        };
        let mounted = MountedStore { sandbox, mount };
        let trial = mounted.sh("true").attempt();
        if trial.status.success() {
            return Some(mounted);
        }
        let reason = format!("{kind:?} cannot be mounted: {}", String::from_utf8_lossy(&trial.stderr).trim());
        // Many kernels are built without btrfs, and nothing that a test can install adds it.
        if kind == FileSystem::Btrfs {
            report_skip(&reason)
        } else {
            skip(&reason)
        }
        None
    }

    pub fn sh(&self, script: &str) -> Command {
        let mut command = self.sandbox.command("unshare");
        command
            .args((!is_root()).then_some("--map-root-user"))
            .args(["--mount", "bash", "-o", "pipefail", "-ec"]);
        command.arg(format!("mkdir -p store; {}; chmod 700 store; {script}", self.mount));
        command
    }
}
