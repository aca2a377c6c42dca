//! Pairs the pieces of an edited function with those that it had before: its blocks, its loops, or its calls.
//!
//! The surest pairs are made first, and each one vouches for its neighbours. Here `x` is new, and `c` was edited:
//!
//! ```text
//! before   a  r  b  c  r      `a` and `b` occur once on each side, so they pair wherever they have moved.
//!          |  |  |  :  |      The two `r` are alike, and pair by their neighbours, or else by their order.
//! after    a  r  b  C  r  x   `C` lies where `c` did, and has most of its instructions.
//! ```

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag, capture_diff_slices};

/// Pieces with fewer of their kinds of instructions in common are unrelated.
const LEAST_LIKENESS: f32 = 0.5;
/// A larger stretch with no pair in it was rewritten, and likeness there is chance.
const MAX_PAIRS_IN_A_GAP: usize = 400;

/// Hashes of a piece of code, from strict to loose. All are zero if it does nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[repr(C)]
pub struct Mark {
    /// Of its instructions in order, with their constants.
    pub whole: u32,
    /// Of the expression that it branches on or calls, without the offsets of fields. Zero if there is none.
    pub test: u32,
    /// One bit is set for each kind of instruction in it.
    pub kinds: u64,
}

/// Zero stands for no key.
type Key = fn(Mark) -> u64;
/// From strict to loose.
const KEYS: [Key; 3] = [
    |mark| mark.whole.into(),
    |mark| mark.kinds.rotate_left(mark.test) ^ u64::from(mark.test),
    |mark| mark.test.into(),
];

/// The positions of an old piece and a new one.
pub type Pair = (usize, usize);

struct Alignment<'a, Neighbours> {
    old: &'a [Mark],
    new: &'a [Mark],
    neighbours: Neighbours,
    old_of: Vec<Option<usize>>,
    new_of: Vec<Option<usize>>,
}

/// A piece, as a line for a diff.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Line {
    /// By the old position.
    Paired(usize),
    Unpaired(u64),
}

impl Mark {
    pub fn is_empty(self) -> bool {
        self.kinds == 0
    }

    /// From 0 to 1.
    pub fn likeness(self, other: Mark) -> f32 {
        let in_either = (self.kinds | other.kinds).count_ones().max(1);
        (self.kinds & other.kinds).count_ones() as f32 / in_either as f32
    }

    pub fn has_test_of(self, other: Mark) -> bool {
        self.test != 0 && self.test == other.test
    }
}

/// For each new piece, the old one that it was. `neighbours` gives the pairs that a pair suggests, best first.
pub fn align(old: &[Mark], new: &[Mark], neighbours: impl Fn(Pair) -> Vec<Pair>) -> Vec<Option<usize>> {
    let (old_of, new_of) = (vec![None; new.len()], vec![None; old.len()]);
    let mut alignment = Alignment { old, new, neighbours, old_of, new_of };
    for key in KEYS {
        alignment.pair_unique(key);
        alignment.spread(|old, new| key(old) != 0 && key(old) == key(new));
    }
    for key in KEYS {
        alignment.pair_in_order(key);
        alignment.spread(Mark::has_test_of);
    }
    alignment.spread(|old, new| old.likeness(new) >= LEAST_LIKENESS);
    alignment.pair_in_gaps();
    alignment.old_of
}

/// As `align`, for pieces that have only their order.
pub fn align_lists(old: &[Mark], new: &[Mark]) -> Vec<Option<usize>> {
    align(old, new, |_| Vec::new())
}

impl<Neighbours: Fn(Pair) -> Vec<Pair>> Alignment<'_, Neighbours> {
    /// Returns whether both were free.
    fn pair(&mut self, (old, new): Pair) -> bool {
        let are_free = self.new_of[old].is_none() && self.old_of[new].is_none();
        if are_free {
            (self.new_of[old], self.old_of[new]) = (Some(new), Some(old));
        }
        are_free
    }

    fn pair_unique(&mut self, key: Key) {
        let mut by_key = FxHashMap::<u64, [Vec<usize>; 2]>::default();
        for (side, (marks, partners)) in
            [(self.old, &self.new_of), (self.new, &self.old_of)].iter().enumerate()
        {
            for position in (0..marks.len()).filter(|&position| partners[position].is_none()) {
                by_key.entry(key(marks[position])).or_default()[side].push(position);
            }
        }
        by_key.remove(&0);
        for [old, new] in by_key.into_values() {
            if let ([old], [new]) = (&old[..], &new[..]) {
                self.pair((*old, *new));
            }
        }
    }

    fn spread(&mut self, agree: impl Fn(Mark, Mark) -> bool) {
        let paired = self.old_of.iter().enumerate().filter_map(|(new, &old)| Some((old?, new)));
        let mut waiting: Vec<Pair> = paired.rev().collect();
        while let Some(known) = waiting.pop() {
            for (old, new) in (self.neighbours)(known) {
                if agree(self.old[old], self.new[new]) && self.pair((old, new)) {
                    waiting.push((old, new));
                }
            }
        }
    }

    /// The stretches of both sides that a diff by this key sets against each other, and whether they are equal.
    fn diff(&self, key: Key) -> Vec<(bool, Vec<usize>, Vec<usize>)> {
        let lines = |marks: &[Mark], partner: &dyn Fn(usize) -> Option<usize>| -> (Vec<usize>, Vec<Line>) {
            let line = |at: usize| partner(at).map_or(Line::Unpaired(key(marks[at])), Line::Paired);
            (0..marks.len()).map(|at| (at, line(at))).filter(|own| own.1 != Line::Unpaired(0)).unzip()
        };
        let (old, old_lines) = lines(self.old, &|at| self.new_of[at].map(|_| at));
        let (new, new_lines) = lines(self.new, &|at| self.old_of[at]);
        let stretches = capture_diff_slices(Algorithm::Myers, &old_lines, &new_lines).into_iter();
        let stretches = stretches.map(|stretch| stretch.as_tag_tuple());
        stretches
            .map(|(tag, from, to)| (tag == DiffTag::Equal, old[from].to_vec(), new[to].to_vec()))
            .collect()
    }

    fn pair_in_order(&mut self, key: Key) {
        for (_, old, new) in self.diff(key).into_iter().filter(|stretch| stretch.0) {
            for pair in old.into_iter().zip(new) {
                self.pair(pair);
            }
        }
    }

    fn pair_in_gaps(&mut self) {
        for (is_equal, old, new) in self.diff(KEYS[0]) {
            if is_equal || old.len() * new.len() > MAX_PAIRS_IN_A_GAP {
                continue;
            }
            let likeness = |&(old, new): &Pair| self.old[old].likeness(self.new[new]);
            let all = old.iter().flat_map(|&old| new.iter().map(move |&new| (old, new)));
            let mut pairs: Vec<Pair> = all.filter(|pair| likeness(pair) >= LEAST_LIKENESS).collect();
            pairs.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
            for pair in pairs {
                self.pair(pair);
            }
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// A capital is an edit of its small letter, and other letters have nothing in common.
    pub fn mark(letter: char) -> Mark {
        let first_bit = 2 * (letter.to_ascii_lowercase() as u32 - 'a' as u32);
        let kinds = if letter.is_lowercase() { 0b11 } else { 0b01 };
        Mark { whole: letter.into(), test: 0, kinds: kinds << first_bit }
    }

    /// The old position of each new letter, or a dash.
    fn aligned(old: &str, new: &str) -> String {
        let [old, new] = [old, new].map(|text| text.chars().map(mark).collect::<Vec<_>>());
        align_lists(&old, &new).iter().map(|old| old.map_or("-".into(), |at| at.to_string())).collect()
    }

    #[test]
    fn pieces_pair_through_moves_repeats_and_edits() {
        assert_eq!(aligned("arbcr", "arbCrx"), "01234-");
        assert_eq!(aligned("abc", "cab"), "201");
        assert_eq!(aligned("arbr", "abr"), "023");
        assert_eq!(aligned("abc", "axc"), "0-2");
    }
}
