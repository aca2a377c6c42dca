//! Lets a loop be vectorised when its output is one of its inputs.
//!
//! For `out[i] = in[i] ^ key[i]`, LLVM tests that the arrays are apart, and takes `out == in` for a
//! conflict. But then each element belongs to one iteration, which is all that vectors need. The
//! guard passes when some input is the output, and every other pair is equal too or apart.

use super::benefit;
use super::budget::ALIAS_QUERY;
use super::checks::{Operand, Span};
use super::range::{Ranges, joined};
use super::term::TermId;
use super::version::{Benefit, Condition, Edit, Version};
use crate::ir::{AliasFacts, Binary, Effect, Op, Predicate, ValueId};

/// LLVM gives up on a loop that needs many more tests.
const MAX_STREAMS: usize = 6;

/// An access that moves through memory by a constant step.
struct Stream {
    access: ValueId,
    is_store: bool,
    first: TermId,
    step: i64,
    /// Whether it leaves no gaps, so that LLVM keeps its place among the iteration's accesses.
    is_dense: bool,
    span: Span,
}

pub fn version(ranges: &mut Ranges, facts: &dyn AliasFacts) -> Option<Version> {
    let (nest, function) = (ranges.nest, ranges.nest.function);
    if nest.blocks.len() > 1
        || function.loops[nest.root].pragma.is_some()
        || !ranges.iteration.cell_accesses.is_empty()
    {
        return None;
    }
    let accesses: Vec<ValueId> =
        nest.instructions().filter(|&id| function.values[id].effect != Effect::None).collect();
    if !(2..=MAX_STREAMS).contains(&accesses.len())
        || !nest.instructions().all(|id| suits_vectors(ranges, id))
    {
        return None;
    }
    ranges.trips(nest.root).filter(|trips| trips.exact && trips.hidden_count.is_none())?;
    let streams: Vec<Stream> =
        accesses.into_iter().map(|access| stream(ranges, access)).collect::<Option<_>>()?;
    nest.budget.spend(ALIAS_QUERY * streams.len() * streams.len());
    let terms = &mut *ranges.terms;
    let (mut needs, mut equalities) = (Vec::new(), Vec::new());
    for store in streams.iter().filter(|stream| stream.is_store) {
        let is_new_pair = |other: &&Stream| !other.is_store || other.access > store.access;
        let may_meet = |other: &&Stream| facts.may_overwrite(store.access, other.access);
        for other in streams.iter().filter(is_new_pair).filter(may_meet) {
            let mut independent = store.span.misses(&other.span, terms);
            if other.is_dense && other.step == store.step {
                let equal = terms.compare(Predicate::Equal, store.first, other.first);
                if terms.is_true(equal) {
                    continue;
                } else if terms.is_false(equal) {
                    return None;
                }
                if !other.is_store && facts.may_touch(store.access, other.access).writes {
                    equalities.push((equal, [store.access, other.access]));
                }
                independent = terms.binary(Binary::Or, equal, independent);
            }
            needs.push(independent);
            needs = joined(joined(needs, &store.span.needs), &other.span.needs);
        }
    }
    let (tests, accesses): (Vec<_>, _) = equalities.into_iter().unzip();
    let test = tests.into_iter().reduce(|any, one| terms.binary(Binary::Or, any, one))?;
    let needs = needs.into_iter().filter(|&need| !terms.is_true(need)).map(Condition::Holds);
    let mut version = Version {
        conditions: needs.chain([Condition::AnyEqual { test, accesses }]).collect(),
        edits: vec![Edit::Align(nest.header()), Edit::AssumeIndependent],
        ..Version::default()
    };
    version.length = benefit::length(ranges, &version);
    let benefit = benefit::of_loop(ranges, &[], &version, &[nest.root]);
    Some(Version { benefit: Benefit { needs_profile: true, ..benefit }, ..version })
}

fn suits_vectors(ranges: &mut Ranges, id: ValueId) -> bool {
    let (nest, value) = (ranges.nest, &ranges.nest.function.values[id]);
    match &value.op {
        Op::Phi(_) => {
            let term = ranges.iteration.term(nest.function, ranges.terms, id);
            value.ty.bits().is_some() && ranges.steps_evenly(nest.root, term)
        }
        Op::Call(name) => name.starts_with("llvm."),
        Op::Binary(Binary::UDiv | Binary::SDiv | Binary::URem | Binary::SRem) => {
            matches!(nest.function.values[value.operands[1]].op, Op::Int(_))
        }
        _ => true,
    }
}

/// `None` for a store with gaps too: no iteration may write what the next one does.
fn stream(ranges: &mut Ranges, access: ValueId) -> Option<Stream> {
    let (nest, value) = (ranges.nest, &ranges.nest.function.values[access]);
    let (bytes, is_store) = (value.effect.access_bytes()?, value.effect.is_store());
    let address = ranges.iteration.term(nest.function, ranges.terms, value.operands[0]);
    let address = ranges.terms.integer(address);
    let motion = ranges.motion(nest.root, address).filter(|motion| motion.extended.is_empty())?;
    let step = ranges.terms.as_constant(motion.step)?;
    let is_dense = step.unsigned_abs() == bytes;
    let span = Span::of(ranges, Operand { instruction: access, index: 0 })?;
    (ranges.terms.is_invariant(motion.first) && (is_dense || !is_store)).then_some(Stream {
        access,
        is_store,
        first: motion.first,
        step,
        is_dense,
        span,
    })
}
