//! Carries out one function's plan.

use super::emit::{Entrance, Writer};
use super::host::Host;
use super::probes::{FunctionProbes, Probes};
use super::snapshot::Snapshot;
use super::study::Study;
use super::{fault, reentry, version};
use crate::analysis::{MAX_DEPTH, Region, Site};
use crate::ir::{Function, FunctionId};
use crate::plan::{Hedge, Plan, SitePlan};
use anyhow::{Result, ensure};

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
            change.survey(&mut own)?;
            own.follow_pointers()?;
            change.probe_and_guard(&Writer::new(host), &mut own)?;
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

    fn survey(&self, probes: &mut FunctionProbes) -> Result<()> {
        let snapshot = &self.study.snapshot;
        for survey in
            self.study.surveys.iter().filter(|survey| snapshot.can_enter(Region::Loop(survey.owner)))
        {
            let region = Region::Loop(survey.owner);
            let opened = self.sites.iter().find(|own| own.0.region == region).and_then(|own| own.2.clone());
            probes.survey(survey, &opened.map_or_else(|| Entrance::open(snapshot, region), Ok)?)?;
        }
        Ok(())
    }

    fn probe_and_guard(self, writer: &Writer, probes: &mut FunctionProbes) -> Result<()> {
        let snapshot = &self.study.snapshot;
        for (site, planned, entrance) in self.sites {
            let (Some(mut entrance), Ok(speculation)) = (entrance.clone(), &site.speculation) else {
                ensure!(planned.speculated().is_none(), "a guard has no place");
                probes.watch_site(site, planned, entrance.as_ref())?;
                continue;
            };
            let hedge = planned.speculated().map_or(Hedge::None, |candidate| {
                fault::hedge(speculation).unwrap_or(candidate.verdict.hedge)
            });
            let opens_for_probe = planned.samples_after_waiting(site);
            if opens_for_probe {
                reentry::open(writer, snapshot, site, speculation, &mut entrance, hedge)?;
            }
            probes.watch_site(site, planned, Some(&entrance))?;
            if let Some(candidate) = planned.speculated() {
                if !opens_for_probe {
                    reentry::open(writer, snapshot, site, speculation, &mut entrance, hedge)?;
                }
                version::apply(
                    writer,
                    snapshot,
                    site,
                    speculation,
                    &entrance,
                    candidate.verdict.pass_chance,
                    hedge,
                )?;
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
