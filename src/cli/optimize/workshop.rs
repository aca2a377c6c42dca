//! Runs the user's commands, which alone write in their tree, and keeps track of the build that it holds.

use super::built::Built;
use super::meter::{self, Cost};
use super::tree::{Moment, Tree};
use super::variant::{Choices, Variant};
use crate::config::{Configuration, KEYS, WORKLOAD_VARIABLE, as_yaml};
use crate::driver::installation::sibling;
use crate::driver::log::{self, Log};
use crate::interrupt;
use crate::runtime::markers::holds_probes;
use crate::store::Store;
use anyhow::{Context as _, Result, ensure};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

/// In the scratch folder.
pub const EXPORT: &str = "export.paa";
const LINES_SHOWN: usize = 15;
/// A build must not be answered from a cache, which knows nothing of the mode. Nor may it train, or be
/// outdated by a run.
const FIXED: [(&str, &str); 5] = [
    ("CCACHE_DISABLE", "1"),
    ("SCCACHE_RECACHE", "1"),
    ("PIP_NO_CACHE_DIR", "1"),
    ("PAA_AUTO_TRAIN", "0"),
    ("PAA_DEPFILE_STAMP", "0"),
];

pub struct Workshop {
    pub tree: Tree,
    pub choices: Choices,
    pub state: State,
    /// The export that releases are built from, if they are not built from the store.
    pub feedback: Option<PathBuf>,
    /// Where the compiler has run.
    pub folders: BTreeSet<PathBuf>,
    /// What the compiler has written.
    outputs: BTreeSet<PathBuf>,
    build: String,
    scratch: tempfile::TempDir,
    environment: Vec<(String, OsString)>,
}

/// What the user's tree holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Unknown,
    Unfinished(Variant),
    Holds(Variant),
}

pub struct Run {
    pub status: ExitStatus,
    pub cost: Cost,
    pub started: Moment,
    /// As `make check` does, the first time.
    pub has_compiled: bool,
}

fn variable_of(key: &str) -> String {
    format!("PAA_{}", key.to_uppercase())
}

/// The end of a log, indented.
fn tail(log: &Path) -> String {
    let mut end = Vec::new();
    let _ = File::open(log).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(4096)))?;
        file.read_to_end(&mut end)
    });
    let text = String::from_utf8_lossy(&end);
    let lines: Vec<&str> = text.lines().collect();
    lines[lines.len().saturating_sub(LINES_SHOWN)..].iter().map(|line| format!("\n    {line}")).collect()
}

impl Workshop {
    pub fn new(
        build: &str,
        root: PathBuf,
        store: &Store,
        choices: Choices,
        configuration: &Configuration,
    ) -> Result<Self> {
        let scratch = tempfile::Builder::new().prefix("paa-optimize").tempdir();
        let scratch = scratch.context("cannot make a scratch folder; check TMPDIR")?;
        let mut environment = Vec::new();
        // Children cannot see our flags.
        for key in KEYS.iter().filter(|key| configuration.is_flag(key.name)) {
            let value = (key.show)(&configuration.settings);
            environment
                .push((key.variable(), value.as_str().map_or_else(|| value.to_string().into(), Into::into)));
        }
        environment.extend(FIXED.map(|(name, value)| (name.into(), value.into())));
        for (variable, program) in [("CC", "paa-cc"), ("CXX", "paa-c++")] {
            let path = sibling(program).with_context(|| format!("{program} is not installed beside paa"))?;
            environment.push((variable.into(), path.into()));
        }
        // So that `__TIME__` is the same in every build.
        let epoch =
            std::env::var_os("SOURCE_DATE_EPOCH").unwrap_or_else(|| crate::store::now().to_string().into());
        environment.push(("SOURCE_DATE_EPOCH".into(), epoch));
        store.create()?;
        let tree = Tree { root, ours: vec![scratch.path().canonicalize()?, store.root().canonicalize()?] };
        let (state, folders) = (State::Unknown, BTreeSet::new());
        Ok(Workshop {
            tree,
            choices,
            state,
            feedback: None,
            folders,
            outputs: BTreeSet::new(),
            build: build.into(),
            scratch,
            environment,
        })
    }

    pub fn scratch_file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// The standard output of the last command.
    pub fn printed(&self) -> PathBuf {
        self.scratch_file("printed")
    }

    /// The last lines of both streams of the last command, to end a message.
    pub fn last_words(&self) -> String {
        match tail(&self.printed()) + &tail(&self.scratch_file("errors")) {
            nothing if nothing.is_empty() => "It printed nothing".into(),
            lines => format!("It ended with:{lines}"),
        }
    }

    fn redirect(&self, command: &mut Command) -> Result<()> {
        let (printed, errors) = (File::create(self.printed())?, File::create(self.scratch_file("errors"))?);
        command.stdin(Stdio::null()).stdout(printed).stderr(errors);
        Ok(())
    }

    fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]).envs(self.environment.iter().cloned());
        command
    }

    fn execute(&mut self, mut command: Command) -> Result<(ExitStatus, Cost, Built)> {
        let calls = self.scratch_file("calls");
        File::create(&calls)?;
        command.env(log::VARIABLE, &calls);
        self.redirect(&mut command)?;
        let started = Moment::next(&self.scratch_file("clock"))?;
        let (status, cost) = meter::measure(&mut command)?;
        let built = Built { log: Log::read(&calls)?, started, seconds: cost.seconds };
        self.folders.extend(built.folders());
        self.outputs.extend(built.outputs());
        Ok((status, cost, built))
    }

    /// Such as a program that only `--train` builds, and so no later build replaces.
    pub fn files_with_probes(&self) -> Vec<String> {
        let files = self.outputs.iter().filter(|file| file.is_file() && holds_probes(file).unwrap_or(false));
        files.map(|file| self.tree.name_of(file)).collect()
    }

    pub fn build(&mut self, variant: Variant) -> Result<Built> {
        let is_first = self.state == State::Unknown;
        self.state = State::Unfinished(variant);
        let mut command = self.shell(&self.build);
        command
            .envs(variant.settings(self.choices).into_iter().map(|(key, value)| (variable_of(key), value)));
        command.envs(self.feedback.iter().map(|file| (variable_of("feedback"), file)));
        let (status, _, built) = self.execute(command)?;
        let fix = match is_first {
            true => "with plain clang; make it work with CC=clang first".into(),
            false => format!(
                "for {}; it must be able to run again and again, and `paa doctor` checks the rest",
                variant.name()
            ),
        };
        ensure!(status.success(), "the build failed ({status}) {fix}. {}", self.last_words());
        built.check_that_it_compiled(&self.tree).inspect_err(|_| self.state = State::Unknown)?;
        self.state = State::Holds(variant);
        Ok(built)
    }

    pub fn change_to(&mut self, variant: Variant) -> Result<()> {
        if self.state == State::Holds(variant) { Ok(()) } else { self.build(variant).map(drop) }
    }

    /// A workload may compile, and so needs the build's settings. They are in a file, because its environment
    /// must be the same with every build: test runners write that into their logs.
    pub fn run(&mut self, workload: &str, variant: Variant) -> Result<Run> {
        self.change_to(variant)?;
        let (mut command, file) = (self.shell(workload), self.scratch_file("settings.yaml"));
        let mut settings = variant.settings(self.choices);
        settings.extend(self.feedback.as_ref().map(|_| ("feedback", EXPORT.into())));
        std::fs::write(&file, as_yaml(&settings))?;
        command.env(WORKLOAD_VARIABLE, file);
        for key in ["mode", "pgo", "lto", "feedback"] {
            command.env_remove(variable_of(key));
        }
        let (status, cost, built) = self.execute(command)?;
        let has_compiled = built.log.calls.iter().any(|call| call.builds());
        Ok(Run { status, cost, started: built.started, has_compiled })
    }

    pub fn train(&self, trainer: &Path, store: &Store) -> Result<()> {
        let mut command = Command::new(trainer);
        self.redirect(command.arg("incremental").arg(store.root()))?;
        let status = interrupt::run(&mut command)?;
        ensure!(status.success(), "the trainer failed ({status}). {}", self.last_words());
        Ok(())
    }
}
