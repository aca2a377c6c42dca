//! Evaluates one iteration of a loop symbolically, assuming that cells change only through their
//! own stores.
//!
//! A *cell* is memory that the loop loads or stores at an invariant address. The evaluation is
//! optimistic: every loop-carried variable starts as invariant, and becomes `initial + Recurrence` once
//! an iteration is seen to change it. Variables that start and move alike share one `Recurrence`.

use super::nest::Nest;
use super::term::{ClassId, Join, Term, TermId, Terms, WORD};
use crate::ir::{BlockId, Cast, Function, LoopId, Op, Type, ValueId};
use rustc_hash::{FxHashMap, FxHashSet};

const MAX_ROUNDS: usize = 24;
/// Longer sums are of no use as addresses, and would make evaluation quadratic.
const MAX_SUM_PARTS: usize = 12;
/// How many address computations before the region are looked through.
const OUTSIDE_DEPTH: u32 = 8;

/// The `Term::Cell` that stands for a cell's contents on entry also names the cell.
pub type CellId = TermId;

/// What each stored cell holds at one point of an iteration.
type Stored = std::collections::BTreeMap<CellId, TermId>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Variable {
    Phi(ValueId),
    Cell(LoopId, CellId),
}

/// A variable's course through one iteration of its loop.
#[derive(Clone, Copy)]
pub struct Recurrence {
    pub owner: LoopId,
    pub initial: TermId,
    pub current: TermId,
    pub next: TermId,
}

#[derive(Default)]
pub struct Assumptions {
    /// Addresses that are not to be treated as cells.
    pub rejected: FxHashSet<CellId>,
    /// Cells taken to hold a value that the loop already carries in a register. LLVM moves the
    /// first load out of a loop and leaves `phi(first, reloaded)`; the guard tests that they agree.
    pub pinned: FxHashMap<CellId, TermId>,
}

#[derive(Default)]
pub struct Iteration {
    values: FxHashMap<ValueId, TermId>,
    /// Each load and store of a cell, in order of execution.
    pub cell_accesses: Vec<(ValueId, CellId)>,
    /// The recurrence behind each `Term::Recurrence`.
    pub recurrences: FxHashMap<ClassId, Recurrence>,
}

impl Iteration {
    /// `None` if the evaluation does not settle.
    pub fn evaluate(nest: &Nest, terms: &mut Terms, assumptions: &mut Assumptions) -> Option<Self> {
        let mut classes = FxHashMap::default();
        for _ in 0..MAX_ROUNDS {
            terms.budget.spend(nest.instructions().count());
            if terms.budget.is_spent() {
                break;
            }
            let mut round = Round {
                nest,
                terms,
                assumptions,
                classes: &classes,
                iteration: Iteration::default(),
                leaving: FxHashMap::default(),
                at_header: FxHashMap::default(),
            };
            nest.blocks.iter().for_each(|&block| round.evaluate_block(block));
            let recurrences = round.recurrences();
            let pins = round.new_pins(&recurrences);
            let mut iteration = round.iteration;
            if !pins.is_empty() {
                assumptions.pinned.extend(pins);
                classes.clear();
            } else if !refine(&mut classes, &recurrences) {
                let moving = recurrences
                    .iter()
                    .filter_map(|(variable, found)| Some((*classes.get(variable)?, *found)));
                iteration.recurrences = moving.collect();
                return Some(iteration);
            }
        }
        None
    }

    pub fn term(&self, function: &Function, terms: &mut Terms, value: ValueId) -> TermId {
        self.values.get(&value).copied().unwrap_or_else(|| outside(function, terms, value))
    }
}

/// The term of a value computed before the region.
pub fn outside(function: &Function, terms: &mut Terms, value: ValueId) -> TermId {
    outside_within(function, terms, value, OUTSIDE_DEPTH)
}

fn outside_within(function: &Function, terms: &mut Terms, id: ValueId, depth: u32) -> TermId {
    let value = &function.values[id];
    match value.op {
        Op::Int(constant) => terms.constant(constant, value.ty),
        // Each use of an undefined value may see another one.
        Op::Undefined => terms.intern(Term::Opaque(id), value.ty),
        Op::Address { offset, ref scales, .. } if depth > 0 => {
            let operands: Vec<TermId> = value
                .operands
                .iter()
                .map(|&operand| outside_within(function, terms, operand, depth - 1))
                .collect();
            address(terms, &operands, offset, scales)
        }
        _ => terms.intern(Term::Outside(id), value.ty),
    }
}

fn address(terms: &mut Terms, operands: &[TermId], offset: i64, scales: &[i64]) -> TermId {
    let base = terms.offset(operands[0], offset);
    operands[1..].iter().zip(scales).fold(base, |total, (&index, &scale)| {
        let index = terms.resize(index, 64, true);
        terms.add_scaled(total, index, scale)
    })
}

/// Gives each variable that changed a class, and splits classes whose members differ. Returns
/// whether anything changed.
fn refine(classes: &mut FxHashMap<Variable, ClassId>, recurrences: &[(Variable, Recurrence)]) -> bool {
    let mut unused = classes.values().max().map_or(0, |last| last.as_u32() + 1);
    let mut kept = FxHashSet::default();
    let mut groups = FxHashMap::default();
    let mut changed = false;
    for &(variable, found) in recurrences {
        let old = classes.get(&variable).copied();
        if old.is_none() && found.next == found.initial {
            continue;
        }
        let class = *groups.entry((old, found.owner, found.initial, found.next)).or_insert_with(|| {
            old.filter(|&old| kept.insert(old)).unwrap_or_else(|| {
                unused += 1;
                ClassId::from_u32(unused - 1)
            })
        });
        changed |= classes.insert(variable, class) != Some(class);
    }
    changed
}

struct Round<'a> {
    nest: &'a Nest<'a>,
    terms: &'a mut Terms,
    assumptions: &'a Assumptions,
    classes: &'a FxHashMap<Variable, ClassId>,
    iteration: Iteration,
    leaving: FxHashMap<BlockId, Stored>,
    /// What arrives at each header from outside its loop, and what an iteration starts with.
    at_header: FxHashMap<BlockId, (Stored, Stored)>,
}

impl Round<'_> {
    fn term(&mut self, value: ValueId) -> TermId {
        self.iteration.term(self.nest.function, self.terms, value)
    }

    fn contents(&self, stored: &Stored, cell: CellId) -> TermId {
        stored.get(&cell).or(self.assumptions.pinned.get(&cell)).copied().unwrap_or(cell)
    }

    fn merge(&mut self, join: Join, arms: &[TermId]) -> TermId {
        self.terms.choice(arms, |arms| Term::Merge(join, arms))
    }

    fn merge_stored(&mut self, join: Join, sources: &[BlockId]) -> Stored {
        let mut merged = Stored::new();
        self.terms.budget.spend(sources.iter().map(|source| self.leaving[source].len()).sum());
        sources.iter().for_each(|source| merged.extend(&self.leaving[source]));
        for (&cell, value) in &mut merged {
            let arms: Vec<TermId> =
                sources.iter().map(|source| self.contents(&self.leaving[source], cell)).collect();
            *value = self.merge(join, &arms);
        }
        merged
    }

    fn incoming(&mut self, phi: ValueId, sources: &[BlockId]) -> Vec<TermId> {
        let value = &self.nest.function.values[phi];
        let Op::Phi(from) = &value.op else { unreachable!("only a phi has incoming values") };
        let operand = |source| {
            value.operands
                [from.iter().position(|block| block == source).expect("a phi covers its predecessors")]
        };
        sources.iter().map(|source| self.term(operand(source))).collect()
    }

    fn initial(&mut self, phi: ValueId, block: BlockId) -> TermId {
        let entries: Vec<BlockId> = self.nest.entries(block).collect();
        let arms = self.incoming(phi, &entries);
        if block == self.nest.header() && (self.nest.is_reentered || arms.iter().any(|&arm| arm != arms[0])) {
            self.terms.intern(Term::Entering(phi), self.terms.ty(arms[0]))
        } else {
            self.merge(Join::Entries(block), &arms)
        }
    }

    fn carried(&mut self, variable: Variable, initial: TermId) -> TermId {
        let Some(&class) = self.classes.get(&variable) else { return initial };
        let moved = match self.terms.ty(initial) {
            Type::Pointer => self.terms.intern(Term::Recurrence(class), WORD),
            ty @ Type::Int(_) => self.terms.intern(Term::Recurrence(class), ty),
            ty => return self.terms.intern(Term::Recurrence(class), ty),
        };
        self.terms.add(initial, moved)
    }

    fn evaluate_block(&mut self, block: BlockId) {
        let function = self.nest.function;
        let entries: Vec<BlockId> =
            self.nest.entries(block).filter(|&from| self.nest.contains(from)).collect();
        let mut stored = self.merge_stored(Join::Entries(block), &entries);
        if let Some(owner) = function.loop_headed_by(block) {
            let arriving = stored.clone();
            let mut changing: Vec<CellId> = self
                .classes
                .keys()
                .filter_map(|variable| match *variable {
                    Variable::Cell(carrier, cell) if carrier == owner => Some(cell),
                    _ => None,
                })
                .collect();
            changing.sort_unstable();
            for cell in changing {
                let initial = self.contents(&arriving, cell);
                stored.insert(cell, self.carried(Variable::Cell(owner, cell), initial));
            }
            self.at_header.insert(block, (arriving, stored.clone()));
        }
        for id in function.blocks[block].instructions.clone() {
            let value = &function.values[id];
            let known = if value.effect.access_bytes().is_some() {
                self.access(id, &mut stored)
            } else {
                self.compute(id, block)
            };
            if value.ty != Type::Void {
                let short = |&term: &TermId| !matches!(self.terms.get(term), Term::Sum(_, parts) if parts.len() > MAX_SUM_PARTS);
                let term =
                    known.filter(short).unwrap_or_else(|| self.terms.intern(Term::Opaque(id), value.ty));
                self.iteration.values.insert(id, term);
            }
        }
        self.leaving.insert(block, stored);
    }

    fn access(&mut self, id: ValueId, stored: &mut Stored) -> Option<TermId> {
        let function = self.nest.function;
        let value = &function.values[id];
        let address = self.term(value.operands[0]);
        if !self.terms.is_invariant(address) {
            return None;
        }
        let cell = self.terms.intern(Term::Cell(address), function.accessed_type(id));
        if self.assumptions.rejected.contains(&cell) {
            return None;
        }
        self.iteration.cell_accesses.push((id, cell));
        if value.effect.is_store() {
            stored.insert(cell, self.term(value.operands[1]));
        }
        Some(self.contents(stored, cell))
    }

    fn compute(&mut self, id: ValueId, block: BlockId) -> Option<TermId> {
        let value = &self.nest.function.values[id];
        if let Op::Phi(_) = value.op {
            let initial = self.initial(id, block);
            return Some(self.carried(Variable::Phi(id), initial));
        }
        let bits = value.ty.bits()?;
        let operands: Vec<TermId> = value.operands.iter().map(|&operand| self.term(operand)).collect();
        if operands.iter().any(|&operand| self.terms.ty(operand).bits().is_none()) {
            return None;
        }
        let terms = &mut *self.terms;
        Some(match (&value.op, &operands[..]) {
            (&Op::Binary(op), &[a, b]) => terms.binary(op, a, b),
            (&Op::Cast(cast), &[a]) => terms.resize(a, bits, cast == Cast::SExt),
            // Comparisons and their combinations stay as written, for `trips` to read.
            (&Op::Compare(predicate), &[a, b]) => {
                let compared = Term::Compare(predicate, terms.integer(a), terms.integer(b));
                terms.intern(compared, value.ty)
            }
            (Op::Select, &[condition, a, b]) if bits == 1 => {
                terms.intern(Term::Select(condition, a, b), value.ty)
            }
            (Op::Select, &[condition, a, b]) => {
                terms.choice(&[a, b], |arms| Term::Select(condition, arms[0], arms[1]))
            }
            (Op::Address { offset, scales, .. }, _) => address(terms, &operands, *offset, scales),
            _ => return None,
        })
    }

    fn recurrences(&mut self) -> Vec<(Variable, Recurrence)> {
        let function = self.nest.function;
        let mut found = Vec::new();
        for &header in &self.nest.blocks {
            let Some(owner) = function.loop_headed_by(header) else { continue };
            let latches: Vec<BlockId> = self.nest.latches(header).collect();
            let join = Join::Latches(header);
            let phis = function.blocks[header].instructions.clone();
            for phi in phis.take_while(|&id| matches!(function.values[id].op, Op::Phi(_))) {
                let arms = self.incoming(phi, &latches);
                let (initial, current, next) =
                    (self.initial(phi, header), self.term(phi), self.merge(join, &arms));
                found.push((Variable::Phi(phi), Recurrence { owner, initial, current, next }));
            }
            for (cell, next) in self.merge_stored(join, &latches) {
                let (arriving, starting) = &self.at_header[&header];
                let (initial, current) = (self.contents(arriving, cell), self.contents(starting, cell));
                found.push((Variable::Cell(owner, cell), Recurrence { owner, initial, current, next }));
            }
        }
        found
    }

    /// The cells that a phi appears to mirror.
    fn new_pins(&self, recurrences: &[(Variable, Recurrence)]) -> Vec<(CellId, TermId)> {
        let function = self.nest.function;
        let mut pins: Vec<(CellId, TermId)> = Vec::new();
        for &(variable, phi) in recurrences {
            let Variable::Phi(phi_id) = variable else { continue };
            if phi.next == phi.current
                || !self.terms.is_invariant(phi.initial)
                || self.terms.ty(phi.initial).bits().is_none()
            {
                continue;
            }
            let mirrors = |cell: CellId| {
                let stored = recurrences.iter().find(|(other, _)| *other == Variable::Cell(phi.owner, cell));
                match (stored, self.terms.get(phi.next)) {
                    (Some((_, stored)), _) if stored.next == phi.next => true,
                    (_, Term::Merge(_, arms)) => arms.contains(&cell) && arms.contains(&phi.current),
                    _ => phi.next == cell,
                }
            };
            let mirrored = self.iteration.cell_accesses.iter().find(|&&(load, cell)| {
                function.values[load].effect.is_load()
                    && !self.assumptions.pinned.contains_key(&cell)
                    && pins.iter().all(|pin| pin.0 != cell)
                    && mirrors(cell)
                    // `node = node->next` would be taken for a list that points to itself.
                    && !self.terms.reachable([cell]).contains(&phi.initial)
                    && starts_from_same_field(self.nest, phi_id, load)
            });
            pins.extend(mirrored.map(|&(_, cell)| (cell, phi.initial)));
        }
        pins
    }
}

/// Whether a value that reaches `phi` was, before the nest, loaded from or stored to the same field
/// as `load`. This only chooses what the guard will test.
fn starts_from_same_field(nest: &Nest, phi: ValueId, load: ValueId) -> bool {
    const MAX_SOURCES: usize = 64;
    const STORE_SEARCH_BLOCKS: usize = 4;
    let function = nest.function;
    let field = |access: ValueId| function.base_and_offset(function.values[access].operands[0]).1;
    let mut sources = vec![phi];
    let mut next = 0;
    while next < sources.len().min(MAX_SOURCES) {
        let value = &function.values[sources[next]];
        if let Op::Phi(_) = value.op {
            let fresh: Vec<ValueId> =
                value.operands.iter().copied().filter(|id| !sources.contains(id)).collect();
            sources.extend(fresh);
        }
        next += 1;
    }
    let before =
        std::iter::successors(nest.entries(nest.header()).next(), |&block| nest.entries(block).next());
    let mut earlier =
        before.take(STORE_SEARCH_BLOCKS).flat_map(|block| function.blocks[block].instructions.clone());
    sources
        .iter()
        .any(|&id| !nest.defines(id) && function.values[id].effect.is_load() && field(id) == field(load))
        || earlier.any(|id| {
            let value = &function.values[id];
            value.effect.is_store() && sources.contains(&value.operands[1]) && field(id) == field(load)
        })
}
