//! `paa optimize`: the whole loop, with a measured verdict.

mod products;
mod timing;
mod verdict;
mod workshop;

use super::{Context, doctor, output};
use crate::config::{Mode, Policy};
use crate::driver::installation::{Clang, sibling};
use crate::format::Document;
use crate::interrupt;
use crate::store::{Store, export::Export, origins::Origins, replace_file, scope::Scope};
use anyhow::{Context as _, Result, anyhow, bail, ensure};
use products::Products;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use timing::Ratio;
use verdict::Verdict;
use workshop::{Build, Outcome, Workshop};

/// Without `--rounds`, timing takes about this long, within these numbers of rounds.
const TIMING: Duration = Duration::from_secs(15);
const ROUNDS: [u32; 2] = [10, 100];

#[derive(clap::Args)]
pub struct Options {
    /// A shell command that builds everything afresh with $CC and $CXX, such as 'make -B'
    #[arg(long, value_name = "COMMAND")]
    build: String,
    /// A shell command that runs a typical workload, and prints the same each time
    #[arg(long, value_name = "COMMAND")]
    run: String,
    /// Use guards alone, without branch counts
    #[arg(long)]
    no_pgo: bool,
    /// Also write the profile that the release is built from, for PAA_FEEDBACK
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,
    /// How often to time each build; by default, 10 to 100 times, for about 15 seconds
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..=1000))]
    rounds: Option<u32>,
}

struct Session<'a> {
    options: &'a Options,
    workshop: &'a Workshop<'a>,
    store: Store,
    pgo: bool,
    plain: &'a Products,
    expected: &'a Outcome,
}

pub fn run(context: &Context, options: &Options) -> Result<()> {
    let (settings, store) = (context.settings()?, context.store()?);
    if let (Some(frozen), None) = (&settings.feedback, &options.export) {
        bail!(
            "the `feedback` setting freezes builds to {0}; add `--export {0}` to renew it",
            frozen.display()
        );
    }
    store
        .why_unwritable()
        .map_or(Ok(()), |error| Err(anyhow!("{} cannot be written: {error}", store.root().display())))?;
    let clang = Clang::find(settings.clang.as_deref())?;
    clang
        .plugin(Some(&store))
        .map_err(|reason| anyhow!("{}; `paa doctor` gives the fix", reason.describe()))?;
    interrupt::watch()?;
    let root = Scope::new(settings, None)?.root;
    let workshop = Workshop::new(&options.build, &options.run, root, &context.configuration)?;

    output::say("Building with plain clang");
    let built = workshop.build(Build { mode: Mode::Off, ..Build::default() })?;
    output::say("Running the workload twice");
    let (expected, loaded) = workshop.first_run()?;
    let plain = workshop.keep(&built, &loaded)?;
    let pgo = !options.no_pgo && (settings.pgo || !context.configuration.is_set("pgo"));
    let session = Session { options, workshop: &workshop, store, pgo, plain: &plain, expected: &expected };
    let verdict = session.check_plain().and_then(|()| session.optimize(&loaded));
    if !verdict.as_ref().is_ok_and(|verdict| verdict.same_output) {
        plain.restore_all().context("cannot put clang's build back")?;
    }
    let verdict = verdict?;
    output::show(&verdict, context.json)?;
    ensure!(verdict.same_output, "the outputs differ");
    Ok(())
}

impl Session<'_> {
    /// Fails if clang's own build does not repeat itself.
    fn check_plain(&self) -> Result<()> {
        self.plain.put_in_place()?;
        let again = self.workshop.run()?;
        ensure!(
            again.is_same(self.expected),
            "the workload's output varies by itself: two runs of clang's build {}. Keep times, addresses and random \
             numbers out of its standard output, or send that to /dev/null",
            self.expected.difference(&again)
        );
        Ok(())
    }

    fn optimize(&self, loaded: &[PathBuf]) -> Result<Verdict> {
        let projects = self.profile()?;
        if let Some(trainer) = sibling("paa-train") {
            output::say("Retraining the model");
            if let Err(error) = self.workshop.train(&trainer, &self.store) {
                interrupt::check()?;
                output::say(&format!("Going on with the current model, since {error:#}"));
            }
        }
        let export = self.options.export.as_ref().map(std::path::absolute).transpose()?;
        if let Some(file) = &export {
            let origins = self.origins(&projects)?;
            replace_file(file, &Export { model: self.store.model()?, origins }.encode())?;
        }
        let release = Build { mode: Mode::Use, pgo: self.pgo, policy: None, feedback: export.as_deref() };
        let without_guards = self.pgo.then(|| {
            output::say("Building with branch counts alone");
            self.release(Build { policy: Some(Policy::Never), ..release }, loaded)
        });
        let without_guards = without_guards.transpose()?;
        output::say("Building the release");
        let release = self.release(release, loaded)?;
        let verdict = self.judge(&release, without_guards.as_ref())?;
        release.put_in_place()?;
        Ok(Verdict { export: export.map(|file| file.display().to_string()), ..verdict })
    }

    fn origins(&self, projects: &BTreeSet<u64>) -> Result<Origins> {
        let counts = self.store.projects();
        Ok(Origins(projects.iter().map(|&project| Ok(counts.get(project)?.origin)).collect::<Result<_>>()?))
    }

    fn starts(&self, projects: &BTreeSet<u64>) -> Result<u64> {
        let counts = self.store.projects();
        projects.iter().map(|&project| Ok(counts.get(project)?.starts)).sum()
    }

    /// Returns the projects that the counts belong to.
    fn profile(&self) -> Result<BTreeSet<u64>> {
        output::say("Building with probes");
        let built = self.workshop.build(Build { mode: Mode::Auto, pgo: self.pgo, ..Build::default() })?;
        let projects = &built.projects;
        let has_probes = |file: &Path| doctor::holds_probes(file).unwrap_or(true);
        if self.plain.programs().next().is_some() && !self.plain.programs().any(has_probes) {
            output::say("There is nothing to profile");
            return Ok(built.projects);
        }
        let before = self.starts(projects)?;
        output::say("Profiling the workload");
        let outcome = self.workshop.run()?;
        if !outcome.is_same(self.expected) {
            self.check_plain()?;
            bail!(
                "clang's build and the one with probes {}. The program may depend on its timing or on undefined \
                 behaviour, which -fsanitize=address,undefined can find; if not, please report it",
                self.expected.difference(&outcome)
            );
        }
        let after = self.starts(projects)?;
        ensure!(
            after > before,
            "the workload recorded no profile; make --run start what --build makes, as the same user and outside any \
             seccomp sandbox"
        );
        self.check_plain()?;
        ensure!(
            self.starts(projects)? == after,
            "the workload runs a copy of the program that could not be found, so the builds cannot be timed in turn; \
             make --run start it from its build folder"
        );
        Ok(built.projects)
    }

    fn release(&self, build: Build, loaded: &[PathBuf]) -> Result<Products> {
        let products = self.workshop.keep(&self.workshop.build(build)?, loaded)?;
        if let Some(stale) = products.programs().find(|file| doctor::holds_probes(file).unwrap_or(false)) {
            bail!(
                "{} still holds probes, so the build did not rebuild all of it; make --build start from clean, and \
                 leave PAA_MODE to this command",
                stale.display()
            );
        }
        Ok(products)
    }

    fn judge(&self, release: &Products, without_guards: Option<&Products>) -> Result<Verdict> {
        let mut verdict = Verdict::new(self.pgo);
        if release.is_same_as(self.plain) {
            return Ok(Verdict { identical: true, ..verdict });
        }
        let without_guards = without_guards.filter(|own| !own.is_same_as(release));
        let builds: Vec<&Products> = [self.plain, release].into_iter().chain(without_guards).collect();
        let seconds = match self.time(&builds)? {
            Ok(seconds) => seconds,
            Err(difference) => {
                return Ok(Verdict { same_output: false, difference: Some(difference), ..verdict });
            }
        };
        let whole = Ratio::of(&seconds[0], &seconds[1]);
        verdict.set_speedup(whole, &seconds[0], &seconds[1]);
        verdict.guards =
            if self.pgo { seconds.get(2).map(|slower| Ratio::of(slower, &seconds[1])) } else { Some(whole) };
        Ok(verdict)
    }

    /// The seconds of each build in each round, or else how one's output differed. The order changes from
    /// round to round, so that no build always follows another.
    fn time(&self, builds: &[&Products]) -> Result<Result<Vec<Vec<f64>>, String>> {
        output::say("Timing the builds in turn");
        let (mut seconds, mut order) = (vec![Vec::new(); builds.len()], Vec::from_iter(0..builds.len()));
        let [least, most] = self.options.rounds.map_or(ROUNDS, |rounds| [rounds; 2]);
        let expected = TIMING.as_secs_f64() / (self.expected.seconds * builds.len() as f64);
        let (start, bar) =
            (Instant::now(), output::progress(expected.clamp(least.into(), most.into()) as usize, "Timing"));
        for _ in (0..most).take_while(|&round| round < least || start.elapsed() < TIMING) {
            fastrand::shuffle(&mut order);
            for &index in &order {
                builds[index].put_in_place()?;
                let outcome = self.workshop.run()?;
                if !outcome.is_same(self.expected) {
                    ensure!(
                        index > 0,
                        "the workload's output varies by itself: two runs of clang's build {}",
                        self.expected.difference(&outcome)
                    );
                    return self.check_plain().map(|()| Err(self.expected.difference(&outcome)));
                }
                seconds[index].push(outcome.seconds);
            }
            bar.inc(1);
        }
        Ok(Ok(seconds))
    }
}
