//! Carries out one function's plan.

use super::emit::{Entrance, Writer};
use super::host::Host;
use super::probes::{FunctionProbes, Probes};
use super::snapshot::Snapshot;
use super::study::Study;
use super::{fault, version};
use crate::analysis::{MAX_DEPTH, Region, Site};
use crate::ir::{Function, FunctionId};
use crate::plan::{Plan, SitePlan};
use anyhow::{Context as _, Result};

/// Larger functions get a brief clean-up, since LLVM's whole pipeline would double their cost.
const THOROUGH_CLEAN_UP_INSTRUCTIONS: usize = 4000;

struct Change<'a> {
    study: &'a Study<'a>,
    /// In the order of change. A site has an entrance if code goes before it.
    sites: Vec<(&'a Site, &'a SitePlan, Option<Entrance>)>,
}

/// Returns whether the function changed. A failure leaves it as it was.
pub fn carry_out(
    host: &Host,
    probes: &mut Probes,
    study: &Study,
    plan: &Plan,
    name: FunctionId,
) -> Result<bool> {
    let speculates = plan.sites.iter().any(|site| site.speculated().is_some());
    let counts = plan.sites.iter().flat_map(|site| &site.loops).any(|own| own.is_counted);
    let has_probes = counts || !study.surveys.is_empty() || !study.pointers.is_empty();
    let mut own = probes.of_function(study, name);
    if speculates || has_probes {
        host.transact(study.snapshot.handle, || {
            let change = Change::open_entrances(study, plan)?;
            change.sample_ranges(&mut own)?;
            own.follow_pointers()?;
            change.put_in_guards(&Writer::new(host))?;
            // Last, so that the copies are counted too.
            own.count_loops()?;
            fault::in_function(study.snapshot.handle)
        })?;
    }
    own.finish(plan);
    if speculates {
        clean_up(host, &study.snapshot);
    }
    Ok(speculates || has_probes)
}

/// Last first: a later guard may use an earlier region's values, and must be there to be updated when
/// that region is copied.
pub fn in_order_of_change<T>(function: &Function, mut items: Vec<T>, site: impl Fn(&T) -> &Site) -> Vec<T> {
    items.sort_by_key(|item| std::cmp::Reverse(function.blocks[site(item).region.entry(function)].rank));
    items
}

impl<'a> Change<'a> {
    fn open_entrances(study: &'a Study<'a>, plan: &'a Plan) -> Result<Self> {
        let (snapshot, mut sites) = (&study.snapshot, Vec::new());
        for (site, planned) in
            in_order_of_change(&snapshot.function, study.sites.iter().zip(&plan.sites).collect(), |own| own.0)
        {
            let is_counted_run = planned.loops.iter().any(|own| own.id.is_none() && own.is_counted);
            let needs_one = planned.speculated().is_some() || planned.samples_guard || is_counted_run;
            let entrance =
                (needs_one && snapshot.can_enter(site.region)).then(|| Entrance::open(snapshot, site.region));
            sites.push((site, planned, entrance.transpose()?));
        }
        Ok(Change { study, sites })
    }

    fn sample_ranges(&self, probes: &mut FunctionProbes) -> Result<()> {
        let snapshot = &self.study.snapshot;
        for survey in
            self.study.surveys.iter().filter(|survey| snapshot.can_enter(Region::Loop(survey.owner)))
        {
            let region = Region::Loop(survey.owner);
            let opened = self.sites.iter().find(|own| own.0.region == region).and_then(|own| own.2);
            probes.survey(survey, opened.map_or_else(|| Entrance::open(snapshot, region), Ok)?)?;
        }
        self.sites
            .iter()
            .try_for_each(|&(site, planned, entrance)| probes.watch_site(site, planned, entrance))
    }

    fn put_in_guards(&self, writer: &Writer) -> Result<()> {
        for &(site, planned, entrance) in &self.sites {
            if let (Some(candidate), Ok(speculation)) = (planned.speculated(), &site.speculation) {
                let (entrance, chance) =
                    (entrance.context("a guard has no place")?, candidate.verdict.pass_chance);
                version::apply(writer, &self.study.snapshot, site, speculation, entrance, chance)?;
            }
        }
        Ok(())
    }
}

/// LLVM's whole pipeline is slow on deep nests too, and may copy a loop with its pragma.
pub fn clean_up(host: &Host, snapshot: &Snapshot) {
    let function = &snapshot.function;
    let is_thorough = function.instructions().len() <= THOROUGH_CLEAN_UP_INSTRUCTIONS
        && function.loops.values().all(|own| function.loops_around(own.header).count() <= MAX_DEPTH)
        && !function.has_pragma();
    host.clean_up(snapshot.handle, is_thorough);
}
