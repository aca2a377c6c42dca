//! Facts that are given to the readout directly.
//!
//! A few thousand examples are too few to learn, by propagation alone, what a loop's bound is made from
//! or what the callers pass. Changing a category needs a new `features::SCHEMA`.

use serde::{Deserialize, Serialize};

pub const CATEGORIES: usize = 16;

/// Trained weights depend on the numbers. Those that are missing belong to `RETIRED`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    // Of the function.
    Calls = 3,
    CallDepth,
    Purpose,
    // Of a loop or block.
    Depth,
    InnerLoops,
    Size,
    Exits,
    CallsMade,
    CalleePurpose,
    MovedType,
    ExitTest,
    Bound,
    BoundSize,
    PassedBound,
    PassedBoundSize,
    Start,
    Step,
    // Of two accesses.
    Base = 26,
    Movement,
    PassedKinship,
    PassedBase,
    OffsetOrder,
    Exactness,
    SameType,
    // Since schema 4, of a loop.
    KnownIterations,
    MostIterations,
    Room,
    RoomBeforeField,
    Stride,
    BoundType,
    Traffic,
    Arithmetic,
    NestSize,
    CallerPurpose,
    // And of two accesses.
    Length,
    Distance,
    DistanceFromHolder,
    IsNested,
    // From rehearsals.
    Meetings,
    RehearsedIterations,
}

/// The topics that schema 5 dropped. They keep their rows, which have no weight.
pub const RETIRED: [usize; 11] = [0, 1, 2, 20, 21, 22, 23, 24, 25, 49, 50];

/// A topic and one of its categories.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Hint(u16);

impl Topic {
    pub fn is(self, category: impl TryInto<usize>) -> Hint {
        let category = category.try_into().unwrap_or(usize::MAX).min(CATEGORIES - 1);
        Hint((self as usize * CATEGORIES + category) as u16)
    }

    /// By magnitude: 0, 1, 2 to 3, 4 to 7 and so on.
    pub fn about(self, count: u64) -> Hint {
        self.is(u64::BITS - count.leading_zeros())
    }

    /// By magnitude in thirds, so that a class begins at 12 iterations.
    pub fn about_iterations(self, count: u64) -> Hint {
        self.about(count / 3)
    }
}

impl Hint {
    pub const ROWS: usize = (RETIRED[RETIRED.len() - 1] + 1) * CATEGORIES;

    pub fn row(self) -> usize {
        self.0.into()
    }

    pub fn is_retired(self) -> bool {
        RETIRED.contains(&(self.row() / CATEGORIES))
    }

    pub fn is_about(self, topic: Topic) -> bool {
        self.row() / CATEGORIES == topic as usize
    }
}

/// Words in a function's name that suggest what it is for.
const PURPOSES: [&[&str]; 13] = [
    &["init", "setup", "creat", "alloc", "new", "open", "reset", "start", "config", "prepar", "C1E", "C2E"],
    &["free", "destr", "close", "delet", "clean", "clear", "releas", "finish", "D0Ev", "D1Ev", "D2Ev"],
    &["print", "dump", "debug", "error", "usage", "log", "show", "warn", "throw", "abort", "fail", "assert"],
    &["pars", "scan", "lex", "token", "skip", "read", "load", "next"],
    &["writ", "put", "emit", "append", "push", "flush", "output", "save"],
    &["code", "compress", "flate", "pack", "crypt", "quant"],
    &["filter", "transform", "conver", "process", "comput", "calc", "apply", "sampl", "mix", "updat"],
    &["row", "line", "pixel", "image", "rgb", "block", "frame", "buf"],
    &["mul", "add", "sub", "div", "xor", "sum", "dot", "vec", "mat", "fft", "dct"],
    &["find", "search", "lookup", "match", "cmp", "compar", "hash"],
    &["sort", "heap", "tree", "list", "insert", "remov", "eras", "merg"],
    &["copy", "move", "fill", "swap", "resiz", "grow", "reserv"],
    &["main", "test", "check", "verif"],
];

/// The categories of a name, and one more if it is C++.
pub(super) fn purposes(name: &str) -> impl Iterator<Item = usize> {
    // A mangled name goes on with the types of its parameters.
    let start: String = name.chars().take(64).collect();
    let lower = start.to_lowercase();
    let has = move |word: &&str| lower.contains(word) || start.contains(word);
    let found = (0..PURPOSES.len()).filter(move |&index| PURPOSES[index].iter().any(&has));
    found.chain(name.starts_with("_Z").then_some(PURPOSES.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hint_stays_within_its_topic() {
        for hint in [Topic::Step.is(99), Topic::Step.is(-1), Topic::Step.about(u64::MAX)] {
            assert!(hint.is_about(Topic::Step) && !hint.is_retired());
        }
        assert_eq!(
            [0, 1, 3, 4].map(|count| Topic::Size.about(count)),
            [0, 1, 2, 3].map(|own| Topic::Size.is(own))
        );
    }

    #[test]
    fn names_are_read_in_any_style() {
        assert_eq!(purposes("InitTable").collect::<Vec<_>>(), [0]);
        assert_eq!(purposes("_ZN3BoxD2Ev").collect::<Vec<_>>(), [1, 13]);
    }
}
