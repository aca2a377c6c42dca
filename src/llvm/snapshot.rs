//! Copies a function into `ir::Function`, and answers alias questions about the copy.

use super::host::{self, Host};
use super::opcodes::{plain, predicate};
use super::shim::{self, CallKind};
use crate::analysis::Region;
use crate::ir::*;
use anyhow::Context as _;
use cranelift_entity::PrimaryMap;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::*;
use inkwell::llvm_sys::target::{LLVMGetModuleDataLayout, LLVMStoreSizeOfType};
use inkwell::llvm_sys::{LLVMAtomicOrdering, LLVMOpcode, LLVMTypeKind};
use inkwell::values::{AsValueRef, BasicValueEnum};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ffi::c_void;

const MAX_INDICES: usize = 8;
const MAX_DEPENDENCES: usize = 4;

pub struct Snapshot<'h> {
    pub host: &'h Host,
    pub function: Function,
    pub handle: host::Function,
    values: PrimaryMap<ValueId, LLVMValueRef>,
    blocks: PrimaryMap<BlockId, LLVMBasicBlockRef>,
    /// The source location of each loop, or null.
    pub loop_starts: PrimaryMap<LoopId, LLVMMetadataRef>,
    value_ids: FxHashMap<LLVMValueRef, ValueId>,
    block_ids: FxHashMap<LLVMBasicBlockRef, BlockId>,
    other_types: FxHashMap<LLVMTypeRef, u32>,
}

/// # Safety
/// `value` must be live.
pub unsafe fn name_of(value: LLVMValueRef) -> String {
    let mut length = 0;
    // SAFETY: LLVM returns a pointer to `length` bytes.
    let name = unsafe { LLVMGetValueName2(value, &mut length) };
    if length == 0 {
        String::new()
    } else {
        String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(name.cast(), length) }).into_owned()
    }
}

impl<'h> Snapshot<'h> {
    /// Without `with_loops`, the copy serves only to identify the function.
    pub fn take(host: &'h Host, handle: host::Function, with_loops: bool) -> Self {
        let mut snapshot = Snapshot {
            host,
            function: Function::default(),
            handle,
            values: PrimaryMap::new(),
            blocks: PrimaryMap::new(),
            loop_starts: PrimaryMap::new(),
            value_ids: FxHashMap::default(),
            block_ids: FxHashMap::default(),
            other_types: FxHashMap::default(),
        };
        // SAFETY: the function is live and has a body, and all of this only reads it.
        unsafe {
            snapshot.function.name = name_of(handle.as_value_ref());
            snapshot.number_instructions();
            // Describing a value numbers its operands, which are then described in turn.
            while let Some(&raw) = snapshot.values.get(snapshot.function.values.next_key()) {
                let value = snapshot.describe(raw);
                snapshot.function.values.push(value);
            }
            snapshot.link_blocks();
            if with_loops {
                shim::paa_each_loop(
                    host.raw,
                    handle.as_value_ref(),
                    (&raw mut snapshot).cast(),
                    Self::visit_loop,
                );
            }
        }
        snapshot
    }

    pub fn instruction(&self, id: ValueId) -> host::Instruction {
        assert!(self.function.values[id].block.is_some(), "not an instruction");
        // SAFETY: checked above.
        unsafe { host::Instruction::new(self.values[id]) }
    }

    /// What the function does first, after setting up its variables.
    pub fn first_code(&self) -> anyhow::Result<host::Instruction> {
        let is_code = |&id: &ValueId| !matches!(self.function.values[id].op, Op::Alloca { .. });
        Ok(self.instruction(self.function.instructions().find(is_code).context("the function is empty")?))
    }

    pub fn raw(&self, id: ValueId) -> LLVMValueRef {
        self.values[id]
    }

    pub fn value(&self, id: ValueId) -> BasicValueEnum<'static> {
        // SAFETY: a live value. inkwell panics if it has no first-class type.
        unsafe { BasicValueEnum::new(self.values[id]) }
    }

    pub fn value_id(&self, raw: LLVMValueRef) -> ValueId {
        self.value_ids[&raw]
    }

    pub fn block_id(&self, raw: LLVMBasicBlockRef) -> BlockId {
        self.block_ids[&raw]
    }

    pub fn block(&self, id: BlockId) -> host::Block {
        // SAFETY: a live block.
        unsafe { host::Block::new(self.blocks[id]) }.expect("a block is not null")
    }

    /// Whether code can be put before the region. Nothing may come between a call and its handler.
    pub fn can_enter(&self, region: Region) -> bool {
        let mut first = self.function.blocks[region.entry(&self.function)].instructions.clone();
        let is_handler = matches!(region, Region::Loop(_))
            && first.any(|id| self.function.values[id].opcode == LLVMOpcode::LLVMLandingPad as u8);
        !is_handler && !self.function.is_under_vector_pragma(region.entry(&self.function))
    }

    pub fn conventional_answer(&self, pointers: [ValueId; 2], bytes: [u64; 2]) -> Conventional {
        assert!(pointers.iter().all(|&id| self.function.values[id].ty == Type::Pointer));
        let [a, b] = pointers.map(|id| self.instruction(id).as_value_ref());
        // SAFETY: live instructions that define pointers, as checked above.
        let answer = unsafe { shim::paa_conventional_answer(self.host.raw, a, bytes[0], b, bytes[1]) };
        Conventional::ALL[answer as usize]
    }

    /// The size of the type that an `Op::Address` steps over, or 0 if it is scalable.
    pub fn element_bytes(&self, address: ValueId) -> u64 {
        assert!(matches!(self.function.values[address].op, Op::Address { .. }));
        // SAFETY: a live GEP, as checked above, whose source type is sized.
        unsafe {
            let element = LLVMGetGEPSourceElementType(self.values[address]);
            if LLVMGetTypeKind(element) == LLVMTypeKind::LLVMScalableVectorTypeKind {
                return 0;
            }
            LLVMStoreSizeOfType(LLVMGetModuleDataLayout(self.host.module.as_mut_ptr()), element)
        }
    }

    fn id_of(&mut self, raw: LLVMValueRef) -> ValueId {
        *self.value_ids.entry(raw).or_insert_with(|| self.values.push(raw))
    }

    unsafe fn number_instructions(&mut self) {
        for block in self.handle.get_basic_block_iter().map(|block| block.as_mut_ptr()) {
            let first = self.values.next_key();
            // SAFETY: walks a live block's list.
            let mut instruction = unsafe { LLVMGetFirstInstruction(block) };
            while !instruction.is_null() {
                // LLVM 18 keeps debug info in calls, which must change no decision.
                if unsafe { LLVMIsADbgInfoIntrinsic(instruction) }.is_null() {
                    self.id_of(instruction);
                }
                instruction = unsafe { LLVMGetNextInstruction(instruction) };
            }
            self.block_ids.insert(block, self.blocks.push(block));
            let instructions = Instructions::until(first, self.values.next_key());
            self.function.blocks.push(Block { instructions, ..Block::default() });
        }
    }

    unsafe fn link_blocks(&mut self) {
        for from in self.function.blocks.keys() {
            let terminator = self.values[self.function.last_instruction(from)];
            let blocks = &mut self.function.blocks;
            // SAFETY: a block ends with a terminator.
            for index in 0..unsafe { LLVMGetNumSuccessors(terminator) } {
                let to = self.block_ids[&unsafe { LLVMGetSuccessor(terminator, index) }];
                blocks[from].successors.push(to);
                if blocks[to].predecessors.last() != Some(&from) {
                    blocks[to].predecessors.push(from);
                }
            }
        }
        self.function.rank_blocks();
    }

    unsafe extern "C" fn visit_loop(
        context: *mut c_void,
        blocks: *const LLVMBasicBlockRef,
        count: usize,
        must_progress: bool,
        pragma: u32,
        start: LLVMMetadataRef,
    ) {
        // SAFETY: `take` passes the snapshot, and the shim passes the loop's blocks, header first.
        let (snapshot, blocks) =
            unsafe { (&mut *context.cast::<Self>(), std::slice::from_raw_parts(blocks, count)) };
        let blocks: Vec<BlockId> = blocks.iter().map(|block| snapshot.block_ids[block]).collect();
        let (function, header) = (&mut snapshot.function, blocks[0]);
        let parent = function.blocks[header].innermost_loop;
        blocks
            .iter()
            .for_each(|&block| function.blocks[block].innermost_loop = Some(function.loops.next_key()));
        for &block in blocks.iter().filter(|_| parent.is_none()) {
            // SAFETY: a live block.
            let unlikely = unsafe { shim::paa_unlikely_successor(snapshot.blocks[block]) };
            function.blocks[block].unlikely = snapshot.block_ids.get(&unlikely).copied();
        }
        let pragma = [None, Some(Pragma::Unroll), Some(Pragma::Vectorise)][pragma as usize];
        function.loops.push(Loop { header, parent, blocks, must_progress, pragma });
        snapshot.loop_starts.push(start);
    }

    unsafe fn classify(&mut self, ty: LLVMTypeRef) -> Type {
        // SAFETY: each query matches the kind just read.
        unsafe {
            match LLVMGetTypeKind(ty) {
                LLVMTypeKind::LLVMVoidTypeKind => Type::Void,
                LLVMTypeKind::LLVMIntegerTypeKind if LLVMGetIntTypeWidth(ty) <= 64 => {
                    Type::Int(LLVMGetIntTypeWidth(ty) as u8)
                }
                LLVMTypeKind::LLVMPointerTypeKind if LLVMGetPointerAddressSpace(ty) == 0 => Type::Pointer,
                LLVMTypeKind::LLVMFloatTypeKind => Type::Float { bytes: 4 },
                LLVMTypeKind::LLVMDoubleTypeKind => Type::Float { bytes: 8 },
                _ => {
                    let next = self.other_types.len() as u32;
                    Type::Other(*self.other_types.entry(ty).or_insert(next))
                }
            }
        }
    }

    unsafe fn describe(&mut self, raw: LLVMValueRef) -> Value {
        // SAFETY: each query matches the kind of value that was tested for just before it.
        unsafe {
            let ty = self.classify(LLVMTypeOf(raw));
            let mut value = Value {
                op: Op::Other,
                opcode: 0,
                ty,
                effect: Effect::None,
                operands: SmallVec::new(),
                block: None,
            };
            if !LLVMIsAInstruction(raw).is_null() {
                value.block = Some(self.block_ids[&LLVMGetInstructionParent(raw)]);
                self.describe_instruction(raw, &mut value);
            } else if !LLVMIsAArgument(raw).is_null() {
                let function = self.handle.as_value_ref();
                value.op = Op::Argument(
                    (0..LLVMCountParams(function))
                        .position(|index| LLVMGetParam(function, index) == raw)
                        .unwrap_or(0),
                );
            } else if !LLVMIsAGlobalValue(raw).is_null() {
                value.op = Op::Global {
                    constant: LLVMIsAGlobalVariable(raw).is_null() || LLVMIsGlobalConstant(raw) != 0,
                };
            } else if !LLVMIsAConstantInt(raw).is_null() && matches!(ty, Type::Int(_)) {
                value.op = Op::Int(LLVMConstIntGetSExtValue(raw));
            } else if LLVMIsUndef(raw) != 0 {
                value.op = Op::Undefined;
            } else if !self.describe_address(raw, &mut value) {
                value.op = Op::Constant;
            }
            value
        }
    }

    unsafe fn describe_address(&mut self, raw: LLVMValueRef, value: &mut Value) -> bool {
        let (mut offset, mut inbounds) = (0, false);
        let (mut indices, mut scales) = ([std::ptr::null_mut(); MAX_INDICES], [0; MAX_INDICES]);
        if value.ty != Type::Pointer {
            return false;
        }
        // SAFETY: both arrays have the capacity that is passed, and a GEP has a first operand.
        unsafe {
            let module = self.host.module.as_mut_ptr();
            let count = shim::paa_split_address(
                module,
                raw,
                &mut offset,
                &mut inbounds,
                indices.as_mut_ptr(),
                scales.as_mut_ptr(),
                MAX_INDICES as i32,
            );
            let Ok(count) = usize::try_from(count) else { return false };
            value.operands = [LLVMGetOperand(raw, 0)]
                .iter()
                .chain(&indices[..count])
                .map(|&operand| self.id_of(operand))
                .collect();
            value.op = Op::Address { offset, scales: scales[..count].to_vec(), inbounds };
        }
        true
    }

    unsafe fn describe_instruction(&mut self, raw: LLVMValueRef, value: &mut Value) {
        use LLVMOpcode::*;
        // SAFETY: each query matches the instruction's opcode.
        unsafe {
            let opcode = LLVMGetInstructionOpcode(raw);
            value.opcode = opcode as u8;
            if opcode == LLVMGetElementPtr && self.describe_address(raw, value) {
                return;
            }
            if matches!(opcode, LLVMLoad | LLVMStore | LLVMCall) && shim::paa_counts_a_branch(raw) {
                return;
            }
            let is_call = matches!(opcode, LLVMCall | LLVMInvoke | LLVMCallBr);
            let count = if is_call { LLVMGetNumArgOperands(raw) } else { LLVMGetNumOperands(raw) as u32 };
            let operands = (0..count)
                .map(|index| LLVMGetOperand(raw, index))
                .filter(|&operand| LLVMValueIsBasicBlock(operand) == 0);
            value.operands = operands.map(|operand| self.id_of(operand)).collect();
            match opcode {
                _ if is_call => self.describe_call(raw, value),
                LLVMLoad | LLVMStore => self.describe_access(raw, opcode == LLVMStore, value),
                LLVMICmp => {
                    let (predicate, swapped) = predicate(LLVMGetICmpPredicate(raw));
                    value.op = Op::Compare(predicate);
                    if swapped {
                        value.operands.swap(0, 1);
                    }
                }
                LLVMPHI => {
                    value.op = Op::Phi(
                        (0..count).map(|index| self.block_ids[&LLVMGetIncomingBlock(raw, index)]).collect(),
                    )
                }
                LLVMOr if shim::paa_is_disjoint_or(raw) => value.op = Op::Binary(Binary::Add),
                LLVMBr if value.operands.len() == 1 => value.op = Op::Branch,
                LLVMAlloca => match shim::paa_static_alloca_bytes(raw) {
                    0 => value.effect = Effect::Barrier(Barrier::Unusual),
                    bytes => value.op = Op::Alloca { bytes },
                },
                _ => (value.op, value.effect) = plain(opcode),
            }
            // A token cannot pass through a phi, so its definition cannot be copied.
            if LLVMGetTypeKind(LLVMTypeOf(raw)) == LLVMTypeKind::LLVMTokenTypeKind {
                value.effect = Effect::Barrier(Barrier::Unusual);
            }
        }
    }

    unsafe fn describe_access(&mut self, raw: LLVMValueRef, is_store: bool, value: &mut Value) {
        if is_store {
            value.operands.swap(0, 1);
        }
        // SAFETY: `raw` is a load or a store, whose type has a size.
        unsafe {
            let moved = LLVMTypeOf(if is_store { LLVMGetOperand(raw, 0) } else { raw });
            let pointer = LLVMTypeOf(self.values[value.operands[0]]);
            value.effect = if LLVMGetVolatile(raw) != 0
                || LLVMGetOrdering(raw) != LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic
            {
                Effect::Barrier(Barrier::VolatileOrAtomic)
            } else if self.classify(pointer) != Type::Pointer
                || LLVMGetTypeKind(moved) == LLVMTypeKind::LLVMScalableVectorTypeKind
            {
                Effect::Barrier(Barrier::Unusual)
            } else {
                let bytes =
                    LLVMStoreSizeOfType(LLVMGetModuleDataLayout(self.host.module.as_mut_ptr()), moved);
                if is_store { Effect::Store { bytes } } else { Effect::Load { bytes } }
            };
        }
    }

    unsafe fn describe_call(&mut self, raw: LLVMValueRef, value: &mut Value) {
        // SAFETY: `raw` is a call.
        let (callee, kind) = unsafe { (LLVMGetCalledValue(raw), shim::paa_call_kind(self.host.raw, raw)) };
        let name = unsafe { if LLVMIsAFunction(callee).is_null() { String::new() } else { name_of(callee) } };
        let ordinary_pointers = |this: &mut Self, count: usize| {
            // SAFETY: the operands are live.
            value.operands[..count]
                .iter()
                .all(|&operand| unsafe { this.classify(LLVMTypeOf(this.values[operand])) } == Type::Pointer)
        };
        value.effect = match kind {
            CallKind::Pure => Effect::None,
            CallKind::Fill if ordinary_pointers(self, 1) => Effect::Fill,
            CallKind::Copy if ordinary_pointers(self, 2) => Effect::Copy,
            CallKind::Lifetime => Effect::Lifetime,
            CallKind::Unbounded => Effect::Unbounded,
            CallKind::Unknown => Effect::Barrier(Barrier::Call),
            CallKind::Volatile => Effect::Barrier(Barrier::VolatileOrAtomic),
            CallKind::Unusual if value.opcode == LLVMOpcode::LLVMInvoke as u8 => {
                Effect::Barrier(Barrier::Call)
            }
            CallKind::Fill | CallKind::Copy | CallKind::Unusual => Effect::Barrier(Barrier::Unusual),
        };
        if value.effect == Effect::Lifetime {
            // LLVM 19 has a size before the pointer.
            value.operands.reverse();
        }
        value.op = match name.strip_prefix("llvm.").and_then(|rest| rest.split('.').next()) {
            Some("umin") => Op::Binary(Binary::UMin),
            Some("umax") => Op::Binary(Binary::UMax),
            Some("smin") => Op::Binary(Binary::SMin),
            Some("smax") => Op::Binary(Binary::SMax),
            _ => Op::Call(name),
        };
    }
}

impl Snapshot<'_> {
    fn touch(&self, instruction: ValueId, access: ValueId, trust_types: bool) -> Touch {
        let effects = [instruction, access].map(|id| self.function.values[id].effect);
        assert!(
            !matches!(effects[0], Effect::None | Effect::Barrier(_)) && effects[1].access_bytes().is_some()
        );
        let [instruction, access] = [instruction, access].map(|id| self.values[id]);
        // SAFETY: as checked above, a load, store or call against a load or store.
        let bits = unsafe { shim::paa_may_touch(self.host.raw, instruction, access, trust_types) };
        Touch { reads: bits & 1 != 0, writes: bits & 2 != 0 }
    }
}

impl AliasFacts for Snapshot<'_> {
    fn may_touch(&self, instruction: ValueId, access: ValueId) -> Touch {
        self.touch(instruction, access, true)
    }

    fn may_overwrite(&self, instruction: ValueId, store: ValueId) -> bool {
        self.touch(instruction, store, false).writes
    }

    fn may_feed(&self, store: ValueId, load: ValueId) -> bool {
        assert!(self.function.values[store].effect.is_store() && self.function.values[load].effect.is_load());
        // SAFETY: checked above.
        unsafe { shim::paa_may_feed(self.host.raw, self.values[store], self.values[load]) }
    }

    fn readable_bytes(&self, pointer: ValueId) -> u64 {
        // SAFETY: a live value.
        unsafe { shim::paa_readable_bytes(self.host.module.as_mut_ptr(), self.values[pointer]) }
    }

    fn may_be_skipped(&self, access: ValueId) -> bool {
        // SAFETY: a live load.
        self.function.values[access].effect.is_load()
            && unsafe { shim::paa_may_be_skipped(self.host.raw, self.values[access]) }
    }

    fn memory_dependences(&self, instruction: ValueId) -> Vec<ValueId> {
        let mut found = [std::ptr::null_mut(); MAX_DEPENDENCES];
        // SAFETY: a live instruction, and an array with its capacity.
        let count = unsafe {
            shim::paa_memory_dependences(
                self.host.raw,
                self.instruction(instruction).as_value_ref(),
                found.as_mut_ptr(),
                found.len(),
            )
        };
        found[..count].iter().map(|write| self.value_ids[write]).collect()
    }
}

impl Drop for Snapshot<'_> {
    fn drop(&mut self) {
        // SAFETY: a live host.
        unsafe { shim::paa_forget_function(self.host.raw) }
    }
}
