//! Symbolic values, interned so that equal values have equal ids.
//!
//! Arithmetic wraps at the term's width, exactly as the machine's does, so no term relies on the
//! absence of overflow. Sums are kept in one canonical form, which makes `(p + n) - p` equal `n`.

use super::budget::Budget;
use crate::ir::{Binary, BlockId, Cast, Predicate, Type, ValueId};
use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TermId(u32);
entity_impl!(TermId, "t");

/// Loop-carried variables that start alike and move alike.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClassId(u32);
entity_impl!(ClassId, "rec");

/// A place where paths meet. A loop's header is two of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Join {
    /// The edges into a block, other than back edges.
    Entries(BlockId),
    /// The back edges into a header.
    Latches(BlockId),
}

type Parts = SmallVec<[(TermId, i64); 3]>;

pub(super) const BOOL: Type = Type::Int(1);
pub(super) const WORD: Type = Type::Int(64);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    /// A constant plus multiples of other terms, none of which is a sum. A pointer has exactly one
    /// pointer part, its base.
    Sum(i64, Parts),
    /// A value computed before the region.
    Outside(ValueId),
    /// What the header's phi receives on entry, where that is not always one value.
    Entering(ValueId),
    /// What an instruction of the header gives in the first iteration. It follows no write.
    First(ValueId),
    /// The address that an access last used, or null if it has not run since the loop was entered or took
    /// a rare path. Nothing else can have freed that memory.
    Previous(ValueId),
    /// What memory at this address holds on entry.
    Cell(TermId),
    Binary(Binary, TermId, TermId),
    Cast(Cast, TermId),
    Compare(Predicate, TermId, TermId),
    Select(TermId, TermId, TermId),
    /// One of several values, by the edge that was taken.
    Merge(Join, Vec<TermId>),
    /// How far a class of loop-carried variables has moved since its loop was entered.
    Recurrence(ClassId),
    /// A value inside the region about which nothing is known.
    Opaque(ValueId),
}

#[derive(Debug)]
struct Entry {
    term: Term,
    ty: Type,
    invariant: bool,
}

#[derive(Debug, Default)]
pub struct Terms {
    entries: PrimaryMap<TermId, Entry>,
    ids: FxHashMap<(Term, Type), TermId>,
    pub(super) budget: Budget,
}

/// Sign-extends the low `bits` of `value`: the form in which constants are kept.
pub(super) fn wrap(value: i64, bits: u8) -> i64 {
    let spare = 64 - u32::from(bits);
    (value << spare) >> spare
}

impl Term {
    pub(super) fn operands(&self) -> SmallVec<[TermId; 4]> {
        match *self {
            Term::Sum(_, ref parts) => parts.iter().map(|part| part.0).collect(),
            Term::Cell(a) | Term::Cast(_, a) => smallvec![a],
            Term::Binary(_, a, b) | Term::Compare(_, a, b) => smallvec![a, b],
            Term::Select(condition, a, b) => smallvec![condition, a, b],
            Term::Merge(_, ref arms) => arms.iter().copied().collect(),
            Term::Outside(_)
            | Term::Entering(_)
            | Term::First(_)
            | Term::Previous(_)
            | Term::Recurrence(_)
            | Term::Opaque(_) => {
                smallvec![]
            }
        }
    }
}

impl Terms {
    pub(super) fn on(budget: &Budget) -> Self {
        Terms { budget: budget.clone(), ..Terms::default() }
    }

    pub(super) fn intern(&mut self, term: Term, ty: Type) -> TermId {
        self.budget.spend(1);
        let key = (term, ty);
        if let Some(&id) = self.ids.get(&key) {
            return id;
        }
        let steady = match key.0 {
            Term::Merge(..) | Term::Recurrence(_) | Term::Opaque(_) => false,
            // The guard evaluates invariant terms ahead of their place, so they must not trap.
            Term::Binary(Binary::UDiv | Binary::SDiv | Binary::URem | Binary::SRem, _, divisor) => {
                self.limits(divisor).0 > 0
            }
            _ => true,
        };
        let invariant = steady && key.0.operands().iter().all(|&operand| self.is_invariant(operand));
        let id = self.entries.push(Entry { term: key.0.clone(), ty, invariant });
        self.ids.insert(key, id);
        id
    }

    pub fn get(&self, id: TermId) -> &Term {
        &self.entries[id].term
    }

    pub fn ty(&self, id: TermId) -> Type {
        self.entries[id].ty
    }

    pub fn bits(&self, id: TermId) -> u8 {
        self.ty(id).bits().expect("arithmetic is done on integers and pointers")
    }

    /// Whether the term has one value throughout the region, and can be computed at its entry.
    pub(super) fn is_invariant(&self, id: TermId) -> bool {
        self.entries[id].invariant
    }

    pub(super) fn constant(&mut self, value: i64, ty: Type) -> TermId {
        self.sum(value, Parts::new(), ty)
    }

    pub(super) fn word(&mut self, value: i64) -> TermId {
        self.constant(value, WORD)
    }

    pub(super) fn as_constant(&self, id: TermId) -> Option<i64> {
        match self.get(id) {
            Term::Sum(constant, parts) if parts.is_empty() => Some(*constant),
            _ => None,
        }
    }

    pub(super) fn linear(&self, id: TermId) -> (i64, Parts) {
        match self.get(id) {
            Term::Sum(constant, parts) => (*constant, parts.clone()),
            _ => (0, smallvec![(id, 1)]),
        }
    }

    pub(super) fn sum(&mut self, constant: i64, mut parts: Parts, ty: Type) -> TermId {
        let bits = ty.bits().expect("a sum is an integer or a pointer");
        parts.sort_unstable_by_key(|part| part.0);
        parts.dedup_by(|later, kept| {
            let same = later.0 == kept.0;
            if same {
                kept.1 = kept.1.wrapping_add(later.1);
            }
            same
        });
        parts.iter_mut().for_each(|part| part.1 = wrap(part.1, bits));
        parts.retain(|part| part.1 != 0);
        let constant = wrap(constant, bits);
        match parts[..] {
            [(only, factor)] if constant == 0 && factor == wrap(1, bits) => only,
            _ => self.intern(Term::Sum(constant, parts), ty),
        }
    }

    /// `a + b * factor`, with the type of `a`.
    pub(super) fn add_scaled(&mut self, a: TermId, b: TermId, factor: i64) -> TermId {
        let (constant, mut parts) = self.linear(a);
        let (other, other_parts) = self.linear(b);
        parts.extend(other_parts.iter().map(|&(part, scale)| (part, scale.wrapping_mul(factor))));
        self.sum(constant.wrapping_add(other.wrapping_mul(factor)), parts, self.ty(a))
    }

    pub(super) fn add(&mut self, a: TermId, b: TermId) -> TermId {
        self.add_scaled(a, b, 1)
    }

    pub(super) fn subtract(&mut self, a: TermId, b: TermId) -> TermId {
        self.add_scaled(a, b, -1)
    }

    pub(super) fn offset(&mut self, a: TermId, by: i64) -> TermId {
        let (constant, parts) = self.linear(a);
        self.sum(constant.wrapping_add(by), parts, self.ty(a))
    }

    pub(super) fn scale(&mut self, a: TermId, factor: i64) -> TermId {
        let zero = self.constant(0, self.ty(a));
        self.add_scaled(zero, a, factor)
    }

    /// Splits a term into its symbolic part and its constant.
    pub(super) fn split_constant(&mut self, id: TermId) -> (TermId, i64) {
        let (constant, parts) = self.linear(id);
        (self.sum(0, parts, self.ty(id)), constant)
    }

    /// The term with a pointer turned into its address.
    pub(super) fn integer(&mut self, id: TermId) -> TermId {
        if self.ty(id) != Type::Pointer {
            return id;
        }
        let (constant, mut parts) = self.linear(id);
        for (part, _) in &mut parts {
            if self.ty(*part) == Type::Pointer {
                *part = self.intern(Term::Cast(Cast::PtrToInt, *part), WORD);
            }
        }
        self.sum(constant, parts, WORD)
    }

    /// A choice among `arms`, with what they share moved outside it, so that a cursor that
    /// advances on some paths is still the cursor plus a step.
    pub(super) fn choice(&mut self, arms: &[TermId], make: impl FnOnce(Vec<TermId>) -> Term) -> TermId {
        let ty = self.ty(arms[0]);
        if arms.iter().all(|&arm| arm == arms[0]) {
            return arms[0];
        }
        self.budget.spend(arms.len());
        let mut shared = if ty.bits().is_some() { self.linear(arms[0]).1 } else { Parts::new() };
        shared.retain(|part| arms.iter().all(|&arm| self.linear(arm).1.contains(part)));
        let shares_base = shared.iter().any(|part| self.ty(part.0) == Type::Pointer);
        if shared.is_empty() || (ty == Type::Pointer && !shares_base) {
            return self.intern(make(arms.to_vec()), ty);
        }
        let rest_type = if shares_base { WORD } else { ty };
        let rests = arms.iter().map(|&arm| {
            let (constant, mut parts) = self.linear(arm);
            parts.retain(|part| !shared.contains(part));
            self.sum(constant, parts, rest_type)
        });
        let chosen = make(rests.collect());
        shared.push((self.intern(chosen, rest_type), 1));
        self.sum(0, shared, ty)
    }

    /// The cells whose contents on entry these terms use, each after those that its address uses.
    pub(super) fn cells_in(&self, roots: impl IntoIterator<Item = TermId>) -> Vec<TermId> {
        let mut cells = self.reachable(roots);
        cells.retain(|&id| matches!(self.get(id), Term::Cell(_)));
        cells.sort_unstable();
        cells
    }

    /// Every term that `roots` are built from, each once, the roots included.
    pub(super) fn reachable(&self, roots: impl IntoIterator<Item = TermId>) -> Vec<TermId> {
        let mut seen = rustc_hash::FxHashSet::default();
        let mut found: Vec<TermId> = roots.into_iter().filter(|&root| seen.insert(root)).collect();
        let mut next = 0;
        while let Some(&term) = found.get(next) {
            found.extend(self.get(term).operands().into_iter().filter(|&id| seen.insert(id)));
            next += 1;
        }
        self.budget.spend(found.len());
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_cancel_and_wrap_at_their_width() {
        let mut terms = Terms::default();
        let x = terms.intern(Term::Outside(ValueId::from_u32(0)), Type::Int(8));
        let y = terms.intern(Term::Outside(ValueId::from_u32(1)), Type::Int(8));
        let both = terms.add(x, y);
        assert_eq!(terms.subtract(both, x), y);
        let vanished = terms.scale(both, 256);
        assert_eq!(terms.as_constant(vanished), Some(0));
    }

    #[test]
    fn a_choice_keeps_the_shared_base_outside() {
        let mut terms = Terms::default();
        let base = terms.intern(Term::Outside(ValueId::from_u32(0)), Type::Pointer);
        let arms = [base, terms.offset(base, 4)];
        let merged = terms.choice(&arms, |rests| Term::Merge(Join::Entries(BlockId::from_u32(7)), rests));
        assert_eq!(terms.ty(merged), Type::Pointer);
        assert!(terms.linear(merged).1.contains(&(base, 1)));
        assert!(!terms.is_invariant(merged));
    }

    #[test]
    fn a_division_that_may_trap_is_not_invariant() {
        let mut terms = Terms::default();
        let [x, y] = [0, 1].map(|value| terms.intern(Term::Outside(ValueId::from_u32(value)), WORD));
        let three = terms.word(3);
        let (risky, safe) = (terms.binary(Binary::SDiv, x, y), terms.binary(Binary::SDiv, x, three));
        assert!(!terms.is_invariant(risky));
        assert!(terms.is_invariant(safe));
    }
}
