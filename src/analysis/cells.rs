//! Finds the cells of a loop, and what may touch each.

use super::budget::ALIAS_QUERY;
use super::checks::{Operand, Span};
use super::iteration::{Assumptions, CellId};
use super::nest::Nest;
use super::order;
use super::range::Ranges;
use super::site::{Obstacle, Refusal};
use super::term::Term;
use super::version::{Cell, Keeping};
use crate::ir::{AliasFacts, Effect, ValueId};

pub struct Candidate {
    pub id: CellId,
    pub cell: Cell,
    pub span: Span,
    /// What may touch it.
    pub rivals: Vec<Rival>,
    /// Whether LLVM, which trusts types further than we do, has a rival too, or a call or a condition in its way.
    pub is_reloaded: bool,
}

#[derive(Clone, Copy)]
pub struct Rival {
    pub operand: Operand,
    /// Whether it may change what the cell's loads read. If not, it only stands in the way of
    /// delaying the cell's stores: it is a read, or a write of another type.
    pub writes: bool,
}

/// Why one cell has to stay in memory.
pub struct Rejection {
    pub cell: CellId,
    pub refusal: Refusal,
}

impl Candidate {
    pub fn rejected(&self, obstacle: Obstacle, culprit: Option<ValueId>) -> Rejection {
        Rejection {
            cell: self.id,
            refusal: Refusal {
                obstacle,
                culprit,
                reloaded: Some(self.cell.accesses[0]),
                is_written: self.cell.keeping != Keeping::Hoisted,
            },
        }
    }
}

pub fn candidates(
    ranges: &mut Ranges,
    facts: &dyn AliasFacts,
    assumptions: &Assumptions,
) -> (Vec<Candidate>, Vec<Rejection>) {
    let function = ranges.nest.function;
    let mut grouped: Vec<(CellId, Vec<ValueId>)> = Vec::new();
    for &(access, cell) in &ranges.iteration.cell_accesses {
        match grouped.iter_mut().find(|group| group.0 == cell) {
            Some(group) => group.1.push(access),
            None => grouped.push((cell, vec![access])),
        }
    }
    let (mut candidates, mut rejections) = (Vec::new(), Vec::new());
    for (id, accesses) in grouped {
        let Term::Cell(address) = *ranges.terms.get(id) else {
            unreachable!("a cell is named by its contents")
        };
        let Some(span) = Span::of(ranges, Operand { instruction: accesses[0], index: 0 }) else {
            rejections.push(Rejection { cell: id, refusal: Refusal::new(Obstacle::UnboundedAccess) });
            continue;
        };
        let stored = accesses.iter().any(|&access| function.values[access].effect.is_store());
        let mut rivals = rivals(ranges.nest, facts, &accesses, stored);
        let is_reloaded = !rivals.is_empty() || ranges.nest.is_reentered;
        rivals.extend(writes_of_other_types(ranges.nest, facts, &accesses));
        let keeping = if stored { Keeping::Promoted } else { Keeping::Hoisted };
        let initial = assumptions.pinned.get(&id).copied().unwrap_or(id);
        candidates.push(Candidate {
            id,
            cell: Cell { contents: id, address, initial, accesses, keeping, is_surely_stored: false },
            span,
            rivals,
            is_reloaded,
        });
    }
    (candidates, rejections)
}

fn rivals(nest: &Nest, facts: &dyn AliasFacts, accesses: &[ValueId], reads_matter: bool) -> Vec<Rival> {
    let mut rivals = Vec::new();
    for instruction in nest.instructions().filter(|id| !accesses.contains(id)) {
        let effect = nest.function.values[instruction].effect;
        if effect == Effect::None || (effect.is_load() && !reads_matter) {
            continue;
        }
        nest.budget.spend(ALIAS_QUERY * accesses.len());
        let touches: Vec<_> = accesses.iter().map(|&access| facts.may_touch(instruction, access)).collect();
        if touches.iter().any(|touch| touch.writes) {
            rivals.push(Rival { operand: Operand { instruction, index: 0 }, writes: true });
        }
        if reads_matter && touches.iter().any(|touch| touch.reads) {
            rivals.push(Rival {
                operand: Operand { instruction, index: usize::from(effect == Effect::Copy) },
                writes: false,
            });
        }
    }
    rivals
}

fn writes_of_other_types(nest: &Nest, facts: &dyn AliasFacts, accesses: &[ValueId]) -> Vec<Rival> {
    let effect = |id: ValueId| nest.function.values[id].effect;
    let stores: Vec<ValueId> = accesses.iter().copied().filter(|&id| effect(id).is_store()).collect();
    let others = nest
        .instructions()
        .filter(|id| !matches!(effect(*id), Effect::None | Effect::Load { .. }) && !accesses.contains(id));
    others
        .filter(|&other| {
            nest.budget.spend(ALIAS_QUERY * stores.len());
            stores.iter().any(|&store| order::is_apart_only_by_type(facts, other, store))
        })
        .map(|instruction| Rival { operand: Operand { instruction, index: 0 }, writes: false })
        .collect()
}

/// The spans that must miss the cell. If its stores cannot wait, the cell is written through.
pub fn protect(ranges: &mut Ranges, candidate: &mut Candidate) -> Result<Vec<Span>, Rejection> {
    let mut spans_of = |writes: bool| -> Result<Vec<Span>, Rejection> {
        let chosen = candidate.rivals.iter().filter(|rival| rival.writes == writes);
        chosen
            .map(|rival| {
                let culprit = Some(rival.operand.instruction);
                let span = Span::of(ranges, rival.operand)
                    .ok_or_else(|| candidate.rejected(Obstacle::UnboundedAccess, culprit))?;
                let misses = candidate.span.misses(&span, ranges.terms);
                if ranges.terms.is_false(misses) {
                    Err(candidate.rejected(Obstacle::AlwaysOverlaps, culprit))
                } else {
                    Ok(span)
                }
            })
            .collect()
    };
    let (mut spans, reads) = (spans_of(true)?, spans_of(false));
    match reads {
        Ok(reads) => spans.extend(reads),
        Err(_)
            if candidate.cell.accesses.iter().any(|&id| ranges.nest.function.values[id].effect.is_load()) =>
        {
            candidate.cell.keeping = Keeping::WrittenThrough;
            candidate.rivals.retain(|rival| rival.writes);
        }
        Err(rejection) => return Err(rejection),
    }
    Ok(spans)
}
