//! What `paa optimize` found, in plain words and as JSON.

use super::timing::{CONFIDENCE, Finding, Ratio, median};
use serde::Serialize;
use std::fmt;

#[derive(Serialize)]
pub struct Verdict {
    pub same_output: bool,
    pub difference: Option<String>,
    /// The release is clang's build, byte for byte, and so was not timed.
    pub identical: bool,
    pub finding: Finding,
    /// Over clang's build.
    #[serde(flatten)]
    pub whole: Ratio,
    /// Over the same build without guards. `None` if it has none.
    pub guards: Option<Ratio>,
    pub confidence: f64,
    pub rounds: usize,
    pub clang_seconds: Option<f64>,
    pub release_seconds: Option<f64>,
    pub pgo: bool,
    pub export: Option<String>,
}

impl Verdict {
    pub fn new(pgo: bool) -> Self {
        Verdict {
            same_output: true,
            difference: None,
            identical: false,
            finding: Finding::NoDifference,
            whole: Ratio { speedup: 1.0, interval: None },
            guards: None,
            confidence: CONFIDENCE,
            rounds: 0,
            clang_seconds: None,
            release_seconds: None,
            pgo,
            export: None,
        }
    }

    pub fn set_speedup(&mut self, whole: Ratio, clang: &[f64], release: &[f64]) {
        (self.whole, self.finding, self.rounds) = (whole, whole.finding(), clang.len());
        (self.clang_seconds, self.release_seconds) = (Some(median(clang)), Some(median(release)));
    }

    fn measurement(&self) -> String {
        let [clang, release] =
            [self.clang_seconds, self.release_seconds].map(|seconds| 1000.0 * seconds.unwrap_or(0.0));
        let range = match self.whole.interval {
            Some([low, high]) => format!(
                "the speed-up lies between {low:.2} and {high:.2} with {:.0}% confidence",
                100.0 * CONFIDENCE
            ),
            None => "that is too few to tell".into(),
        };
        format!(
            "It took {release:.1} ms against clang's {clang:.1} ms, as medians of {} rounds; {range}.",
            self.rounds
        )
    }

    fn share_of_guards(&self) -> String {
        match self.guards {
            _ if !self.pgo => "All of that came from guards.".into(),
            None => "All of that came from branch counts; no guard was worth adding.".into(),
            Some(guards @ Ratio { speedup, interval: Some([low, high]) })
                if guards.finding() != Finding::NoDifference =>
            {
                let rest = self.whole.speedup / speedup;
                format!(
                    "Guards gave {speedup:.2} times ({low:.2} to {high:.2}), on top of {rest:.2} from branch counts."
                )
            }
            Some(_) => "What guards add to branch counts cannot be told from noise.".into(),
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(difference) = &self.difference {
            return writeln!(
                f,
                "Clang's build and the release {difference}, so clang's is back in place.\nThe program may depend on \
                 undefined behaviour, which -fsanitize=address,undefined can find, or on rounding under -ffast-math; \
                 if not, please report it."
            );
        }
        let speedup = self.whole.speedup;
        let lines = match self.finding {
            _ if self.identical => vec![
                "There is no difference: the release is the same as clang's build. `paa report` says why."
                    .into(),
            ],
            Finding::Faster => vec![
                format!("The release is {speedup:.2} times as fast as clang's build, with the same output."),
                self.measurement(),
                self.share_of_guards(),
            ],
            Finding::Slower => vec![
                format!(
                    "The release is slower than clang's build, at {speedup:.2} times its speed; ship clang's."
                ),
                self.measurement(),
            ],
            Finding::NoDifference => vec![
                "No difference from clang's build can be told from noise. The output is the same.".into(),
                self.measurement(),
                "A longer workload, an idle machine or more `--rounds` would narrow that.".into(),
            ],
        };
        let pgo = if self.pgo { "PAA_PGO=1 " } else { "" };
        let source =
            self.export.as_ref().map_or("PAA_MODE=use".into(), |file| format!("PAA_FEEDBACK={file}"));
        writeln!(
            f,
            "{}\nThe release is in place, with no probes. To build it again, use paa-cc with {pgo}{source}",
            lines.join("\n")
        )
    }
}
