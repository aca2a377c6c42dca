//! Estimates the machine instructions of one iteration, by which loops are ranked.

use crate::analysis::{Obstacle, Region, Site};
use crate::ir::{Barrier, BlockId, Effect, Frequencies, Function, Instructions, LoopId, Op, ValueId};
use rustc_hash::FxHashMap;

const VECTOR_BYTES: u64 = 16;
/// The odds of a way that is marked or taken to be rare, against any other.
const RARE_ODDS: f32 = 0.05;
/// The same for a way that starts with a call, which most branches avoid.
const CALL_ODDS: f32 = 0.25;

/// One iteration, without those of inner loops.
#[derive(Clone, Copy, Default)]
pub struct Size {
    pub instructions: f32,
    pub calls: f32,
}

impl Size {
    fn add(&mut self, function: &Function, instructions: Instructions, chance: f32) {
        for id in instructions {
            self.instructions += chance * cost(function, id);
            self.calls += if is_call(function, id) { chance } else { 0.0 };
        }
    }
}

pub fn of(function: &Function, region: Region, rare: &[BlockId]) -> Size {
    match region {
        Region::Loop(owner) => of_level(function, Some(owner), rare),
        Region::Run { first, last } => {
            let mut size = Size::default();
            size.add(function, Instructions::through(first, last), 1.0);
            size
        }
    }
}

/// One call of the function.
pub fn outside_loops(function: &Function) -> Size {
    of_level(function, None, &[])
}

/// All calls of the function, by a branch profile.
pub fn counted_outside_loops(function: &Function, counts: &Frequencies) -> Size {
    let mut size = Size::default();
    for (id, block) in function.blocks.iter().filter(|(_, block)| block.innermost_loop.is_none()) {
        size.add(function, block.instructions.clone(), counts.of_block(id) as f32);
    }
    size
}

/// Each way of a branch is taken to be as likely as the others, unless it is rare or a way out.
fn of_level(function: &Function, owner: Option<LoopId>, rare: &[BlockId]) -> Size {
    let mut size = Size::default();
    let mut blocks =
        owner.map_or_else(|| function.blocks.keys().collect(), |id| function.loops[id].blocks.clone());
    let mut chances: FxHashMap<BlockId, f32> = [(blocks[0], 1.0)].into_iter().collect();
    blocks.sort_unstable_by_key(|&block| function.blocks[block].rank);
    for block in blocks {
        let (own, chance) = (&function.blocks[block], chances.get(&block).copied().unwrap_or(0.0));
        let is_own = own.innermost_loop == owner;
        if is_own {
            size.add(function, own.instructions.clone(), chance);
        }
        let stays = |&&next: &&BlockId| {
            owner.is_none_or(|id| function.loop_contains(id, next))
                && (is_own || function.blocks[next].rank > own.rank)
        };
        let odds = |&next: &BlockId| match function.blocks[next]
            .instructions
            .clone()
            .any(|id| is_call(function, id))
        {
            _ if own.unlikely == Some(next) || rare.contains(&next) => RARE_ODDS,
            true => CALL_ODDS,
            false => 1.0,
        };
        let ways = own.successors.iter().filter(stays);
        let total: f32 = ways.clone().map(odds).sum();
        ways.for_each(|next| *chances.entry(*next).or_default() += chance * odds(next) / total);
    }
    Size { instructions: size.instructions.max(1.0), ..size }
}

fn is_call(function: &Function, id: ValueId) -> bool {
    matches!(function.values[id].effect, Effect::Barrier(Barrier::Call) | Effect::Unbounded)
}

fn cost(function: &Function, id: ValueId) -> f32 {
    let value = &function.values[id];
    match (&value.op, value.effect) {
        (_, Effect::Lifetime) => 0.0,
        // A few bytes are moved in place.
        (_, Effect::Fill | Effect::Copy)
            if matches!(function.values[value.operands[2]].op, Op::Int(..=32)) =>
        {
            2.0
        }
        (Op::Call(_), effect) if effect != Effect::None => 1.0 + value.operands.len() as f32,
        // Also a jump that only falls through.
        _ if value.is_free() || value.operands.is_empty() => 0.0,
        _ => 1.0,
    }
}

/// How many iterations LLVM is likely to run at once without a guard.
pub fn lanes(function: &Function, id: LoopId, site: &Site) -> u8 {
    let is_unhindered = matches!(site.version, Err(refusal) if refusal.obstacle == Obstacle::NothingReloaded);
    let [block] = function.loops[id].blocks[..] else { return 1 };
    let body = function.blocks[block].instructions.clone();
    let follows_a_load = |access: ValueId| {
        let mut pending = vec![function.values[access].operands[0]];
        let mut seen = rustc_hash::FxHashSet::default();
        while let Some(next) = pending.pop() {
            if body.contains(next) && seen.insert(next) {
                pending.extend(&function.values[next].operands);
            }
        }
        seen.iter().any(|&own| function.values[own].effect != Effect::None)
    };
    let mut widest = 0;
    for own in body.clone() {
        match function.values[own].effect {
            Effect::None => {}
            Effect::Load { bytes } | Effect::Store { bytes } if !follows_a_load(own) => {
                widest = bytes.max(widest)
            }
            _ => return 1,
        }
    }
    let is_counted = function
        .terminator(block)
        .operands
        .first()
        .is_some_and(|_| !follows_a_load(function.last_instruction(block)));
    let carried = body.clone().filter(|&own| matches!(function.values[own].op, Op::Phi(_)));
    let only_steps = carried.clone().all(|phi| {
        function.values[phi].operands.iter().filter(|&&next| body.contains(next)).all(|&next| {
            let next = &function.values[next];
            next.operands.contains(&phi) && matches!(next.op, Op::Address { .. } | Op::Binary(_))
        })
    });
    if is_unhindered && is_counted && only_steps && widest > 0 {
        (VECTOR_BYTES / widest).max(1) as u8
    } else {
        1
    }
}
