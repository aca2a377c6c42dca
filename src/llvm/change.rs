//! Carries out one function's plan.

use super::emit::{Entrance, Writer};
use super::host::{self, Block, Host};
use super::probes::{FunctionProbes, Probes};
use super::snapshot::Snapshot;
use super::study::Study;
use super::{early, fault, frames, reentry, tags, version};
use crate::analysis::{MAX_DEPTH, Region, Site};
use crate::ir::Function;
use crate::plan::{Plan, Recursion, SitePlan};
use anyhow::{Result, ensure};

/// Larger functions get a brief clean-up, since LLVM's whole pipeline would double their cost.
const THOROUGH_CLEAN_UP_INSTRUCTIONS: usize = 4000;

struct Change<'a> {
    study: &'a Study<'a>,
    /// In the order of change. A site has an entrance if code goes before it.
    sites: Vec<(&'a Site, &'a SitePlan, Option<Entrance>)>,
    may_be_cloned: bool,
}

/// Returns the functions that were moved out of this one, or `None` if it did not change.
/// A failure leaves it as it was.
pub fn carry_out(
    host: &Host,
    probes: &mut Probes,
    study: &Study,
    plan: &Plan,
) -> Result<Option<Vec<host::Function>>> {
    let speculates = plan.sites.iter().any(|site| site.speculated().is_some());
    let counts = plan.sites.iter().flat_map(|site| &site.loops).any(|own| own.is_counted);
    let has_probes =
        counts || plan.counted_calls.is_some() || !study.surveys.is_empty() || !study.pointers.is_empty();
    let (mut own, function, mut outlined) = (probes.of_function(study), study.snapshot.handle, Vec::new());
    for (&number, runs) in plan.usage.iter().flat_map(|usage| &usage.loops) {
        tags::mark(&study.snapshot, runs.id, Some(number));
    }
    if speculates || has_probes {
        host.transact(function, || {
            early::note(host, function, study.pointers.is_empty());
            plan.counted_calls.map(|name| own.count_calls(name)).transpose()?;
            let change = Change::open_entrances(study, plan)?;
            let mut additions = change.survey(&mut own)?;
            own.follow_pointers()?;
            additions.extend(change.probe_and_guard(&Writer::new(host), &mut own)?);
            for blocks in &additions {
                outlined.push(frames::outline(blocks)?);
            }
            // Last, so that the copies are counted too.
            outlined.iter().chain([&function]).try_for_each(|&part| own.count_loops(part))?;
            outlined.iter().copied().chain([function]).for_each(early::restore);
            outlined.iter().copied().try_for_each(host::verify)?;
            fault::in_function(function)
        })
        .inspect_err(|_| outlined.drain(..).for_each(frames::discard))?;
        frames::lift_limit(function);
    }
    own.finish(plan);
    if speculates {
        outlined.iter().copied().chain([function]).for_each(|part| clean_up(host, &study.snapshot, part));
    }
    Ok((speculates || has_probes).then_some(outlined))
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
        Ok(Change { study, sites, may_be_cloned: plan.usage.is_some() })
    }

    /// Returns the blocks of each probe that is to be outlined.
    fn survey(&self, probes: &mut FunctionProbes) -> Result<Vec<Vec<Block>>> {
        let (snapshot, mut additions) = (&self.study.snapshot, Vec::new());
        for survey in
            self.study.surveys.iter().filter(|survey| snapshot.can_enter(Region::Loop(survey.owner)))
        {
            let region = Region::Loop(survey.owner);
            let opened = self.sites.iter().find(|own| own.0.region == region).and_then(|own| own.2.clone());
            let entrance = opened.map_or_else(|| Entrance::open(snapshot, region), Ok)?;
            let blocks = probes.survey(survey, &entrance)?;
            additions.extend((self.study.recursion != Recursion::None).then_some(blocks));
        }
        Ok(additions)
    }

    /// Returns the blocks of each guard with its copies, and of each probe of one, that is to be outlined.
    fn probe_and_guard(self, writer: &Writer, probes: &mut FunctionProbes) -> Result<Vec<Vec<Block>>> {
        let (snapshot, mut additions) = (&self.study.snapshot, Vec::new());
        for (site, planned, entrance) in self.sites {
            probes.count_site(site, planned, entrance.as_ref())?;
            let (guarded, is_sampled) = (planned.speculated(), planned.samples_guard);
            let (Some(mut entrance), Ok(version)) = (entrance, &site.version) else {
                ensure!(guarded.is_none(), "a guard has no place");
                continue;
            };
            if guarded.is_none() && !is_sampled {
                continue;
            }
            reentry::open(writer, snapshot, site, version, &mut entrance)?;
            if is_sampled {
                let blocks = probes.sample_guard(site, version, &entrance)?;
                additions.extend((self.study.recursion != Recursion::None).then_some(blocks));
            }
            if let Some(candidate) = guarded {
                let (pass_chance, hedge) =
                    (candidate.verdict.pass_chance, fault::hedge().or(candidate.verdict.hedge));
                let blocks = version::apply(writer, snapshot, site, version, &entrance, pass_chance, hedge)?;
                additions.extend(self.study.recursion.outlines(version).then_some(blocks));
                // A clone is priced by the copies, since they do the work.
                let originals = planned.copied(site).iter().filter_map(|own| own.id);
                originals.filter(|_| self.may_be_cloned).for_each(|id| tags::mark(snapshot, id, None));
            }
            reentry::seal_original(snapshot, site, version)?;
        }
        Ok(additions)
    }
}

/// LLVM's whole pipeline is slow on deep nests too, and may copy a loop with its pragma.
pub fn clean_up(host: &Host, snapshot: &Snapshot, part: host::Function) {
    let function = &snapshot.function;
    let is_thorough = function.instructions().len() <= THOROUGH_CLEAN_UP_INSTRUCTIONS
        && function.loops.values().all(|own| function.loops_around(own.header).count() <= MAX_DEPTH)
        && !function.has_pragma();
    host.clean_up(part, is_thorough);
}
