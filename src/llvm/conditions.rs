//! Turns a version's conditions into the instructions of its guard.

use super::emit::{Evaluator, Int};
use super::host::Block;
use super::snapshot::Snapshot;
use crate::analysis::term::TermId;
use crate::analysis::{Condition, Version};
use anyhow::{Context as _, Result};
use inkwell::types::BasicTypeEnum;

pub struct Guard<'a> {
    pub snapshot: &'a Snapshot<'a>,
    pub version: &'a Version,
    /// Where it leaves for, if it may not read its next cell.
    pub failed: Block,
    pub weights: [u64; 2],
}

/// The values of a guard's last tests.
pub struct Tested {
    /// Whether all but the pairs hold.
    pub needs: Int,
    /// For each pair.
    pub misses: Vec<Int>,
    pub passed: Int,
}

impl Guard<'_> {
    /// Writes the reads, each behind a branch on the conditions before it.
    pub fn read_cells(&self, evaluator: &mut Evaluator) -> Result<()> {
        let mut untested = Vec::new();
        for condition in self.version.stages().0 {
            untested.extend(condition.test());
            let &Condition::Readable(cell) = condition else { continue };
            if !untested.is_empty() {
                let holds = all(evaluator, untested.drain(..))?;
                evaluator.writer.go_on_if(holds, self.failed, self.weights)?;
            }
            evaluator.load_cell(cell, self.type_of(cell)?)?;
        }
        Ok(())
    }

    /// Writes the rest, with no branch.
    pub fn last_tests(&self, evaluator: &mut Evaluator) -> Result<Tested> {
        let others = self.version.stages().1.iter().filter(|own| !matches!(own, Condition::Apart(_)));
        let needs = all(evaluator, others.filter_map(Condition::test))?;
        let misses: Vec<Int> =
            self.version.pairs().map(|pair| evaluator.int(pair.misses)).collect::<Result<_>>()?;
        let passed =
            misses.iter().try_fold(needs, |all, &one| evaluator.writer.builder.build_and(all, one, ""))?;
        Ok(Tested { needs, misses, passed })
    }

    fn type_of(&self, contents: TermId) -> Result<BasicTypeEnum<'static>> {
        let cell = self.version.cells().find(|cell| cell.contents == contents).context("no such cell")?;
        let access = &self.snapshot.function.values[cell.accesses[0]];
        let moved = if access.effect.is_store() { access.operands[1] } else { cell.accesses[0] };
        Ok(self.snapshot.value(moved).get_type())
    }
}

fn all(evaluator: &mut Evaluator, mut tests: impl Iterator<Item = TermId>) -> Result<Int> {
    let writer = evaluator.writer;
    let yes = writer.context.bool_type().const_all_ones();
    tests.try_fold(yes, |all, one| Ok(writer.builder.build_and(evaluator.int(one)?, all, "")?))
}
