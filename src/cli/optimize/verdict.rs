//! What `paa optimize` found, in plain words and as JSON.

use super::contest::{Contest, span};
use super::results::Reference;
use super::statistics::{CONFIDENCE, Comparison, Finding, Ratio, median_seconds};
use super::variant::{Choices, Variant};
use crate::cli::output::counted;
use crate::report::clones::ClonedFunction;
use crate::store::activity::Reason;
use serde::Serialize;
use std::fmt;

/// The text names no more than this of a list. JSON has all.
const NAMED: usize = 4;

#[derive(Serialize)]
pub struct Verdict {
    /// The build that is in place.
    pub kept: Variant,
    /// Whether any of our builds gave clang's results.
    pub same_output: bool,
    difference: Option<String>,
    /// The release is clang's build, byte for byte, and so was not timed.
    identical: bool,
    /// This and the figures are for the best of our builds, against clang's.
    finding: Finding,
    #[serde(flatten)]
    whole: Ratio,
    /// The release over the same build without guards.
    guards: Option<Ratio>,
    /// The functions of the release that have a clone for AVX2.
    cloned: Vec<ClonedFunction>,
    /// The release over the same build without them.
    clones: Option<Ratio>,
    /// The build with LTO over the release.
    lto_gain: Option<Ratio>,
    instructions: Option<f64>,
    confidence: f64,
    drift_ruled_out: bool,
    rounds: usize,
    clang_seconds: Option<f64>,
    release_seconds: Option<f64>,
    pgo: bool,
    lto: bool,
    pub export: Option<String>,
    same_input: bool,
    compared: Vec<String>,
    left_out: Vec<String>,
    not_recompiled: Vec<String>,
    /// What the compiler made for profiling, and no later build replaced.
    pub with_probes: Vec<String>,
    #[serde(skip)]
    sentences: Vec<String>,
    #[serde(skip)]
    choices: Choices,
}

/// What the builds showed, apart from their times and results.
#[derive(Default)]
pub struct Notes {
    pub same_input: bool,
    pub not_recompiled: Vec<String>,
    pub has_no_guards: bool,
    pub clones: Vec<ClonedFunction>,
    pub lto: LtoNote,
}

#[derive(Clone, Copy, Default)]
pub enum LtoNote {
    #[default]
    None,
    WorthTrying,
    /// No link used it, and why if one could have.
    Unused(Option<Reason>),
}

pub fn listed(names: &[String]) -> String {
    let more = names.len().saturating_sub(NAMED);
    let rest = if more > 0 { format!(", and {more} more") } else { String::new() };
    names[..names.len() - more].join(", ") + &rest
}

pub fn warning_of_probes(files: &[String]) -> Option<String> {
    (!files.is_empty()).then(|| {
        format!("Probes remain in {}, which --build does not remake; remove or rebuild that.", listed(files))
    })
}

fn capitalised(variant: Variant) -> String {
    let (first, rest) = variant.name().split_at(1);
    first.to_uppercase() + rest
}

fn with_interval(Ratio { speedup, interval }: Ratio) -> String {
    let range = interval.map_or(String::new(), |[low, high]| format!(" ({low:.2} to {high:.2})"));
    format!("{speedup:.2} times{range}")
}

impl Verdict {
    pub fn new(contest: &Contest, reference: &Reference, choices: Choices, notes: Notes) -> Self {
        let (kept, best) = (contest.winner(), contest.best());
        let identical = best == Some(Variant::Release) && contest.is_release_clangs;
        let timed = best.filter(|_| !identical).and_then(|best| contest.blocks_of(best));
        let rounds = timed.map_or(0, |blocks| blocks.iter().map(Vec::len).sum());
        let measured = |before, after| contest.compare(before, after).filter(|_| rounds > 0);
        let whole = best.and_then(|best| measured(Variant::Clang, best));
        let guards =
            measured(if choices.pgo { Variant::WithoutGuards } else { Variant::Clang }, Variant::Release);
        let clones = measured(Variant::WithoutClones, Variant::Release);
        let lto_gain = contest.compare(Variant::Release, Variant::WithLto);
        let mut verdict = Verdict {
            kept,
            same_output: best.is_some(),
            difference: contest.differences.values().next().cloned(),
            identical,
            finding: whole.map_or(Finding::NoDifference, |own| own.finding),
            whole: whole.map_or(Ratio::NONE, |own| own.ratio),
            guards: guards.map(|own| own.ratio),
            cloned: notes.clones,
            clones: clones.map(|own| own.ratio),
            lto_gain: lto_gain.map(|own| own.ratio),
            instructions: whole.and_then(|own| own.instructions),
            confidence: CONFIDENCE,
            drift_ruled_out: whole.is_some_and(|own| own.drift_ruled_out),
            rounds,
            clang_seconds: timed.and(contest.blocks_of(Variant::Clang)).and_then(median_seconds),
            release_seconds: timed.and_then(median_seconds),
            pgo: choices.pgo,
            lto: kept == Variant::WithLto || (choices.lto && kept != Variant::Clang),
            export: None,
            same_input: notes.same_input,
            compared: reference.compared(),
            left_out: reference.left_out(),
            not_recompiled: notes.not_recompiled,
            with_probes: Vec::new(),
            sentences: Vec::new(),
            choices,
        };
        let mut sentences = Vec::from_iter(best.map(|best| verdict.headline(best)));
        sentences.extend(verdict.measurement());
        sentences.extend(verdict.share_of_guards(guards, notes.has_no_guards));
        sentences.extend(verdict.share_of_clones(clones));
        sentences.extend(share_of_lto(lto_gain, notes.lto));
        for (variant, difference) in &contest.differences {
            sentences.push(format!("Clang's build and {} {difference}.", variant.name()));
        }
        sentences.extend(verdict.caveats());
        verdict.sentences = sentences;
        verdict
    }

    fn headline(&self, best: Variant) -> String {
        let (name, speedup) = (capitalised(best), self.whole.speedup);
        match self.finding {
            _ if self.identical => {
                "There is no difference: the release is the same as clang's build. `paa report` says why."
                    .into()
            }
            _ if self.rounds == 0 => {
                format!("{name} gave the same output as clang's build, and was not timed.")
            }
            Finding::Faster => {
                format!("{name} is {speedup:.2} times as fast as clang's build, with the same output.")
            }
            Finding::Slower => {
                format!("{name} is slower than clang's build, at {speedup:.2} times its speed.")
            }
            Finding::NoDifference if self.whole.interval.is_none() => {
                format!("{name} gave the same output, but was timed too seldom to say whether it is faster.")
            }
            Finding::NoDifference => {
                "No difference from clang's build can be told from noise. The output is the same.".into()
            }
        }
    }

    fn measurement(&self) -> Vec<String> {
        let Some((release, clang)) = self.release_seconds.zip(self.clang_seconds) else { return Vec::new() };
        let range = match self.whole.interval {
            Some([low, high]) => {
                format!(
                    "the speed-up lies between {low:.2} and {high:.2} with {:.0}% confidence",
                    100.0 * CONFIDENCE
                )
            }
            None => "that is too few for an interval".into(),
        };
        let rounds = counted(self.rounds as u64, "round");
        let mut sentences = vec![format!(
            "It took {} against clang's {}, as medians of {rounds}; {range}.",
            span(release),
            span(clang)
        )];
        sentences.extend(
            self.instructions.map(|share| format!("It ran {share:.3} of the instructions of clang's build.")),
        );
        if !self.drift_ruled_out {
            sentences.push("The builds took too few turns to rule out drift in the machine's speed.".into());
        }
        if self.finding == Finding::NoDifference {
            sentences.push(
                "A longer workload, an idle machine, a larger `--budget` or more `--rounds` would tell more."
                    .into(),
            );
        }
        sentences
    }

    fn share_of_guards(&self, guards: Option<Comparison>, has_no_guards: bool) -> Option<String> {
        let has_gained = self.finding == Finding::Faster;
        let is_all = has_gained && !self.lto;
        match guards {
            _ if !self.pgo => is_all.then(|| "All of that came from guards.".into()),
            _ if has_no_guards => has_gained.then(|| "No guard was worth adding.".into()),
            Some(own) if own.is_telling() => {
                Some(format!("On top of branch counts, guards gave {}.", with_interval(own.ratio)))
            }
            Some(_) => {
                has_gained.then(|| "What guards add to branch counts cannot be told from noise.".into())
            }
            None => None,
        }
    }

    fn share_of_clones(&self, clones: Option<Comparison>) -> Option<String> {
        let names: Vec<String> = self.cloned.iter().map(ClonedFunction::describe).collect();
        let gain = match clones {
            _ if names.is_empty() => return None,
            Some(own) if own.is_telling() => format!("The clones gave {}.", with_interval(own.ratio)),
            Some(_) => "What the clones add cannot be told from noise.".into(),
            None => "They were not timed apart.".into(),
        };
        Some(format!("The release has clones for processors with AVX2 of {}. {gain}", listed(&names)))
    }

    fn caveats(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        if self.difference.is_some() {
            sentences.push(
                "The program may depend on undefined behaviour, which -fsanitize=address,undefined can find, or on \
                 rounding under -ffast-math; if not, please report it."
                    .into(),
            );
        }
        if !self.not_recompiled.is_empty() {
            sentences.push(format!(
                "The build did not recompile {}, so that code gained nothing. To include it, make --build start from clean.",
                listed(&self.not_recompiled)
            ));
        }
        if self.same_input && self.rounds > 0 {
            sentences.push("The same input was profiled and timed, which can flatter a release; `--train` profiles another.".into());
        }
        if !self.identical {
            sentences.push(match self.compared.as_slice() {
                [] => {
                    "Only the exit status was compared, since the workload has no other output that repeats."
                        .into()
                }
                outputs => format!("Compared: the exit status, {}.", listed(outputs)),
            });
        }
        if !self.identical && !self.left_out.is_empty() {
            sentences.push(format!("Left out, as varying by itself: {}.", listed(&self.left_out)));
        }
        sentences
    }

    /// As a user would type them.
    fn settings(&self) -> String {
        let mut settings = self.kept.settings(self.choices);
        // Of the switches, only that one is on by default.
        settings.retain(|(key, value)| value != "0" || *key == "dispatch");
        if let Some(file) = &self.export {
            settings.retain(|(key, _)| *key != "mode");
            settings.push(("feedback", shlex::try_quote(file).map_or(file.clone(), Into::into)));
        }
        let words: Vec<String> =
            settings.iter().map(|(key, value)| format!("PAA_{}={value}", key.to_uppercase())).collect();
        words.join(" ")
    }
}

fn share_of_lto(gain: Option<Comparison>, note: LtoNote) -> Option<String> {
    match (gain, note) {
        (Some(own), _) if !own.is_telling() => Some("What LTO adds cannot be told from noise.".into()),
        (Some(own), _) => Some(format!("On top of the release, LTO gave {}.", with_interval(own.ratio))),
        (None, LtoNote::None) => None,
        (None, LtoNote::WorthTrying) => {
            Some("The program has several files, so `--lto` may make it faster still.".into())
        }
        (None, LtoNote::Unused(Some(reason))) => Some(format!("LTO was not used: {}.", reason.describe())),
        (None, LtoNote::Unused(None)) => Some(
            "LTO was not used: the build has LTO flags of its own, or does not link with $CC or $CXX.".into(),
        ),
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sentences.iter().try_for_each(|sentence| writeln!(f, "{sentence}"))?;
        warning_of_probes(&self.with_probes).iter().try_for_each(|warning| writeln!(f, "{warning}"))?;
        match self.kept {
            Variant::Clang => {
                writeln!(f, "Clang's build is in place, as the fastest that gave the same results.")
            }
            kept => writeln!(
                f,
                "{} is in place, with no probes. To build it again, use paa-cc with {}",
                capitalised(kept),
                self.settings()
            ),
        }
    }
}
