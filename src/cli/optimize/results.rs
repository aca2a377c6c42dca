//! Compares what runs of the workload print and write, leaving out what clang's build does not repeat.
//!
//! The first run of clang's build is the reference. Any other run differs from it at some spots. Those at
//! which a run of clang's build has differed are excused for every build.

use regex_lite::Regex;
use rustc_hash::FxHashMap;
use similar::Algorithm;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// These bound the memory that a large output takes. The last line stands for all that follow it.
const MOST_LINES: usize = 200_000;
const LONGEST_LINE: u64 = 1 << 20;
const LINES_WITH_TEXT: usize = 5000;
const QUOTED_LETTERS: usize = 80;
/// After this, two outputs are aligned roughly, which can only find more differences.
const ALIGNING: Duration = Duration::from_secs(5);

/// A time that is printed to few digits may be the same in every run of clang's build, and less in a faster one.
static DURATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r" *\b\d+([.,]\d+)? ?([nuµm]?s|m?secs?|(milli|micro|nano)?seconds?)\b")
        .expect("the pattern is valid")
});

/// The name of the standard output among those of files.
pub const PRINTED: &str = "the standard output";

struct Line {
    exact: u64,
    without_durations: u64,
    /// `None` for binary data, and far into a file.
    text: Option<Box<str>>,
}

/// The lines of each output of one run, by its name.
#[derive(Default)]
pub struct Results(BTreeMap<String, Vec<Line>>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Spot {
    /// The output is missing.
    Whole,
    /// Lines are in another order.
    Order,
    Line(usize),
    /// Lines are added before this one.
    Gap(usize),
    /// Only the durations in this line differ.
    Durations(usize),
}

pub struct Difference {
    output: String,
    spot: Spot,
    /// The line is in both runs, as often.
    has_moved: bool,
    found: Option<Box<str>>,
}

pub struct Reference {
    expected: Results,
    /// For each output, the spots that are left out.
    varying: BTreeMap<String, BTreeSet<Spot>>,
}

impl Line {
    fn of(bytes: &[u8], is_early: bool) -> Self {
        let exact = xxh3_64(bytes);
        let Some(text) = str::from_utf8(bytes).ok().filter(|text| is_early && !text.contains('\0')) else {
            return Line { exact, without_durations: exact, text: None };
        };
        let quoted: String = text.trim_end().chars().take(QUOTED_LETTERS).collect();
        let without_durations =
            if text.contains('s') { xxh3_64(DURATION.replace_all(text, "\0").as_bytes()) } else { exact };
        Line { exact, without_durations, text: Some(quoted.into()) }
    }
}

impl Results {
    pub fn add_file(&mut self, name: String, file: &Path) -> io::Result<()> {
        self.add(name, BufReader::new(std::fs::File::open(file)?))
    }

    fn add(&mut self, name: String, mut reader: impl BufRead) -> io::Result<()> {
        let (mut lines, mut bytes): (Vec<Line>, _) = (Vec::new(), Vec::new());
        while (&mut reader).take(LONGEST_LINE).read_until(b'\n', &mut bytes)? > 0 {
            match lines.get_mut(MOST_LINES - 1) {
                Some(last) => {
                    last.exact = xxh3_64_with_seed(&bytes, last.exact);
                    last.without_durations = last.exact;
                }
                None => lines.push(Line::of(&bytes, lines.len() < LINES_WITH_TEXT)),
            }
            bytes.clear();
        }
        self.0.insert(name, lines);
        Ok(())
    }
}

/// The runs of lines that stand for one another.
fn align(expected: &[u64], found: &[u64]) -> Vec<(Range<usize>, Range<usize>)> {
    if expected.len() == found.len() {
        return vec![(0..expected.len(), 0..found.len())];
    }
    let steps = similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        expected,
        found,
        Some(Instant::now() + ALIGNING),
    );
    steps.iter().map(|step| (step.old_range(), step.new_range())).collect()
}

fn differences_in(output: &str, expected: &[Line], found: &[Line]) -> Vec<Difference> {
    let [old_keys, new_keys] =
        [expected, found].map(|lines| Vec::from_iter(lines.iter().map(|own| own.without_durations)));
    let mut surplus: FxHashMap<u64, i64> = FxHashMap::default();
    old_keys.iter().for_each(|&key| *surplus.entry(key).or_default() += 1);
    new_keys.iter().for_each(|&key| *surplus.entry(key).or_default() -= 1);
    let mut differences = Vec::new();
    for (old, new) in align(&old_keys, &new_keys) {
        for offset in 0..old.len().max(new.len()) {
            let (before, after) = (expected[old.clone()].get(offset), found[new.clone()].get(offset));
            let spot = match (before, after) {
                (Some(before), Some(after)) if before.exact == after.exact => continue,
                (Some(before), Some(after)) if before.without_durations == after.without_durations => {
                    Spot::Durations(old.start + offset)
                }
                (Some(_), _) => Spot::Line(old.start + offset),
                (None, _) => Spot::Gap(old.end),
            };
            let has_moved = before.or(after).is_some_and(|line| surplus[&line.without_durations] == 0);
            let found = after.and_then(|line| line.text.clone());
            differences.push(Difference { output: output.into(), spot, has_moved, found });
        }
    }
    differences
}

impl Reference {
    pub fn new(expected: Results) -> Self {
        Reference { expected, varying: BTreeMap::new() }
    }

    fn differences(&self, run: &Results) -> Vec<Difference> {
        let in_output = |(name, expected): (&String, &Vec<Line>)| match run.0.get(name) {
            Some(found) => differences_in(name, expected, found),
            None => {
                vec![Difference { output: name.clone(), spot: Spot::Whole, has_moved: false, found: None }]
            }
        };
        self.expected.0.iter().flat_map(in_output).collect()
    }

    fn leave_out(&mut self, output: &str, spot: Spot) {
        self.varying.entry(output.into()).or_default().insert(spot);
    }

    /// From another run of clang's build.
    pub fn learn(&mut self, run: &Results) {
        for Difference { output, spot, has_moved, .. } in self.differences(run) {
            let is_order = has_moved && !matches!(spot, Spot::Durations(_));
            self.leave_out(&output, if is_order { Spot::Order } else { spot });
        }
    }

    /// What is not excused so far.
    pub fn compare(&mut self, run: &Results) -> Vec<Difference> {
        let mut differences = self.differences(run);
        for own in differences.iter().filter(|own| matches!(own.spot, Spot::Durations(_))) {
            self.leave_out(&own.output, own.spot);
        }
        differences.retain(|own| !self.excuses(own));
        differences
    }

    pub fn excuses(&self, difference: &Difference) -> bool {
        let Some(varying) = self.varying.get(&difference.output) else { return false };
        // A passage that varies may also vary in length.
        let neighbours = match difference.spot {
            Spot::Gap(next) => vec![Spot::Line(next), Spot::Line(next.wrapping_sub(1))],
            _ => Vec::new(),
        };
        // A file that only some runs write may be a log that grows. Its other lines are still compared.
        let is_appended = difference.spot == Spot::Gap(self.expected.0[&difference.output].len());
        let mut spots =
            neighbours.into_iter().chain([difference.spot]).chain(is_appended.then_some(Spot::Whole));
        spots.any(|spot| varying.contains(&spot)) || (difference.has_moved && varying.contains(&Spot::Order))
    }

    fn text_of(&self, output: &str, index: usize) -> Option<&str> {
        self.expected.0[output][index].text.as_deref()
    }

    /// The end of a sentence whose subject is the two builds.
    pub fn describe(&self, Difference { output, spot, found, .. }: &Difference) -> String {
        let found = found.as_ref().map_or(String::new(), |text| format!(", and then {text:?}"));
        match *spot {
            Spot::Whole | Spot::Order => format!("differ in whether they write {output}"),
            Spot::Gap(next) => format!("differ after line {next} of {output} (no line{found})"),
            Spot::Line(index) | Spot::Durations(index) => {
                let quotes =
                    self.text_of(output, index).map_or(String::new(), |text| format!(" ({text:?}{found})"));
                format!("differ on line {} of {output}{quotes}", index + 1)
            }
        }
    }

    pub fn left_out(&self) -> Vec<String> {
        let mut descriptions = Vec::new();
        for (output, spots) in &self.varying {
            let line = |index: usize| {
                let quote = self.text_of(output, index).map_or(String::new(), |text| format!(" ({text:?})"));
                let rest = if index == MOST_LINES - 1 { " and all after it" } else { "" };
                format!("line {}{rest} of {output}{quote}", index + 1)
            };
            descriptions.extend(spots.iter().map(|&spot| match spot {
                Spot::Whole => format!("whether {output} is written"),
                Spot::Order => format!("the order of the lines in {output}"),
                Spot::Line(index) => line(index),
                Spot::Gap(next) => format!("what is added after line {next} of {output}"),
                Spot::Durations(index) => format!("the times in {}", line(index)),
            }));
        }
        descriptions
    }

    /// The outputs that have a line which is not left out.
    pub fn compared(&self) -> Vec<String> {
        let is_compared = |name: &String, lines: &[Line]| {
            let varies = |spot| self.varying.get(name).is_some_and(|spots| spots.contains(&spot));
            !varies(Spot::Whole) && (0..lines.len()).any(|index| !varies(Spot::Line(index)))
        };
        self.expected
            .0
            .iter()
            .filter(|(name, lines)| is_compared(name, lines))
            .map(|own| own.0.clone())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `|` ends a line.
    fn printed(text: &str) -> Results {
        let mut results = Results::default();
        results.add(PRINTED.into(), (text.replace('|', "\n") + "\n").as_bytes()).unwrap();
        results
    }

    fn is_same([first, second]: [&str; 2], candidate: &str) -> bool {
        let mut reference = Reference::new(printed(first));
        reference.learn(&printed(second));
        reference.compare(&printed(candidate)).is_empty()
    }

    #[test]
    fn only_what_clang_varies_is_excused() {
        for (clang, same, other) in [
            (["a|1|b", "a|2|b"], "a|3|b", "a|1|c"),
            (["a|1|b", "a|2|b"], "a|3|4|b", "a|1|b|c"),
            (["a|b", "a|x|b"], "a|y|z|b", "a|y|c"),
            (["a|b|c|d", "b|a|c|d"], "d|c|a|b", "a|b|c|e"),
            (["sum 7 in 0.5 s", "sum 7 in 0.5 s"], "sum 7 in 0.1 s", "sum 8 in 0.5 s"),
            (["ok (10 ms)|7 steps", "ok (11 ms)|7 steps"], "ok (9 ms)|7 steps", "ok (10 ms)|8 steps"),
        ] {
            assert!(is_same(clang, same) && !is_same(clang, other), "{clang:?}");
        }
        assert!(!is_same(["a|b"; 2], "b|a") && !is_same(["a|b"; 2], "a"));
    }

    #[test]
    fn the_end_of_a_long_output_counts() {
        let long = "x|".repeat(MOST_LINES + 5);
        assert!(is_same([&long; 2], &long) && !is_same([&long; 2], &format!("{long}y")));
    }
}
