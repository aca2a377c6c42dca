//! Runs the workload that is timed, and checks each run against clang's build.

use super::meter::Cost;
use super::results::{PRINTED, Reference, Results};
use super::tree;
use super::variant::Variant;
use super::workshop::{Run, State, Workshop};
use crate::cli::output;
use anyhow::{Result, ensure};
use std::collections::BTreeSet;
use std::path::PathBuf;

/// How often clang's build gets to show that a difference is the workload's own.
const SECOND_OPINIONS: usize = 3;

pub struct Workload {
    pub reference: Reference,
    command: String,
    /// Those that its first run wrote.
    files: BTreeSet<PathBuf>,
    /// Whether it calls the compiler in every run, so that a second one would be no different.
    always_compiles: bool,
}

/// Files outside the project can be seen only if the command names them.
fn named_files(command: &str) -> Vec<PathBuf> {
    let words = shlex::split(command).unwrap_or_default();
    let names = words.iter().flat_map(|word| word.split(['=', '>', ';', '&', '|']));
    let files = names.filter_map(|name| std::fs::canonicalize(name).ok());
    files.filter(|file| file.is_file() && !file.starts_with("/proc")).collect()
}

fn check_success(run: &Run, workshop: &Workshop) -> Result<()> {
    ensure!(
        run.status.success(),
        "the workload failed ({}) with clang's build; --run needs a command that succeeds. {}",
        run.status,
        workshop.last_words()
    );
    Ok(())
}

impl Workload {
    /// Takes the reference from clang's build. `programs` are the digests of what that made.
    pub fn start(command: &str, workshop: &mut Workshop, programs: &BTreeSet<u128>) -> Result<(Self, Cost)> {
        let reference = Reference::new(Results::default());
        let mut workload =
            Workload { reference, command: command.into(), files: BTreeSet::new(), always_compiles: false };
        let run = workload.run_once_built(workshop, Variant::Clang)?;
        check_success(&run, workshop)?;
        // What it compiles or copies is a part of the build, and differs between builds.
        let is_built = |file: &PathBuf| {
            tree::is_machine_code(file)
                && (run.has_compiled || tree::digest(file).is_some_and(|digest| programs.contains(&digest)))
        };
        let files = workshop.tree.files().chain(named_files(command));
        workload.files = files.filter(|file| run.started.saw_change(file) && !is_built(file)).collect();
        workload.always_compiles = run.has_compiled;
        workload.reference = Reference::new(workload.results(&run, workshop)?);
        Ok((workload, run.cost))
    }

    /// A run that compiles, as the first `make check` after a build does, is not like the others.
    fn run_once_built(&self, workshop: &mut Workshop, variant: Variant) -> Result<Run> {
        let run = workshop.run(&self.command, variant)?;
        let is_unusual = run.has_compiled && run.status.success() && !self.always_compiles;
        if is_unusual { workshop.run(&self.command, variant) } else { Ok(run) }
    }

    fn results(&self, run: &Run, workshop: &Workshop) -> Result<Results> {
        let mut results = Results::default();
        results.add_file(PRINTED.into(), &workshop.printed())?;
        for file in self.files.iter().filter(|file| file.is_file() && run.started.saw_change(file)) {
            // One that cannot be read counts as not written.
            let _ = results.add_file(workshop.tree.name_of(file), file);
        }
        Ok(results)
    }

    fn run_clangs(&mut self, workshop: &mut Workshop) -> Result<Cost> {
        let run = self.run_once_built(workshop, Variant::Clang)?;
        check_success(&run, workshop)?;
        self.reference.learn(&self.results(&run, workshop)?);
        Ok(run.cost)
    }

    /// The cost of one run, or else how it differed from clang's build. It may leave that build in place.
    pub fn run(&mut self, workshop: &mut Workshop, variant: Variant) -> Result<Result<Cost, String>> {
        if variant == Variant::Clang {
            return self.run_clangs(workshop).map(Ok);
        }
        let run = self.run_once_built(workshop, variant)?;
        let mut differences = self.reference.compare(&self.results(&run, workshop)?);
        for _ in 0..SECOND_OPINIONS {
            if differences.is_empty() && run.status.success() {
                break;
            }
            if workshop.state != State::Holds(Variant::Clang) {
                output::say("The results differ; checking whether those of clang's build vary too");
            }
            self.run_clangs(workshop)?;
            differences.retain(|own| !self.reference.excuses(own));
        }
        Ok(match differences.first() {
            _ if !run.status.success() => {
                Err(format!("ended differently (exit status: 0, and then {})", run.status))
            }
            Some(difference) => Err(self.reference.describe(difference)),
            None => Ok(run.cost),
        })
    }
}
