//! Everything that is worked out about one function before any function changes.

use super::snapshot::Snapshot;
use super::{estimates, processor, tags};
use crate::analysis::{self, MAX_LOOPS, Obstacle, Refusal, Region, Site, Survey};
use crate::graph::{self, TrackedPointer};
use crate::ir::{EntityRef, Frequencies, FunctionId, LoopId};
use crate::plan::Recursion;
use crate::plan::usage::Clonable;
use crate::profile::counted_as;

pub struct Study<'h> {
    pub snapshot: Snapshot<'h>,
    pub id: FunctionId,
    /// For each loop.
    pub tags: Vec<Option<u64>>,
    pub branches: Option<Frequencies>,
    pub sites: Vec<Site>,
    pub surveys: Vec<Survey>,
    /// Whether every loop is measured, to be learnt from.
    pub is_surveyed: bool,
    pub pointers: Vec<TrackedPointer>,
    pub obstacle: Option<Obstacle>,
    pub recursion: Recursion,
    pub clonable: Clonable,
}

/// What to look for in a function.
pub struct Scope {
    pub sites: bool,
    pub surveys: bool,
    pub clones: bool,
    pub pointers: usize,
    pub pointee_sizes: bool,
}

impl<'h> Study<'h> {
    /// `None` if there is nothing to say about the function. An `obstacle` stands in the way of all its sites.
    pub fn of(
        snapshot: Snapshot<'h>,
        hash: FunctionId,
        scope: &Scope,
        obstacle: Option<Obstacle>,
        recursion: Recursion,
    ) -> Option<Self> {
        let (function, tags) = (&snapshot.function, tags::read(&snapshot));
        let refused = |id: LoopId, obstacle| Site {
            number: (id.index() < MAX_LOOPS).then_some(id.index() as u8),
            ..Site::refused(Region::Loop(id), Refusal::new(obstacle))
        };
        let mut sites = match (scope.sites, obstacle) {
            (false, _) => Vec::new(),
            (true, None) => analysis::find_sites(function, &snapshot),
            (true, Some(obstacle)) => function.loops.keys().map(|id| refused(id, obstacle)).collect(),
        };
        let surveyed = scope.sites && scope.surveys && obstacle.is_none();
        let mut surveys = if surveyed { analysis::surveys(function, &snapshot) } else { Vec::new() };
        for excluded in function.loops.keys().filter(|id| tags[id.index()] == Some(tags::EXCLUDED)) {
            let around: Vec<LoopId> = function.loops_around(function.loops[excluded].header).collect();
            sites.retain(|site| match site.region {
                Region::Loop(id) => id != excluded && !(site.version.is_ok() && around.contains(&id)),
                run => !function.loop_contains(excluded, run.entry(function)),
            });
            surveys.retain(|survey| survey.owner != excluded);
        }
        // A probed pointer escapes, which can keep LLVM from honouring a pragma.
        let mut pointers = if scope.pointers == 0 || obstacle.is_some() || function.has_pragma() {
            Vec::new()
        } else {
            graph::tracked_pointers(function, scope.pointers)
        };
        if pointers.len() < 2 {
            pointers.clear();
        } else if scope.pointee_sizes {
            graph::widen_to_pointees(function, &mut pointers, |address| snapshot.element_bytes(address));
        }
        let may_gain = scope.sites
            && scope.clones
            && (!sites.is_empty() || processor::has_slow_scalars(snapshot.handle));
        let clonable = match may_gain && obstacle.is_none() && !tags.contains(&Some(tags::EXCLUDED)) {
            true => processor::clonable(&snapshot, recursion),
            false => Clonable::Nothing,
        };
        let is_planned = !sites.is_empty() || clonable == Clonable::Whole;
        let branches = is_planned.then(|| estimates::counted(&snapshot)).flatten();
        (is_planned || !pointers.is_empty()).then_some(Study {
            branches,
            id: counted_as(hash),
            snapshot,
            tags,
            sites,
            surveys,
            is_surveyed: surveyed,
            pointers,
            obstacle,
            recursion,
            clonable,
        })
    }
}
