//! Compiles some sites with and without their guards, in scratch copies, to see what LLVM makes of each.

use super::change::{clean_up, in_order_of_change};
use super::emit::{Entrance, Writer};
use super::host::{self, Host, guarded};
use super::snapshot::Snapshot;
use super::{early, reentry, seal, shim, tags, version};
use crate::analysis::{MAX_LOOPS, Region, Site, Version};
use crate::ir::{EntityRef, LoopId};
use crate::plan::{Costs, Instructions, LoopCost, Processor, Trial};
use anyhow::{Context as _, Result};
use inkwell::llvm_sys::prelude::LLVMValueRef;
use inkwell::values::AsValueRef;
use rustc_hash::FxHashMap;
use std::ffi::{c_int, c_void};

type Measured = FxHashMap<u8, LoopCost>;

pub struct Bench<'a> {
    pub host: &'a Host,
    pub function: host::Function,
    pub sites: &'a [Site],
}

impl Trial for Bench<'_> {
    /// A failure leaves our own estimate standing. If the real change fails too, that is recorded.
    fn costs(&self, chosen: &[usize], processor: Processor) -> Costs {
        let sites: Vec<&Site> = chosen.iter().map(|&index| &self.sites[index]).collect();
        let [originals, copies] = [false, true].map(|guards| {
            self.in_scratch_copy(|scratch| self.measure(scratch, &sites, guards, processor))
                .unwrap_or_default()
        });
        originals.into_iter().filter_map(|(id, original)| Some((id, [original, *copies.get(&id)?]))).collect()
    }
}

impl Bench<'_> {
    fn in_scratch_copy(&self, work: impl Fn(host::Function) -> Result<Measured>) -> Result<Measured> {
        unsafe extern "C" fn call(context: *mut c_void, scratch: LLVMValueRef) {
            // SAFETY: the closure below, and the shim's live copy.
            let (work, scratch) = unsafe {
                (&mut *context.cast::<&mut dyn FnMut(Option<host::Function>)>(), host::Function::new(scratch))
            };
            work(scratch);
        }
        let mut result = Ok(Measured::default());
        let mut run: &mut dyn FnMut(Option<host::Function>) =
            &mut |scratch| result = guarded(|| work(scratch.context("there is no copy")?));
        // SAFETY: a live function, and a closure that outlives the call and does not unwind.
        unsafe {
            shim::paa_with_scratch_copy(
                self.host.raw,
                self.function.as_value_ref(),
                (&raw mut run).cast(),
                call,
            )
        };
        result
    }

    /// A copy is numbered as its function is, so the sites describe it too.
    fn measure(
        &self,
        scratch: host::Function,
        sites: &[&Site],
        with_guards: bool,
        processor: Processor,
    ) -> Result<Measured> {
        let snapshot = Snapshot::take(self.host, scratch, true);
        let function = &snapshot.function;
        let is_tried = |&id: &LoopId| {
            function
                .loops_around(function.loops[id].header)
                .any(|around| sites.iter().any(|site| site.region == Region::Loop(around)))
        };
        let loops: Vec<LoopId> = function.loops.keys().take(MAX_LOOPS).filter(is_tried).collect();
        loops.iter().for_each(|&id| tags::mark(&snapshot, id, Some(id.index() as u8)));
        let run_marks: Vec<host::Instruction> =
            sites.iter().filter_map(|site| mark_run(&snapshot, site)).collect();
        if with_guards {
            self.host.transact(scratch, || {
                early::note(self.host, scratch, true);
                let (writer, sites) =
                    (Writer::new(self.host), in_order_of_change(function, sites.to_vec(), |site| site));
                let entrances: Vec<Entrance> =
                    sites.iter().map(|site| Entrance::open(&snapshot, site.region)).collect::<Result<_>>()?;
                for (site, mut entrance) in sites.into_iter().zip(entrances) {
                    let version = site.version.as_ref().ok().context("only a candidate is tried")?;
                    reentry::open(&writer, &snapshot, site, version, &mut entrance)?;
                    version::apply(&writer, &snapshot, site, version, &entrance, 1.0, None)?;
                }
                // The marks stay with the copies.
                loops.iter().for_each(|&id| tags::mark(&snapshot, id, None));
                run_marks.iter().for_each(|mark| mark.erase_from_basic_block());
                early::restore(scratch);
                Ok(())
            })?;
            clean_up(self.host, &snapshot, scratch);
        } else {
            sites.iter().flat_map(|site| &site.version).for_each(|own| discount_rare_paths(&snapshot, own));
        }
        if processor == Processor::WithAvx2 {
            // SAFETY: a live function, which nothing calls.
            unsafe { shim::paa_treat_as_clone(self.host.raw, scratch.as_value_ref()) };
        }
        let packs_lanes = sites.iter().flat_map(|site| &site.version).any(|own| own.sunk().next().is_some());
        let mut measured = Measured::default();
        // SAFETY: a live function that has verified, and the map that `keep_best` expects.
        unsafe {
            shim::paa_measure_loops(
                self.host.raw,
                scratch.as_value_ref(),
                packs_lanes,
                (&raw mut measured).cast(),
                keep_best,
            )
        };
        Ok(measured)
    }
}

/// Marks the end of a straight-line run, and puts a barrier at its start. Returns the mark.
fn mark_run(snapshot: &Snapshot, site: &Site) -> Option<host::Instruction> {
    let (Region::Run { first, last }, number) = (site.region, site.number?) else { return None };
    seal::barrier_before(snapshot.instruction(first));
    let mark = seal::barrier_before(snapshot.instruction(last.following()));
    // SAFETY: a live instruction.
    unsafe { shim::paa_mark_run_for_trial(mark.as_value_ref(), number.into()) };
    Some(mark)
}

/// The copy leaves them out, so they must not count against the original.
fn discount_rare_paths(snapshot: &Snapshot, version: &Version) {
    let rare: Vec<_> =
        version.rare_blocks().iter().map(|&block| snapshot.block(block).as_mut_ptr()).collect();
    for &block in version.reentry.iter().flat_map(|reentry| &reentry.common) {
        // SAFETY: live blocks, and a slice with its length.
        unsafe { shim::paa_make_unlikely(snapshot.block(block).as_mut_ptr(), rare.as_ptr(), rare.len()) }
    }
}

/// One loop may have become several: two sides of a fork, a vector loop and its remainders.
unsafe extern "C" fn keep_best(context: *mut c_void, mark: c_int, all: f32, unconditional: f32, lanes: f32) {
    // SAFETY: `measure` passes its map.
    let measured = unsafe { &mut *context.cast::<Measured>() };
    let each = Instructions { all: all / lanes, unconditional: unconditional / lanes };
    let best = measured.entry(mark as u8).or_insert(LoopCost { scalar: each, wide: each, lanes: 1.0 });
    if lanes <= 1.0 && each.all < best.scalar.all {
        best.scalar = each;
    } else if lanes > 1.0 && (best.lanes <= 1.0 || each.all < best.wide.all) {
        (best.wide, best.lanes) = (each, lanes);
    }
}
