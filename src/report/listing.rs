//! The loops as a reader sees them: inlined copies merged, and those with nothing to do set aside.

use super::{Report, Row};
use rustc_hash::FxHashMap;

/// One loop of the source.
pub struct Entry<'r> {
    /// Hottest first.
    pub copies: Vec<&'r Row>,
}

pub struct Listing<'r> {
    /// Each hottest first.
    pub shown: Vec<Entry<'r>>,
    pub folded: Vec<Entry<'r>>,
}

impl<'r> Entry<'r> {
    pub fn lead(&self) -> &'r Row {
        self.copies[0]
    }

    pub fn heat(&self) -> f64 {
        self.copies.iter().map(|row| row.heat).sum()
    }

    pub fn saving(&self) -> f64 {
        self.copies.iter().map(|row| row.estimated_saving).sum()
    }

    pub fn has_run(&self) -> bool {
        self.lead().samples > 0
    }

    /// Advice for a loop that hardly ran would be noise.
    fn has_something_to_do(&self, has_counts: bool) -> bool {
        const WARM: f64 = 0.01;
        let acts = |row: &&Row| row.speculated || row.on_rebuild.is_some() || !row.warnings.is_empty();
        self.copies.iter().any(acts) || (self.lead().advice.is_some() && (!has_counts || self.heat() >= WARM))
    }
}

impl Report {
    pub fn listing(&self) -> Listing<'_> {
        let (mut entries, mut places) = (Vec::<Entry>::new(), FxHashMap::default());
        for row in &self.loops {
            let place = row.line.map(|line| (&row.file, line, row.column, row.kind));
            let index = place.map_or(entries.len(), |place| *places.entry(place).or_insert(entries.len()));
            match entries.get_mut(index) {
                Some(entry) => entry.copies.push(row),
                None => entries.push(Entry { copies: vec![row] }),
            }
        }
        entries.sort_by(|a, b| b.heat().total_cmp(&a.heat()));
        let has_counts = entries.iter().any(Entry::has_run);
        let (shown, folded) = entries.into_iter().partition(|entry| entry.has_something_to_do(has_counts));
        Listing { shown, folded }
    }
}
