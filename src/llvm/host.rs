//! The module being compiled, and the shim's operations on it in inkwell's types.

use super::shim::{self, HostRef, Traits};
use crate::config::Mode;
use crate::runtime;
use anyhow::{Context as _, anyhow, ensure};
use inkwell::basic_block::BasicBlock;
use inkwell::context::ContextRef;
use inkwell::llvm_sys::core::{LLVMGetNumSuccessors, LLVMGetSuccessor, LLVMReplaceAllUsesWith};
use inkwell::llvm_sys::prelude::{LLVMModuleRef, LLVMValueRef};
use inkwell::module::Module;
use inkwell::values::{AsValueRef, BasicValueEnum, FunctionValue, InstructionValue};
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub struct Host {
    pub raw: HostRef,
    /// Clang owns it.
    pub module: ManuallyDrop<Module<'static>>,
}

pub type Block = BasicBlock<'static>;
pub type Instruction = InstructionValue<'static>;
pub type Function = FunctionValue<'static>;

/// Runs `work`, turning a panic into an error.
pub fn guarded<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(anyhow!("panic: {}", text.unwrap_or("no message")))
    })
}

impl Host {
    /// # Safety
    /// Both must be what the shim passed to the pass, and outlive the result.
    pub unsafe fn new(raw: HostRef, module: LLVMModuleRef) -> Self {
        // SAFETY: the module is valid, and `ManuallyDrop` keeps inkwell from freeing it.
        Host { raw, module: ManuallyDrop::new(unsafe { Module::new(module) }) }
    }

    pub fn context(&self) -> ContextRef<'static> {
        self.module.get_context()
    }

    pub fn source(&self) -> String {
        self.module.get_source_file_name().to_string_lossy().into_owned()
    }

    pub fn triple(&self) -> String {
        self.module.get_triple().as_str().to_string_lossy().into_owned()
    }

    /// Whether the module's target allows all that the mode does.
    pub fn can_serve(&self, mode: Mode) -> bool {
        runtime::can_guard(&self.triple())
            && (!mode.records() || runtime::Machine::of(&self.triple()).is_some())
    }

    /// From our store, or from a profile of the user's own.
    pub fn has_branch_counts(&self) -> bool {
        self.module.get_flag("ProfileSummary").is_some()
    }

    pub fn traits(&self, function: Function) -> Traits {
        // SAFETY: a live function.
        unsafe { shim::paa_function_traits(function.as_value_ref()) }
    }

    pub fn rounding_may_vary(&self, function: Function) -> bool {
        // SAFETY: a live function.
        unsafe { shim::paa_rounding_may_vary(self.raw, function.as_value_ref()) }
    }

    /// Whether a result depends on how its loops are unrolled or vectorised, whatever the flags.
    pub fn depends_on_loop_shapes(&self, function: Function, may_fold_at_link_time: bool) -> bool {
        // SAFETY: a live function.
        unsafe { shim::paa_depends_on_loop_shapes(self.raw, function.as_value_ref(), may_fold_at_link_time) }
    }

    /// Makes a change that either completes and verifies, or leaves the function as it was.
    pub fn transact(
        &self,
        function: Function,
        change: impl FnOnce() -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let raw = function.as_value_ref();
        // SAFETY: a live function. The backup is used once, below.
        let backup = unsafe { shim::paa_back_up(raw) };
        let result = guarded(change).and_then(|()| verify(function));
        // SAFETY: the cached analyses go before the blocks that they point into.
        unsafe {
            shim::paa_invalidate(self.raw, raw);
            shim::paa_finish_backup(raw, backup, result.is_err());
        }
        result
    }

    pub fn clean_up(&self, function: Function, thorough: bool) {
        // SAFETY: a live function that has verified.
        unsafe { shim::paa_clean_up(self.raw, function.as_value_ref(), thorough) }
    }

    pub fn strip_locations(&self) -> bool {
        // SAFETY: a live module.
        unsafe { shim::paa_strip_locations(self.module.as_mut_ptr()) }
    }
}

pub fn verify(function: Function) -> anyhow::Result<()> {
    let mut complaint = [b' '; 200];
    // SAFETY: a live function, and a buffer with its length.
    let valid = unsafe { shim::paa_verify(function.as_value_ref(), complaint.as_mut_ptr(), complaint.len()) };
    ensure!(valid, "LLVM's verifier rejected the result: {}", String::from_utf8_lossy(&complaint).trim_end());
    Ok(())
}

/// A new block on the edges from `sources` to `target`.
pub fn split_edges(target: Block, sources: &[Block]) -> anyhow::Result<Block> {
    let sources: Vec<_> = sources.iter().map(Block::as_mut_ptr).collect();
    // SAFETY: live blocks, and a slice with its length.
    unsafe { Block::new(shim::paa_split_edges(target.as_mut_ptr(), sources.as_ptr(), sources.len())) }
        .context("an edge cannot be split")
}

/// Cuts the block before `first`, and returns the halves. The upper one jumps to the lower.
pub fn split_before(first: Instruction) -> anyhow::Result<(Block, Block)> {
    let head = first.get_parent().context("an instruction has no block")?;
    // SAFETY: a live instruction, which callers take from below the block's phis.
    Ok((
        head,
        unsafe { Block::new(shim::paa_split_block(first.as_value_ref())) }
            .context("a block cannot be split")?,
    ))
}

pub fn point_after(definition: Instruction) -> Instruction {
    // SAFETY: a live instruction that is not a terminator, so another follows it.
    unsafe { Instruction::new(shim::paa_point_after(definition.as_value_ref())) }
}

pub fn move_before(instruction: Instruction, point: Instruction) {
    // SAFETY: live instructions.
    unsafe { shim::paa_move_before(instruction.as_value_ref(), point.as_value_ref()) }
}

pub fn replace(old: Instruction, value: BasicValueEnum) {
    // SAFETY: both are live, and callers pass a value of the instruction's type.
    unsafe { LLVMReplaceAllUsesWith(old.as_value_ref(), value.as_value_ref()) };
    old.erase_from_basic_block();
}

pub fn align_loop(latch: Instruction, bytes: u32) {
    // SAFETY: a live instruction.
    unsafe { shim::paa_align_loop(latch.as_value_ref(), bytes) }
}

pub fn drop_unroll_pragma(latch: Instruction) {
    // SAFETY: a live instruction.
    unsafe { shim::paa_drop_unroll_pragma(latch.as_value_ref()) }
}

pub fn mark_independent(body: Block) {
    // SAFETY: a live block.
    unsafe { shim::paa_mark_independent(body.as_mut_ptr()) }
}

pub fn terminator(block: Block) -> anyhow::Result<Instruction> {
    block.get_terminator().context("a block has no terminator")
}

/// Copies `region`, and returns the copies of its blocks and of `instructions`.
pub fn clone_region(region: &[Block], instructions: &[Instruction]) -> (Vec<Block>, Vec<Instruction>) {
    let blocks: Vec<_> = region.iter().map(Block::as_mut_ptr).collect();
    let mut values: Vec<LLVMValueRef> = blocks
        .iter()
        .map(|block| block.cast())
        .chain(instructions.iter().map(Instruction::as_value_ref))
        .collect();
    // SAFETY: a block is a value at the same address, and each copy is of the kind of its original.
    unsafe {
        shim::paa_clone_region(blocks.as_ptr(), blocks.len(), values.as_mut_ptr(), values.len());
        let (blocks, instructions) = values.split_at(region.len());
        (
            blocks.iter().filter_map(|block| Block::new(block.cast())).collect(),
            instructions.iter().map(|&copy| Instruction::new(copy)).collect(),
        )
    }
}

pub fn successors(block: Block) -> anyhow::Result<Vec<Block>> {
    let last = terminator(block)?.as_value_ref();
    // SAFETY: a live terminator, and indices below its count.
    Ok(unsafe {
        (0..LLVMGetNumSuccessors(last))
            .filter_map(|index| Block::new(LLVMGetSuccessor(last, index)))
            .collect()
    })
}
