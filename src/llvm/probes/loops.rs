//! Counts entries, iterations and rare paths.

use super::{FunctionProbes, Pointer, Probes};
use crate::analysis::{Site, Version};
use crate::llvm::emit::{Entrance, Int};
use crate::llvm::host::{Function, Instruction};
use crate::llvm::shim;
use crate::plan::{LoopPlan, Recursion, SitePlan};
use crate::profile::LoopName;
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

impl Probes<'_> {
    fn allocate_sampler(&mut self, site: &LoopPlan, version: &Version) -> Entries {
        let allocator = &mut self.allocator;
        let (sampler, samples, passes) = (allocator.sampler(), allocator.words(1), allocator.words(1));
        if site.id.is_none() {
            return Entries::Sampled { sampler, samples, passes };
        }
        let entries = version.reentry.is_some().then(|| allocator.striped(1));
        Entries::Measured { sampler, samples, passes, lengths: allocator.lengths(version.waits()), entries }
    }
}

impl FunctionProbes<'_, '_> {
    pub fn count_calls(&mut self, name: LoopName) -> Result<()> {
        let (snapshot, calls) = (&self.study.snapshot, self.probes.allocator.striped(1));
        self.probes.writer.builder.position_before(&snapshot.first_code()?);
        // A stripe that was found here would be kept across all of the function's calls.
        let stripe =
            if self.study.recursion == Recursion::None { self.stripe()? } else { self.probes.area() };
        self.probes.count(stripe, calls, self.probes.writer.word(1))?;
        let entries = Some(Entries::Counted(calls));
        self.layout.loops.push(LoopLayout { name, size: 0, entries, iterations: None, rare: None });
        Ok(())
    }

    /// Counts what can be before the site changes, and marks its loops for `count_loops`.
    pub fn count_site(&mut self, site: &Site, plan: &SitePlan, entrance: Option<&Entrance>) -> Result<()> {
        let (snapshot, function) = (&self.study.snapshot, &self.study.snapshot.function);
        for (index, own) in plan.loops.iter().enumerate().filter(|(_, own)| own.is_counted) {
            let version = site.version.as_ref().ok().filter(|_| index == 0);
            let entries = match version.filter(|_| plan.samples_guard && entrance.is_some()) {
                Some(version) => self.probes.allocate_sampler(own, version),
                None => Entries::Counted(self.probes.allocator.striped(1)),
            };
            let rare_blocks = version.map_or(&[][..], Version::rare_blocks);
            let [iterations, rare] = [own.id.is_some(), !rare_blocks.is_empty()]
                .map(|has| has.then(|| self.probes.allocator.striped(1)));
            for (&block, word) in rare_blocks.iter().zip(rare.into_iter().cycle()) {
                // SAFETY: a live block, which is no `catchswitch` since it has a place for code.
                let start =
                    unsafe { Instruction::new(shim::paa_first_point(snapshot.block(block).as_mut_ptr())) };
                self.count_before(start, word)?;
            }
            if let (
                Some(entrance),
                (None, Entries::Counted(word)) | (_, Entries::Measured { entries: Some(word), .. }),
            ) = (entrance, (own.id, entries))
            {
                self.count_before(entrance.jump, word)?;
            }
            if let Some(header) = own.id.map(|id| function.loops[id].header) {
                let branch = snapshot.instruction(function.last_instruction(header)).as_value_ref();
                let (counter, may_change_body) =
                    (self.layout.loops.len() as u64, !function.is_under_vector_pragma(header));
                // SAFETY: a live instruction.
                unsafe { shim::paa_mark_for_counting(branch, counter, may_change_body) }
            }
            self.layout.loops.push(LoopLayout { entries: Some(entries), iterations, rare, ..unwatched(own) });
        }
        Ok(())
    }

    /// Counts the marked loops in the function, or in a `part` that was moved out of it.
    pub fn count_loops(&mut self, part: Function) -> Result<()> {
        if self.layout.loops.is_empty() {
            return Ok(());
        }
        let (probes, mut additions) = (&*self.probes, Vec::<Addition>::new());
        // SAFETY: a live function that is whole, and the list that `note` expects.
        unsafe {
            shim::paa_count_loops(probes.host.raw, part.as_value_ref(), (&raw mut additions).cast(), note)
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
                    *stripes.entry(anchor).or_insert(self.stripe()?)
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
