//! What the network is asked about one function.

use super::callers::Callers;
use super::estimates;
use super::study::Study;
use crate::graph::{self, Asker, Graph, Limits, QueryKind, Rehearsals, Subject, Surroundings};
use crate::model::Model;
use crate::plan::Answers;
use crate::request::Prediction;

pub struct Questions<'a> {
    study: &'a Study<'a>,
    around: Surroundings<'a>,
    /// Those of the sites come first, in their order.
    pub subjects: Vec<Subject>,
    /// How many belong to each site.
    per_site: Vec<usize>,
}

impl<'a> Questions<'a> {
    /// `None` if the function has none of this kind.
    pub fn of<'h>(study: &'a Study<'h>, kind: QueryKind, callers: &'a mut Callers<'h>) -> Option<Self> {
        let mut found =
            Questions { study, around: Surroundings::default(), subjects: Vec::new(), per_site: Vec::new() };
        if kind == QueryKind::Pointer {
            found.subjects = graph::pointer_subjects(&study.pointers);
        } else if study.is_surveyed || study.sites.iter().any(|site| site.version.is_ok()) {
            found.around = callers.around(study.snapshot.host, study.snapshot.handle);
            let (snapshot, function) = (&study.snapshot, &study.snapshot.function);
            let mut asker = Asker {
                function,
                around: &found.around,
                limits: &Limits::new(function, snapshot, estimates::iteration_limits(snapshot)),
                rehearsals: Rehearsals::new(function, &found.around.calls),
            };
            for own in study.sites.iter().map(|site| asker.about_site(site)) {
                found.per_site.push(own.len());
                found.subjects.extend(own);
            }
            if study.is_surveyed {
                found.subjects.extend(asker.about_the_rest(&study.sites, &study.surveys));
            }
        }
        (!found.subjects.is_empty()).then_some(found)
    }

    pub fn graph(&self) -> Graph {
        let snapshot = &self.study.snapshot;
        graph::build(&snapshot.function, snapshot, &self.around.calls, &self.subjects)
    }

    pub fn whole_graph(&self) -> Graph {
        let snapshot = &self.study.snapshot;
        graph::build_whole(&snapshot.function, snapshot, &self.around.calls, &self.subjects)
    }

    /// Sorts the probabilities for the subjects by site.
    pub fn answers(&self, probabilities: Vec<f32>) -> Vec<Answers> {
        let mut each = self.subjects.iter().zip(probabilities);
        let of_site = |&count: &usize| {
            let mut answers = Answers::default();
            each.by_ref()
                .take(count)
                .for_each(|(subject, probability)| answers.add(subject.question, probability));
            answers
        };
        self.per_site.iter().map(of_site).collect()
    }

    pub fn predictions(&self, model: &Model) -> Vec<Prediction> {
        let snapshot = &self.study.snapshot;
        let described = |(subject, probability): (&Subject, f32)| Prediction {
            function: snapshot.function.name.clone(),
            kind: subject.question,
            probability,
            lines: subject.values.map(|value| snapshot.line(value)),
        };
        self.subjects.iter().zip(model.predict(&self.graph())).map(described).collect()
    }
}
