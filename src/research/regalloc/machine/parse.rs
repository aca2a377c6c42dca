//! Reads what liveness needs from the text of machine IR.
//!
//! The bodies are not YAML, and the rest needs only a few keys, so it is read line by line.

use super::registers::{Bank, Physical, Set};
use anyhow::{Context, Result};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Default)]
pub struct Function {
    pub name: String,
    /// Each virtual register's bank, and the registers that its class allows.
    pub classes: BTreeMap<u32, (Bank, Set)>,
    pub blocks: BTreeMap<u32, Block>,
    pub spill_slots: BTreeSet<u32>,
    pub has_frame_pointer: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct Block {
    pub successors: Vec<u32>,
    pub live_in: Vec<Physical>,
    pub is_landing_pad: bool,
    pub instructions: Vec<Instruction>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Instruction {
    pub opcode: String,
    pub operands: Vec<Operand>,
    /// For a call, the name of the set of registers that it preserves.
    pub call_mask: Option<String>,
    /// The stack slots that it reads, and those that it writes.
    pub slots: [Vec<u32>; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Register {
    Virtual(u32),
    Physical(Physical),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operand {
    pub register: Register,
    pub writes: bool,
    /// Writing a part keeps the rest, and so reads it, unless the operand is `undef`.
    pub reads: bool,
    /// It is written before the instruction has read its other operands.
    pub early_clobber: bool,
}

fn leading_number(text: &str) -> Option<u32> {
    text[..text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len())].parse().ok()
}

fn numbers_after<'t>(text: &'t str, prefix: &'t str) -> impl Iterator<Item = u32> {
    text.split(prefix).skip(1).filter_map(leading_number)
}

fn field<'t>(line: &'t str, key: &str) -> Option<&'t str> {
    line.split_once(key)?.1.split([',', '}']).next().map(str::trim)
}

pub fn parse(text: &str) -> Result<Vec<Function>> {
    let (mut functions, mut section, mut block) = (Vec::<Function>::new(), "", None);
    for (number, line) in (1..).zip(text.lines()) {
        if !line.starts_with(' ') && !line.is_empty() {
            let (key, value) = line.split_once(':').unwrap_or((line, ""));
            (section, block) = (key, None);
            if key == "name" {
                let name = serde_yaml::from_str::<String>(value).unwrap_or_else(|_| value.trim().to_owned());
                functions.push(Function { name, ..Function::default() });
            }
        } else if let Some(function) = functions.last_mut() {
            function
                .read(section, line.trim(), &mut block)
                .with_context(|| format!("line {number} of the machine IR is not understood"))?;
        }
    }
    let keeping = keeping_frame_pointers(text);
    functions
        .iter_mut()
        .for_each(|function| function.has_frame_pointer |= keeping.contains(function.name.as_str()));
    Ok(functions)
}

/// The functions that the IR at the top marks as compiled with `-fno-omit-frame-pointer`.
fn keeping_frame_pointers(text: &str) -> BTreeSet<&str> {
    let starting = |start: &'static str| text.lines().filter_map(move |line| line.strip_prefix(start));
    let groups: Vec<u32> = starting("  attributes #")
        .filter(|line| line.contains(r#""frame-pointer"="all""#))
        .filter_map(leading_number)
        .collect();
    let marked =
        starting("  define ").filter(|line| numbers_after(line, " #").any(|group| groups.contains(&group)));
    marked.filter_map(|line| Some(line.split_once('@')?.1.split_once('(')?.0.trim_matches('"'))).collect()
}

impl Function {
    fn read(&mut self, section: &str, line: &str, block: &mut Option<u32>) -> Option<()> {
        let id = || field(line, "{ id:").and_then(leading_number);
        match section {
            "registers" if line.starts_with('-') => {
                // A long line is folded, but never before its class.
                let (id, class) = (id()?, Bank::of_class(field(line, "class:")?));
                self.classes.extend(class.map(|class| (id, class)));
            }
            "stack" if line.contains("type: spill-slot") => drop(self.spill_slots.insert(id()?)),
            "stack" => self.has_frame_pointer |= line.contains("type: variable-sized"),
            "frameInfo" => {
                self.has_frame_pointer |= field(line, "maxAlignment:").and_then(leading_number) > Some(16)
            }
            "body" if line.starts_with("bb.") => {
                *block = Some(leading_number(&line["bb.".len()..])?);
                self.blocks.insert(
                    (*block)?,
                    Block { is_landing_pad: line.contains("landing-pad"), ..Block::default() },
                );
            }
            "body" if !line.is_empty() && !line.starts_with([';', '}']) => {
                self.blocks.get_mut(&(*block)?)?.read(line)
            }
            _ => {}
        }
        Some(())
    }
}

impl Block {
    fn read(&mut self, line: &str) {
        if let Some(list) = line.strip_prefix("successors:") {
            self.successors = numbers_after(list, "%bb.").collect();
        } else if let Some(list) = line.strip_prefix("liveins:") {
            self.live_in = list
                .split([',', ' ', ':'])
                .filter_map(|word| Physical::named(word.strip_prefix('$')?))
                .collect();
        } else {
            self.instructions
                .extend(Some(Instruction::read(line)).filter(|found| !found.opcode.starts_with("DBG_")));
        }
    }
}

impl Instruction {
    fn read(line: &str) -> Self {
        // Strings hold assembly and symbols, which could look like anything. Quotes in them are escaped as \22.
        let line: String = line.split('"').step_by(2).collect();
        let (line, memory) = line.split_once(" :: ").unwrap_or((&line, ""));
        let slots = ["from %stack.", "into %stack."].map(|prefix| numbers_after(memory, prefix).collect());
        let (results, rest) = line.split_once(" = ").unwrap_or(("", line));
        let mut instruction = Instruction { slots, ..Instruction::default() };
        for (text, is_result) in
            results.split(", ").map(|text| (text, true)).chain(rest.split(", ").map(|text| (text, false)))
        {
            instruction.operands.extend(Operand::read(text, is_result));
            let word = |test: fn(&str) -> bool| text.split(' ').find(|word| test(word)).map(str::to_owned);
            if instruction.opcode.is_empty() {
                instruction.opcode = word(|word| word.starts_with(char::is_uppercase)).unwrap_or_default();
            }
            let mask = word(|word| word.starts_with("csr_") || word.starts_with("CustomRegMask"));
            instruction.call_mask = instruction.call_mask.take().or(mask);
        }
        instruction
    }
}

impl Operand {
    fn read(text: &str, is_result: bool) -> Option<Self> {
        let flagged = |flag: &str| text.split(' ').any(|word| word == flag);
        let word = text.split(' ').find(|word| word.starts_with(['%', '$']))?;
        let name = word[1..].split([':', '(']).next()?;
        let register = match word.starts_with('%') {
            true => Register::Virtual(leading_number(name)?),
            false => Register::Physical(Physical::named(name)?),
        };
        let writes = is_result || flagged("def") || flagged("implicit-def");
        let reads = (!writes || name.contains('.')) && !flagged("undef");
        Some(Operand { register, writes, reads, early_clobber: flagged("early-clobber") })
    }
}
