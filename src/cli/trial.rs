//! The steps of the real loop on a tiny program, in a scratch store.

use super::predict::predict;
use crate::config::Settings;
use crate::driver::installation::sibling;
use crate::store::Store;
use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

const PROGRAM: &str = r#"
#include <stdio.h>
#include <stdlib.h>
struct text { char *letters; int length; };
__attribute__((noinline)) void shift(struct text *t) {
  for (int i = 0; i < t->length; i++) t->letters[i] += 1;
}
int main(void) {
  struct text t = {calloc(500, 1), 500};
  for (int round = 0; round < 100; round++) shift(&t);
  printf("%d", t.letters[499]);
}
"#;
const EXPECTED: &str = "100";

pub struct Trial {
    folder: tempfile::TempDir,
    clang: Option<PathBuf>,
}

impl Trial {
    pub fn new(clang: Option<&Path>) -> Result<Self> {
        let folder = tempfile::tempdir().context("cannot make a scratch folder; check TMPDIR")?;
        std::fs::write(folder.path().join("trial.c"), PROGRAM)
            .context("cannot write to the scratch folder; check TMPDIR")?;
        Ok(Trial { folder, clang: clang.map(Path::to_owned) })
    }

    fn store(&self) -> Store {
        Store::at(self.folder.path().join("store"))
    }

    /// Runs with none of the user's settings but the compiler, and returns both output streams.
    fn output(&self, program: &Path, arguments: &[OsString]) -> Result<String> {
        let environment =
            std::env::vars_os().filter(|(name, _)| !name.as_encoded_bytes().starts_with(b"PAA_"));
        let command = duct::cmd(program, arguments)
            .dir(self.folder.path())
            .env("PAA_STORE", self.store().root())
            .env("PAA_CONFIG", "/dev/null");
        let command = command.env("PAA_CLANG", self.clang.clone().unwrap_or_default()).full_env(environment);
        let finished = command.stdin_null().stderr_to_stdout().stdout_capture().unchecked().run()?;
        let text = String::from_utf8_lossy(&finished.stdout).trim().to_owned();
        ensure!(
            finished.status.success(),
            "{} failed ({}): {}",
            program.display(),
            finished.status,
            text.lines().next().unwrap_or_default()
        );
        Ok(text)
    }

    fn build(&self, flags: &[&str]) -> Result<String> {
        let usual =
            ["--paa-policy=both", "--paa-auto-train=0", "-O2", "-Rpass=paa", "trial.c", "-o", "trial"];
        let arguments: Vec<OsString> = usual.iter().chain(flags).map(OsString::from).collect();
        self.output(&sibling("paa-cc").context("paa-cc is not installed beside paa")?, &arguments)
    }

    pub fn compile(&self) -> Result<String> {
        self.build(&["--paa-mode=auto"]).map(|_| "an instrumented program was built".into())
    }

    pub fn run(&self) -> Result<String> {
        let printed = self.output(&self.folder.path().join("trial"), &[])?;
        ensure!(printed == EXPECTED, "the program printed {printed}, not {EXPECTED}");
        Ok("it printed the right result".into())
    }

    pub fn recorded(&self) -> Result<String> {
        let observations = self.store().origins()?.observations();
        ensure!(observations > 0, "the run left nothing in the scratch store");
        Ok(format!("{observations} observations reached the scratch store"))
    }

    pub fn speculate(&self) -> Result<String> {
        ensure!(
            self.build(&["--paa-mode=use"])?.contains("loop speculated"),
            "the profiled loop was not speculated"
        );
        self.run().map(|_| "the rebuild guarded the loop, with the same result".into())
    }

    pub fn branches(&self) -> Result<String> {
        self.build(&["--paa-mode=auto", "--paa-pgo=1"])?;
        (0..3).try_for_each(|_| self.run().map(drop))?;
        let module = self.build(&["--paa-mode=use", "--paa-pgo=1", "-S", "-emit-llvm", "-o", "-"])?;
        ensure!(module.contains("function_entry_count"), "the rebuild got no branch counts");
        Ok("a run counted them, and the rebuild used them".into())
    }

    pub fn predict(&self) -> Result<String> {
        let settings = Settings {
            store: Some(self.store().root().to_owned()),
            clang: self.clang.clone(),
            ..Settings::default()
        };
        let answered = predict(&settings, &self.folder.path().join("trial.c"), &["-O2".into()])?.len();
        ensure!(answered > 0, "the model answered no query");
        Ok(format!("the model answered {answered} queries"))
    }

    pub fn train(&self, trainer: &Path) -> Result<String> {
        let said = self.output(trainer, &["incremental".into(), self.store().root().into()])?;
        ensure!(self.store().ledger_path().exists(), "it trained on nothing: {said}");
        Ok("it trained on the scratch store".into())
    }
}
