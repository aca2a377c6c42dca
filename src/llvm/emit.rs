//! Turns terms into instructions.
//!
//! A guard computes values that the loop might never have used, so any of them may be poison. Each
//! input is frozen and no operation carries an overflow flag, which leaves nothing undefined to
//! branch on.

use super::host::{Block, Host, Instruction, split_before, split_edges, terminator};
use super::shim;
use super::snapshot::Snapshot;
use crate::analysis::Region;
use crate::analysis::term::{Term, TermId, Terms};
use crate::ir::{Binary, Cast, Predicate, Type, ValueId};
use anyhow::{Context as _, Result, bail};
use inkwell::IntPredicate;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::builder::Builder;
use inkwell::context::ContextRef;
use inkwell::llvm_sys::core::LLVMBuildFreeze;
use inkwell::types::{BasicTypeEnum, IntType};
use inkwell::values::{
    AsValueRef, BasicValue, BasicValueEnum, CallSiteValue, IntValue, PhiValue, PointerValue,
};
use rustc_hash::FxHashMap;

pub type Value = BasicValueEnum<'static>;
pub type Int = IntValue<'static>;

/// Builds instructions at one place in a function.
pub struct Writer {
    pub context: ContextRef<'static>,
    pub builder: Builder<'static>,
}

/// A region that has been given a preheader: a block that is its only way in.
#[derive(Clone)]
pub struct Entrance {
    /// The jump that ends the preheader. Code that runs before the region goes just above it.
    pub jump: Instruction,
    /// The variable that holds the last address of each remembered access.
    pub remembered: Vec<(ValueId, PointerValue<'static>)>,
    /// An instruction that runs for each iteration that the guard lets go by.
    pub waiting: Option<Instruction>,
}

impl Entrance {
    pub fn open(snapshot: &Snapshot, region: Region) -> Result<Self> {
        let function = &snapshot.function;
        let before = match region {
            Region::Loop(id) => {
                let header = function.loops[id].header;
                let outside = function.blocks[header]
                    .predecessors
                    .iter()
                    .filter(|&&from| !function.loop_contains(id, from));
                // By their terminators, which stay with the edges when a block is split.
                let sources =
                    outside.map(|&from| snapshot.instruction(function.last_instruction(from)).get_parent());
                split_edges(
                    snapshot.block(header),
                    &sources.collect::<Option<Vec<Block>>>().context("a branch has no block")?,
                )?
            }
            Region::Run { first, .. } => split_before(snapshot.instruction(first))?.0,
        };
        Ok(Entrance { jump: terminator(before)?, remembered: Vec::new(), waiting: None })
    }
}

impl Writer {
    pub fn new(host: &Host) -> Self {
        let context = host.context();
        Writer { context, builder: context.create_builder() }
    }

    /// Makes room above `point`. Writing goes on in an open block, which must lead to the result.
    pub fn open_before(&self, point: Instruction) -> Result<Block> {
        let (head, tail) = split_before(point)?;
        let jump = terminator(head)?;
        self.builder.position_before(&jump);
        jump.erase_from_basic_block();
        self.builder.position_at_end(head);
        Ok(tail)
    }

    pub fn new_block(&self) -> Result<Block> {
        Ok(self.context.insert_basic_block_after(self.current_block()?, ""))
    }

    pub fn current_block(&self) -> Result<Block> {
        self.builder.get_insert_block().context("the builder has no block")
    }

    /// Branches, telling LLVM how often to expect each way.
    pub fn branch(&self, condition: Int, targets: [Block; 2], weights: [u64; 2]) -> Result<()> {
        let branch = self.builder.build_conditional_branch(condition, targets[0], targets[1])?;
        let [yes, no] = weights.map(|weight| self.context.i32_type().const_int(weight, false).into());
        let node =
            self.context.metadata_node(&[self.context.metadata_string("branch_weights").into(), yes, no]);
        Ok(branch.set_metadata(node, self.context.get_kind_id("prof"))?)
    }

    /// Goes on writing in a new block, which is reached if the condition holds.
    pub fn go_on_if(&self, condition: Int, otherwise: Block, weights: [u64; 2]) -> Result<()> {
        let next = self.new_block()?;
        self.branch(condition, [next, otherwise], weights)?;
        self.builder.position_at_end(next);
        Ok(())
    }

    /// Gives a call these attributes. A bare `memory` means that it touches none.
    pub fn promise(&self, call: CallSiteValue<'static>, attributes: &[&str]) {
        for name in attributes {
            call.add_attribute(
                AttributeLoc::Function,
                self.context.create_enum_attribute(Attribute::get_named_enum_kind_id(name), 0),
            );
        }
    }

    pub fn word(&self, value: u64) -> Int {
        self.context.i64_type().const_int(value, false)
    }

    /// With no `inbounds`, so any offset is defined.
    pub fn offset(&self, base: PointerValue<'static>, bytes: Int) -> Result<PointerValue<'static>> {
        // SAFETY: one index into a byte type is always well formed.
        Ok(unsafe { self.builder.build_gep(self.context.i8_type(), base, &[bytes], "") }?)
    }

    pub fn freeze(&self, value: Value) -> Value {
        // SAFETY: the builder is placed, and freezing keeps a value's type.
        unsafe { Value::new(LLVMBuildFreeze(self.builder.as_mut_ptr(), value.as_value_ref(), c"".as_ptr())) }
    }

    /// Claims no alignment, since the access that vouched for it may never run.
    pub fn load(&self, ty: BasicTypeEnum<'static>, address: PointerValue<'static>) -> Result<Value> {
        let value = self.builder.build_load(ty, address, "")?;
        value.as_instruction_value().context("a load is an instruction")?.set_alignment(1)?;
        Ok(value)
    }

    /// A variable in the function's frame.
    pub fn variable(&self, snapshot: &Snapshot, ty: BasicTypeEnum<'static>) -> Result<PointerValue<'static>> {
        let builder = self.context.create_builder();
        let first = snapshot.handle.get_first_basic_block().and_then(Block::get_first_instruction);
        builder.position_before(&first.context("the function is empty")?);
        Ok(builder.build_alloca(ty, "")?)
    }
}

/// Computes terms along one path, each once.
pub struct Evaluator<'a> {
    pub writer: &'a Writer,
    snapshot: &'a Snapshot<'a>,
    terms: &'a Terms,
    /// The block that the loop's header takes its first values from.
    preheader: Block,
    entrance: &'a Entrance,
    known: FxHashMap<TermId, Value>,
    /// Cells as loaded, not frozen.
    pub loaded: FxHashMap<TermId, Value>,
}

impl<'a> Evaluator<'a> {
    /// Starts writing above the entrance, and returns the block that holds its jump from now on.
    pub fn at(
        writer: &'a Writer,
        snapshot: &'a Snapshot<'a>,
        terms: &'a Terms,
        entrance: &'a Entrance,
    ) -> Result<(Self, Block)> {
        let preheader = writer.open_before(entrance.jump)?;
        let evaluator = Evaluator {
            entrance,
            writer,
            snapshot,
            terms,
            preheader,
            known: FxHashMap::default(),
            loaded: FxHashMap::default(),
        };
        Ok((evaluator, preheader))
    }

    /// Reads a cell. The caller vouches that this is allowed here.
    pub fn load_cell(&mut self, cell: TermId, ty: BasicTypeEnum<'static>) -> Result<()> {
        let Term::Cell(address) = *self.terms.get(cell) else { bail!("only a cell can be loaded") };
        if !self.loaded.contains_key(&cell) {
            let address = self.value(address)?.into_pointer_value();
            self.loaded.insert(cell, self.writer.load(ty, address)?);
        }
        Ok(())
    }

    pub fn llvm_type(&self, id: TermId) -> Result<BasicTypeEnum<'static>> {
        Ok(match self.terms.ty(id) {
            Type::Pointer => self.writer.context.ptr_type(Default::default()).into(),
            _ => self.int_type(id)?.into(),
        })
    }

    fn int_type(&self, id: TermId) -> Result<IntType<'static>> {
        let bits = u32::from(self.terms.bits(id)).try_into()?;
        self.writer.context.custom_width_int_type(bits).map_err(anyhow::Error::msg)
    }

    pub fn int(&mut self, id: TermId) -> Result<Int> {
        Ok(self.value(id)?.into_int_value())
    }

    pub fn value(&mut self, id: TermId) -> Result<Value> {
        if let Some(&known) = self.known.get(&id) {
            return Ok(known);
        }
        let (writer, builder) = (self.writer, &self.writer.builder);
        let value = match *self.terms.get(id) {
            Term::Sum(constant, ref parts) => self.sum(id, constant, parts)?,
            Term::Outside(value) => writer.freeze(self.snapshot.value(value)),
            Term::Entering(phi) => {
                let phi = PhiValue::try_from(self.snapshot.instruction(phi)).ok().context("not a phi")?;
                writer.freeze(
                    phi.get_incomings()
                        .find(|incoming| incoming.1 == self.preheader)
                        .context("a phi has no first value")?
                        .0,
                )
            }
            Term::First(value) => {
                let (value, preheader) = (self.snapshot.raw(value), self.preheader.as_mut_ptr());
                // SAFETY: the builder is placed, the preheader jumps to the value's block, and a copy
                // has its original's type.
                writer.freeze(unsafe {
                    Value::new(shim::paa_first_value(builder.as_mut_ptr(), value, preheader))
                })
            }
            Term::Previous(access) => {
                let variable = self.entrance.remembered.iter().find(|own| own.0 == access);
                writer.freeze(builder.build_load(
                    self.llvm_type(id)?,
                    variable.context("an access is not remembered")?.1,
                    "",
                )?)
            }
            Term::Cell(_) => {
                writer.freeze(*self.loaded.get(&id).context("a cell is used before the guard may read it")?)
            }
            Term::Binary(op, a, b) => self.binary(op, a, b)?,
            Term::Cast(Cast::PtrToInt, a) => {
                builder.build_ptr_to_int(self.value(a)?.into_pointer_value(), self.int_type(id)?, "")?.into()
            }
            Term::Cast(cast, a) => builder
                .build_int_cast_sign_flag(self.int(a)?, self.int_type(id)?, cast == Cast::SExt, "")?
                .into(),
            Term::Compare(predicate, a, b) => {
                builder.build_int_compare(comparison(predicate), self.int(a)?, self.int(b)?, "")?.into()
            }
            Term::Select(condition, a, b) => {
                builder.build_select(self.int(condition)?, self.value(a)?, self.value(b)?, "")?
            }
            Term::Merge(..) | Term::Recurrence(_) | Term::Opaque(_) => {
                bail!("a guard uses a value that varies")
            }
        };
        self.known.insert(id, value);
        Ok(value)
    }

    fn sum(&mut self, id: TermId, constant: i64, parts: &[(TermId, i64)]) -> Result<Value> {
        let (builder, ty) = (&self.writer.builder, self.int_type(id)?);
        let number = |value: i64| ty.const_int(value as u64 & (u64::MAX >> (64 - ty.get_bit_width())), false);
        let (mut base, mut total) = (None, None);
        for &(part, factor) in parts {
            total = Some(match (self.value(part)?, total) {
                (Value::PointerValue(pointer), _) => {
                    base = Some(pointer);
                    continue;
                }
                (part, None) => builder.build_int_mul(part.into_int_value(), number(factor), "")?,
                (part, Some(total)) => builder.build_int_add(
                    total,
                    builder.build_int_mul(part.into_int_value(), number(factor), "")?,
                    "",
                )?,
            });
        }
        let total =
            total.map_or(Ok(number(constant)), |total| builder.build_int_add(total, number(constant), ""))?;
        Ok(match base {
            Some(base) => self.writer.offset(base, total)?.into(),
            None => total.into(),
        })
    }

    fn binary(&mut self, op: Binary, a: TermId, b: TermId) -> Result<Value> {
        let (builder, a, b) = (&self.writer.builder, self.int(a)?, self.int(b)?);
        let pick = |predicate| {
            builder
                .build_select(builder.build_int_compare(predicate, a, b, "")?, a, b, "")
                .map(Value::into_int_value)
        };
        let result = match op {
            Binary::Add => builder.build_int_add(a, b, ""),
            Binary::Sub => builder.build_int_sub(a, b, ""),
            Binary::Mul => builder.build_int_mul(a, b, ""),
            Binary::Shl => builder.build_left_shift(a, b, ""),
            Binary::LShr | Binary::AShr => builder.build_right_shift(a, b, op == Binary::AShr, ""),
            Binary::And => builder.build_and(a, b, ""),
            Binary::Or => builder.build_or(a, b, ""),
            Binary::Xor => builder.build_xor(a, b, ""),
            Binary::UDiv => builder.build_int_unsigned_div(a, b, ""),
            Binary::SDiv => builder.build_int_signed_div(a, b, ""),
            Binary::URem => builder.build_int_unsigned_rem(a, b, ""),
            Binary::SRem => builder.build_int_signed_rem(a, b, ""),
            Binary::UMin => pick(IntPredicate::ULT),
            Binary::UMax => pick(IntPredicate::UGT),
            Binary::SMin => pick(IntPredicate::SLT),
            Binary::SMax => pick(IntPredicate::SGT),
        }?;
        // Shifting by the width or more gives poison.
        Ok(if matches!(op, Binary::Shl | Binary::LShr | Binary::AShr) {
            self.writer.freeze(result.into())
        } else {
            result.into()
        })
    }
}

fn comparison(predicate: Predicate) -> IntPredicate {
    match predicate {
        Predicate::Equal => IntPredicate::EQ,
        Predicate::NotEqual => IntPredicate::NE,
        Predicate::Less { signed: true } => IntPredicate::SLT,
        Predicate::Less { signed: false } => IntPredicate::ULT,
        Predicate::LessOrEqual { signed: true } => IntPredicate::SLE,
        Predicate::LessOrEqual { signed: false } => IntPredicate::ULE,
    }
}
