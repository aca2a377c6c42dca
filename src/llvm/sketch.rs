//! Reads a function's sketch, and writes carried counts and predictions back into its code.

use super::host::Function;
use super::shim::Levels;
use crate::graph::ways::{WayQuery, is_asked, ways_out_of};
use crate::model::branches::BranchReadout;
use crate::profile::{Block, Carried, Edge, Mark, Site, SiteKind, Sketch, Way};
use inkwell::llvm_sys::prelude::LLVMValueRef as Value;
use inkwell::values::AsValueRef;
use std::ffi::c_void;

/// Comparing two versions of a larger function could take seconds.
const MAX_BLOCKS: u32 = 5000;
/// A prediction makes no way rarer than this, unless LLVM would.
const LEAST_CHANCE: f32 = 0.002;
const NOT_COUNTED: u32 = u32::MAX;

/// As in `shim/sketch.cpp`.
#[derive(Clone, Copy)]
#[repr(u32)]
#[expect(dead_code, reason = "the shim makes them")]
enum Role {
    IndirectCall,
    Copy,
    Select,
    Block,
    Edge,
}

#[repr(C)]
struct Item {
    role: Role,
    number: u32,
    detail: u32,
    mark: Mark,
    instruction: Value,
    way: Way,
}

type Context = *mut c_void;

unsafe extern "C" {
    fn paa_stem(function: Value) -> u32;
    fn paa_hash_operands(function: Value) -> u32;
    fn paa_sketch(function: Value, context: Context, visit: unsafe extern "C" fn(Context, &Item));
    fn paa_each_tagged_loop(
        function: Value,
        context: Context,
        visit: unsafe extern "C" fn(Context, u64, &Mark),
    );
    fn paa_each_reference(function: Value, context: Context, visit: unsafe extern "C" fn(Context, Value));
    fn paa_forget_ways(function: Value);
    fn paa_name_as_target(function: Value) -> u64;
    fn paa_rescale(levels: Levels, count: u64) -> u64;
    fn paa_set_weights(instruction: Value, counts: *const u64, length: usize);
    fn paa_set_values(site: Value, are_targets: bool, values: *const [u64; 2], length: usize);
    fn paa_fit_entry_count(function: Value, counts: *const u64);
}

/// A sketch, with the instructions that it stands for.
pub struct Sketched {
    pub sketch: Sketch,
    function: Function,
    terminators: Vec<Value>,
    sites: Vec<Value>,
}

pub fn stem(function: Function) -> u32 {
    // SAFETY: a live function.
    unsafe { paa_stem(function.as_value_ref()) }
}

pub fn hash_of_operands(function: Function) -> u32 {
    // SAFETY: a live function.
    unsafe { paa_hash_operands(function.as_value_ref()) }
}

/// Once no more sketches are wanted of it.
pub fn forget_ways(function: Function) {
    // SAFETY: a live function.
    unsafe { paa_forget_ways(function.as_value_ref()) }
}

pub fn tagged_loops(function: Function) -> Vec<(u64, Mark)> {
    unsafe extern "C" fn visit(context: Context, tag: u64, mark: &Mark) {
        // SAFETY: the list below.
        unsafe { &mut *context.cast::<Vec<(u64, Mark)>>() }.push((tag, *mark));
    }
    let mut loops = Vec::<(u64, Mark)>::new();
    // SAFETY: a live function with a body, and the list that `visit` expects.
    unsafe { paa_each_tagged_loop(function.as_value_ref(), (&raw mut loops).cast(), visit) };
    loops
}

/// The functions of this module that it calls or points to, once for each use.
pub fn references(function: Function) -> Vec<Function> {
    unsafe extern "C" fn visit(context: Context, other: Value) {
        // SAFETY: the list below, and a live function.
        unsafe { (*context.cast::<Vec<Function>>()).extend(Function::new(other)) };
    }
    let mut all = Vec::<Function>::new();
    // SAFETY: a live function, and the list that `visit` expects.
    unsafe { paa_each_reference(function.as_value_ref(), (&raw mut all).cast(), visit) };
    all
}

impl Sketched {
    pub fn of(function: Function) -> Option<Self> {
        unsafe extern "C" fn visit(context: Context, item: &Item) {
            // SAFETY: the value below.
            unsafe { &mut *context.cast::<Sketched>() }.add(item);
        }
        if function.count_basic_blocks() > MAX_BLOCKS {
            return None;
        }
        let sketch = Sketch { stem: stem(function), ..Sketch::default() };
        let mut sketched = Sketched { sketch, function, terminators: Vec::new(), sites: Vec::new() };
        // SAFETY: a live function with a body, and the value that `visit` expects.
        unsafe { paa_sketch(function.as_value_ref(), (&raw mut sketched).cast(), visit) };
        Some(sketched)
    }

    fn add(&mut self, &Item { role, number, detail, mark, instruction, way }: &Item) {
        let Sketch { blocks, sites, .. } = &mut self.sketch;
        let index = (number != NOT_COUNTED).then_some(number);
        let kind = match role {
            Role::IndirectCall => SiteKind::IndirectCall,
            Role::Copy => SiteKind::Copy,
            Role::Select => SiteKind::Select,
            Role::Block => {
                blocks.push(Block { mark, size: detail, counter: index, edges: Vec::new() });
                return self.terminators.push(instruction);
            }
            Role::Edge => {
                if let Some(block) = blocks.last_mut() {
                    block.edges.push(Edge {
                        to: number,
                        label: detail,
                        way: (way.estimate > 0).then_some(way),
                    });
                }
                return;
            }
        };
        sites.push(Site { kind, block: blocks.len() as u32, mark, index });
        self.sites.push(instruction);
    }

    /// Gives the network's odds to every branch that it is asked about.
    pub fn predict(&self, readout: &BranchReadout) {
        for (&terminator, block) in self.terminators.iter().zip(&self.sketch.blocks) {
            let Some(ways) = ways_out_of(&self.sketch, block).filter(|ways| is_asked(ways)) else { continue };
            let weight =
                |(chance, way): (f32, &WayQuery)| (chance.max(LEAST_CHANCE.min(way.estimate)) * 1e6) as u64;
            let weights: Vec<u64> = readout.predict(&ways).into_iter().zip(&ways).map(weight).collect();
            // SAFETY: a live branch, and a weight for each of its ways.
            unsafe { paa_set_weights(terminator, weights.as_ptr(), weights.len()) };
        }
    }

    /// `carried` must be for this sketch. `named` gives the function of this module that has a name.
    pub fn annotate(&self, carried: &Carried, levels: Levels, named: impl Fn(u64) -> Option<Function>) {
        // SAFETY: a live instruction, and a weight for each of its ways.
        let weigh =
            |own: Value, counts: &[u64]| unsafe { paa_set_weights(own, counts.as_ptr(), counts.len()) };
        for (&terminator, weights) in self.terminators.iter().zip(&carried.weights) {
            weights.iter().for_each(|weights| weigh(terminator, weights));
        }
        let as_target = |[name, count]: [u64; 2]| {
            // SAFETY: a live function.
            let near = named(name).map(|function| unsafe { paa_name_as_target(function.as_value_ref()) });
            // SAFETY: plain numbers.
            [near.unwrap_or(name), unsafe { paa_rescale(levels, count) }]
        };
        for ((&instruction, site), histogram) in self.sites.iter().zip(&self.sketch.sites).zip(&carried.sites)
        {
            if histogram.values().all(|&count| count == 0) {
                continue;
            }
            if site.kind == SiteKind::Select {
                weigh(instruction, &[histogram[&1], histogram[&0]]);
                continue;
            }
            let are_targets = site.kind == SiteKind::IndirectCall;
            let values = histogram.iter().map(|(&value, &count)| [value, count]);
            let values: Vec<[u64; 2]> =
                if are_targets { values.map(as_target).collect() } else { values.collect() };
            // SAFETY: a live call, and a slice with its length.
            unsafe { paa_set_values(instruction, are_targets, values.as_ptr(), values.len()) };
        }
        let counts: Vec<u64> = carried.counts.iter().map(|count| count.unwrap_or(u64::MAX)).collect();
        // SAFETY: a live function, and a count for each of its blocks.
        unsafe { paa_fit_entry_count(self.function.as_value_ref(), counts.as_ptr()) };
    }
}
