//! Keeps a cell that the copy stores to in a register.

use crate::analysis::{Cell, Keeping};
use crate::llvm::emit::{Value, Writer};
use crate::llvm::host::{Block, Instruction, replace, terminator};
use crate::llvm::snapshot::Snapshot;
use anyhow::{Context as _, Result};
use inkwell::IntPredicate;
use inkwell::types::{BasicTypeEnum, IntType};
use inkwell::values::{InstructionOpcode, PointerValue};

/// A cell that lives in a variable while the copy runs. SROA then puts the variable in a register.
pub struct Shadow {
    address: PointerValue<'static>,
    ty: BasicTypeEnum<'static>,
    contents: PointerValue<'static>,
    keeping: Keeping,
    /// Not zero once it has been stored to, so that no store is invented. Only for promoted cells that may not be.
    dirty: Option<(PointerValue<'static>, IntType<'static>)>,
}

impl Shadow {
    pub fn new(
        writer: &Writer,
        snapshot: &Snapshot,
        preheader: Block,
        (address, initial): (PointerValue<'static>, Value),
        dirty_type: IntType<'static>,
        cell: &Cell,
    ) -> Result<Self> {
        let ty = initial.get_type();
        let contents = writer.variable(snapshot, ty)?;
        let dirty_type = (cell.keeping == Keeping::Promoted && !cell.is_surely_stored).then_some(dirty_type);
        let dirty =
            dirty_type.map(|flag| writer.variable(snapshot, flag.into())).transpose()?.zip(dirty_type);
        writer.builder.position_before(&terminator(preheader)?);
        writer.builder.build_store(contents, initial)?;
        if let Some((variable, flag)) = dirty {
            writer.builder.build_store(variable, flag.const_zero())?;
        }
        Ok(Shadow { address, ty, contents, keeping: cell.keeping, dirty })
    }

    pub fn redirect(&self, writer: &Writer, access: Instruction) -> Result<()> {
        writer.builder.position_before(&access);
        if access.get_opcode() == InstructionOpcode::Load {
            replace(access, writer.builder.build_load(self.ty, self.contents, "")?);
            return Ok(());
        }
        let builder = &writer.builder;
        let stored =
            access.get_operand(0).and_then(|stored| stored.value()).context("a store has no value")?;
        builder.build_store(self.contents, stored)?;
        if let Some((variable, ty)) = self.dirty {
            let mut dirty = ty.const_int(1, false);
            if ty.get_bit_width() > 1 {
                dirty = builder.build_int_nuw_add(
                    builder.build_load(ty, variable, "")?.into_int_value(),
                    dirty,
                    "",
                )?;
            }
            builder.build_store(variable, dirty)?;
        }
        if self.keeping == Keeping::Promoted {
            access.erase_from_basic_block();
        }
        Ok(())
    }
}

/// Stores the promoted cells on one way out of the copy.
pub fn write_back(writer: &Writer, exit: Instruction, shadows: &[Shadow]) -> Result<()> {
    let builder = &writer.builder;
    for shadow in shadows.iter().filter(|shadow| shadow.keeping == Keeping::Promoted) {
        let done = writer.open_before(exit)?;
        if let Some((variable, ty)) = shadow.dirty {
            let (dirty, store) =
                (builder.build_load(ty, variable, "")?.into_int_value(), writer.new_block()?);
            let dirty = builder.build_int_compare(IntPredicate::NE, dirty, ty.const_zero(), "")?;
            builder.build_conditional_branch(dirty, store, done)?;
            builder.position_at_end(store);
        }
        let contents = builder.build_load(shadow.ty, shadow.contents, "")?;
        builder.build_store(shadow.address, contents)?.set_alignment(1)?;
        builder.build_unconditional_branch(done)?;
    }
    Ok(())
}
