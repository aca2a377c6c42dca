//! Counts entries, iterations and rare paths.

use super::{FunctionProbes, Pointer};
use crate::analysis::{Site, Speculation};
use crate::llvm::emit::{Entrance, Int};
use crate::llvm::host::Instruction;
use crate::llvm::shim;
use crate::plan::{LoopPlan, SitePlan};
use crate::profile::layout::{Entries, LoopLayout};
use anyhow::Result;
use inkwell::llvm_sys::prelude::LLVMValueRef;
use inkwell::values::AsValueRef;
use rustc_hash::FxHashMap;
use std::ffi::c_void;

/// One place where the shim found something to count.
struct Addition {
    counter: usize,
    anchor: Instruction,
    point: Instruction,
    /// `None` for an entry.
    iterations: Option<Int>,
}

pub fn unwatched(own: &LoopPlan) -> LoopLayout {
    let size = (own.size / f32::from(own.lanes)).ceil() as u32;
    LoopLayout { name: own.name, size, entries: None, iterations: None, rare: None }
}

impl FunctionProbes<'_, '_> {
    /// Puts in what goes before the site, and marks its loops for `count_loops`.
    pub fn watch_site(&mut self, site: &Site, plan: &SitePlan, entrance: Option<&Entrance>) -> Result<()> {
        let (snapshot, function) = (&self.study.snapshot, &self.study.snapshot.function);
        for (index, own) in plan.loops.iter().enumerate().filter(|(_, own)| own.is_counted) {
            let speculation = site.speculation.as_ref().ok().filter(|_| index == 0);
            let entries = match (speculation.filter(|_| plan.samples_guard), entrance) {
                (Some(speculation), Some(entrance)) => {
                    self.sample_guard(site, speculation, own.name.number, entrance)?
                }
                _ => Entries::Counted(self.probes.allocator.striped(1)),
            };
            // The sampler of a guard that waits counts each re-entry as an entry.
            let counts_rare_paths = |own: &&Speculation| !(plan.samples_guard && own.rewrite.waits());
            let rare_blocks =
                speculation.filter(counts_rare_paths).map_or(&[][..], |own| &own.rewrite.rare_blocks);
            let [iterations, rare] = [own.id.is_some(), !rare_blocks.is_empty()]
                .map(|has| has.then(|| self.probes.allocator.striped(1)));
            // SAFETY: a live block, which is no `catchswitch` since it has a place for code.
            let starts = rare_blocks.iter().map(|&block| unsafe {
                Instruction::new(shim::paa_first_point(snapshot.block(block).as_mut_ptr()))
            });
            let mut events: Vec<_> =
                rare.into_iter().flat_map(|word| starts.clone().map(move |point| (point, word))).collect();
            match (own.id, entries, entrance) {
                (Some(id), ..) => {
                    let header = function.loops[id].header;
                    let (branch, counter) =
                        (snapshot.instruction(function.last_instruction(header)), self.layout.loops.len());
                    // SAFETY: a live instruction.
                    unsafe {
                        shim::paa_mark_for_counting(
                            branch.as_value_ref(),
                            counter as u64,
                            !function.is_under_vector_pragma(header),
                        )
                    }
                }
                (None, Entries::Counted(word), Some(entrance)) => events.push((entrance.jump, word)),
                _ => {}
            }
            for (point, word) in events {
                self.probes.writer.builder.position_before(&point);
                self.probes.count(self.probes.stripe()?, word, self.probes.writer.word(1))?;
            }
            self.layout.loops.push(LoopLayout { entries: Some(entries), iterations, rare, ..unwatched(own) });
        }
        Ok(())
    }

    pub fn count_loops(&mut self) -> Result<()> {
        if self.layout.loops.is_empty() {
            return Ok(());
        }
        let (probes, mut additions) = (&*self.probes, Vec::<Addition>::new());
        // SAFETY: a live function that is whole, and the list that `note` expects.
        unsafe {
            shim::paa_count_loops(
                probes.host.raw,
                self.study.snapshot.handle.as_value_ref(),
                (&raw mut additions).cast(),
                note,
            )
        };
        // One for each nest.
        let mut stripes: FxHashMap<Instruction, Pointer> = FxHashMap::default();
        for Addition { counter, anchor, point, iterations } in additions {
            let word = match (iterations, &self.layout.loops[counter]) {
                (Some(_), &LoopLayout { iterations: Some(word), .. })
                | (None, &LoopLayout { entries: Some(Entries::Counted(word)), .. }) => word,
                _ => continue,
            };
            let stripe = match stripes.get(&anchor) {
                Some(&known) => known,
                None => {
                    probes.writer.builder.position_before(&anchor);
                    *stripes.entry(anchor).or_insert(probes.stripe()?)
                }
            };
            probes.writer.builder.position_before(&point);
            probes.count(stripe, word, iterations.unwrap_or(probes.writer.word(1)))?;
        }
        Ok(())
    }
}

unsafe extern "C" fn note(
    context: *mut c_void,
    counter: u64,
    anchor: LLVMValueRef,
    point: LLVMValueRef,
    iterations: LLVMValueRef,
) {
    // SAFETY: `count_loops` passes its list, and the shim live instructions and a word or null.
    unsafe {
        (*context.cast::<Vec<Addition>>()).push(Addition {
            counter: counter as usize,
            anchor: Instruction::new(anchor),
            point: Instruction::new(point),
            iterations: (!iterations.is_null()).then(|| Int::new(iterations)),
        });
    }
}
