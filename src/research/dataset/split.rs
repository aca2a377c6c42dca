//! Divides programs 80/10/10, keeping similar ones together.

use super::program::Program;
use super::similarity;
use serde::Serialize;
use std::collections::BTreeMap;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    Train,
    Validation,
    Test,
}

/// It follows from the programs alone, so it is the same however they were sharded.
pub struct Split {
    /// `None` for a program with no query.
    pub parts: Vec<Option<Part>>,
    pub groups: usize,
    pub largest_group: usize,
    pub comparisons: usize,
    /// Differs between any two splits.
    pub digest: u64,
}

impl Part {
    pub const ALL: [Part; 3] = [Part::Train, Part::Validation, Part::Test];

    pub fn name(self) -> &'static str {
        ["train", "validation", "test"][self as usize]
    }
}

impl Split {
    pub fn of(programs: &[Program]) -> Self {
        let has_queries =
            |&index: &usize| programs[index].functions().any(|function| !function.graphs.is_empty());
        let usable: Vec<usize> = (0..programs.len()).filter(has_queries).collect();
        let grams_of =
            |&index: &usize| similarity::grams(programs[index].functions().map(|own| &own.tokens[..]));
        let found = similarity::groups(&usable.iter().map(grams_of).collect::<Vec<_>>());
        let mut members: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        found
            .leaders
            .iter()
            .zip(&usable)
            .for_each(|(&leader, &index)| members.entry(leader).or_default().push(index));
        let mut groups: Vec<Vec<usize>> = members.into_values().collect();
        let chance = |group: &[usize]| xxh3_64(programs[group[0]].name.as_bytes());
        groups.sort_by_cached_key(|group| (std::cmp::Reverse(group.len()), chance(group)));

        let tenth = if usable.len() < Part::ALL.len() { 0 } else { (usable.len() / 10).max(1) };
        let mut room = [usable.len() - 2 * tenth, tenth, tenth];
        let (mut parts, mut digest) = (vec![None; programs.len()], Xxh3Default::new());
        for group in &groups {
            let part = choose(room, group.len(), chance(group));
            room[part as usize] = room[part as usize].saturating_sub(group.len());
            for &index in group {
                parts[index] = Some(part);
                digest.update(programs[index].name.as_bytes());
                digest.update(&[part as u8]);
            }
        }
        let largest_group = groups.first().map_or(0, Vec::len);
        Split {
            parts,
            groups: groups.len(),
            largest_group,
            comparisons: found.comparisons,
            digest: digest.digest(),
        }
    }

    /// The programs of one part, or with `None` of all three.
    pub fn programs_in<'p>(&self, part: Option<Part>, programs: &'p [Program]) -> Vec<&'p Program> {
        let chosen = programs
            .iter()
            .zip(&self.parts)
            .filter(|(_, own)| own.is_some() && (part.is_none() || **own == part));
        chosen.map(|(program, _)| program).collect()
    }
}

/// A part with room for the group, drawn in proportion to that room. Training takes what fits nowhere.
fn choose(room: [usize; 3], size: usize, chance: u64) -> Part {
    let weights = room.map(|room| if room >= size { room as u64 } else { 0 });
    let mut ticket = chance % weights.iter().sum::<u64>().max(1);
    let wins = |part: &Part| ticket.checked_sub(weights[*part as usize]).map(|rest| ticket = rest).is_none();
    Part::ALL.into_iter().find(wins).unwrap_or(Part::Train)
}
