//! Runs the user's two commands, and names the cause when one of them does not do its job.

use super::products::{Kind, Products};
use crate::config::{Configuration, KEYS, Mode, Policy};
use crate::driver::installation::sibling;
use crate::driver::log;
use crate::interrupt::Group;
use crate::store::{Store, activity::Reason};
use anyhow::{Context as _, Result, bail, ensure};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Instant;

const LINES_SHOWN: usize = 15;
/// A build must not be answered from a cache, which knows nothing of the mode.
const NO_CACHES: [&str; 3] = ["CCACHE_DISABLE", "SCCACHE_RECACHE", "PIP_NO_CACHE_DIR"];

pub struct Workshop<'a> {
    build: &'a str,
    run: &'a str,
    root: PathBuf,
    scratch: tempfile::TempDir,
    /// The settings that came as flags, which children cannot see for themselves.
    settings: Vec<(String, String)>,
    /// So that `__TIME__` is the same in every build.
    epoch: String,
}

#[derive(Clone, Copy)]
pub struct Build<'a> {
    pub mode: Mode,
    pub pgo: bool,
    pub policy: Option<Policy>,
    pub feedback: Option<&'a Path>,
}

pub struct Built {
    pub projects: BTreeSet<u64>,
    started: (i64, i64),
    outputs: Vec<PathBuf>,
}

pub struct Outcome {
    pub seconds: f64,
    status: ExitStatus,
    printed: tempfile::NamedTempFile,
}

impl Default for Build<'_> {
    fn default() -> Self {
        Build { mode: Mode::Off, pgo: false, policy: None, feedback: None }
    }
}

fn changed_at(path: &Path) -> Option<(i64, i64)> {
    path.metadata().ok().map(|found| (found.ctime(), found.ctime_nsec()))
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

impl<'a> Workshop<'a> {
    pub fn new(build: &'a str, run: &'a str, root: PathBuf, configuration: &Configuration) -> Result<Self> {
        let scratch = tempfile::Builder::new().prefix("paa-optimize").tempdir();
        let flagged = KEYS.iter().filter(|key| configuration.is_flag(key.name)).map(|key| {
            let value = (key.show)(&configuration.settings);
            (key.variable(), value.as_str().map_or_else(|| value.to_string(), String::from))
        });
        Ok(Workshop {
            build,
            run,
            root,
            scratch: scratch.context("cannot make a scratch folder; check TMPDIR")?,
            settings: flagged.collect(),
            epoch: std::env::var("SOURCE_DATE_EPOCH").unwrap_or_else(|_| crate::store::now().to_string()),
        })
    }

    fn file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", script])
            .envs(self.settings.iter().cloned())
            .env("PAA_AUTO_TRAIN", "0")
            .stdin(Stdio::null());
        command
    }

    /// Both streams go to a log, whose end is shown if it fails.
    fn logged(&self, command: &mut Command) -> Result<ExitStatus> {
        let log = File::create(self.file("log"))?;
        Ok(Group::spawn(command.stdout(log.try_clone()?).stderr(log))?.wait()?)
    }

    pub fn build(&self, Build { mode, pgo, policy, feedback }: Build) -> Result<Built> {
        let (calls, mut command) = (self.file("calls"), self.shell(self.build));
        File::create(&calls)?;
        let started = changed_at(&calls).context("the scratch folder is gone")?;
        for (variable, program) in [("CC", "paa-cc"), ("CXX", "paa-c++")] {
            command.env(
                variable,
                sibling(program).with_context(|| format!("{program} is not installed beside paa"))?,
            );
        }
        command.env("PAA_MODE", mode.name()).env("PAA_PGO", pgo.to_string()).env(log::VARIABLE, &calls);
        command
            .envs(policy.map(|policy| ("PAA_POLICY", policy.name())))
            .envs(feedback.map(|file| ("PAA_FEEDBACK", file)));
        command.envs(NO_CACHES.map(|name| (name, "1"))).env("SOURCE_DATE_EPOCH", &self.epoch);
        let status = self.logged(&mut command)?;
        let fix = match mode {
            Mode::Off => "with plain clang; make it work with CC=clang first",
            _ => "the next time; it must be able to run again and again, and `paa doctor` checks the rest",
        };
        ensure!(
            status.success(),
            "the build failed ({status}) {fix}. It ended with:{}",
            tail(&self.file("log"))
        );

        let calls = log::read(&calls)?;
        let projects =
            calls.iter().filter(|call| call.stood_aside.is_none()).map(|call| call.project).collect();
        let outputs = calls.iter().filter_map(|call| call.output.as_ref().map(PathBuf::from)).collect();
        let built = Built { projects, started, outputs };
        if built.projects.is_empty() {
            self.explain_idleness(&built, calls.iter().filter_map(|call| call.stood_aside))?;
        }
        Ok(built)
    }

    fn explain_idleness(&self, built: &Built, mut reasons: impl Iterator<Item = Reason>) -> Result<()> {
        if let Some(reason) = reasons.find(|reason| !reason.is_routine()) {
            bail!("paa-cc stood aside in every compile, because {}; build without that", reason.describe());
        }
        let made = self.changed_by(built, &[]);
        if let Some((file, _)) = made
            .iter()
            .find(|own| !built.outputs.iter().any(|ours| ours.canonicalize().is_ok_and(|ours| ours == own.0)))
        {
            bail!(
                "the build ignores CC: it made {} with another compiler. Pass the compiler on, as in \
                 --build 'make -B CC=\"$CC\" CXX=\"$CXX\"', or have --build configure afresh, since CMake, Meson and \
                 autoconf remember their first compiler",
                file.display()
            );
        }
        bail!(
            "the build rebuilt nothing with $CC; make it start from clean, as in --build 'make -B' or \
             --build 'cmake --build out --clean-first'"
        )
    }

    /// The machine code that a build wrote: in the project, as a compiler's output, or among what the workload `loaded`.
    fn changed_by(&self, built: &Built, loaded: &[PathBuf]) -> Vec<(PathBuf, Kind)> {
        let is_wanted =
            |entry: &walkdir::DirEntry| entry.file_name() != ".git" && entry.path() != self.scratch.path();
        let inside = walkdir::WalkDir::new(&self.root)
            .into_iter()
            .filter_entry(is_wanted)
            .flatten()
            .map(|entry| entry.into_path());
        let all = inside.chain(built.outputs.iter().chain(loaded).cloned());
        let changed = all
            .filter(|path| changed_at(path) >= Some(built.started))
            .filter_map(|path| path.canonicalize().ok());
        changed
            .collect::<BTreeSet<_>>()
            .into_iter()
            .filter_map(|path| Kind::of(&path).map(|kind| (path, kind)))
            .collect()
    }

    pub fn keep(&self, built: &Built, loaded: &[PathBuf]) -> Result<Products> {
        Products::copy(self.changed_by(built, loaded), self.scratch.path())
            .context("cannot keep a copy of the build; check TMPDIR")
    }

    fn run_as(&self, command: &mut Command) -> Result<Outcome> {
        let printed = tempfile::NamedTempFile::new_in(self.scratch.path())?;
        command.stdout(printed.reopen()?).stderr(File::create(self.file("log"))?);
        let start = Instant::now();
        let status = Group::spawn(command)?.wait()?;
        Ok(Outcome { seconds: start.elapsed().as_secs_f64(), status, printed })
    }

    pub fn run(&self) -> Result<Outcome> {
        self.run_as(&mut self.shell(self.run))
    }

    /// Also asks the dynamic loader what is run, since a build may install it anywhere, as pip does.
    pub fn first_run(&self) -> Result<(Outcome, Vec<PathBuf>)> {
        let traces = tempfile::tempdir_in(self.scratch.path())?;
        let outcome = self.run_as(
            self.shell(self.run).env("LD_DEBUG", "files").env("LD_DEBUG_OUTPUT", traces.path().join("trace")),
        )?;
        ensure!(
            outcome.status.success(),
            "the workload failed ({}) with clang's build; --run needs a command that succeeds. It ended with:{}{}",
            outcome.status,
            tail(outcome.printed.path()),
            tail(&self.file("log"))
        );
        let mut loaded = BTreeSet::new();
        for trace in fs::read_dir(traces.path())? {
            for line in String::from_utf8_lossy(&fs::read(trace?.path())?).lines() {
                let name = line
                    .split_once("calling init: ")
                    .or(line.split_once("initialize program: "))
                    .map(|own| own.1);
                let folders =
                    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
                loaded.extend(name.into_iter().flat_map(|name| {
                    folders.iter().map(move |folder| folder.join(name)).chain([name.into()])
                }));
            }
        }
        Ok((outcome, loaded.into_iter().collect()))
    }

    pub fn train(&self, trainer: &Path, store: &Store) -> Result<()> {
        let status =
            self.logged(Command::new(trainer).arg("incremental").arg(store.root()).stdin(Stdio::null()))?;
        ensure!(status.success(), "the trainer failed ({status}):{}", tail(&self.file("log")));
        Ok(())
    }
}

impl Outcome {
    /// The first line on which two outputs differ, with its number.
    fn first_difference(&self, other: &Outcome) -> Option<(usize, [Vec<u8>; 2])> {
        let mut readers = [self, other].map(|own| own.printed.reopen().map(BufReader::new));
        for number in 1.. {
            let lines = readers.each_mut().map(|reader| {
                let mut line = Vec::new();
                let _ = reader.as_mut().map(|reader| reader.take(1 << 20).read_until(b'\n', &mut line));
                line
            });
            if lines[0] != lines[1] {
                return Some((number, lines));
            } else if lines[0].is_empty() {
                break;
            }
        }
        None
    }

    pub fn is_same(&self, other: &Outcome) -> bool {
        self.status == other.status && self.first_difference(other).is_none()
    }

    pub fn difference(&self, other: &Outcome) -> String {
        match self.first_difference(other).filter(|_| self.status == other.status) {
            None => format!("ended differently ({}, and then {})", self.status, other.status),
            Some((number, lines)) => {
                let [first, second] = lines.map(|line| {
                    String::from_utf8_lossy(&line).trim_end().chars().take(80).collect::<String>()
                });
                format!("differ on line {number} ({first:?}, and then {second:?})")
            }
        }
    }
}
