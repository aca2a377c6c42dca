//! Chooses the sites that get a probe.
//!
//! A probe costs a few milliseconds of compile time, and one function may hold a hundred inlined
//! copies of a short loop. So `auto` watches every site that is likely to gain, and a few others.

use crate::analysis::{Obstacle, Region, Site};
use crate::ir::Function;
use crate::plan;

/// In one function: candidates that would gain only if they ran longer than they seem to.
const DOUBTFUL_SITES: usize = 6;
/// In one function: loops that cannot be guarded, watched so that the report can rank them.
const REFUSED_LOOPS: usize = 6;

/// For each site, whether it is watched.
pub fn watched(function: &Function, sites: &[Site], all: bool) -> Vec<bool> {
    let mut watched = vec![false; sites.len()];
    let (mut doubtful, mut refused) = (Vec::new(), Vec::new());
    for (index, site) in sites.iter().enumerate().filter(|(_, site)| site.number.is_some()) {
        match (&site.speculation, site.region) {
            (Err(refusal), _) if refusal.obstacle == Obstacle::InnerLoopsGuarded => {}
            _ if all => watched[index] = true,
            (Ok(speculation), _) if plan::is_promising(&speculation.benefit) => watched[index] = true,
            (Ok(_), _) => doubtful.push(index),
            (Err(_), Region::Loop(id)) if !function.inner_loops(id).is_empty() => {}
            (Err(_), _) if site.trip_count.as_ref().is_some_and(|count| count.readable) => {
                refused.push(index)
            }
            (Err(_), _) => {}
        }
    }
    // Those that the report has advice for go first, then the deepest, then the largest.
    let rank = |&index: &usize| {
        let Site { region, speculation, .. } = &sites[index];
        let hopeless = matches!(speculation, Err(refusal) if refusal.obstacle == Obstacle::NothingReloaded);
        let depth = function.loops_around(region.entry(function)).count();
        (hopeless, std::cmp::Reverse((depth, region.size(function))))
    };
    for (mut waiting, room) in [(doubtful, DOUBTFUL_SITES), (refused, REFUSED_LOOPS)] {
        waiting.sort_by_cached_key(rank);
        waiting.into_iter().take(room).for_each(|index| watched[index] = true);
    }
    watched
}
