//! The layouts in the run files of programs that earlier releases built. They are read by position: never edit
//! the old types.

use crate::format::{Damage, Encoding};
use crate::ir::FunctionId;
use crate::profile::layout::*;
use crate::profile::{Definition, LoopName, SourceId, UNKNOWN_BODY};

/// Its hash, its name, its loops and its tallies.
type Function = (FunctionId, FunctionId, Vec<Loop>, Vec<Tallies>);
/// Up to version 3, a loop's name also had the hash under which releases up to 0.3 counted.
type Loop = (([FunctionId; 2], u8, Option<u64>), u32, Option<Entries>, Option<Striped>, Option<Striped>);
/// The function, its first word, its counters and its sites.
type Branches<Function> = (Function, Word, u32, [u32; 2]);
/// Of version 3: the name, the body and whether it is shared; then the shape and the link name.
type Counted = ((u64, u64, bool), u64, u64);

impl Layout {
    pub(crate) fn from_version(version: u32, payload: &[u8]) -> Result<Self, Damage> {
        let (start, source, counted) = match version {
            1 => (Encoding::Positional.decode(payload)?, SourceId::default(), Vec::new()),
            2 => {
                let (start, (name, path), old): (_, _, Vec<Branches<(u64, u64)>>) =
                    Encoding::Positional.decode(payload)?;
                let each = old.into_iter().map(|((name, shape), first, counters, sites)| {
                    (((name, UNKNOWN_BODY, false), shape, name), first, counters, sites)
                });
                (start, SourceId { name, path, ..SourceId::default() }, each.collect())
            }
            _ => Encoding::Positional.decode(payload)?,
        };
        let (project, module, functions): (_, _, Vec<Function>) = start;
        Ok(Layout {
            project,
            module,
            functions: functions.into_iter().map(function).collect(),
            source,
            branches: counted.into_iter().map(branches).collect(),
            sketches: Vec::new(),
            version: None,
        })
    }
}

fn function((id, _, loops, tallies): Function) -> FunctionLayout {
    let loops = loops.into_iter().map(|(([function, _], number, tag), size, entries, iterations, rare)| {
        LoopLayout { name: LoopName { function, number, tag }, size, entries, iterations, rare }
    });
    FunctionLayout { id, loops: loops.collect(), tallies }
}

fn branches((function, first, counters, sites): Branches<Counted>) -> BranchLayout {
    let ((name, body, is_shared), shape, link_name) = function;
    let definition = Definition { name, body, operands: 0, is_shared };
    BranchLayout { function: CountedFunction { definition, shape, link_name }, first, counters, sites }
}
