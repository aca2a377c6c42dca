//! A version that could be guarded, and the trials that put LLVM's price on it.

use super::estimate::Estimate;
use super::outlook::Outlook;
use super::trial::{self, Processor, Trial};
use super::{Findings, SitePlan, processor, usage};
use crate::analysis::{Benefit, Version};
use crate::config::Policy;

pub struct Proposal<'a> {
    /// The position of its site.
    pub index: usize,
    pub version: &'a Version,
    pub benefit: Benefit,
    pub outlook: Outlook,
    /// Whether the benefit is LLVM's, and not our own estimate.
    pub is_priced: bool,
}

/// Tries those proposals that might pay.
pub fn price(
    proposals: &mut [Proposal],
    findings: &Findings,
    sites: &[SitePlan],
    trial: &dyn Trial,
    policy: Policy,
) {
    let prices = |chosen: &[&mut Proposal], processor| -> Vec<Option<Benefit>> {
        if chosen.is_empty() {
            return Vec::new();
        }
        let indices: Vec<usize> = chosen.iter().map(|own| own.index).collect();
        let costs = trial.costs(&indices, processor);
        let priced = |own: &&mut Proposal| {
            trial::priced(
                findings.function,
                own.version,
                own.benefit,
                &own.outlook,
                &sites[own.index].loops,
                &costs,
            )
        };
        chosen.iter().map(priced).collect()
    };
    let is_open = |own: &Proposal| !sites[own.index].loops.is_empty() && !own.outlook.rules_out_a_guard();
    let mut tried: Vec<&mut Proposal> =
        proposals.iter_mut().filter(|own| is_open(own) && own.estimate().is_worth_a_trial()).collect();
    for (benefit, own) in prices(&tried, Processor::AsBuilt).into_iter().zip(&mut tried) {
        (own.benefit, own.is_priced) = (benefit.unwrap_or(own.benefit), benefit.is_some());
    }

    // A copy that only AVX2 can vectorise is worth its guard too, if it costs older processors next to nothing.
    tried.retain(|own| {
        own.is_priced && own.estimate().is_about_even() && usage::is_hot(findings, &sites[own.index], policy)
    });
    for (benefit, own) in prices(&tried, Processor::WithAvx2).into_iter().zip(&mut tried) {
        own.benefit = benefit.filter(processor::is_clear_gain).unwrap_or(own.benefit);
    }
}

impl Proposal<'_> {
    fn estimate(&self) -> Estimate {
        Estimate::of(&self.benefit, &self.outlook)
    }
}
