//! What the network sees of a branch. It comes from a sketch, so that exports and imports can be trained on too.
//!
//! Each hint is hashed to a row of one table. General hints say what a way is like, as that it leaves a loop or follows
//! a test for null, and carry over between projects. Particular ones name a field, a callee or the very code, and mean
//! little until the project has been trained on. Changing one needs a new `features::SCHEMA`.

use crate::profile::{Block, Edge, Sketch, Way, hash_of_words};

pub const WAY_ROWS: usize = 8192;
pub const HINTS_OF_A_WAY: usize = 16;
/// These come first and have rows to themselves. A name that was never trained on would otherwise take their weights.
const GENERAL_HINTS: usize = 9;
pub const GENERAL_ROWS: usize = 2048;

/// One way out of a branch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WayQuery {
    /// LLVM's own probability, which the network corrects.
    pub estimate: f32,
    pub rows: [u16; HINTS_OF_A_WAY],
    pub leaves_loop: bool,
}

/// A loop's exits keep LLVM's estimate. Odds there would stand for a known length, and a wrong one can cost the loop its registers.
pub fn is_asked(ways: &[WayQuery]) -> bool {
    !ways.iter().any(|way| way.leaves_loop)
}

/// One for each edge of the block, or `None` if it does not end in a branch.
pub fn ways_out_of(sketch: &Sketch, block: &Block) -> Option<Vec<WayQuery>> {
    let query = |(position, &edge): (usize, &Edge)| {
        let other = (block.edges.len() == 2).then(|| block.edges[1 - position]);
        let hints = hints(sketch, block, edge, other)?;
        let way = edge.way?;
        Some(WayQuery {
            estimate: f32::from(way.estimate.max(1)) / f32::from(u16::MAX),
            rows: std::array::from_fn(|topic| row_of(topic, hints[topic])),
            leaves_loop: u32::from(way.course) & Way::LEAVES_LOOP != 0,
        })
    };
    block.edges.iter().enumerate().map(query).collect::<Option<Vec<_>>>().filter(|ways| ways.len() > 1)
}

fn row_of(topic: usize, hint: [u32; 3]) -> u16 {
    let rows = if topic < GENERAL_HINTS { 0..GENERAL_ROWS } else { GENERAL_ROWS..WAY_ROWS };
    let hash = hash_of_words(hint.map(u64::from).into_iter().chain([topic as u64]));
    (rows.start + hash as usize % rows.len()) as u16
}

/// `other` is the second way of a branch that has just two.
fn hints(
    sketch: &Sketch,
    block: &Block,
    edge: Edge,
    other: Option<Edge>,
) -> Option<[[u32; 3]; HINTS_OF_A_WAY]> {
    let (way, target) = (edge.way?, &sketch.blocks[sketch.target(edge)]);
    let [estimate, course, relation] = [way.estimate, way.course, way.relation].map(u32::from);
    // In 64ths, with a class apart for what LLVM all but rules out.
    let odds = 2 * (estimate / 1024 + u32::from(estimate > 64)) + u32::from(other.is_some());
    let other_course = other.and_then(|other| other.way).map_or(u32::MAX, |other| other.course.into());
    let other_size = other.map_or(0, |other| sketch.blocks[sketch.target(other)].size);
    let [size, other_size] = [target.size, other_size].map(|own| own.saturating_add(1).ilog2());
    let of_loops = Way::IN_LOOP | Way::LEAVES_LOOP | Way::REPEATS | Way::ENTERS_LOOP;
    let of_flow = of_loops | Way::MEETS_OTHERS | Way::HAS_OWN_CODE | Way::ENDS;
    let of_target = Way::ENDS | Way::CALLS | Way::WRITES | Way::COMES_NEXT;
    Some([
        [odds, 0, 0],
        [odds, course & (of_loops | Way::MEETS_OTHERS), 0],
        [course, 0, 0],
        [course & of_flow, other_course & of_flow, 0],
        [course & of_target, other_course & of_target, 0],
        [relation, 0, 0],
        [relation, course & (Way::IN_LOOP | Way::LEAVES_LOOP | Way::MEETS_OTHERS), 0],
        [way.operands.into(), 0, 0],
        [size, other_size, course & (Way::MEETS_OTHERS | Way::HAS_OWN_CODE)],
        // The particular ones.
        [way.source.into(), 0, 0],
        [way.callee.into(), 0, 0],
        [block.mark.test, edge.label, 0],
        [block.mark.whole, edge.label, 0],
        [target.mark.whole, 0, 0],
        [block.mark.test, edge.label, target.mark.whole],
        [block.mark.test, edge.label, sketch.stem],
    ])
}
