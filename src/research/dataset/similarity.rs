//! Groups programs of which one has 70% of its instruction k-grams in the other.
//!
//! If B holds 70% of A's k-grams, it holds at least one of any 31% of them. So A is compared only
//! with the programs that have one of its rarest 31%, and most programs are compared with few others.

use rustc_hash::FxHashMap;
use std::hash::BuildHasher;

/// Unoptimised code takes about this many instructions for two statements.
const GRAM_LENGTH: usize = 12;
const SHARED_PERCENT: usize = 70;

/// The sorted k-grams of a program's functions. A shorter function is one k-gram.
pub fn grams<'a>(functions: impl Iterator<Item = &'a [u32]>) -> Vec<u64> {
    let windows = functions.flat_map(|tokens| tokens.windows(GRAM_LENGTH.min(tokens.len()).max(1)));
    let mut grams: Vec<u64> = windows.map(|window| rustc_hash::FxBuildHasher.hash_one(window)).collect();
    grams.sort_unstable();
    grams.dedup();
    grams
}

pub struct Groups {
    /// For each program, the first program of its connected component.
    pub leaders: Vec<usize>,
    /// How many pairs had to be compared.
    pub comparisons: usize,
}

fn leader(links: &mut [usize], mut program: usize) -> usize {
    while links[program] != program {
        links[program] = links[links[program]];
        program = links[program];
    }
    program
}

fn must_share(grams: &[u64]) -> usize {
    (grams.len() * SHARED_PERCENT).div_ceil(100)
}

fn lies_within(grams: &[u64], other: &[u64]) -> bool {
    grams.iter().filter(|gram| other.binary_search(gram).is_ok()).count() >= must_share(grams)
}

pub fn groups(programs: &[Vec<u64>]) -> Groups {
    // Exact copies join at once, and stay out of the index.
    let mut originals: FxHashMap<&[u64], usize> = FxHashMap::default();
    let mut links: Vec<usize> =
        programs.iter().enumerate().map(|(index, grams)| *originals.entry(grams).or_insert(index)).collect();
    let distinct: Vec<usize> = (0..programs.len()).filter(|&index| links[index] == index).collect();
    let mut holders: FxHashMap<u64, Vec<usize>> = FxHashMap::default();
    for &program in &distinct {
        programs[program].iter().for_each(|&gram| holders.entry(gram).or_default().push(program));
    }
    let (mut compared_with, mut comparisons) = (vec![usize::MAX; programs.len()], 0);
    for &program in &distinct {
        let own = &programs[program];
        let mut rarest: Vec<&Vec<usize>> = own.iter().map(|gram| &holders[gram]).collect();
        rarest.sort_by_key(|holders| holders.len());
        for &other in rarest.into_iter().take(own.len() - must_share(own) + 1).flatten() {
            let (ours, theirs) = (leader(&mut links, program), leader(&mut links, other));
            if ours != theirs && std::mem::replace(&mut compared_with[other], program) != program {
                comparisons += 1;
                if lies_within(own, &programs[other]) {
                    links[ours.max(theirs)] = ours.min(theirs);
                }
            }
        }
    }
    Groups { leaders: (0..programs.len()).map(|program| leader(&mut links, program)).collect(), comparisons }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each program is new, or a piece of an earlier one with a new tail.
    fn programs(count: usize, seed: u64) -> Vec<Vec<u64>> {
        let (mut random, mut texts) = (fastrand::Rng::with_seed(seed), Vec::<Vec<u32>>::new());
        for index in 0..count {
            let mut text =
                if index > 0 && random.bool() { texts[random.usize(..index)].clone() } else { Vec::new() };
            text.truncate(random.usize(20..90));
            text.extend((0..random.usize(1..30)).map(|_| random.u32(..)));
            texts.push(text);
        }
        texts.iter().map(|text| grams([&text[..]].into_iter())).collect()
    }

    #[test]
    fn the_groups_are_those_that_comparing_all_pairs_gives() {
        for seed in 0..5 {
            let programs = programs(150, seed);
            let mut links: Vec<usize> = (0..150).collect();
            for (a, b) in (0..150).flat_map(|a| (0..150).map(move |b| (a, b))) {
                if lies_within(&programs[a], &programs[b]) {
                    let (a, b) = (leader(&mut links, a), leader(&mut links, b));
                    links[a.max(b)] = a.min(b);
                }
            }
            let expected: Vec<usize> = (0..150).map(|program| leader(&mut links, program)).collect();
            assert!(expected.iter().enumerate().filter(|(program, leader)| program != *leader).count() > 10);
            assert_eq!(groups(&programs).leaders, expected);
        }
    }

    #[test]
    fn few_pairs_are_compared() {
        assert!(groups(&programs(5000, 1)).comparisons < 5000 * 5);
    }
}
