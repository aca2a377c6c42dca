//! A read-only copy of one LLVM function, as plain data.
//!
//! Analysis, graphs and hashing work on this copy, so they cannot change the IR and need no LLVM.

mod frequencies;
mod identity;
mod ids;
pub(crate) mod machine;

pub use frequencies::{Frequencies, IterationLimit, IterationLimits};
pub use identity::{FunctionId, instruction_tokens};
pub use ids::{BlockId, Instructions, LoopId, ValueId};

pub use cranelift_entity::EntityRef;
use cranelift_entity::{PrimaryMap, SecondaryMap};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

#[derive(Debug, Default)]
pub struct Function {
    pub name: String,
    pub values: PrimaryMap<ValueId, Value>,
    /// The entry block comes first.
    pub blocks: PrimaryMap<BlockId, Block>,
    /// Every loop comes after the loop that contains it.
    pub loops: PrimaryMap<LoopId, Loop>,
}

#[derive(Debug)]
pub struct Value {
    pub op: Op,
    /// LLVM's opcode in its stable C numbering, or 0 for what is not an instruction.
    pub opcode: u8,
    pub ty: Type,
    pub effect: Effect,
    pub operands: SmallVec<[ValueId; 3]>,
    pub block: Option<BlockId>,
}

#[derive(Debug, Default)]
pub struct Block {
    pub instructions: Instructions,
    /// For a conditional branch: the target when true, then the target when false.
    pub successors: SmallVec<[BlockId; 2]>,
    pub predecessors: SmallVec<[BlockId; 2]>,
    /// In a loop, the successor that `__builtin_expect`, `cold` or branch counts call unlikely.
    pub unlikely: Option<BlockId>,
    pub innermost_loop: Option<LoopId>,
    /// The position in a reverse post-order; `None` if unreachable.
    pub rank: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Edge {
    pub from: BlockId,
    pub to: BlockId,
}

#[derive(Debug)]
pub struct Loop {
    pub header: BlockId,
    pub parent: Option<LoopId>,
    /// Includes the blocks of inner loops.
    pub blocks: Vec<BlockId>,
    /// Whether the language rules out running for ever without a side effect.
    pub must_progress: bool,
    pub pragma: Option<Pragma>,
}

/// A transformation that the source asks for. LLVM warns about each loop where it then fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pragma {
    Unroll,
    /// Also distribution and jamming. It lets LLVM reorder floating-point sums.
    Vectorise,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    /// At most 64 bits.
    Int(u8),
    Pointer,
    Float {
        bytes: u8,
    },
    /// Vectors, aggregates, wide integers and the rest, numbered within their function.
    Other(u32),
}

#[derive(Debug)]
pub enum Op {
    Argument(usize),
    Global {
        constant: bool,
    },
    /// Sign-extended from its own width.
    Int(i64),
    /// Null, floating-point and other constants with one definite value.
    Constant,
    Undefined,
    Binary(Binary),
    Cast(Cast),
    Compare(Predicate),
    Select,
    /// The block that each operand arrives from.
    Phi(Vec<BlockId>),
    /// `operands[0] + offset + Σ scales[i] * operands[i + 1]`, in bytes.
    Address {
        offset: i64,
        scales: Vec<i64>,
        inbounds: bool,
    },
    Alloca {
        bytes: u64,
    },
    /// The operands are the arguments. An indirect call has an empty name.
    Call(String),
    /// A two-way branch on `operands[0]`.
    Branch,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Shl,
    LShr,
    AShr,
    And,
    Or,
    Xor,
    UDiv,
    SDiv,
    URem,
    SRem,
    UMin,
    UMax,
    SMin,
    SMax,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cast {
    ZExt,
    SExt,
    Trunc,
    PtrToInt,
}

/// Greater-than comparisons are stored with their operands swapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Predicate {
    Equal,
    NotEqual,
    Less { signed: bool },
    LessOrEqual { signed: bool },
}

/// What an instruction does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    None,
    /// A plain load from `operands[0]`.
    Load {
        bytes: u64,
    },
    /// A plain store of `operands[1]` to `operands[0]`.
    Store {
        bytes: u64,
    },
    /// `memset(operands[0], _, operands[2])`.
    Fill,
    /// `memcpy` or `memmove(operands[0], operands[1], operands[2])`.
    Copy,
    /// The start or end of the life of the local variable `operands[0]`.
    Lifetime,
    /// A call that always returns, neither frees nor synchronises, and touches memory that only alias
    /// analysis can describe.
    Unbounded,
    /// Nothing may be moved across it.
    Barrier(Barrier),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Barrier {
    /// It may throw, exit, free memory or synchronise.
    Call,
    VolatileOrAtomic,
    /// Inline assembly, exception handling, dynamic stack allocation and the like.
    Unusual,
}

/// What the compiler can prove about memory. Every answer is a certainty or a "may".
pub trait AliasFacts {
    /// How `instruction`, in any iteration, may touch what the load or store `access` touches.
    fn may_touch(&self, instruction: ValueId, access: ValueId) -> Touch;
    /// Whether `instruction` may write the same bytes as `store`, in any iteration. Types do not
    /// count here: a store may give allocated memory a new one.
    fn may_overwrite(&self, instruction: ValueId, store: ValueId) -> bool;
    /// Whether `store` may write what `load`, later in the same block, reads.
    fn may_feed(&self, store: ValueId, load: ValueId) -> bool;
    /// How many bytes the object at `pointer` is declared to have. They may since be freed or protected.
    fn readable_bytes(&self, pointer: ValueId) -> u64;
    /// Whether the program may never make the access, although its block runs.
    fn may_be_skipped(&self, access: ValueId) -> bool;
    /// The nearest writes that `instruction` may depend on.
    fn memory_dependences(&self, instruction: ValueId) -> Vec<ValueId>;
}

/// What the function's text calls its values and blocks.
pub trait Names {
    fn value_name(&self, value: ValueId) -> String;
    fn block_name(&self, block: BlockId) -> String;
}

/// LLVM's own answer to an alias query, in its own order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Conventional {
    No,
    May,
    Partial,
    Must,
}

impl Conventional {
    pub const ALL: [Conventional; 4] = [Self::No, Self::May, Self::Partial, Self::Must];
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Touch {
    pub reads: bool,
    pub writes: bool,
}

impl Type {
    /// The width that arithmetic on this type wraps at.
    pub fn bits(self) -> Option<u8> {
        match self {
            Type::Int(bits) => Some(bits),
            Type::Pointer => Some(64),
            _ => None,
        }
    }
}

impl Effect {
    /// The size of a plain load or store.
    pub fn access_bytes(self) -> Option<u64> {
        match self {
            Effect::Load { bytes } | Effect::Store { bytes } => Some(bytes),
            _ => None,
        }
    }

    pub fn is_load(self) -> bool {
        matches!(self, Effect::Load { .. })
    }

    pub fn is_store(self) -> bool {
        matches!(self, Effect::Store { .. })
    }
}

impl Value {
    /// Whether it is a `__builtin_constant_p` that is still open, and so about to become false.
    pub fn asks_if_constant(&self) -> bool {
        matches!(&self.op, Op::Call(name) if name.starts_with("llvm.is.constant."))
    }

    pub fn is_freeze(&self) -> bool {
        const FREEZE: u8 = 68;
        self.opcode == FREEZE
    }

    /// Whether it usually costs no machine instruction of its own.
    pub fn is_free(&self) -> bool {
        matches!(self.op, Op::Phi(_) | Op::Address { .. } | Op::Cast(_))
    }
}

impl Function {
    pub fn instructions(&self) -> Instructions {
        let through = |(last, _)| Instructions::through(ValueId::new(0), self.last_instruction(last));
        self.blocks.last().map(through).unwrap_or_default()
    }

    /// Fills in each block's `rank`, once the edges are there.
    pub fn rank_blocks(&mut self) {
        let mut seen = SecondaryMap::<BlockId, bool>::new();
        let (mut path, mut finished) = (vec![(BlockId::new(0), 0)], Vec::new());
        while let Some((block, tried)) = path.pop() {
            seen[block] = true;
            match self.blocks[block].successors.get(tried) {
                Some(&next) => {
                    path.extend([(block, tried + 1)].into_iter().chain((!seen[next]).then_some((next, 0))))
                }
                None => finished.push(block),
            }
        }
        for (rank, block) in finished.into_iter().rev().enumerate() {
            self.blocks[block].rank = Some(rank);
        }
    }

    pub fn last_instruction(&self, block: BlockId) -> ValueId {
        self.blocks[block].instructions.clone().next_back().expect("a block has a terminator")
    }

    pub fn terminator(&self, block: BlockId) -> &Value {
        &self.values[self.last_instruction(block)]
    }

    /// The condition of a two-way branch, and the value with which it takes the edge.
    pub fn condition_of(&self, edge: Edge) -> Option<(ValueId, bool)> {
        let branch = self.terminator(edge.from);
        match (&branch.op, &self.blocks[edge.from].successors[..]) {
            (Op::Branch, &[yes, no]) if yes != no => Some((branch.operands[0], edge.to == yes)),
            _ => None,
        }
    }

    /// The other way out of a two-way branch.
    pub fn opposite(&self, edge: Edge) -> Option<Edge> {
        let (_, when) = self.condition_of(edge)?;
        Some(Edge { to: self.blocks[edge.from].successors[usize::from(when)], ..edge })
    }

    /// The loops around `block`, innermost first.
    pub fn loops_around(&self, block: BlockId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.blocks[block].innermost_loop, |&inner| self.loops[inner].parent)
    }

    pub fn loop_contains(&self, outer: LoopId, block: BlockId) -> bool {
        self.loops_around(block).any(|found| found == outer)
    }

    pub fn is_under_vector_pragma(&self, block: BlockId) -> bool {
        self.loops_around(block).any(|around| self.loops[around].pragma == Some(Pragma::Vectorise))
    }

    pub fn has_pragma(&self) -> bool {
        self.loops.values().any(|each| each.pragma.is_some())
    }

    pub fn defined_in_loop(&self, outer: LoopId, value: ValueId) -> bool {
        self.values[value].block.is_some_and(|block| self.loop_contains(outer, block))
    }

    pub fn loop_headed_by(&self, block: BlockId) -> Option<LoopId> {
        self.blocks[block].innermost_loop.filter(|&found| self.loops[found].header == block)
    }

    pub fn inner_loops(&self, outer: LoopId) -> Vec<LoopId> {
        let headed = self.loops[outer].blocks.iter().filter_map(|&block| self.loop_headed_by(block));
        headed.filter(|&inner| self.loops[inner].parent == Some(outer)).collect()
    }

    pub fn loop_instructions(&self, outer: LoopId) -> impl Iterator<Item = ValueId> {
        self.loops[outer].blocks.iter().flat_map(|&block| self.blocks[block].instructions.clone())
    }

    pub fn block_of(&self, instruction: ValueId) -> BlockId {
        self.values[instruction].block.expect("an instruction lies in a block")
    }

    /// The type that a plain load or store moves.
    pub fn accessed_type(&self, access: ValueId) -> Type {
        let value = &self.values[access];
        if value.effect.is_store() { self.values[value.operands[1]].ty } else { value.ty }
    }

    /// Splits a pointer into a base and the constant offset from it.
    pub fn base_and_offset(&self, mut pointer: ValueId) -> (ValueId, i64) {
        let mut total = 0i64;
        while let Op::Address { offset, scales, .. } = &self.values[pointer].op
            && scales.is_empty()
        {
            total = total.wrapping_add(*offset);
            pointer = self.values[pointer].operands[0];
        }
        (pointer, total)
    }
}
