//! Guards on the processor: hot code gets a clone for x86-64-v3 without FMA, behind a test that is made once.
//!
//! ```text
//! void scale(...) { if (has_avx2) jump scale.avx2; else jump scale.baseline; }
//! ```
//!
//! This comes after the guards on aliasing, so a clone holds their copies and probes, and its trial prices
//! the very code that LLVM will vectorise. Where a whole function cannot be cloned, as when wider registers
//! would deepen a recursion, only its loop nests are:
//!
//! ```text
//! if (has_avx2) scale.loop.avx2(...); else for (...) ...
//! ```

use super::host::{self, Block, Function, Host};
use super::shim::{self, CloneShape};
use super::snapshot::Snapshot;
use super::{early, frames};
use crate::plan::processor::{LoopPrice, Part, Prices};
use crate::plan::usage::{Clonable, Usage};
use crate::plan::{Instructions, Recursion};
use anyhow::{Context as _, Result};
use inkwell::llvm_sys::prelude::LLVMBasicBlockRef;
use inkwell::values::AsValueRef;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

/// What became of one function.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub is_cloned: bool,
    /// Of the function's own instructions.
    pub saved_share: f32,
}

/// The clones of one module.
pub struct Clones<'h> {
    host: &'h Host,
    /// Each function that was cloned whole, with its clone.
    whole: Vec<(Function, Function)>,
}

struct Candidate {
    part: Part,
    /// `None` for the whole function.
    header: Option<Block>,
}

pub fn clonable(snapshot: &Snapshot, recursion: Recursion) -> Clonable {
    let function = snapshot.handle.as_value_ref();
    // SAFETY: a live function.
    let is_for_baseline = unsafe { shim::paa_is_for_baseline(function) };
    // A pragma allows reordering, and LLVM would warn about it once for each clone.
    if !is_for_baseline || snapshot.function.has_pragma() {
        return Clonable::Nothing;
    }
    // SAFETY: as above.
    let is_whole =
        recursion == Recursion::None && unsafe { shim::paa_can_clone_whole(snapshot.host.raw, function) };
    if is_whole { Clonable::Whole } else { Clonable::Nests }
}

/// Whether a clone could gain although the function has no loop.
pub fn has_slow_scalars(function: Function) -> bool {
    // SAFETY: a live function.
    unsafe { shim::paa_has_slow_scalars(function.as_value_ref()) }
}

pub fn is_hot_by_branch_counts(snapshot: &Snapshot) -> bool {
    // SAFETY: a live function.
    unsafe { shim::paa_is_hot_by_branch_counts(snapshot.host.raw, snapshot.handle.as_value_ref()) }
}

impl<'h> Clones<'h> {
    pub fn new(host: &'h Host) -> Self {
        Clones { host, whole: Vec::new() }
    }

    /// `outlined` are the guards that were moved out of the function. `None` if nothing could be tried.
    pub fn consider(
        &mut self,
        function: Function,
        clonable: Clonable,
        outlined: &[Function],
        usage: &Usage,
    ) -> Result<Option<Outcome>> {
        let calls = usage.calls.filter(|_| clonable == Clonable::Whole);
        let own = (
            function,
            calls.map_or_else(|| self.nests(function, usage), |calls| vec![whole(function, calls, usage)]),
        );
        let guards = outlined.iter().map(|&guard| (guard, self.outlined_guard(guard, usage)));
        let all: Vec<_> = guards.chain([own]).filter(|(_, candidates)| !candidates.is_empty()).collect();

        let long_loops: Vec<c_int> = usage.long_loops().map(c_int::from).collect();
        let shape = |vector_bits| CloneShape {
            vector_bits,
            long_loops: long_loops.as_ptr(),
            long_loop_count: long_loops.len(),
        };
        // By outermost loop, since each side of a fork is credited with all its runs.
        let mut savings = BTreeMap::new();
        for (function, candidates) in &all {
            let baseline = self.price(*function, None, None).unwrap_or_default();
            for Candidate { part, header } in candidates {
                let choice =
                    usage.choose(part, &baseline, |bits| self.price(*function, *header, Some(&shape(bits))));
                if let Some(bits) = choice.vector_bits {
                    self.make(*function, *header, &shape(bits))?;
                    savings.insert(part.loops.first(), choice.saved_share);
                }
            }
        }
        let outcome = Outcome {
            is_cloned: !savings.is_empty(),
            saved_share: savings.values().sum::<f32>().clamp(0.0, 1.0),
        };
        Ok((!all.is_empty()).then_some(outcome))
    }

    /// Makes calls between clones go straight to the clone.
    pub fn link(self) {
        for (function, clone) in self.whole {
            // SAFETY: live functions of one type.
            unsafe { shim::paa_call_clone_directly(function.as_value_ref(), clone.as_value_ref()) }
        }
    }

    /// It is called once for each run of its outermost loop, and is on the stack only once.
    fn outlined_guard(&self, guard: Function, usage: &Usage) -> Vec<Candidate> {
        let nests = self.nests(guard, usage);
        // SAFETY: a live function.
        if nests.is_empty() || !unsafe { shim::paa_can_clone_whole(self.host.raw, guard.as_value_ref()) } {
            return Vec::new();
        }
        let mut all = whole(guard, nests.iter().map(|nest| nest.part.entries).fold(0.0, f32::max), usage);
        all.part.loops = nests.into_iter().flat_map(|nest| nest.part.loops).collect();
        vec![all]
    }

    fn nests(&self, function: Function, usage: &Usage) -> Vec<Candidate> {
        unsafe extern "C" fn visit(
            context: *mut c_void,
            header: LLVMBasicBlockRef,
            marks: *const c_int,
            count: usize,
            size: u32,
        ) {
            // SAFETY: the pair below, a live block, and a slice with its length.
            let ((usage, found), header, marks) = unsafe {
                (
                    &mut *context.cast::<(&Usage, Vec<Candidate>)>(),
                    Block::new(header),
                    std::slice::from_raw_parts(marks, count),
                )
            };
            let loops: Vec<u8> = marks.iter().map(|&mark| mark as u8).collect();
            let Some(outermost) = usage.loops.get(&loops[0]).filter(|_| usage.is_hot(&loops)) else { return };
            found.push(Candidate {
                part: Part { is_whole: false, entries: outermost.count, loops, size: size as f32 },
                header,
            });
        }
        let mut context = (usage, Vec::new());
        // SAFETY: a live function, and the pair that `visit` expects.
        unsafe {
            shim::paa_each_clonable_nest(
                self.host.raw,
                function.as_value_ref(),
                (&raw mut context).cast(),
                visit,
            )
        };
        context.1
    }

    /// `None` if the nest cannot be moved.
    fn price(&self, function: Function, header: Option<Block>, shape: Option<&CloneShape>) -> Option<Prices> {
        unsafe extern "C" fn visit(
            context: *mut c_void,
            mark: c_int,
            all: f32,
            unconditional: f32,
            lanes: f32,
        ) {
            // SAFETY: the prices below.
            let prices = unsafe { &mut *context.cast::<Option<Prices>>() }.get_or_insert_default();
            match u8::try_from(mark) {
                Ok(number) => prices
                    .loops
                    .entry(number)
                    .or_default()
                    .push(LoopPrice { instructions: Instructions { all, unconditional }, lanes }),
                Err(_) => prices.outside_loops = all,
            }
        }
        let (mut prices, header) = (None, header.map_or(null_mut(), |own| own.as_mut_ptr()));
        // SAFETY: a live function, a block of it or null, and the prices that `visit` expects.
        unsafe {
            shim::paa_price_clone(
                self.host.raw,
                function.as_value_ref(),
                header,
                shape,
                (&raw mut prices).cast(),
                visit,
            )
        };
        prices
    }

    /// A failure leaves the function as it was, and LLVM then removes any clone as unused.
    fn make(&mut self, function: Function, header: Option<Block>, shape: &CloneShape) -> Result<()> {
        let (host, mut made) = (self.host, None);
        host.transact(function, || {
            // A whole function's old body stays as it is.
            if header.is_some() {
                early::note(host, function, true);
                early::restore(function);
            }
            let header = header.map_or(null_mut(), |own| own.as_mut_ptr());
            // SAFETY: a live function, and a block of it or null.
            made = unsafe {
                Function::new(shim::paa_clone_for_processor(host.raw, function.as_value_ref(), header, shape))
            };
            host::verify(made.context("a loop cannot be moved out of its function")?)
        })
        .inspect_err(|_| made.into_iter().for_each(frames::discard))?;
        frames::lift_limit(function);
        self.whole.extend(made.filter(|_| header.is_none()).map(|clone| (function, clone)));
        Ok(())
    }
}

fn whole(function: Function, calls: f32, usage: &Usage) -> Candidate {
    // SAFETY: a live function.
    let size = unsafe { shim::paa_function_size(function.as_value_ref()) } as f32;
    Candidate {
        part: Part { is_whole: true, entries: calls, loops: usage.loops.keys().copied().collect(), size },
        header: None,
    }
}
