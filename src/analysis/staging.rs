//! Orders the guard's own loads so that it never reads what the loop would not have read.
//!
//! In `a[i] = 0; b->rows[y][i] = 0;` the loop reads `b->rows` after a store that might change it.
//! Until that is ruled out, the value on entry may be a dangling pointer that the loop never
//! follows. So the guard first tests the earlier stores of the first iteration against the earlier
//! loads, and only then follows the pointer.

use super::cells::{Candidate, Rejection};
use super::checks::{Checks, Span};
use super::iteration::CellId;
use super::loadable::{known_readable, shares_a_page};
use super::nest::Nest;
use super::range::Ranges;
use super::site::Obstacle;
use super::term::{Term, TermId, Terms};
use super::version::Condition;
use crate::ir::{AliasFacts, BlockId, Edge, Op, Predicate, Type, ValueId};

/// The first iteration does not take the edge if the condition holds.
#[derive(Clone, Copy)]
pub struct Avoided {
    pub edge: Edge,
    pub condition: TermId,
}

/// The first iteration reaches one of these accesses, if it avoids those edges.
struct Certainty {
    accesses: Vec<ValueId>,
    avoided: Vec<Avoided>,
}

/// Loads that need no new test go first, so that stages are few.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// Adding to the last stage whatever it already allows.
    Filling,
    /// Nothing more fits there, so the next load may open a stage with new tests.
    Opening,
    /// The loop is not certain to read the rest, so the next load must share a page with what it does read.
    Adjoining,
    /// No test will do, so the next load relies on the iteration before.
    Remembering,
}

struct Stager<'a, 'r> {
    ranges: &'a mut Ranges<'r>,
    candidates: &'a [Candidate],
    conditions: Vec<Condition>,
    loaded: Vec<CellId>,
    /// Accesses that the stages so far have shown to run, at the address computed on entry.
    certain: Vec<ValueId>,
    remembered: Vec<ValueId>,
}

pub struct Staged {
    pub conditions: Vec<Condition>,
    /// The tests that pinned cells hold what they are assumed to.
    pub agreements: Vec<TermId>,
    /// Accesses that show their cell to be readable by having run in the iteration before.
    pub remembered: Vec<ValueId>,
}

pub fn stage_loads(
    ranges: &mut Ranges,
    facts: &dyn AliasFacts,
    candidates: &[Candidate],
    mut tests: Vec<Avoided>,
    may_remember: bool,
) -> Result<Staged, Vec<Rejection>> {
    let nest = ranges.nest;
    tests.extend(nest.empty_loop_skips().into_iter().filter_map(|edge| always_avoided(ranges, edge)));
    let mut stager = Stager {
        ranges,
        candidates,
        conditions: Vec::new(),
        loaded: Vec::new(),
        certain: Vec::new(),
        remembered: Vec::new(),
    };
    let mut waiting: Vec<(&Candidate, Option<Certainty>)> = candidates
        .iter()
        .map(|found| (found, certainty(nest, facts, &found.cell.accesses, &tests)))
        .collect();
    let mut phase = Phase::Filling;
    while !waiting.is_empty() {
        let before = waiting.len();
        waiting.retain(|(candidate, certainty)| {
            let loaded = stager.try_load(facts, candidate, certainty.as_ref(), phase);
            if loaded {
                phase = Phase::Filling;
            }
            !loaded
        });
        match phase {
            _ if waiting.len() < before => {}
            Phase::Filling => phase = Phase::Opening,
            Phase::Opening => phase = Phase::Adjoining,
            Phase::Adjoining if may_remember => phase = Phase::Remembering,
            Phase::Adjoining | Phase::Remembering => {
                let uncertain =
                    |found: &Candidate| found.rejected(Obstacle::UncertainLoad, Some(found.cell.accesses[0]));
                return Err(waiting.iter().map(|&(found, _)| uncertain(found)).collect());
            }
        }
    }
    let agreements: Vec<TermId> = candidates.iter().filter_map(|found| stager.agreement(found)).collect();
    let unfounded = candidates.iter().filter(|found| !stager.is_computable([found.cell.initial]));
    let unfounded: Vec<Rejection> =
        unfounded.map(|found| found.rejected(Obstacle::UncertainLoad, None)).collect();
    if unfounded.is_empty() {
        Ok(Staged { conditions: stager.conditions, agreements, remembered: stager.remembered })
    } else {
        Err(unfounded)
    }
}

pub fn has_run(terms: &mut Terms, access: ValueId) -> TermId {
    let previous = terms.intern(Term::Previous(access), Type::Pointer);
    let (previous, null) = (terms.integer(previous), terms.word(0));
    terms.compare(Predicate::NotEqual, previous, null)
}

fn always_avoided(ranges: &mut Ranges, edge: Edge) -> Option<Avoided> {
    let (condition, taken_when) = ranges.nest.function.condition_of(edge)?;
    let condition = ranges.iteration.term(ranges.nest.function, ranges.terms, condition);
    let condition = ranges.terms.is(condition, !taken_when);
    ranges.terms.is_invariant(condition).then_some(Avoided { edge, condition })
}

fn certainty(
    nest: &Nest,
    facts: &dyn AliasFacts,
    accesses: &[ValueId],
    tests: &[Avoided],
) -> Option<Certainty> {
    let accesses: Vec<ValueId> = accesses.iter().copied().filter(|&id| !facts.may_be_skipped(id)).collect();
    let blocks: Vec<BlockId> = accesses.iter().map(|&access| nest.function.block_of(access)).collect();
    [&[], tests].into_iter().find_map(|tests| {
        let edges: Vec<Edge> = tests.iter().map(|test| test.edge).collect();
        let count = (1..=blocks.len()).find(|&count| nest.must_reach(&blocks[..count], &edges))?;
        let last = nest.position(accesses[count - 1]);
        let earlier = |test: &&Avoided| nest.position(nest.function.last_instruction(test.edge.from)) < last;
        Some(Certainty {
            accesses: accesses[..count].to_vec(),
            avoided: tests.iter().filter(earlier).copied().collect(),
        })
    })
}

/// Whether the first iteration is certain to make one of the accesses, at an address known on entry.
pub fn is_read_at_once(nest: &Nest, facts: &dyn AliasFacts, accesses: &[ValueId]) -> bool {
    certainty(nest, facts, accesses, &[]).is_some_and(|certainty| certainty.needs_no_test(nest))
}

impl Certainty {
    fn needs_no_test(&self, nest: &Nest) -> bool {
        self.avoided.is_empty() && !self.accesses.iter().any(|&access| follows_a_load(nest, access))
    }
}

/// Whether, in the first iteration, the address of `access` is computed from a load in the nest.
fn follows_a_load(nest: &Nest, access: ValueId) -> bool {
    let function = nest.function;
    let mut seen = rustc_hash::FxHashSet::default();
    let mut pending = vec![function.values[access].operands[0]];
    while let Some(id) = pending.pop() {
        let value = &function.values[id];
        let enters = matches!(value.op, Op::Phi(_)) && value.block == Some(nest.header());
        if nest.defines(id) && !enters && seen.insert(id) {
            if value.effect.is_load() {
                return true;
            }
            pending.extend(&value.operands);
        }
    }
    false
}

impl Stager<'_, '_> {
    fn is_computable(&self, terms: impl IntoIterator<Item = TermId>) -> bool {
        self.ranges.terms.cells_in(terms).iter().all(|cell| self.loaded.contains(cell))
    }

    fn agreement(&mut self, candidate: &Candidate) -> Option<TermId> {
        (candidate.cell.initial != candidate.id)
            .then(|| self.ranges.terms.compare(Predicate::Equal, candidate.id, candidate.cell.initial))
    }

    fn try_load(
        &mut self,
        facts: &dyn AliasFacts,
        candidate: &Candidate,
        certainty: Option<&Certainty>,
        phase: Phase,
    ) -> bool {
        if !self.is_computable([candidate.cell.address]) {
            return false;
        }
        let conditions = certainty.and_then(|certainty| self.preconditions(certainty));
        if conditions.as_ref().is_some_and(Vec::is_empty) {
            self.certain.extend(certainty.and_then(only_access));
        } else if !known_readable(self.ranges, facts, candidate.id, &self.certain) {
            let (conditions, access) = match (phase, conditions) {
                (Phase::Opening, Some(conditions)) => (conditions, certainty.and_then(only_access)),
                (Phase::Adjoining, _) => match shares_a_page(self.ranges, facts, candidate.id, &self.certain)
                {
                    Some(condition) => (vec![condition], None),
                    None => return false,
                },
                (Phase::Remembering, _) => match self.remember(facts, candidate) {
                    Some((conditions, access)) => (conditions, Some(access)),
                    None => return false,
                },
                _ => return false,
            };
            self.conditions.extend(conditions.into_iter().map(Condition::Holds));
            self.certain.extend(access);
        }
        self.conditions.push(Condition::Readable(candidate.id));
        self.loaded.push(candidate.id);
        true
    }

    /// An access of every iteration, and the test that it used the address that the guard computes. The
    /// caller makes the guard wait until it has run.
    fn remember(&mut self, facts: &dyn AliasFacts, candidate: &Candidate) -> Option<(Vec<TermId>, ValueId)> {
        let (nest, terms) = (self.ranges.nest, &mut *self.ranges.terms);
        let mut accesses = candidate.cell.accesses.iter().copied().filter(|&id| !facts.may_be_skipped(id));
        let access = accesses.find(|&id| nest.runs_every_iteration(nest.root, nest.function.block_of(id)))?;
        self.remembered.push(access);
        let may_move = |&part: &TermId| matches!(terms.get(part), Term::Cell(_) | Term::Entering(_));
        let test = terms.reachable([candidate.cell.address]).iter().any(may_move).then(|| {
            let previous = terms.intern(Term::Previous(access), Type::Pointer);
            terms.compare(Predicate::Equal, previous, candidate.cell.address)
        });
        Some((test.into_iter().collect(), access))
    }

    /// What must still be tested for the first iteration to reach the accesses at the address that
    /// the guard computes. `None` if that cannot be tested yet.
    fn preconditions(&mut self, certainty: &Certainty) -> Option<Vec<TermId>> {
        let nest = self.ranges.nest;
        if certainty.needs_no_test(nest) {
            return Some(Vec::new());
        }
        let function = nest.function;
        let goal = nest.position(*certainty.accesses.last()?);
        let first_only = certainty
            .accesses
            .iter()
            .flat_map(|&access| function.loops_around(function.block_of(access)))
            .collect();
        let mut conditions: Vec<TermId> = certainty.avoided.iter().map(|test| test.condition).collect();
        let mut hazards = Vec::new();
        for earlier in
            self.candidates.iter().filter(|found| !found.cell.accesses.contains(&certainty.accesses[0]))
        {
            let loads = earlier
                .cell
                .accesses
                .iter()
                .filter(|&&id| function.values[id].effect.is_load() && nest.position(id) < goal);
            // A load in an inner loop may run again after any store of that loop.
            let in_root =
                |&id: &ValueId| function.blocks[function.block_of(id)].innermost_loop == Some(nest.root);
            let Some(last_read) = loads.map(|id| if in_root(id) { nest.position(*id) } else { goal }).max()
            else {
                continue;
            };
            conditions.extend(self.agreement(earlier));
            let writes = earlier
                .rivals
                .iter()
                .filter(|rival| rival.writes && nest.position(rival.operand.instruction) < last_read);
            hazards.extend(writes.map(|rival| (&earlier.span, rival.operand)));
        }
        let mut first_iteration = Ranges::new(nest, self.ranges.iteration, self.ranges.terms, first_only);
        let mut checks = Checks::default();
        for (cell, write) in hazards {
            let span = Span::of(&mut first_iteration, write)?;
            checks.require(cell.clone(), span, first_iteration.terms);
        }
        let (needs, pairs) = checks.finish(self.ranges.terms);
        conditions.extend(needs.into_iter().chain(pairs.iter().map(|pair| pair.misses)));
        let tested = |condition: &TermId| self.conditions.iter().any(|own| own.test() == Some(*condition));
        conditions.retain(|condition| !self.ranges.terms.is_true(*condition) && !tested(condition));
        self.is_computable(conditions.iter().copied()).then_some(conditions)
    }
}

/// Of several accesses on different paths, no particular one is certain.
fn only_access(certainty: &Certainty) -> Option<ValueId> {
    (certainty.accesses.len() == 1).then(|| certainty.accesses[0])
}
