//! A loop over one narrow counter, which can be both run and handed to the analysis.

use crate::ir::machine::{self, truncated};
use crate::ir::{
    Binary, Block, BlockId, Cast, Effect, EntityRef, Function, Instructions, Loop, LoopId, Op, Predicate,
    Type, Value, ValueId,
};

/// `counter = start; loop { use(watched); if test != stays_when { break } counter = next }`
#[derive(Debug)]
pub struct Subject {
    pub next: Expression,
    pub test: Expression,
    pub stays_when: bool,
    pub watched: Expression,
}

#[derive(Clone, Copy, Debug)]
pub struct Inputs {
    pub start: u64,
    pub given: u64,
}

#[derive(Clone, Debug)]
pub enum Expression {
    /// This and `Given` have the width of `Subject::next`.
    Counter(u8),
    Given(u8),
    /// A value and its width.
    Int(i64, u8),
    Computed(Binary, Box<[Expression; 2]>),
    Resized(Cast, u8, Box<[Expression; 1]>),
    Compared(Predicate, Box<[Expression; 2]>),
    Select(Box<[Expression; 3]>),
}

use Expression::*;

impl Expression {
    pub fn binary(self, operation: Binary, other: Expression) -> Self {
        Computed(operation, Box::new([self, other]))
    }

    pub fn compare(self, predicate: Predicate, other: Expression) -> Self {
        Compared(predicate, Box::new([self, other]))
    }

    pub fn widened(self, extension: Option<Cast>) -> Self {
        match extension {
            Some(kind) => Resized(kind, 32, Box::new([self])),
            None => self,
        }
    }

    pub fn narrowed(self) -> Self {
        Resized(Cast::Trunc, 7, Box::new([self]))
    }

    pub fn bits(&self) -> u8 {
        match self {
            Counter(bits) | Given(bits) | Int(_, bits) | Resized(_, bits, _) => *bits,
            Compared(..) => 1,
            Computed(..) | Select(_) => self.operands()[1].bits(),
        }
    }

    fn operands(&self) -> &[Expression] {
        match self {
            Counter(_) | Given(_) | Int(..) => &[],
            Computed(_, operands) | Compared(_, operands) => &operands[..],
            Resized(_, _, operands) => &operands[..],
            Select(operands) => &operands[..],
        }
    }

    fn instructions(&self) -> usize {
        usize::from(!self.operands().is_empty())
            + self.operands().iter().map(Self::instructions).sum::<usize>()
    }

    fn value(&self, counter: u64, given: u64) -> Option<u64> {
        let operand = |index: usize| self.operands()[index].value(counter, given);
        let from = || self.operands()[0].bits();
        match *self {
            Counter(_) => Some(counter),
            Given(_) => Some(given),
            Int(value, bits) => Some(truncated(value as u64, bits)),
            Computed(operation, _) => machine::binary(operation, operand(0)?, operand(1)?, from()),
            Resized(kind, bits, _) => Some(machine::cast(kind, operand(0)?, from(), bits)),
            Compared(predicate, _) => Some(machine::compare(predicate, operand(0)?, operand(1)?, from())),
            Select(_) => operand(if operand(0)? != 0 { 1 } else { 2 }),
        }
    }
}

/// What an iteration does with one value of the counter.
struct Step {
    /// `None` if it is the last.
    next: Option<u64>,
    /// `None` if it is undefined.
    watched: Option<u64>,
}

pub struct Run<'s> {
    pub inputs: Inputs,
    steps: &'s [Step],
}

impl Run<'_> {
    /// A run with more iterations than the counter has values is endless, and is cut short.
    fn iterations(&self) -> impl Iterator<Item = &Step> {
        let step = |counter: u64| &self.steps[counter as usize];
        std::iter::successors(Some(step(self.inputs.start)), move |last| last.next.map(step))
            .take(self.steps.len() + 1)
    }

    /// The back edges taken, if it ends.
    pub fn repeats(&self) -> Option<u64> {
        let count = self.iterations().count();
        (count <= self.steps.len()).then_some(count as u64 - 1)
    }

    pub fn watched(&self) -> impl Iterator<Item = u64> {
        self.iterations().filter_map(|step| step.watched)
    }
}

impl Subject {
    /// Runs it on every pair of bytes, sign-extended to the counter's width.
    pub fn for_each_run(&self, mut visit: impl FnMut(Run)) {
        let bits = self.next.bits();
        let bytes = || (0..256).map(|byte| machine::cast(Cast::SExt, byte, 8, bits));
        for given in bytes() {
            let step = |counter| {
                let value = |expression: &Expression| expression.value(counter, given);
                let stays = value(&self.test) == Some(self.stays_when.into());
                Step { next: stays.then(|| value(&self.next).unwrap()), watched: value(&self.watched) }
            };
            let steps: Vec<Step> = (0..1 << bits).map(step).collect();
            bytes().for_each(|start| visit(Run { inputs: Inputs { start, given }, steps: &steps }));
        }
    }

    /// The first value that is not an instruction. Besides the expressions' there are a jump, the
    /// counter's phi, a branch and a return.
    pub fn start_id(&self) -> ValueId {
        ValueId::new(4 + self.next.instructions() + self.test.instructions() + self.watched.instructions())
    }

    /// The loop between an entry and an exit, and the watched value in it.
    pub fn function(&self) -> (Function, ValueId) {
        let ty = Type::Int(self.next.bits());
        let [entry, body, exit] = [0, 1, 2].map(BlockId::new);
        let arguments = [0, 1].map(|index| value(Op::Argument(index), ty, &[], None));
        let mut lowering =
            Lowering { function: Function::default(), start: self.start_id(), others: arguments.into() };
        let jump = lowering.push(Op::Other, Type::Void, &[], entry);
        let counter = lowering.push(Op::Phi(vec![entry, body]), ty, &[lowering.start], body);
        let [next, test, watched] =
            [&self.next, &self.test, &self.watched].map(|each| lowering.lower(each, counter));
        let branch = lowering.push(Op::Branch, Type::Void, &[test], body);
        let end = lowering.push(Op::Other, Type::Void, &[], exit);

        let Lowering { mut function, others, .. } = lowering;
        function.values[counter].operands.push(next);
        for other in others {
            function.values.push(other);
        }
        let mut add_block = |first, last, predecessors: &[BlockId], successors: &[BlockId]| {
            function.blocks.push(Block {
                instructions: Instructions::through(first, last),
                predecessors: predecessors.into(),
                successors: successors.into(),
                ..Block::default()
            })
        };
        add_block(jump, jump, &[], &[body]);
        add_block(
            counter,
            branch,
            &[entry, body],
            &if self.stays_when { [body, exit] } else { [exit, body] },
        );
        add_block(end, end, &[body], &[]);
        function.blocks[body].innermost_loop = Some(LoopId::new(0));
        function.loops.push(Loop {
            header: body,
            parent: None,
            blocks: vec![body],
            must_progress: false,
            pragma: None,
        });
        function.rank_blocks();
        (function, watched)
    }
}

fn value(op: Op, ty: Type, operands: &[ValueId], block: Option<BlockId>) -> Value {
    Value { op, opcode: 0, ty, effect: Effect::None, operands: operands.into(), block }
}

struct Lowering {
    function: Function,
    start: ValueId,
    /// The arguments and constants, which are numbered from `start`.
    others: Vec<Value>,
}

impl Lowering {
    fn push(&mut self, op: Op, ty: Type, operands: &[ValueId], block: BlockId) -> ValueId {
        self.function.values.push(value(op, ty, operands, Some(block)))
    }

    fn lower(&mut self, expression: &Expression, counter: ValueId) -> ValueId {
        let ty = Type::Int(expression.bits());
        let op = match *expression {
            Counter(_) => return counter,
            Given(_) => return self.start.following(),
            Int(constant, _) => {
                self.others.push(value(Op::Int(constant), ty, &[], None));
                return ValueId::new(self.start.index() + self.others.len() - 1);
            }
            Computed(operation, _) => Op::Binary(operation),
            Resized(kind, ..) => Op::Cast(kind),
            Compared(predicate, _) => Op::Compare(predicate),
            Select(_) => Op::Select,
        };
        let operands: Vec<ValueId> =
            expression.operands().iter().map(|each| self.lower(each, counter)).collect();
        self.push(op, ty, &operands, self.function.block_of(counter))
    }
}
