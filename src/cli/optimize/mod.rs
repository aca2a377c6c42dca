//! `paa optimize`: the whole loop, with a measured verdict.
//!
//! Only the user's own commands write in their tree. To change from one build to another, the build runs again.

mod built;
mod contest;
mod meter;
mod results;
mod schedule;
mod statistics;
mod tree;
mod variant;
mod verdict;
mod workload;
mod workshop;

use super::{Context, output};
use crate::config::remember_release;
use crate::driver::installation::{Clang, sibling};
use crate::format::Document;
use crate::interrupt;
use crate::report::clones::{self, ClonedFunction};
use crate::runtime::markers::holds_probes;
use crate::store::units::Unit;
use crate::store::{Store, export::Export, origins::Origins, replace_file, scope::Scope};
use anyhow::{Context as _, Result, anyhow, bail, ensure};
use built::Built;
use contest::Contest;
use schedule::Terms;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Instant;
use variant::{Choices, Variant};
use verdict::{LtoNote, Notes, Verdict, listed};
use workload::Workload;
use workshop::{State, Workshop};

#[derive(clap::Args)]
pub struct Options {
    /// A shell command that builds everything afresh with $CC and $CXX, such as 'make -B'
    #[arg(long, value_name = "COMMAND")]
    build: String,
    /// A shell command that runs a typical workload, which is timed and whose results are compared
    #[arg(long, value_name = "COMMAND")]
    run: String,
    /// The workload to profile; by default, that of --run
    #[arg(long, value_name = "COMMAND")]
    train: Option<String>,
    /// Also try link-time optimisation, and keep it if it is faster
    #[arg(long)]
    lto: bool,
    /// Use guards alone, without branch counts
    #[arg(long)]
    no_pgo: bool,
    /// Also write the profile that the release is built from, for PAA_FEEDBACK
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,
    /// Time each build exactly this often; 0 only checks the results
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(0..=1000))]
    rounds: Option<u32>,
    /// The most time to spend on timing; by default, from 20 seconds to 10 minutes
    #[arg(long, value_name = "SECONDS", conflicts_with = "rounds")]
    budget: Option<u32>,
}

struct Session<'a> {
    options: &'a Options,
    store: Store,
    workshop: Workshop,
    /// The objects of clang's build.
    objects: BTreeSet<PathBuf>,
    /// Of the files of each build, where they are known.
    digests: BTreeMap<Variant, BTreeMap<PathBuf, u128>>,
    notes: Notes,
}

pub fn run(context: &Context, options: &Options) -> Result<()> {
    let mut session = Session::new(context, options)?;
    let verdict = session.optimize().map_err(|error| session.give_up(error))?;
    output::show(&verdict, context.json)?;
    ensure!(verdict.same_output, "the outputs differ");
    Ok(())
}

/// Said before the work, and not after it.
fn check_export(file: &Path) -> Result<()> {
    let whole = std::path::absolute(file)?;
    let place = if whole.exists() { &whole } else { whole.parent().unwrap_or(&whole) };
    ensure!(!whole.is_dir(), "cannot write {}, which is a folder", file.display());
    rustix::fs::access(place, rustix::fs::Access::WRITE_OK)
        .with_context(|| format!("cannot write {}", file.display()))
}

impl<'a> Session<'a> {
    fn new(context: &Context, options: &'a Options) -> Result<Self> {
        let (settings, store) = (context.settings()?, context.store()?);
        if let (Some(frozen), None) = (&settings.feedback, &options.export) {
            bail!(
                "the `feedback` setting freezes builds to {0}; add `--export {0}` to renew it",
                frozen.display()
            );
        }
        ensure!(
            !options.lto || options.rounds != Some(0),
            "--lto needs timing, which --rounds 0 skips; set PAA_LTO=1 to use LTO without measuring it"
        );
        options.export.as_deref().map(check_export).transpose()?;
        if let Some(error) = store.why_unwritable() {
            bail!("{} cannot be written: {error}", store.root().display());
        }
        let clang = Clang::find(settings.clang.as_deref())?;
        clang
            .plugin(Some(&store))
            .map_err(|reason| anyhow!("{}; `paa doctor` gives the fix", reason.describe()))?;
        interrupt::watch()?;
        let choices = Choices {
            pgo: !options.no_pgo && (settings.pgo || !context.configuration.is_set("pgo")),
            lto: settings.lto && !options.lto,
        };
        let root = Scope::new(settings, None)?.root;
        let workshop = Workshop::new(&options.build, root, &store, choices, &context.configuration)?;
        let notes = Notes {
            same_input: options.train.as_ref().is_none_or(|own| *own == options.run),
            ..Notes::default()
        };
        Ok(Session { options, store, workshop, objects: BTreeSet::new(), digests: BTreeMap::new(), notes })
    }

    fn optimize(&mut self) -> Result<Verdict> {
        let built = self.first_build(Variant::Clang)?;
        output::say("Running the workload");
        let programs = self.digests.values().flat_map(|files| files.values().copied()).collect();
        let (mut workload, first) = Workload::start(&self.options.run, &mut self.workshop, &programs)?;
        let terms = Terms {
            rounds: self.options.rounds,
            budget_seconds: self.options.budget.map(f64::from),
            build_seconds: built.seconds,
            run_seconds: first.seconds,
        };
        let ours = self.builds_to_try(terms);
        let schedule = terms.schedule(1 + ours.len());
        let runs = schedule.blocks[0];
        let [once, in_all] = [first.seconds, terms.seconds_for(&schedule, 1 + ours.len())].map(contest::span);
        output::say(&format!("It took {once}; apart from profiling, the rest should take up to {in_all}"));

        let (mut contest, start) = (Contest::default(), Instant::now());
        contest.run_block(&mut self.workshop, &mut workload, Variant::Clang, runs)?;
        let clangs_seconds = built.seconds + start.elapsed().as_secs_f64();
        self.profile()?;
        let start = Instant::now();
        for variant in ours {
            if self.enter(variant, &mut contest)? {
                output::say("Running the workload with it");
                contest.run_block(&mut self.workshop, &mut workload, variant, runs)?;
            }
        }
        let first_pass = clangs_seconds + start.elapsed().as_secs_f64();
        contest.go_on(&mut self.workshop, &mut workload, &schedule, first_pass)?;

        let notes = std::mem::take(&mut self.notes);
        let mut verdict = Verdict::new(&contest, &workload.reference, self.workshop.choices, notes);
        self.leave(verdict.kept)?;
        verdict.with_probes = self.workshop.files_with_probes();
        if let (Some(file), Some(staged), false) =
            (&self.options.export, &self.workshop.feedback, verdict.kept == Variant::Clang)
        {
            replace_file(file, &std::fs::read(staged)?)?;
            verdict.export = Some(std::path::absolute(file)?.display().to_string());
        }
        Ok(verdict)
    }

    fn builds_to_try(&self, terms: Terms) -> Vec<Variant> {
        let mut ours = vec![Variant::Release];
        ours.extend(self.options.lto.then_some(Variant::WithLto));
        // These seldom win, so they get only time that the others do not need.
        let details =
            [self.workshop.choices.pgo.then_some(Variant::WithoutGuards), Some(Variant::WithoutClones)];
        for variant in details.into_iter().flatten() {
            if terms.rounds != Some(0) && terms.can_alternate(ours.len() + 2) {
                ours.push(variant);
            }
        }
        ours
    }

    /// Builds it for the first time, and checks that the build left nothing of another one.
    fn first_build(&mut self, variant: Variant) -> Result<Built> {
        output::say(&format!("Making {}", variant.name()));
        let built = self.workshop.build(variant)?;
        let tree = &self.workshop.tree;
        let old = built.not_recompiled(tree, &self.objects);
        if let Some(file) = (variant != Variant::Probes).then(|| built.output_with_probes()).flatten() {
            let with_probes = old.iter().filter(|file| holds_probes(file).unwrap_or(false));
            let cause = match with_probes.map(|file| tree.name_of(file)).collect::<Vec<_>>().as_slice() {
                [] => "the build did not recompile all of it, or sets PAA_MODE itself".into(),
                names => format!("the build did not recompile {}", listed(names)),
            };
            let error =
                anyhow!("{} holds probes, since {cause}; make --build start from clean", tree.name_of(&file));
            self.workshop.state = State::Unknown;
            return Err(error);
        }
        let names = old.iter().map(|file| tree.name_of(file));
        let new: Vec<String> = names.filter(|name| !self.notes.not_recompiled.contains(name)).collect();
        if !new.is_empty() {
            output::say(&format!("The build did not recompile {}", listed(&new)));
            self.notes.not_recompiled.extend(new);
        }
        if variant == Variant::Clang {
            self.objects = built.objects();
        }
        self.digests.extend(built.digests().map(|digests| (variant, digests)));
        Ok(built)
    }

    /// Builds it, and returns whether it is unlike the builds before it, and so worth running.
    fn enter(&mut self, variant: Variant, contest: &mut Contest) -> Result<bool> {
        if variant == Variant::WithoutGuards && contest.is_release_clangs {
            return Ok(false);
        }
        if variant == Variant::WithoutClones {
            let has_clones = !self.notes.clones.is_empty();
            return if has_clones { self.first_build(variant).map(|_| true) } else { Ok(false) };
        }
        let built = self.first_build(variant)?;
        if variant == Variant::Release {
            self.notes.clones = self.clones_of(&built);
        }
        let log = built.log;
        let is_same_as =
            |other| self.digests.get(&variant).is_some_and(|own| self.digests.get(&other) == Some(own));
        if variant == Variant::WithoutGuards {
            self.notes.has_no_guards = is_same_as(Variant::Release);
            return Ok(!self.notes.has_no_guards);
        }
        if variant == Variant::WithLto || self.workshop.choices.lto {
            let is_used = log.lto_links.contains(&None);
            let gravest = log.lto_links.iter().flatten().copied().min_by_key(|reason| reason.is_routine());
            self.notes.lto = if is_used { LtoNote::None } else { LtoNote::Unused(gravest) };
            if variant == Variant::WithLto {
                return Ok(is_used);
            }
        } else if log.calls.iter().map(|call| call.lto_sources).sum::<usize>() > 1 {
            self.notes.lto = LtoNote::WorthTrying;
        }
        contest.is_release_clangs = is_same_as(Variant::Clang);
        Ok(!contest.is_release_clangs)
    }

    fn clones_of(&self, release: &Built) -> Vec<ClonedFunction> {
        let projects = release.projects();
        let paths =
            self.store.unit_paths().into_iter().take_while(|path| !release.started.saw_no_change(path));
        let units =
            paths.filter_map(|path| Unit::read(&path).ok()).filter(|unit| projects.contains(&unit.project));
        clones::of(&units.collect::<Vec<_>>())
    }

    /// Leaves what the releases are built from: counts and a model in the store, and an export if one is wanted.
    fn profile(&mut self) -> Result<()> {
        let built = self.first_build(Variant::Probes)?;
        let projects = built.projects();
        if built.digests().is_some() && built.output_with_probes().is_none() {
            output::say("There is nothing to profile");
        } else {
            self.record(&projects)?;
        }
        if let Some(trainer) = sibling("paa-train") {
            output::say("Retraining the model");
            if let Err(error) = self.workshop.train(&trainer, &self.store) {
                interrupt::check()?;
                output::say(&format!("Going on with the current model, since {error:#}"));
            }
        }
        if self.options.export.is_some() {
            let counts = self.store.projects();
            let origins =
                projects.iter().map(|&project| Ok(counts.get(project)?.origin)).collect::<Result<_>>()?;
            let staged = self.workshop.scratch_file(workshop::EXPORT);
            std::fs::write(
                &staged,
                Export { model: self.store.model()?, origins: Origins(origins) }.encode(),
            )?;
            self.workshop.feedback = Some(staged);
        }
        Ok(())
    }

    fn record(&mut self, projects: &BTreeSet<u64>) -> Result<()> {
        output::say("Profiling the workload");
        let (option, command) =
            self.options.train.as_ref().map_or(("--run", &self.options.run), |own| ("--train", own));
        let before = self.starts(projects)?;
        let status = self.workshop.run(command, Variant::Probes)?.status;
        ensure!(
            status.success(),
            "the workload of {option} failed ({status}) with probes. {}",
            self.workshop.last_words()
        );
        ensure!(
            self.starts(projects)? > before,
            "the workload recorded no profile; make {option} start what --build makes, as the same user and outside any \
             seccomp sandbox"
        );
        Ok(())
    }

    fn starts(&self, projects: &BTreeSet<u64>) -> Result<u64> {
        let counts = self.store.projects();
        projects.iter().map(|&project| Ok(counts.get(project)?.starts)).sum()
    }

    /// Puts this build in place, and has later compiles in its folders go on with its settings.
    fn leave(&mut self, variant: Variant) -> Result<()> {
        if self.workshop.state != State::Holds(variant) {
            output::say(&format!("Making {} again, to leave it in place", variant.name()));
            self.workshop.build(variant)?;
        }
        let settings = variant.settings(self.workshop.choices);
        for folder in self.workshop.folders.iter().filter(|folder| folder.is_dir()) {
            remember_release(self.store.root(), folder, &settings)
                .with_context(|| format!("cannot write to {}", self.store.root().display()))?;
        }
        Ok(())
    }

    /// Goes back to clang's build if that is known to work, and adds to the error what the tree now holds.
    fn give_up(&mut self, error: anyhow::Error) -> anyhow::Error {
        let can_go_back = !matches!(self.workshop.state, State::Unknown | State::Unfinished(Variant::Clang));
        if can_go_back && interrupt::check().is_ok() {
            // The state tells if this fails too.
            let _ = self.leave(Variant::Clang);
        }
        let state = match self.workshop.state {
            State::Holds(Variant::Clang) => {
                let leftovers = verdict::warning_of_probes(&self.workshop.files_with_probes());
                format!(
                    "Clang's build is in place.{}",
                    leftovers.map_or(String::new(), |text| format!(" {text}"))
                )
            }
            State::Holds(other) => {
                format!("The tree holds {}; build it from clean before you use it.", other.name())
            }
            State::Unfinished(own) => {
                format!("The tree holds part of {}; build it from clean before you use it.", own.name())
            }
            State::Unknown => "The tree is as --build left it; build it from clean before you use it.".into(),
        };
        if interrupt::check().is_err() {
            output::say(&format!("Interrupted. {state}"));
            return error;
        }
        anyhow!("{error:#}\n{state}")
    }
}
