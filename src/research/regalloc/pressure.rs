//! How many registers each function needs, what would spill, and what LLVM spilled.

use super::check::Legal;
use super::graph::registers_in;
use super::machine::{Bank, Function, Interference, interference};
use super::network::Network;
use super::{classic, repair, spill};
use anyhow::Result;
use serde::Serialize;

/// A file has many functions, so each search gets only a few hundredths of a second.
const EFFORT: usize = 10_000_000;

#[derive(Serialize)]
pub struct Pressure {
    pub banks: Vec<BankPressure>,
    /// Why there are no banks, if the function is past a limit.
    pub skipped: Option<String>,
    pub llvm: Spills,
}

#[derive(Serialize)]
pub struct BankPressure {
    pub bank: Bank,
    pub values: usize,
    /// A checked assignment uses this many, if any register can hold any value.
    pub needed: usize,
    pub lower_bound: usize,
    pub available: usize,
    /// The network's estimate of the chance that `available` is enough. Given only where it is in doubt.
    pub estimated_chance: Option<f32>,
    /// With calls and fixed registers minded, and no live range split. An estimate of what LLVM does.
    pub would_spill: Vec<Spill>,
}

#[derive(Serialize)]
pub struct Spill {
    /// As the machine IR names it.
    pub value: String,
    /// Its reads and writes, each counted ten times for every loop around it.
    pub cost: f64,
}

/// Instructions in the code, however often they run.
#[derive(Serialize)]
pub struct Spills {
    pub slots: usize,
    pub stores: usize,
    pub reloads: usize,
}

impl Pressure {
    /// Takes the same function before and after LLVM's own allocation.
    pub fn of(before: &Function, after: &Function, network: &Network) -> Result<Self> {
        let (banks, skipped) = match interference(before) {
            Ok(banks) => (banks, None),
            Err(limit) => (Vec::new(), Some(limit.to_string())),
        };
        let touching = |way: usize| {
            let instructions = after.blocks.values().flat_map(|block| &block.instructions);
            instructions
                .filter(|own| own.slots[way].iter().any(|slot| after.spill_slots.contains(slot)))
                .count()
        };
        Ok(Pressure {
            banks: banks.iter().map(|bank| BankPressure::of(bank, network)).collect::<Result<_>>()?,
            skipped,
            llvm: Spills { slots: after.spill_slots.len(), reloads: touching(0), stores: touching(1) },
        })
    }

    pub fn bank(&self, bank: Bank) -> Option<&BankPressure> {
        self.banks.iter().find(|own| own.bank == bank)
    }

    /// Whether some bank needs more registers than in `other`.
    pub fn exceeds(&self, other: &Pressure) -> bool {
        other.skipped.is_none()
            && self
                .banks
                .iter()
                .any(|own| own.needed > other.bank(own.bank).map_or(0, |theirs| theirs.needed))
    }
}

impl BankPressure {
    fn of(found: &Interference, network: &Network) -> Result<Self> {
        let (graph, available) = (&found.graph, found.available.count_ones() as usize);
        let lower_bound = classic::clique(graph).len();
        let assignment = repair::tightened(graph, classic::dsatur(graph), lower_bound, EFFORT);
        let needed = Legal::check(graph, assignment, None)?.registers();

        let machine = found.with_registers();
        let mut assignment = spill::spill(&machine, available);
        // Search cannot help a value that no register may hold, or more values than there are registers.
        if assignment.contains(&None) && classic::clique(&machine).len() <= available {
            let fitted = repair::tightened(&machine, classic::dsatur(&machine), available, EFFORT);
            assignment = if registers_in(&fitted) <= available { fitted } else { assignment };
        }
        let spill =
            |vertex: usize| Spill { value: format!("%{}", found.values[vertex]), cost: graph.costs[vertex] };
        Ok(BankPressure {
            bank: found.bank,
            values: found.values.len(),
            needed,
            lower_bound,
            available,
            estimated_chance: (lower_bound..needed)
                .contains(&available)
                .then(|| network.opinion(graph, available).chance),
            would_spill: Legal::check(&machine, assignment, Some(available))?.spilled().map(spill).collect(),
        })
    }
}
