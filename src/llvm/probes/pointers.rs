//! Hands each definition of a function's pointers to `runtime/pointers.c`.

use super::{FunctionProbes, Pointer, Probes};
use crate::llvm::emit::Value;
use crate::llvm::host::{Instruction, point_after};
use crate::llvm::shim;
use crate::profile::TallyIndex;
use crate::profile::layout::Tallies;
use crate::runtime;
use anyhow::{Context as _, Result};
use inkwell::intrinsics::Intrinsic;
use inkwell::values::AsValueRef;
use std::cell::OnceCell;

/// A prime, so that frames a power of two apart do not meet.
const RECORDS: usize = 251;

/// Where the activations of one module keep their addresses.
pub struct Pool {
    record_words: usize,
    memory: OnceCell<Pointer>,
}

impl Pool {
    pub fn new(most_pointers: usize) -> Self {
        Pool { record_words: runtime::RECORD_HEADER_WORDS + most_pointers, memory: OnceCell::new() }
    }
}

impl Probes<'_> {
    /// A `struct function`.
    fn describe(&self, tallies: Tallies, sizes: impl ExactSizeIterator<Item = u64>) -> Result<Pointer> {
        let Pool { record_words, memory } = &self.pool;
        let words = self.writer.context.i64_type().array_type((RECORDS * record_words) as u32);
        let pool = *memory.get_or_init(|| self.global(words.const_zero().into()).as_pointer_value());
        let addresses = [self.routine(runtime::Routine::Pointers)?, pool, self.address_of(tallies.events)]
            .map(Value::from);
        let numbers = [RECORDS, *record_words, sizes.len()].map(|own| own as u64).into_iter().chain(sizes);
        let fields: Vec<Value> =
            addresses.into_iter().chain(numbers.map(|own| self.writer.word(own).into())).collect();
        Ok(self.constant(self.writer.context.const_struct(&fields, false).into()))
    }

    /// Everything is worked out afresh, since at `-O0` a value that is kept takes a place in the frame.
    fn probe(&self, description: Pointer, pointer: Option<(usize, Value)>) -> Result<()> {
        let (context, builder) = (self.writer.context, &self.writer.builder);
        let address = context.ptr_type(Default::default());
        let frame = Intrinsic::find("llvm.addressofreturnaddress")
            .and_then(|own| own.get_declaration(&self.host.module, &[address.into()]));
        let frame = builder
            .build_call(frame.context("LLVM cannot name a frame")?, &[], "")?
            .try_as_basic_value()
            .unwrap_basic();
        let operands = [description.into(), pointer.map_or(address.get_undef().into(), |own| own.1), frame];
        let signature = context.void_type().fn_type(&[address.into(); 3], false);
        let code = (self.machine()?.pointer_probe)(pointer.map(|own| own.0));
        let probe = context.create_inline_asm(
            signature,
            code,
            self.machine()?.pointer_probe_operands.into(),
            true,
            false,
            None,
            false,
        );
        let call = builder.build_indirect_call(signature, probe, &operands.map(Into::into), "")?;
        self.writer.promise(call, &["nounwind", "willreturn"]);
        Ok(())
    }
}

impl FunctionProbes<'_, '_> {
    /// Records each definition of the tracked pointers.
    pub fn follow_pointers(&mut self) -> Result<()> {
        let (snapshot, pointers) = (&self.study.snapshot, &self.study.pointers);
        if pointers.is_empty() {
            return Ok(());
        }
        // SAFETY: a live function.
        unsafe { shim::paa_keep_unprotected(snapshot.handle.as_value_ref()) };
        let tallies = self
            .probes
            .allocator
            .tallies(TallyIndex::of_pointers(0, 1), pointers.len() * (pointers.len() - 1) / 2);
        let probes = &*self.probes;
        let description = probes.describe(tallies, pointers.iter().map(|pointer| pointer.bytes))?;
        let mut points: Vec<(usize, Instruction)> = pointers
            .iter()
            .map(|pointer| point_after(snapshot.instruction(pointer.value)))
            .enumerate()
            .collect();
        points.sort_by_key(|&(index, _)| pointers[index].value);
        probes.writer.builder.position_before(&snapshot.first_code()?);
        probes.probe(description, None)?;
        for (index, point) in points {
            probes.writer.builder.position_before(&point);
            probes.probe(description, Some((index, snapshot.value(pointers[index].value))))?;
        }
        self.layout.tallies.push(tallies);
        Ok(())
    }
}
