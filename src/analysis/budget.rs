//! Limits the work spent on one function. It counts steps, not time, so that builds are reproducible.
//!
//! A step is about one term looked up, or one instruction or edge visited. Once the budget is spent,
//! every question gets its most cautious answer at once.

use crate::ir::Function;
use std::cell::Cell;
use std::rc::Rc;

const STEPS_PER_FUNCTION: usize = 1_000_000;
const STEPS_PER_INSTRUCTION: usize = 200;
/// One question to LLVM's alias analysis.
pub const ALIAS_QUERY: usize = 4;

/// Its clones draw on the same steps.
#[derive(Clone, Debug)]
pub struct Budget(Rc<Cell<usize>>);

impl Budget {
    pub fn of(function: &Function) -> Self {
        Budget(Rc::new(Cell::new(STEPS_PER_FUNCTION + STEPS_PER_INSTRUCTION * function.instructions().len())))
    }

    pub fn spend(&self, steps: usize) {
        self.0.set(self.0.get().saturating_sub(steps));
    }

    pub fn is_spent(&self) -> bool {
        self.0.get() == 0
    }
}

impl Default for Budget {
    /// No limit.
    fn default() -> Self {
        Budget(Rc::new(Cell::new(usize::MAX)))
    }
}
