//! Liveness, and from it one interference graph for each bank.

use super::loops;
use super::parse::{Block, Function, Instruction, Register};
use super::registers::{Bank, FRAME_POINTER, Set};
use crate::research::regalloc::graph::{Graph, MAX_EDGES, MAX_VERTICES};
use anyhow::{Result, ensure};
use std::collections::{BTreeMap, BTreeSet};

/// How much more an access costs for each loop around it.
const LOOP_WEIGHT: f64 = 10.0;

pub struct Interference {
    pub bank: Bank,
    /// The virtual register of each vertex.
    pub values: Vec<u32>,
    pub graph: Graph,
    /// The registers that each vertex can have, given its class, the calls that it outlives, and the
    /// fixed registers that are in use while it lives.
    pub allowed: Vec<Set>,
    pub available: Set,
}

type Live = BTreeSet<Register>;

/// One for each bank that the function has virtual registers in.
pub fn interference(function: &Function) -> Result<Vec<Interference>> {
    let mut values: BTreeMap<Bank, BTreeSet<u32>> = BTreeMap::new();
    for operand in
        function.blocks.values().flat_map(|block| &block.instructions).flat_map(|own| &own.operands)
    {
        if let Register::Virtual(value) = operand.register
            && let Some(&(bank, _)) = function.classes.get(&value)
        {
            values.entry(bank).or_default().insert(value);
        }
    }
    ensure!(
        values.values().all(|own| own.len() <= MAX_VERTICES),
        "its values exceed the limit of {MAX_VERTICES}"
    );
    let (live_in, depths) = (liveness(function), loops::depths(function));
    let of_bank = |(bank, values): (Bank, BTreeSet<u32>)| {
        let mut builder = Builder::new(function, bank, values.into_iter().collect());
        for (number, block) in &function.blocks {
            let mut live = live_out(block, &live_in);
            for instruction in block.instructions.iter().rev() {
                builder.visit(instruction, &live, LOOP_WEIGHT.powi(depths.get(number).copied().unwrap_or(0)));
                step_back(instruction, &mut live);
                ensure!(builder.edges.len() <= MAX_EDGES, "its edges exceed the limit of {MAX_EDGES}");
            }
        }
        Ok(builder.finish(function))
    };
    values.into_iter().map(of_bank).collect()
}

fn step_back(instruction: &Instruction, live: &mut Live) {
    for operand in instruction.operands.iter().filter(|operand| operand.writes) {
        live.remove(&operand.register);
    }
    live.extend(instruction.operands.iter().filter(|operand| operand.reads).map(|operand| operand.register));
}

/// A value may share the fixed register that it is copied to or from. LLVM allows no such sharing
/// between two values.
fn is_fixed_copy(instruction: &Instruction, source: Register) -> bool {
    instruction.opcode == "COPY"
        && instruction.operands.get(1).is_some_and(|own| own.register == source)
        && instruction.operands.iter().any(|own| matches!(own.register, Register::Physical(_)))
}

fn live_out(block: &Block, live_in: &BTreeMap<u32, Live>) -> Live {
    block.successors.iter().filter_map(|next| live_in.get(next)).flatten().copied().collect()
}

/// What is live on entry to each block. LLVM lists the fixed registers itself.
fn liveness(function: &Function) -> BTreeMap<u32, Live> {
    let mut live_in: BTreeMap<u32, Live> = BTreeMap::new();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (&number, block) in function.blocks.iter().rev() {
            let mut live = live_out(block, &live_in);
            block.instructions.iter().rev().for_each(|instruction| step_back(instruction, &mut live));
            live.retain(|register| matches!(register, Register::Virtual(_)));
            // A landing pad gets its registers from the unwinder, not from the block before it.
            live.extend(
                block.live_in.iter().filter(|_| !block.is_landing_pad).copied().map(Register::Physical),
            );
            let size = live.len();
            changed |= live_in.insert(number, live).is_none_or(|before| before.len() != size);
        }
    }
    live_in
}

struct Builder {
    bank: Bank,
    values: Vec<u32>,
    edges: rustc_hash::FxHashSet<(usize, usize)>,
    allowed: Vec<Set>,
    costs: Vec<f64>,
}

impl Builder {
    fn new(function: &Function, bank: Bank, values: Vec<u32>) -> Self {
        let allowed = values.iter().map(|value| function.classes[value].1).collect();
        Builder { bank, edges: Default::default(), allowed, costs: vec![0.0; values.len()], values }
    }

    fn vertex(&self, register: Register) -> Option<usize> {
        let Register::Virtual(value) = register else { return None };
        self.values.binary_search(&value).ok()
    }

    fn separate(&mut self, a: Register, b: Register) {
        match ([a, b].map(|register| self.vertex(register)), [a, b]) {
            ([Some(a), Some(b)], _) if a != b => drop(self.edges.insert((a.min(b), a.max(b)))),
            ([Some(vertex), None], [_, Register::Physical(fixed)])
            | ([None, Some(vertex)], [Register::Physical(fixed), _])
                if fixed.bank == self.bank =>
            {
                self.allowed[vertex] &= !(1 << fixed.number)
            }
            _ => {}
        }
    }

    /// A result interferes with all that is `live` after its instruction, even if it is never used.
    fn visit(&mut self, instruction: &Instruction, live: &Live, weight: f64) {
        let operands = &instruction.operands;
        for result in operands.iter().filter(|operand| operand.writes) {
            let beside =
                operands.iter().filter(|other| other.writes || (result.early_clobber && other.reads));
            for other in live.iter().copied().chain(beside.map(|other| other.register)) {
                if !is_fixed_copy(instruction, other) {
                    self.separate(result.register, other);
                }
            }
        }
        if let Some(mask) = &instruction.call_mask {
            let is_result =
                |register: &&Register| operands.iter().any(|own| own.writes && own.register == **register);
            for &register in live.iter().filter(|register| !is_result(register)) {
                self.vertex(register)
                    .into_iter()
                    .for_each(|vertex| self.allowed[vertex] &= self.bank.preserved_by(mask));
            }
        }
        for operand in operands {
            let accesses = u8::from(operand.reads) + u8::from(operand.writes);
            self.vertex(operand.register)
                .into_iter()
                .for_each(|vertex| self.costs[vertex] += weight * f64::from(accesses));
        }
    }

    fn finish(self, function: &Function) -> Interference {
        let in_classes = self.values.iter().fold(0, |all, value| all | function.classes[value].1);
        let available = match self.bank {
            Bank::General if function.has_frame_pointer => Bank::GENERAL_REGISTERS & !FRAME_POINTER,
            Bank::General => Bank::GENERAL_REGISTERS,
            _ => in_classes,
        };
        let mut graph = Graph::new(self.values.len(), self.edges);
        graph.costs = self.costs;
        Interference { bank: self.bank, values: self.values, graph, allowed: self.allowed, available }
    }
}

impl Interference {
    /// The graph with a clique added: one vertex for each register, joined to the values that cannot
    /// have it. An assignment of that graph is one that the machine allows.
    pub fn with_registers(&self) -> Graph {
        let registers: Vec<u32> = (0..Set::BITS).filter(|number| self.available >> number & 1 == 1).collect();
        let (values, all) = (self.values.len(), self.values.len() + registers.len());
        let is_barred = |&(fixed, other): &(usize, usize)| {
            other >= values || self.allowed[other] >> registers[fixed - values] & 1 == 0
        };
        let barred =
            (values..all).flat_map(|fixed| (0..fixed).map(move |other| (fixed, other))).filter(is_barred);
        let mut graph = Graph::new(all, self.graph.edges().chain(barred));
        graph.costs = [self.graph.costs.clone(), vec![f64::INFINITY; registers.len()]].concat();
        graph
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn general(body: &str) -> Interference {
        let classes: String =
            (0..4).map(|id| format!("  - {{ id: {id}, class: gr64, preferred-register: '' }}\n")).collect();
        let body: String = body.split(';').map(|line| format!("  {line}\n")).collect();
        let functions =
            super::super::parse(&format!("name: f\nregisters:\n{classes}body: |\n  bb.0:\n{body}")).unwrap();
        interference(&functions[0]).unwrap().remove(0)
    }

    fn edges(body: &str) -> Vec<(usize, usize)> {
        general(body).graph.edges().collect()
    }

    #[test]
    fn a_result_may_take_its_operands_register_unless_it_is_written_early() {
        assert_eq!(edges("%0:gr64 = A; %1:gr64 = B %0; RET %1"), []);
        assert_eq!(edges("%0:gr64 = A; early-clobber %1:gr64 = B %0; RET %1"), [(0, 1)]);
        assert_eq!(edges("%0:gr64 = A; dead %1:gr64 = B; RET %0"), [(0, 1)]);
    }

    #[test]
    fn writing_a_part_keeps_the_rest_alive_unless_it_is_undefined() {
        assert_eq!(edges("%0:gr64 = A; %1:gr64 = B; %0.sub_8bit:gr64 = C %1; RET %0"), [(0, 1)]);
        assert_eq!(edges("%0:gr64 = A; %1:gr64 = B; undef %0.sub_8bit:gr64 = C %1; RET %0"), []);
        assert_eq!(edges("%0:gr64 = A; %1:gr64 = B; RET %1, undef %0, &\"x, %0\" :: (load from %0)"), []);
    }

    #[test]
    fn calls_and_fixed_registers_narrow_the_choice() {
        let found = general("%0:gr64 = A; CALL @g, csr_64; %1:gr64 = B %0; $al = C; RET %1, implicit $eax");
        assert_eq!((found.allowed[0].count_ones(), found.available & !found.allowed[1]), (6, 1));
    }

    #[test]
    fn an_access_costs_ten_times_as_much_for_each_loop() {
        let body = "successors: %bb.1; %0:gr64 = A; bb.1:; successors: %bb.2; %1:gr64 = A; \
                    bb.2:; successors: %bb.2, %bb.3; %2:gr64 = A; bb.3:; successors: %bb.1, %bb.4; bb.4:; RET %0";
        assert_eq!((general(body).graph.costs, edges(body)), (vec![2.0, 10.0, 100.0], vec![(0, 1), (0, 2)]));
    }
}
