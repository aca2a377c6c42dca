//! Reads the weights of earlier schemas, so that none of their answers changes.

use super::{Model, Shape};
use crate::graph::features::{
    FIRST_HINT_ROW, Kinship, QUERY_ROWS, QUERY_ROWS_OF_SCHEMA_1, QUERY_ROWS_OF_SCHEMA_2,
};
use crate::graph::hints::Hint;
use crate::graph::{QueryKind, Question};
use serde::Deserialize;

/// The last schema whose networks answer only questions of overlap. Upgraded weights keep it.
pub const OVERLAP_ONLY: u32 = 2;

#[derive(Deserialize)]
pub struct Stored(u32, u64, Shape, Vec<Vec<f32>>);

impl From<Stored> for Model {
    fn from(Stored(schema, generation, shape, tensors): Stored) -> Model {
        Model { schema, generation, shape, tensors }.upgraded()
    }
}

impl Model {
    pub fn upgraded(self) -> Model {
        let (schema, shape, mut model) = (self.schema, self.shape, self);
        if shape.is_reasonable() && schema == 1 {
            add_kinships(&mut model);
        }
        if shape.is_reasonable() && model.schema == OVERLAP_ONLY {
            add_hints_and_callers(&mut model);
        }
        if shape.is_reasonable() && schema == 3 {
            add_later_hints(&mut model);
        }
        model
    }
}

/// Each starts as the kinship that it refines.
fn add_kinships(model: &mut Model) {
    let width = model.shape.width;
    if let Some(queries) = model.tensors.get_mut(1).filter(|own| own.len() == QUERY_ROWS_OF_SCHEMA_1 * width)
    {
        let first = Kinship::SameBase.row(QueryKind::Range) * width;
        (QUERY_ROWS_OF_SCHEMA_1..QUERY_ROWS_OF_SCHEMA_2)
            .for_each(|_| queries.extend_from_within(first..first + width));
    }
    model.schema = OVERLAP_ONLY;
}

/// They get no weight, and every question gets the one output that there was.
fn add_hints_and_callers(model: &mut Model) {
    let [_, query_size, message_size, ..] = model.shape.tensors().map(|(_, rows, columns)| rows * columns);
    if let [_, queries, messages, .., output, bias] = &mut model.tensors[..]
        && queries.len() == QUERY_ROWS_OF_SCHEMA_2 * model.shape.width
    {
        queries.resize(query_size, 0.0);
        messages.resize(message_size, 0.0);
        for tensor in [output, bias] {
            *tensor = tensor.iter().flat_map(|&weight| Question::ALL.map(|_| weight)).collect();
        }
    }
}

/// They get no weight.
fn add_later_hints(model: &mut Model) {
    let width = model.shape.width;
    let is_of_schema_3 = |own: &&mut Vec<f32>| own.len() == (FIRST_HINT_ROW + Hint::ROWS_OF_SCHEMA_3) * width;
    if let Some(queries) = model.tensors.get_mut(1).filter(is_of_schema_3) {
        queries.resize(QUERY_ROWS * width, 0.0);
    }
    model.schema = 4;
}
