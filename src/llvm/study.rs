//! Everything that is worked out about one function before any of it changes.

use super::snapshot::Snapshot;
use crate::analysis::{self, Obstacle, Refusal, Region, Site, Survey};
use crate::graph::{self, Graph, QueryKind, Subject, TrackedPointer};
use crate::ir::{Barrier, Function, FunctionId, Op, ValueId};
use crate::plan::{self, Decision, Evidence};
use crate::profile::{Profile, TallyIndex};
use crate::request::{Prediction, Request};
use crate::store::feedback::Feedback;
use crate::store::records::{FunctionRecord, Outcome, SiteRecord};
use anyhow::{Context as _, Result};

pub struct Study<'h> {
    pub snapshot: Snapshot<'h>,
    pub id: FunctionId,
    pub sites: Vec<Site>,
    pub surveys: Vec<Survey>,
    pub pointers: Vec<TrackedPointer>,
}

/// What to look for in a function.
pub struct Scope {
    pub sites: bool,
    pub surveys: bool,
    pub pointers: usize,
    pub pointee_sizes: bool,
}

impl<'h> Study<'h> {
    /// `None` if there is nothing to say about the function.
    pub fn of(snapshot: Snapshot<'h>, scope: &Scope, unusual_control: bool) -> Option<Self> {
        let function = &snapshot.function;
        let sites = match (scope.sites, unusual_control) {
            (false, _) => Vec::new(),
            (true, false) => analysis::find_sites(function, &snapshot),
            (true, true) => function
                .loops
                .keys()
                .map(|id| Site::refused(Region::Loop(id), Refusal::new(Obstacle::Barrier(Barrier::Unusual))))
                .collect(),
        };
        let surveyed = scope.sites && scope.surveys && !unusual_control;
        let surveys = if surveyed { analysis::surveys(function, &snapshot) } else { Vec::new() };
        // A probed pointer escapes, which can keep LLVM from honouring a pragma.
        let mut pointers = if scope.pointers == 0 || unusual_control || function.has_pragma() {
            Vec::new()
        } else {
            graph::tracked_pointers(function, scope.pointers)
        };
        if pointers.len() < 2 {
            pointers.clear();
        } else if scope.pointee_sizes {
            graph::widen_to_pointees(function, &mut pointers, |address| snapshot.element_bytes(address));
        }
        let id = (!sites.is_empty() || !pointers.is_empty()).then(|| FunctionId::of(function))?;
        Some(Study { id, snapshot, sites, surveys, pointers })
    }

    /// The guards' pairs come first, in the order of their sites.
    pub fn subjects(&self, kind: QueryKind) -> Vec<Subject> {
        if kind == QueryKind::Pointer {
            return graph::pointer_subjects(&self.pointers);
        }
        let candidates =
            self.sites.iter().filter_map(|site| Some((site.number?, site.speculation.as_ref().ok()?)));
        let pairs = candidates.flat_map(|(number, found)| {
            found
                .guard
                .pairs
                .iter()
                .enumerate()
                .map(move |(index, pair)| (TallyIndex::of_range(number, index), pair))
        });
        let surveyed = self.surveys.iter().flat_map(|survey| {
            let pairs = survey.pairs.iter().enumerate();
            pairs.map(|(index, (pair, _))| (TallyIndex::of_survey(survey.owner, index), pair))
        });
        let bytes =
            |access: ValueId| self.snapshot.function.values[access].effect.access_bytes().unwrap_or(u64::MAX);
        pairs
            .chain(surveyed)
            .map(|(tally, pair)| {
                let values = [pair.first, pair.second];
                Subject { kind, values, bytes: values.map(bytes), layout: pair.layout, tally }
            })
            .collect()
    }

    /// `None` if there is no query of this kind.
    pub fn graph(&self, kind: QueryKind) -> Option<Graph> {
        let subjects = self.subjects(kind);
        (!subjects.is_empty()).then(|| graph::build(&self.snapshot.function, &self.snapshot, &subjects))
    }

    pub fn predictions(&self, feedback: &Feedback) -> Result<Vec<Prediction>> {
        let mut predictions = Vec::new();
        for kind in [QueryKind::Range, QueryKind::Pointer] {
            for (subject, probability) in
                self.subjects(kind).into_iter().zip(predict(self.graph(kind).as_ref(), feedback)?)
            {
                let lines = subject.values.map(|value| self.snapshot.line(value));
                predictions.push(Prediction {
                    function: self.snapshot.function.name.clone(),
                    kind,
                    probability,
                    lines,
                });
            }
        }
        Ok(predictions)
    }

    /// The decision for each site, in order.
    pub fn decide(
        &self,
        ranges: Option<&Graph>,
        request: &Request,
        feedback: &Feedback,
        module_ran: bool,
    ) -> Result<FunctionRecord> {
        let function = &self.snapshot.function;
        let mut probabilities = predict(ranges, feedback)?.into_iter();
        let sites = self.sites.iter().map(|site| {
            let outcome = match &site.speculation {
                Ok(speculation) => {
                    let predicted: Vec<f32> =
                        probabilities.by_ref().take(speculation.guard.pairs.len()).collect();
                    let measured = site.number.and_then(|number| feedback.site(self.id, number));
                    let mut verdict = plan::decide(
                        &speculation.benefit,
                        &Evidence { predicted: &predicted, measured, module_ran },
                        request.policy,
                    );
                    if request.survey {
                        verdict.decision = Decision::Collecting;
                    }
                    Outcome::Candidate { benefit: speculation.benefit, predicted, verdict }
                }
                Err(refusal) => {
                    let callee = refusal.culprit.and_then(|culprit| match &function.values[culprit].op {
                        Op::Call(name) if !name.is_empty() => Some(name.clone()),
                        _ => None,
                    });
                    Outcome::Refused { obstacle: refusal.obstacle, callee }
                }
            };
            let is_loop = matches!(site.region, Region::Loop(_));
            SiteRecord {
                number: site.number,
                is_loop,
                size: own_size(function, site) as u32,
                places: self.snapshot.places(site),
                outcome,
            }
        });
        Ok(FunctionRecord { id: self.id, name: function.name.clone(), sites: sites.collect() })
    }
}

fn predict(graph: Option<&Graph>, feedback: &Feedback) -> Result<Vec<f32>> {
    graph.map_or(Ok(Vec::new()), |graph| Ok(feedback.model().context("there is no model")?.predict(graph)))
}

fn own_size(function: &Function, site: &Site) -> usize {
    match (&site.speculation, site.region) {
        (Ok(speculation), _) => speculation.benefit.work_per_iteration as usize,
        (Err(_), Region::Loop(id)) => function
            .loop_instructions(id)
            .filter(|&value| {
                function.blocks[function.block_of(value)].innermost_loop == Some(id)
                    && !function.values[value].is_free()
            })
            .count(),
        (Err(_), region) => region.size(function),
    }
}
