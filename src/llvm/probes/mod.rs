//! Inserts the code that records what happens at run time, in the area that `profile::layout` describes.
//!
//! A probe adds to memory and calls nothing, except for those of `pointers`. Before the runtime has mapped
//! a file over the area, or if it never does, the counts go nowhere.

mod branches;
mod guards;
mod link;
mod loops;
mod pointers;

use super::emit::{Int, Value, Writer};
use super::host::{Host, Instruction};
use super::shim;
use super::study::Study;
use crate::plan::{Plan, Recursion};
use crate::profile::Sketch;
use crate::profile::layout::*;
use crate::runtime::Machine;
use anyhow::{Context as _, Result};
use inkwell::module::Linkage;
use inkwell::types::IntType;
use inkwell::values::{AsValueRef, BasicValue, GlobalValue, PointerValue};
use inkwell::{AtomicOrdering, AtomicRMWBinOp};
use std::cell::OnceCell;

/// Stacks at least this many bits apart use different stripes.
const STACK_SHIFT: u32 = 23;
/// In instructions. A larger function has mostly saved every register already.
const SMALL_FUNCTION: usize = 100;

type Pointer = PointerValue<'static>;

pub struct Probes<'h> {
    host: &'h Host,
    machine: Option<&'static Machine>,
    writer: Writer,
    /// If not, every event is recorded, and none is lost to a race.
    sampled: bool,
    allocator: Allocator,
    /// Stands for the area until its size is known.
    area: OnceCell<GlobalValue<'static>>,
    pool: pointers::Pool,
    functions: Vec<FunctionLayout>,
    branches: Vec<BranchLayout>,
    /// For each of `branches`.
    sketches: Vec<Option<Sketch>>,
}

/// The probes of one function. They are described to the runtime only if the change succeeds.
pub struct FunctionProbes<'p, 'h> {
    probes: &'p mut Probes<'h>,
    study: &'p Study<'p>,
    layout: FunctionLayout,
}

impl<'h> Probes<'h> {
    pub fn new(host: &'h Host, sampled: bool, most_pointers: usize) -> Self {
        Probes {
            host,
            machine: Machine::of(&host.triple()),
            writer: Writer::new(host),
            sampled,
            allocator: Allocator::default(),
            area: OnceCell::new(),
            pool: pointers::Pool::new(most_pointers),
            functions: Vec::new(),
            branches: Vec::new(),
            sketches: Vec::new(),
        }
    }

    pub fn of_function<'p>(&'p mut self, study: &'p Study<'p>) -> FunctionProbes<'p, 'h> {
        let layout = FunctionLayout { id: study.id, loops: Vec::new(), tallies: Vec::new() };
        FunctionProbes { probes: self, study, layout }
    }

    fn machine(&self) -> Result<&'static Machine> {
        self.machine.context("the target has no runtime")
    }

    fn global(&self, contents: Value) -> GlobalValue<'static> {
        let global = self.host.module.add_global(contents.get_type(), None, "paa.data");
        global.set_initializer(&contents);
        global.set_linkage(Linkage::Private);
        global
    }

    fn constant(&self, contents: Value) -> Pointer {
        let global = self.global(contents);
        global.set_constant(true);
        global.as_pointer_value()
    }

    fn area(&self) -> Pointer {
        self.area.get_or_init(|| self.global(self.writer.word(0).into())).as_pointer_value()
    }

    fn address_of(&self, word: Word) -> Pointer {
        let (byte, offset) = (self.writer.context.i8_type(), self.writer.word(8 * u64::from(word.0)));
        // SAFETY: one index into a byte type is always well formed.
        unsafe { self.area().const_gep(byte, &[offset]) }
    }

    /// Where the area would start if this thread's stripe were the first.
    fn stripe(&self) -> Result<Pointer> {
        let (context, builder) = (self.writer.context, &self.writer.builder);
        let (half, (code, constraints)) = (context.i32_type(), self.machine()?.read_stack);
        let signature = half.fn_type(&[], false);
        let read_stack =
            context.create_inline_asm(signature, code.into(), constraints.into(), false, false, None, false);
        let stack = builder.build_indirect_call(signature, read_stack, &[], "")?;
        self.writer.promise(stack, &["memory", "nounwind", "willreturn"]);
        let (stack, stripe_bytes) =
            (stack.try_as_basic_value().unwrap_basic().into_int_value(), 8 * STRIPE_WORDS);
        let [shift, mask] = [STACK_SHIFT - stripe_bytes.ilog2(), (STRIPES - 1) * stripe_bytes]
            .map(|own| half.const_int(own.into(), false));
        let offset = builder.build_and(builder.build_right_shift(stack, shift, false, "")?, mask, "")?;
        self.writer.offset(self.area(), builder.build_int_z_extend(offset, context.i64_type(), "")?)
    }

    fn within(&self, stripe: Pointer, word: Striped) -> Result<Pointer> {
        self.writer.offset(stripe, self.writer.word(8 * u64::from(word.0)))
    }

    /// Threads may share a stripe. Volatile keeps that race harmless, and is still one instruction.
    fn add_loosely(&self, address: Pointer, amount: Int) -> Result<Int> {
        let after =
            self.writer.builder.build_int_add(self.load_loosely(address, amount.get_type())?, amount, "")?;
        self.set(address, after).map(|()| after)
    }

    fn load_loosely(&self, address: Pointer, ty: IntType<'static>) -> Result<Int> {
        let value = self.writer.builder.build_load(ty, address, "")?;
        value.as_instruction_value().context("a load is an instruction")?.set_volatile(true)?;
        Ok(value.into_int_value())
    }

    fn get(&self, address: Pointer) -> Result<Int> {
        self.load_loosely(address, self.writer.context.i64_type())
    }

    fn set(&self, address: Pointer, value: Int) -> Result<()> {
        Ok(self.writer.builder.build_store(address, value)?.set_volatile(true)?)
    }

    /// Returns what the word held before.
    fn add_exactly(&self, address: Pointer, amount: Int) -> Result<Int> {
        let (context, builder) = (self.writer.context, &self.writer.builder);
        let Some((code, constraints)) = self.machine()?.add_atomically else {
            return Ok(builder.build_atomicrmw(
                AtomicRMWBinOp::Add,
                address,
                amount,
                AtomicOrdering::Monotonic,
            )?);
        };
        let word = context.i64_type();
        let signature = context
            .struct_type(&[word.into(); 3], false)
            .fn_type(&[address.get_type().into(), word.into()], false);
        let add =
            context.create_inline_asm(signature, code.into(), constraints.into(), true, false, None, false);
        let call = builder.build_indirect_call(signature, add, &[address.into(), amount.into()], "")?;
        self.writer.promise(call, &["nounwind", "willreturn"]);
        let results = call.try_as_basic_value().unwrap_basic().into_struct_value();
        Ok(builder.build_extract_value(results, 0, "")?.into_int_value())
    }

    fn count(&self, stripe: Pointer, word: Striped, amount: Int) -> Result<()> {
        let add = if self.sampled { Self::add_loosely } else { Self::add_exactly };
        add(self, self.within(stripe, word)?, amount).map(drop)
    }
}

impl FunctionProbes<'_, '_> {
    /// Where one more register would be a large part of a recursion's frame, all threads share the first stripe,
    /// which needs none.
    fn stripe(&self) -> Result<Pointer> {
        let is_shared = match self.study.recursion {
            Recursion::None => false,
            Recursion::ThroughOtherCode => {
                self.study.snapshot.function.instructions().len() <= SMALL_FUNCTION
            }
            Recursion::InModule => true,
        };
        if is_shared { Ok(self.probes.area()) } else { self.probes.stripe() }
    }

    fn count_before(&self, point: Instruction, word: Striped) -> Result<()> {
        self.probes.writer.builder.position_before(&point);
        self.probes.count(self.stripe()?, word, self.probes.writer.word(1))
    }

    /// Loops with no probe are listed too, which tells them from loops that are new.
    pub fn finish(mut self, plan: &Plan) {
        let has_probes = !self.layout.loops.is_empty() || !self.layout.tallies.is_empty();
        if has_probes {
            // SAFETY: a live function.
            unsafe { shim::paa_allow_probes(self.study.snapshot.handle.as_value_ref()) }
        }
        for own in plan.sites.iter().flat_map(|site| &site.loops) {
            if self.layout.loops.iter().all(|listed| listed.name != own.name) {
                self.layout.loops.push(loops::unwatched(own));
            }
        }
        self.probes.functions.push(self.layout);
    }
}
