//! `paa doctor`.

use super::train::HOW_TO_ADD_TRAINER;
use super::trial::Trial;
use super::{Context, output};
use crate::driver::installation::{Clang, LLVM_MAJOR, make_links, sibling};
use crate::format::{Damage, Document};
use crate::runtime::markers::holds_probes;
use crate::store::activity::Failure;
use crate::store::{Store, feedback::Feedback};
use anyhow::{Context as _, Result, anyhow, ensure};
use serde::Serialize;
use serde_json::json;
use std::path::Path;

const DAMAGED_FILES_SHOWN: usize = 20;
const REINSTALL: &str = "install paa-cc again, with all its programs in one folder";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Note,
    Failed,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    level: Level,
    detail: String,
    fix: Option<String>,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, check: &'static str, level: Level, detail: impl Into<String>, fix: &str) {
        self.0.push(Finding {
            check,
            level,
            detail: detail.into(),
            fix: (level != Level::Ok).then(|| fix.to_owned()),
        });
    }

    /// Returns whether it passed.
    fn check(&mut self, check: &'static str, result: Result<String>, fix: &str) -> bool {
        let level = if result.is_ok() { Level::Ok } else { Level::Failed };
        self.add(check, level, result.unwrap_or_else(|error| format!("{error:#}")), fix);
        level == Level::Ok
    }
}

pub fn run(context: &Context) -> Result<()> {
    let mut findings = Findings::default();
    let settings = &context.configuration.settings;
    for problem in &context.configuration.problems {
        findings.add(
            "settings",
            if problem.intent_unknown { Level::Failed } else { Level::Note },
            &problem.message,
            "correct or remove that setting",
        );
    }
    if let Some(export) = &settings.feedback {
        let read = Feedback::frozen(export).map(|_| export.display().to_string());
        findings.check("feedback", read.map_err(Into::into), "write it again with `paa export`");
    }
    match settings.store.as_ref().map(Store::open) {
        Some(store) => examine_store(&store, &mut findings),
        None => findings.add("store", Level::Failed, "there is no home folder", "set HOME or PAA_STORE"),
    }
    crate::interrupt::watch()?;
    try_chain(settings.clang.as_deref(), &mut findings)?;

    let failures = findings.0.iter().filter(|finding| finding.level == Level::Failed).count() as u64;
    let lines = findings.0.iter().map(|finding| {
        let level = ["ok", "note", "FAILED"][finding.level as usize];
        let fix = finding.fix.as_ref().map_or(String::new(), |fix| format!("\n{:<18}fix: {fix}", ""));
        format!("{level:<7}{:<11}{}{fix}", finding.check, finding.detail)
    });
    output::show_either(
        &lines.collect::<Vec<_>>().join("\n"),
        &json!({ "healthy": failures == 0, "checks": findings.0 }),
        context.json,
    )?;
    ensure!(failures == 0, "{} failed", output::counted(failures, "check"));
    Ok(())
}

fn examine_store(store: &Store, findings: &mut Findings) {
    let place = store.root().display();
    let writable = store
        .why_unwritable()
        .map_or(Ok(place.to_string()), |error| Err(anyhow!("{place} cannot be written: {error}")));
    findings.check(
        "store",
        writable,
        "make room or correct its permissions, or set PAA_STORE to another folder",
    );
    let damaged = store.damaged_files();
    for file in damaged.iter().take(DAMAGED_FILES_SHOWN) {
        let fix = match file.damage {
            Damage::Unreadable(_) => "correct its permissions, or remove it",
            Damage::Version { .. } | Damage::Schema { .. } => {
                "use the newer paa-cc that wrote it, or else remove it"
            }
            _ => "run `paa gc`, which clears what is damaged and keeps the rest",
        };
        findings.add("store", Level::Failed, file.to_string(), fix);
    }
    if let Some(more @ 1..) = damaged.len().checked_sub(DAMAGED_FILES_SHOWN) {
        findings.add("store", Level::Failed, format!("{more} more files are damaged"), "run `paa gc`");
    }
    if let Ok(Failure { source, message }) = Failure::read(&store.failure_path()) {
        findings.add(
            "pass",
            Level::Note,
            format!("it failed in {source} and left the code as it was: {message}"),
            "none is needed; a bug report with that file would help",
        );
    }
}

fn try_chain(chosen: Option<&Path>, findings: &mut Findings) -> Result<()> {
    let use_matching_clang = format!("install clang-{LLVM_MAJOR}, and unset PAA_CLANG or point it there");
    let usable = Clang::find(chosen).and_then(|clang| {
        clang.plugin(None).map_err(|reason| anyhow!("{}: {}", clang.path.display(), reason.describe()))?;
        Ok(clang.path.display().to_string())
    });
    if !findings.check(
        "clang",
        usable,
        if sibling("paa-pass").is_some() { &use_matching_clang } else { REINSTALL },
    ) {
        return Ok(());
    }
    for link in make_links() {
        findings.add(
            "links",
            Level::Note,
            format!("{} could not be made", link.display()),
            "run `paa status` once as the user who installed paa-cc",
        );
    }
    let trial = Trial::new(chosen)?;
    let works = findings.check(
        "compile",
        trial.compile(),
        "install a linker and the C library's headers (Debian: build-essential)",
    ) && findings.check("run", trial.run(), "set TMPDIR to a folder where programs may run")
        && findings.check(
            "record",
            trial.recorded(),
            "make room in TMPDIR, raise any `ulimit -f`, and let any sandbox allow the calls in docs/store.md",
        )
        && findings.check("speculate", trial.speculate(), REINSTALL)
        && findings.check("branches", trial.branches(), REINSTALL)
        && findings.check("predict", trial.predict(), REINSTALL);
    match sibling("paa-train") {
        None => findings.add(
            "trainer",
            Level::Note,
            "not installed; profiles and the shipped model still work",
            HOW_TO_ADD_TRAINER,
        ),
        Some(trainer) if works => drop(findings.check(
            "trainer",
            trial.train(&trainer),
            &format!("libtorch may have moved; {HOW_TO_ADD_TRAINER}"),
        )),
        Some(_) => {}
    }
    Ok(())
}

pub fn examine_file(context: &Context, file: &Path) -> Result<()> {
    let probes = holds_probes(file).with_context(|| format!("cannot read {}", file.display()))?;
    let text = if probes {
        "holds probes. Build it with PAA_MODE=use before shipping it."
    } else {
        "holds no probes."
    };
    output::show_either(
        &format!("{} {text}", file.display()),
        &json!({ "file": file.display().to_string(), "probes": probes }),
        context.json,
    )
}
