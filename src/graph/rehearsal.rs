//! Works out addresses and bounds for made-up, but typical, inputs.
//!
//! Whether `mem[0]` lies in `mem[0..order]`, or `s->buffer[0..n]` reaches `s->count`, follows from arithmetic
//! that a network does not learn from a few hundred overlaps. So we do the arithmetic: each unknown pointer gets
//! an object of its own, each unknown number a modest value, and each argument what a caller passes.

use super::callers::Call;
use super::origin;
use crate::analysis::Bytes;
use crate::analysis::term::{Term, TermId, Terms};
use crate::ir::machine::{binary, cast, compare, truncated};
use crate::ir::{Cast, Function, FunctionId, Op, Type, ValueId};
use rustc_hash::FxHashMap;

/// The largest unknown number in each rehearsal.
const SCALES: [u64; 8] = [4, 4, 8, 16, 16, 32, 64, 256];
/// Objects lie `2^OBJECT_BITS` bytes apart.
const OBJECT_BITS: u32 = 32;
/// Anything longer is the distance between two made-up objects, or has wrapped.
const LONGEST: u64 = 1 << 28;
/// Longer chains of instructions start from an unknown.
const MAX_DEPTH: usize = 24;

/// One set of inputs.
struct Rehearsal<'a> {
    function: &'a Function,
    call: Option<&'a Call<'a>>,
    round: usize,
    known: FxHashMap<(Scope, ValueId), u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scope {
    Own,
    Caller,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Meetings {
    /// They never share an object.
    Strangers,
    /// In this many rehearsals.
    Met(usize),
}

pub struct Rehearsals<'a>(Vec<Rehearsal<'a>>);

impl<'a> Rehearsals<'a> {
    pub const ROUNDS: usize = SCALES.len();

    pub fn new(function: &'a Function, calls: &'a [Call<'a>]) -> Self {
        let call = |round: usize| calls.get(round % calls.len().max(1));
        let rehearsal = |round| Rehearsal { function, call: call(round), round, known: FxHashMap::default() };
        Rehearsals((0..Self::ROUNDS).map(rehearsal).collect())
    }

    pub fn of_ranges(&mut self, terms: &Terms, ranges: [Bytes; 2]) -> Meetings {
        self.meetings(|own| ranges.map(|bytes| own.range(terms, bytes)))
    }

    pub fn of_pointers(&mut self, pointers: [ValueId; 2]) -> Meetings {
        self.meetings(|own| pointers.map(|pointer| (own.value(Scope::Own, pointer, 0), 1)))
    }

    /// The median distance between two numbers or pointers, if it is mostly a sensible one.
    pub fn distance(&mut self, ends: [ValueId; 2]) -> Option<u64> {
        let each = self.0.iter_mut().map(|own| {
            let [near, far] = ends.map(|end| own.signed(Scope::Own, end, 0) as i64);
            near.abs_diff(far)
        });
        let mut distances: Vec<u64> = each.collect();
        distances.sort_unstable();
        Some(distances[Self::ROUNDS / 2]).filter(|&median| median <= LONGEST)
    }

    /// `place` gives the start and length of two ranges.
    fn meetings(&mut self, place: impl FnMut(&mut Rehearsal<'a>) -> [(u64, u64); 2]) -> Meetings {
        let mut placed: Vec<_> = self.0.iter_mut().map(place).collect();
        placed.retain(|[a, b]| a.0 >> OBJECT_BITS == b.0 >> OBJECT_BITS);
        let meet = |[a, b]: &&[(u64, u64); 2]| b.0.wrapping_sub(a.0) < a.1 || a.0.wrapping_sub(b.0) < b.1;
        if placed.is_empty() {
            Meetings::Strangers
        } else {
            Meetings::Met(placed.iter().filter(meet).count())
        }
    }
}

impl<'a> Rehearsal<'a> {
    /// The same `name` gives the same value.
    fn unknown(&self, name: [u64; 2], ty: Type) -> u64 {
        let chance = FunctionId::of_words([self.round as u64, name[0], name[1]]).0;
        match ty {
            Type::Int(bits) => truncated(1 + chance % SCALES[self.round], bits),
            _ => (2 * (chance % (1 << 20)) + 3) << (OBJECT_BITS - 1),
        }
    }

    fn memory(&self, address: u64, ty: Type) -> u64 {
        self.unknown([u64::MAX, address], ty)
    }

    fn function(&self, scope: Scope) -> &'a Function {
        self.call.filter(|_| scope == Scope::Caller).map_or(self.function, |call| call.caller)
    }

    fn value(&mut self, scope: Scope, id: ValueId, depth: usize) -> u64 {
        if let Some(&known) = self.known.get(&(scope, id)) {
            return known;
        }
        let ty = self.function(scope).values[id].ty;
        let computed = ty
            .bits()
            .filter(|_| depth < MAX_DEPTH)
            .and_then(|bits| self.computed(scope, id, bits, depth + 1).map(|value| truncated(value, bits)));
        let value = computed.unwrap_or_else(|| self.unknown([scope as u64, id.as_u32().into()], ty));
        self.known.insert((scope, id), value);
        value
    }

    fn signed(&mut self, scope: Scope, id: ValueId, depth: usize) -> u64 {
        let bits = self.function(scope).values[id].ty.bits().unwrap_or(64);
        cast(Cast::SExt, self.value(scope, id, depth), bits, 64)
    }

    fn computed(&mut self, scope: Scope, id: ValueId, bits: u8, depth: usize) -> Option<u64> {
        let function = self.function(scope);
        let own = &function.values[id];
        let operand_bits = || function.values[own.operands[0]].ty.bits();
        // In every other round, the counters of outer loops have moved on.
        let is_at_start = own.ty == Type::Pointer || self.round.is_multiple_of(2);
        let mut operand = |index: usize| self.value(scope, own.operands[index], depth);
        match &own.op {
            &Op::Int(value) => Some(value as u64),
            &Op::Binary(operation) => binary(operation, operand(0), operand(1), bits),
            &Op::Cast(kind) => Some(cast(kind, operand(0), operand_bits()?, bits)),
            &Op::Compare(predicate) => Some(compare(predicate, operand(0), operand(1), operand_bits()?)),
            Op::Select => Some(if operand(0) != 0 { operand(1) } else { operand(2) }),
            Op::Address { offset, scales, .. } => {
                let base = operand(0).wrapping_add_signed(*offset);
                let steps = scales.iter().zip(&own.operands[1..]);
                let steps =
                    steps.map(|(&by, &index)| self.signed(scope, index, depth).wrapping_mul(by as u64));
                Some(steps.fold(base, u64::wrapping_add))
            }
            Op::Phi(_) if is_at_start => Some(self.value(scope, origin::first_value(function, id), depth)),
            Op::Argument(_) if scope == Scope::Own => {
                Some(self.value(Scope::Caller, self.call?.passed_as(function, id)?, depth))
            }
            _ if own.is_freeze() => Some(operand(0)),
            _ if own.effect.is_load() => {
                let address = operand(0);
                Some(self.memory(address, own.ty))
            }
            _ => None,
        }
    }

    /// Its start and length.
    fn range(&mut self, terms: &Terms, bytes: Bytes) -> (u64, u64) {
        let mut known = FxHashMap::default();
        let [base, extent] = [bytes.base, bytes.extent].map(|id| self.term(terms, id, &mut known));
        let extent = if extent <= LONGEST { extent } else { SCALES[self.round] };
        (base.wrapping_add_signed(bytes.from), extent.wrapping_add_signed(bytes.to - bytes.from))
    }

    fn term(&mut self, terms: &Terms, id: TermId, known: &mut FxHashMap<TermId, u64>) -> u64 {
        if let Some(&value) = known.get(&id) {
            return value;
        }
        let (function, ty) = (self.function, terms.ty(id));
        let Some(bits) = ty.bits() else { return 0 };
        let mut of = |id: TermId| self.term(terms, id, known);
        let value = match *terms.get(id) {
            Term::Sum(constant, ref parts) => {
                let products = parts.iter().map(|&(part, by)| of(part).wrapping_mul(by as u64));
                products.fold(constant as u64, u64::wrapping_add)
            }
            Term::Binary(operation, a, b) => binary(operation, of(a), of(b), bits).unwrap_or(0),
            Term::Cast(kind, a) => cast(kind, of(a), terms.bits(a), bits),
            Term::Compare(predicate, a, b) => compare(predicate, of(a), of(b), terms.bits(a)),
            Term::Select(condition, a, b) => {
                let chosen = if of(condition) != 0 { a } else { b };
                of(chosen)
            }
            Term::Cell(address) => {
                let address = of(address);
                self.memory(address, ty)
            }
            Term::Outside(value) | Term::Entering(value) | Term::First(value) => {
                self.value(Scope::Own, value, 0)
            }
            Term::Previous(access) => self.value(Scope::Own, function.values[access].operands[0], 0),
            // A guard has none of these.
            Term::Merge(..) | Term::Recurrence(_) | Term::Opaque(_) => 0,
        };
        *known.entry(id).or_insert(truncated(value, bits))
    }
}
