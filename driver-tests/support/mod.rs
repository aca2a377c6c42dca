//! A scratch folder with its own home and store, in which the real programs run.
#![allow(dead_code, reason = "each test program uses a part of this")]

use paa_cc::graph::Question;
use paa_cc::model::{Model, Shape};
use serde_json::Value;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

pub const CLANG: &str = concat!("clang-", env!("PAA_LLVM_MAJOR"));
pub const CLANGXX: &str = concat!("clang++-", env!("PAA_LLVM_MAJOR"));

/// The flag that compiles for AArch64, and the command that runs the result.
pub const FOR_ARM: &str = "--target=aarch64-linux-gnu";
pub const ON_ARM: &str = "qemu-aarch64 -L /usr/aarch64-linux-gnu";

/// Runs a program on an x86-64 without SSE4 or AVX.
pub const ON_OLD_X86: &str = "qemu-x86_64 -cpu qemu64";

/// A loop that gains, in a program that prints its result. With an argument, the guard fails.
pub const BRIGHTEN: &str = include_str!("brighten.c");

pub struct Sandbox {
    folder: tempfile::TempDir,
}

pub trait Run {
    /// The output, whatever the status.
    fn attempt(&mut self) -> Output;
    /// The output of a command that must succeed.
    fn succeed(&mut self) -> Output;

    fn stdout_text(&mut self) -> String {
        String::from_utf8_lossy(&self.succeed().stdout).into_owned()
    }

    fn stderr_text(&mut self) -> String {
        String::from_utf8_lossy(&self.succeed().stderr).into_owned()
    }

    fn json(&mut self) -> Value {
        serde_json::from_slice(&self.succeed().stdout).unwrap()
    }

    /// Both streams of a command that must fail.
    fn failure_text(&mut self) -> String {
        let output = self.attempt();
        assert!(output.status.code().is_some_and(|code| code != 0 && code != 101), "{output:?}");
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
    }
}

impl Run for Command {
    fn attempt(&mut self) -> Output {
        self.output().unwrap_or_else(|error| panic!("{self:?}: {error}"))
    }

    #[track_caller]
    fn succeed(&mut self) -> Output {
        let output = self.attempt();
        let text = String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned();
        assert!(
            output.status.success(),
            "{:?} {:?}: {}\n{text}",
            self.get_program(),
            self.get_args(),
            output.status
        );
        output
    }
}

pub fn programs() -> &'static Path {
    let folder = Path::new(env!("CARGO_BIN_EXE_paa")).parent().unwrap();
    if !folder.join("paa-c++").exists() {
        Command::new(folder.join("paa")).arg("--version").succeed();
    }
    folder
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < Duration::from_secs(300), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Sandbox { folder: tempfile::Builder::new().prefix("paa-test").tempdir().unwrap() };
        sandbox.write("main.c", BRIGHTEN);
        sandbox
    }

    /// After one instrumented build and run of `BRIGHTEN`.
    pub fn profiled() -> Self {
        let sandbox = Sandbox::new();
        sandbox.sh("paa-cc -O2 main.c -o main && ./main").succeed();
        sandbox
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn store(&self) -> paa_cc::store::Store {
        paa_cc::store::Store::at(self.path("store"))
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(&name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn copy_in(&self, folder: &str) {
        self.command("cp").arg("-R").arg(in_repository(folder).join(".")).arg(".").succeed();
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        let path = format!("{}:{}", programs().display(), std::env::var("PATH").unwrap());
        command
            .current_dir(self.path(""))
            .stdin(Stdio::null())
            .env_clear()
            .env("PATH", path)
            .env("HOME", self.path("home"));
        command
            .env("PAA_STORE", self.path("store"))
            .env("PAA_AUTO_TRAIN", "0")
            .env("CLANG", CLANG)
            .env("CLANGXX", CLANGXX);
        command
    }

    /// Runs a line as a user would type it. `$CLANG` and `$CLANGXX` are the plain compilers.
    pub fn sh(&self, script: &str) -> Command {
        let mut command = self.command("bash");
        command.args(["-o", "pipefail", "-ec", script]);
        command
    }

    pub fn status(&self) -> Value {
        self.sh("paa status --json").json()
    }

    pub fn observations(&self) -> u64 {
        self.status()["observations"].as_u64().unwrap()
    }

    /// The report's loops in one function.
    pub fn loops_in(&self, function: &str) -> Vec<Value> {
        let report = self.sh("paa report --json").json();
        report["loops"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|row| row["function"].as_str().unwrap().starts_with(function))
            .cloned()
            .collect()
    }

    /// Makes current a model that gives each question one probability.
    pub fn answer_with(&self, probability: impl Fn(Question) -> f32) {
        let mut model = Model::untrained(Shape { width: 2, steps: 1 }, 1);
        model.tensors.iter_mut().for_each(|tensor| tensor.fill(0.0));
        let log_odds = Question::ALL.map(probability).map(|own| (own / (1.0 - own)).ln());
        *model.tensors.last_mut().unwrap() = log_odds.into();
        self.store().make_current(&model).unwrap();
    }

    /// Whether this compile speculates anything.
    pub fn speculates(&self, compile: &str) -> bool {
        self.sh(&format!("{compile} -Rpass=paa")).stderr_text().contains(" speculated: ")
    }

    pub fn holds_probes(&self, file: &str) -> bool {
        self.command("paa").args(["doctor", "--json", file]).json()["probes"].as_bool().unwrap()
    }

    /// A failure of the pass leaves correct code behind, so it has to be asked about.
    pub fn assert_pass_never_failed(&self) {
        use paa_cc::{format::Document, store::activity::Failure};
        let failure = Failure::read_if_present(&self.store().failure_path()).unwrap();
        assert!(failure.is_none(), "{failure:?}");
    }
}
