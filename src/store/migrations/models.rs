//! The weights of earlier feature schemas. No answer about overlap changes.

use crate::graph::features::{
    FIRST_HINT_ROW, Kinship, QUERY_ROWS_OF_SCHEMA_1, QUERY_ROWS_OF_SCHEMA_2, SCHEMA,
};
use crate::graph::hints::{CATEGORIES, RETIRED};
use crate::graph::{QueryKind, Question};
use crate::model::Model;

/// How often each question about a site is answered yes in the shipped model's training.
const RATES: [(Question, f32); 4] =
    [(Question::Equal, 0.026), (Question::Long, 0.355), (Question::Hot, 0.116), (Question::Rare, 0.607)];

/// For each retired topic, whether only `rare` had it, and the percentage of queries that had each category.
/// They are from 14 of the training packages.
const RETIRED_SHARES: [(bool, &[u8]); RETIRED.len()] = [
    (false, &[0, 0, 0, 0, 1, 3, 7, 16, 17, 15, 20, 10, 6, 3, 1]),
    (false, &[0, 13, 17, 24, 26, 8, 6, 5]),
    (false, &[72, 5, 19, 0, 4]),
    (false, &[0, 1, 1, 2, 6, 33, 53, 2, 0, 1]),
    (false, &[2, 1, 3, 4, 8, 15, 30, 11, 4, 5, 6, 4, 2, 2, 2, 3]),
    (true, &[8, 2, 12, 27, 45, 16, 1, 12]),
    (true, &[0, 76, 18, 5, 1]),
    (true, &[55, 5, 26, 14]),
    (true, &[4, 42, 46, 6, 0, 0, 0, 2]),
    (false, &[23, 4, 1, 1, 6, 5, 4, 2]),
    (true, &[35, 4, 0, 5, 4, 11, 5]),
];

impl Model {
    /// One that is damaged stays so, for `check` to refuse.
    pub fn upgraded(mut self) -> Model {
        if !self.shape.is_reasonable() || !(1..SCHEMA).contains(&self.schema) {
            return self;
        }
        let [_, query_size, message_size, ..] = self.shape.tensors().map(|(_, rows, columns)| rows * columns);
        let [_, queries, messages, .., output, bias] = &mut self.tensors[..] else { return self };
        if self.schema == 1 {
            add_kinships(queries, self.shape.width);
        }
        if self.schema <= 2 {
            add_questions_about_sites(output, bias);
        }
        // Later hints, and the edges from callers, get no weight.
        queries.resize(query_size, 0.0);
        messages.resize(message_size, 0.0);
        fold_retired_hints(queries, self.shape.width);
        // No earlier model was asked about branches.
        let branches = Model::shipped().map_or(self.branches, |shipped| shipped.branches);
        Model { schema: SCHEMA, branches, ..self }
    }
}

/// What they added to a question about a site, on average, goes into that question's own row.
fn fold_retired_hints(queries: &mut [f32], width: usize) {
    for (topic, (is_for_rare, percentages)) in RETIRED.into_iter().zip(RETIRED_SHARES) {
        let first = if is_for_rare { Question::Rare } else { Question::Equal };
        let (earlier, later) = queries.split_at_mut((FIRST_HINT_ROW + topic * CATEGORIES) * width);
        let of_topic = &mut later[..CATEGORIES * width];
        for question in &Question::ALL[first as usize..] {
            let own = &mut earlier[(QUERY_ROWS_OF_SCHEMA_2 + *question as usize) * width..][..width];
            for (hint, &percentage) in of_topic.chunks(width).zip(percentages) {
                let share = f32::from(percentage) / 100.0;
                own.iter_mut().zip(hint).for_each(|(total, weight)| *total += share * weight);
            }
        }
        of_topic.fill(0.0);
    }
}

/// Each starts as the kinship that it refines.
fn add_kinships(queries: &mut Vec<f32>, width: usize) {
    if queries.len() == QUERY_ROWS_OF_SCHEMA_1 * width {
        let first = Kinship::SameBase.row(QueryKind::Range) * width;
        for _ in QUERY_ROWS_OF_SCHEMA_1..QUERY_ROWS_OF_SCHEMA_2 {
            queries.extend_from_within(first..first + width);
        }
    }
}

/// Both questions of overlap keep the one output that there was. The others get their rate, until training
/// teaches them more. Releases 0.4 to 0.6 wrote such weights back with a copy of that output for each question.
fn add_questions_about_sites(output: &mut Vec<f32>, bias: &mut Vec<f32>) {
    let outputs = bias.len().max(1);
    let widened = |row: &[f32]| Question::ALL.map(|own| if own.is_about_overlap() { row[0] } else { 0.0 });
    *output = output.chunks(outputs).flat_map(widened).collect();
    *bias = bias.chunks(outputs).flat_map(widened).collect();
    for (question, rate) in RATES {
        if let Some(bias) = bias.get_mut(question as usize) {
            *bias = libm::logf(rate / (1.0 - rate));
        }
    }
}
