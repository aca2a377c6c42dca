//! `paa status`.

use super::output::{self, counted};
use super::{Context, train::HOW_TO_ADD_TRAINER};
use crate::config::{Mode, NO_PROJECT, Settings};
use crate::driver::installation::sibling;
use crate::report::project::{self, Summary};
use crate::report::text::freshness;
use crate::store::activity::Reason;
use crate::store::{Store, feedback::Feedback, origins::Origins, scope::Scope};
use anyhow::Result;
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;

const SOURCES_SHOWN: usize = 5;
const REASONS_SHOWN: usize = 6;

#[derive(Serialize)]
struct Status {
    store: String,
    mode: &'static str,
    policy: &'static str,
    pgo: bool,
    feedback: Option<String>,
    observations: u64,
    runs: u64,
    model_generation: u64,
    trainer_installed: bool,
    compiled: u64,
    stood_aside: BTreeMap<Reason, u64>,
    project: Summary,
    problems: Vec<String>,
    next_step: String,
}

pub fn run(context: &Context) -> Result<()> {
    context.settings()?;
    // The settings that a compile here would use.
    let (settings, store) = (&context.configuration.clone().with_release().settings, context.store()?);
    let mut problems = quick_problems(&store);
    let (mut own, mut runs) = (Origins::default(), 0u64);
    for project in store
        .projects()
        .all()
        .filter_map(|read| read.map_err(|damaged| problems.push(damaged.to_string())).ok())
    {
        runs = runs.saturating_add(project.starts);
        own.0.push(project.origin);
    }
    let activity = store.activity().unwrap_or_default();
    let live = Feedback::live(Some(&store), NO_PROJECT);
    let frozen = settings.feedback.as_deref().and_then(|export| {
        Feedback::frozen(export).map_err(|damaged| problems.push(damaged.to_string())).ok()
    });
    let mut status = Status {
        store: store.root().display().to_string(),
        mode: settings.mode.name(),
        policy: settings.policy.name(),
        pgo: settings.pgo,
        feedback: settings.feedback.as_ref().map(|export| export.display().to_string()),
        observations: own.observations().saturating_add(live.shared_observations()),
        runs,
        model_generation: live.model().map_or(0, |model| model.generation),
        trainer_installed: sibling("paa-train").is_some(),
        compiled: activity.compiled,
        stood_aside: activity.stood_aside(),
        project: project::summarise(&store, frozen.as_ref(), &Scope::new(settings, None)?),
        problems,
        next_step: String::new(),
    };
    status.next_step = status.next_step(settings);
    output::show(&status, context.json)
}

/// What can be found without reading the whole store.
fn quick_problems(store: &Store) -> Vec<String> {
    let damaged = [store.damaged_table(), store.model().err(), store.activity().err()];
    let mut problems: Vec<String> =
        damaged.into_iter().flatten().map(|damaged| damaged.to_string()).collect();
    problems.extend(store.why_unwritable().map(|error| format!("the store cannot be written: {error}")));
    problems
}

impl Status {
    fn next_step(&self, settings: &Settings) -> String {
        let project = &self.project;
        let obstacle = self
            .stood_aside
            .iter()
            .filter(|(reason, _)| !reason.is_routine())
            .max_by_key(|(_, count)| **count);
        match obstacle {
            _ if !self.problems.is_empty() => "run `paa doctor`, which gives the fix.".into(),
            _ if settings.mode == Mode::Off => {
                "the mode is `off`, so paa-cc is plain clang; unset it.".into()
            }
            Some((reason, _)) if project.sources == 0 => {
                format!("paa-cc stood aside because {}; change that, or run `paa doctor`.", reason.describe())
            }
            _ => project.next_step(settings),
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let project = &self.project;
        let mut row = |label: &str, text: String| writeln!(f, "{label:<12} {text}");
        row("Store", self.store.clone())?;
        let frozen =
            self.feedback.as_ref().map_or(String::new(), |export| format!(", frozen feedback from {export}"));
        let pgo = if self.pgo { ", with branch counts" } else { "" };
        row("Settings", format!("mode {}, policy {}{pgo}{frozen}", self.mode, self.policy))?;
        row(
            "Recorded",
            format!(
                "{} from {}, after {}, in all projects",
                counted(self.observations, "observation"),
                counted(self.runs, "run"),
                counted(self.compiled, "compile")
            ),
        )?;
        row(
            "Model",
            format!(
                "generation {}{}",
                self.model_generation,
                if self.model_generation == 0 { " (shipped)" } else { "" }
            ),
        )?;
        if !self.trainer_installed {
            row("Trainer", format!("not installed; to add it, {HOW_TO_ADD_TRAINER}"))?;
        }
        row("Project", project.folder.clone())?;
        let partial = if project.complete { "" } else { " (the most recent only)" };
        row(
            "",
            format!(
                "{}{partial} and {}: {} speculated of {}",
                counted(project.sources, "source"),
                counted(project.runs, "run"),
                project.speculated,
                counted(project.candidates, "candidate loop")
            ),
        )?;
        if let Some(shares) = freshness(&project.freshness) {
            row("Profile", shares)?;
        }
        match &project.freshness.stale_functions[..] {
            [] => {}
            [only] => row("Changed", only.clone())?,
            [first, others @ ..] => row("Changed", format!("{first} and {} more", others.len()))?,
        }
        let mut reasons: Vec<_> = self.stood_aside.iter().collect();
        reasons.sort_by_key(|(reason, count)| (reason.is_routine(), std::cmp::Reverse(**count)));
        let reasons = reasons.into_iter().take(REASONS_SHOWN).map(|(reason, count)| {
            format!("{} in all projects: {}", counted(*count, "time"), reason.describe())
        });
        let more = project
            .worth_rebuilding
            .len()
            .checked_sub(SOURCES_SHOWN)
            .filter(|&more| more > 0)
            .map(|more| format!("and {more} more"));
        let sources = project
            .worth_rebuilding
            .iter()
            .take(SOURCES_SHOWN)
            .map(|source| project::relative(source, &project.folder))
            .chain(more);
        for (label, lines) in [
            ("Stood aside", reasons.collect()),
            ("Rebuild", sources.collect()),
            ("Problem", self.problems.clone()),
        ] {
            lines.into_iter().enumerate().try_for_each(|(index, line): (usize, String)| {
                row(if index == 0 { label } else { "" }, line)
            })?;
        }
        writeln!(f, "\nNext: {}", self.next_step)
    }
}
