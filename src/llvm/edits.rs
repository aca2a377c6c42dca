//! What has been edited in a source file since it was profiled, and where its loops find their counts now.

use super::fault;
use super::original::Original;
use super::record::demangled;
use crate::profile::{CarriedLoops, Change, Difference, Knowledge, LoopName, Measured, Provenance};
use crate::store::feedback::Feedback;
use crate::store::staleness::{ChangedFunction, Staleness};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Edits {
    pub staleness: Option<Staleness>,
    /// As in `CarriedLoops`.
    earlier_tags: FxHashMap<u64, u64>,
}

/// Lets a loop of an edited function have the counts of the loop that it was.
pub struct Carrying<'k, Known> {
    known: &'k Known,
    earlier_tags: &'k FxHashMap<u64, u64>,
}

impl Edits {
    /// `carried_branches` is as `Staleness::carried`, if the build uses branch counts.
    pub fn of(original: &Original, feedback: &Feedback, carried_branches: Option<Vec<(u32, f32)>>) -> Self {
        let (file, history) = (&original.written, feedback.history_for(&original.written));
        let mut staleness = Staleness { id: file.id, ..Staleness::default() };
        if history.of_code(file.id).is_some() {
            return Edits { staleness: Some(staleness), ..Edits::default() };
        }
        let difference = history.difference(file);
        let earlier = match feedback.is_frozen() {
            true => history.difference_anywhere(file).map(|own| own.earlier),
            false => difference.as_ref().map(|own| own.earlier),
        };
        let CarriedLoops { tags, shares } = history.carry_loops(file, earlier);
        if let Some(difference @ Difference { earlier, changes }) = &difference {
            let described = |change: &Change| {
                let symbol = change.changed.iter().find_map(|&part| original.symbol_of(part));
                let with_loops = change.changed.iter().filter(|part| earlier.loops.contains_key(part));
                let needs = match carried_branches {
                    Some(_) => change.parts.iter().take(1).map(|part| part.name).collect(),
                    None => with_loops.map(|part| part.name).collect(),
                };
                let name = symbol.map(|symbol| demangled(symbol).unwrap_or_else(|| symbol.to_owned()));
                ChangedFunction { name, share: change.share, needs }
            };
            staleness.changes = changes.iter().map(described).collect();
            (staleness.share, staleness.is_stale) = (earlier.share(), difference.is_stale());
        }
        staleness.carried = carried_branches.unwrap_or(shares);
        Edits { staleness: Some(staleness), earlier_tags: tags }
    }

    pub fn carrying<'k, Known>(&'k self, known: &'k Known) -> Carrying<'k, Known> {
        Carrying { known, earlier_tags: &self.earlier_tags }
    }
}

impl<Known: Knowledge> Knowledge for Carrying<'_, Known> {
    fn about(&self, name: &LoopName, borrow: bool) -> Option<Measured> {
        let earlier = name.tag.and_then(|tag| self.earlier_tags.get(&tag));
        let Some(&earlier) = earlier.filter(|_| !fault::is_without("matching")) else {
            return self.known.about(name, borrow);
        };
        let found = self.known.about(&LoopName { tag: Some(earlier), ..*name }, borrow);
        // That it never ran before the edit does not show that it is cold now.
        found.filter(|found| found.provenance == Provenance::Own || found.counts.entries > 0)
    }
}
