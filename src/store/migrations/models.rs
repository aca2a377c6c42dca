//! The weights of earlier feature schemas. None of the answers that they were trained to give changes.

use crate::graph::features::{Kinship, QUERY_ROWS_OF_SCHEMA_1, QUERY_ROWS_OF_SCHEMA_2, SCHEMA};
use crate::graph::{QueryKind, Question};
use crate::model::Model;

/// How often each question about a site is answered yes in the shipped model's training.
const RATES: [(Question, f32); 4] =
    [(Question::Equal, 0.026), (Question::Long, 0.355), (Question::Hot, 0.116), (Question::Rare, 0.607)];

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
        Model { schema: SCHEMA, ..self }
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
