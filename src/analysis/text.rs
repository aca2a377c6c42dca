//! Prints what the analysis found at a site. `-Rpass-analysis=paa` shows it.
//!
//! | Text | Term |
//! |---|---|
//! | `%n` | A value from before the region |
//! | `[%v + 8]` | What a cell holds on entry |
//! | `entering(%i)`, `first(%x)` | The first value of a phi, or of another instruction |
//! | `zext64(x)`, `umin(x, y)`, `x <u y` | LLVM's operations. Addresses count as integers. |
//! | `t1` | A long term, defined in a `let` line before its first use |

use super::site::{Region, Site};
use super::term::{BOOL, Term, TermId, Terms};
use super::version::{Cell, Condition, Edit, Fork, Keeping, Reentry, Version};
use crate::ir::{BlockId, Cast, Effect, Function, Names, Op, Predicate, ValueId};
use rustc_hash::FxHashMap;

/// A longer term gets a name. Terms share their parts, so writing each out could take for ever.
const MAX_INLINE: usize = 48;

pub fn describe(function: &Function, names: &dyn Names, site: &Site) -> String {
    let mut printer = Printer {
        function,
        names,
        terms: &site.terms,
        known: FxHashMap::default(),
        named: 0,
        text: String::new(),
    };
    printer.text = match site.region {
        Region::Loop(id) => format!("loop {}", names.block_name(function.loops[id].header)),
        Region::Run { first, last } => format!("run from {}", printer.instructions(&[first, last], " to ")),
    };
    printer.text += &format!(" in {}", function.name);
    match &site.version {
        Ok(Version { conditions, edits, reentry, benefit, .. }) => {
            conditions.iter().for_each(|condition| printer.condition(condition));
            if let Some(Reentry { rare, awaited, .. }) = reentry {
                printer.blocks("rare", rare);
                awaited.inspect(|&condition| printer.line_with("await", condition));
            }
            edits.iter().for_each(|edit| printer.edit(edit));
            if benefit.needs_profile {
                printer.line("only", "with a profile".into());
            }
        }
        Err(refusal) => {
            printer.line("refused", refusal.obstacle.describe());
            refusal.culprit.inspect(|&culprit| printer.line("culprit", printer.instruction(culprit)));
        }
    }
    printer.text
}

struct Printer<'a> {
    function: &'a Function,
    names: &'a dyn Names,
    terms: &'a Terms,
    known: FxHashMap<TermId, String>,
    named: usize,
    text: String,
}

impl Printer<'_> {
    fn line(&mut self, label: &str, text: String) {
        self.text += &format!("\n  {label:<10} {text}");
    }

    fn line_with(&mut self, label: &str, term: TermId) {
        let text = self.whole(term);
        self.line(label, text);
    }

    fn condition(&mut self, condition: &Condition) {
        match condition {
            Condition::Holds(test) | Condition::AnyEqual { test, .. } => self.line_with("test", *test),
            Condition::Readable(cell) => self.line_with("read", *cell),
            Condition::Apart(pair) => {
                let accesses = self.instructions(&[pair.first, pair.second], " misses ");
                let test = self.whole(pair.misses);
                self.line("test", format!("{test}  ; {accesses}"));
            }
        }
    }

    fn edit(&mut self, edit: &Edit) {
        match edit {
            Edit::Keep(cell) => self.cell(cell),
            Edit::Sink(stores) => self.line("sink", self.instructions(stores, ", ")),
            Edit::Count(counter) => {
                let repeats = self.whole(counter.repeats);
                self.line("count", format!("{} repeats {repeats}", self.names.block_name(counter.exit)));
            }
            Edit::Fork(Fork { condition, blocks, unmasked }) => {
                self.line_with("fork", *condition);
                self.blocks("decide", blocks);
                unmasked.iter().for_each(|mask| self.line("unmask", self.instruction(mask.and)));
            }
            Edit::AssumeIndependent => self.line("assume", "that iterations are independent".into()),
            Edit::Decide(edge) => self.blocks("decide", &[edge.from]),
            Edit::Align(latch) => self.blocks("vectorise", &[*latch]),
            Edit::DropUnrollPragma(latch) => self.blocks("no pragma", &[*latch]),
            Edit::Run(run) => self.line_with("run", run.iterations),
        }
    }

    fn cell(&mut self, cell: &Cell) {
        let mut text = self.whole(cell.contents);
        if cell.initial != cell.contents {
            text += &format!(" = {}", self.whole(cell.initial));
        }
        let label = match cell.keeping {
            Keeping::Hoisted => "hoist",
            Keeping::Promoted => "promote",
            Keeping::WrittenThrough => "forward",
        };
        self.line(label, text);
    }

    fn blocks(&mut self, label: &str, blocks: &[BlockId]) {
        blocks.iter().for_each(|&block| self.line(label, self.names.block_name(block)));
    }

    fn instructions(&self, ids: &[ValueId], separator: &str) -> String {
        ids.iter().map(|&id| self.instruction(id)).collect::<Vec<_>>().join(separator)
    }

    fn instruction(&self, id: ValueId) -> String {
        let value = &self.function.values[id];
        match (value.effect, &value.op) {
            (Effect::Load { .. }, _) => format!("load {}", self.names.value_name(value.operands[0])),
            (Effect::Store { .. }, _) => format!("store {}", self.names.value_name(value.operands[0])),
            (_, Op::Call(name)) => format!("call @{name}"),
            _ => self.names.value_name(id),
        }
    }

    /// The term as an operand: in brackets if it is infix, and by name if it is long.
    fn operand(&mut self, id: TermId) -> String {
        let is_infix = match self.terms.get(id) {
            Term::Sum(_, parts) => !parts.is_empty(),
            term => matches!(term, Term::Compare(..) | Term::Select(..)),
        };
        let text = self.argument(id);
        if is_infix && text.contains(' ') { format!("({text})") } else { text }
    }

    fn argument(&mut self, id: TermId) -> String {
        let text = self.whole(id);
        if text.len() <= MAX_INLINE {
            return text;
        }
        self.named += 1;
        let name = format!("t{}", self.named);
        self.line("let", format!("{name} = {text}"));
        self.known.insert(id, name.clone());
        name
    }

    fn whole(&mut self, id: TermId) -> String {
        if let Some(known) = self.known.get(&id) {
            return known.clone();
        }
        let lower = |name: &dyn std::fmt::Debug| format!("{name:?}").to_lowercase();
        let text = match *self.terms.get(id) {
            Term::Sum(constant, ref parts) => self.sum(id, constant, parts),
            Term::Outside(value) | Term::Opaque(value) => self.names.value_name(value),
            Term::Entering(phi) => format!("entering({})", self.names.value_name(phi)),
            Term::First(value) => format!("first({})", self.names.value_name(value)),
            Term::Previous(access) => format!("previous({})", self.instruction(access)),
            Term::Cell(address) => format!("[{}]", self.argument(address)),
            Term::Binary(op, a, b) => format!("{}({}, {})", lower(&op), self.argument(a), self.argument(b)),
            Term::Cast(Cast::PtrToInt, pointer) => self.operand(pointer),
            Term::Cast(cast, from) => {
                format!("{}{}({})", lower(&cast), self.terms.bits(id), self.argument(from))
            }
            Term::Compare(predicate, a, b) => {
                format!("{} {} {}", self.argument(a), symbol(predicate), self.argument(b))
            }
            Term::Select(condition, a, b) => {
                format!("{} ? {} : {}", self.operand(condition), self.argument(a), self.argument(b))
            }
            Term::Merge(_, ref arms) => {
                format!("phi({})", arms.iter().map(|&arm| self.argument(arm)).collect::<Vec<_>>().join(", "))
            }
            Term::Recurrence(class) => class.to_string(),
        };
        self.known.insert(id, text.clone());
        text
    }

    fn sum(&mut self, id: TermId, constant: i64, parts: &[(TermId, i64)]) -> String {
        match (self.terms.ty(id), parts) {
            (BOOL, []) => return (constant != 0).to_string(),
            (BOOL, &[(negated, _)]) => return format!("!{}", self.operand(negated)),
            _ => {}
        }
        let mut summands: Vec<(bool, String)> = Vec::new();
        for &(part, factor) in parts {
            let (part, size) = (self.operand(part), factor.unsigned_abs());
            summands.push((factor < 0, if size == 1 { part } else { format!("{size}*{part}") }));
        }
        if constant != 0 || parts.is_empty() {
            summands.push((constant < 0, constant.unsigned_abs().to_string()));
        }
        summands.sort_by_key(|&(negative, _)| negative);
        let signed = summands.iter().enumerate().map(|(index, (negative, text))| match (index, negative) {
            (0, false) => text.clone(),
            (0, true) => format!("-{text}"),
            (_, false) => format!(" + {text}"),
            (_, true) => format!(" - {text}"),
        });
        signed.collect()
    }
}

fn symbol(predicate: Predicate) -> &'static str {
    match predicate {
        Predicate::Equal => "==",
        Predicate::NotEqual => "!=",
        Predicate::Less { signed: true } => "<s",
        Predicate::Less { signed: false } => "<u",
        Predicate::LessOrEqual { signed: true } => "<=s",
        Predicate::LessOrEqual { signed: false } => "<=u",
    }
}
