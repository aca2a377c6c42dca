//! An adjacency matrix in CSV, with or without names above its columns and before its rows.

use super::{Edges, Input, MAX_VERTICES, lines, numbered, shown, within_limit};
use anyhow::{Context, Result, bail, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};
use std::collections::HashMap;

/// Commas come after those that leave them free for decimals. With none of these, spaces separate.
const SEPARATORS: [u8; 4] = *b";\t,|";
/// A register may be named `%0`, so a mark needs a space after it, or a line with no separator.
const COMMENT_MARKS: [&str; 3] = ["#", "%", "//"];

/// The lines that hold cells. They are read again for each use, since their cells take far more memory.
struct Table {
    text: String,
    line_numbers: Vec<usize>,
    separator: u8,
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    let mut format = ReaderBuilder::new();
    format.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
    // Text that is in memory, with rows of any length, gives no errors.
    format.from_reader(text.as_bytes()).into_records().flatten()
}

impl Table {
    fn of(text: &str) -> Result<Self> {
        let after_mark =
            |line| COMMENT_MARKS.iter().find_map(|mark| str::trim_start(line).strip_prefix(mark));
        let is_excels_hint = |line: &str| line.trim_matches('"').starts_with("sep=");
        let is_skipped = |line| str::trim_matches(line, ' ').is_empty() || is_excels_hint(line);
        let mut kept: Vec<(usize, &str)> =
            lines(text).filter(|own| !is_skipped(own.1)).take(2 * MAX_VERTICES).collect();
        kept.retain(|(_, line)| !after_mark(line).is_some_and(|rest| rest.starts_with(' ')));
        let marks_in =
            |line: &str| line.bytes().filter(|byte| SEPARATORS.contains(byte) || *byte == b' ').count();
        if let Some((number, _)) = kept.iter().find(|(_, line)| marks_in(line) > 100 * MAX_VERTICES) {
            bail!("line {number}: its columns exceed the limit of {MAX_VERTICES} vertices");
        }
        // The middle line is least likely to be a title or a note.
        let sample = kept.get(kept.len() / 2).context("it holds no graph")?.1;
        let splits = |&separator: &u8| records(sample, separator).any(|record| record.len() > 1);
        let separator = SEPARATORS.into_iter().find(splits).unwrap_or(b' ');
        kept.retain(|(_, line)| {
            line.contains(char::from(separator)) || !(line.trim().is_empty() || after_mark(line).is_some())
        });
        let tidy = |line: &str| match separator {
            b' ' => line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n",
            _ => format!("{line}\n"),
        };
        let (line_numbers, text) = kept.into_iter().map(|(number, line)| (number, tidy(line))).unzip();
        Ok(Table { text, line_numbers, separator })
    }

    fn rows(&self) -> impl Iterator<Item = (usize, StringRecord)> {
        self.line_numbers.iter().copied().zip(records(&self.text, self.separator))
    }
}

/// An empty cell is a zero, as spreadsheets leave it. `None` for what is not an entry.
fn entry(cell: &str) -> Option<bool> {
    match cell.trim_matches('"') {
        "" | "0" | "false" | "False" | "FALSE" => Some(false),
        "1" | "true" | "True" | "TRUE" => Some(true),
        other => other
            .replace(',', ".")
            .parse::<f64>()
            .ok()
            .filter(|value| value.is_finite())
            .map(|value| value != 0.0),
    }
}

fn are_words(cells: &[String]) -> bool {
    2 * cells.iter().filter(|cell| entry(cell).is_none()).count() > cells.len()
}

/// As pandas numbers rows and columns.
fn count_up(cells: &[String]) -> bool {
    (0..2).any(|start| cells.iter().zip(start..).all(|(cell, number)| cell.parse() == Ok(number)))
}

fn name(cell: &str) -> String {
    cell.trim_matches('"').to_owned()
}

/// Where the entries lie in a table.
struct Layout {
    vertices: usize,
    column_names: Option<Vec<String>>,
    row_names: Option<Vec<String>>,
}

impl Layout {
    fn of(table: &Table) -> Result<Self> {
        let (line, first) = table.rows().next().context("it holds no graph")?;
        let heads: Vec<String> = first.iter().filter(|cell| !cell.is_empty()).map(name).collect();
        let (mut starts, mut width) = (Vec::new(), 0);
        for (_, row) in table.rows() {
            // Spreadsheets may save empty rows after the last.
            if starts.len() < first.len() || row.iter().any(|cell| !cell.is_empty()) {
                starts.push(name(&row[0]));
                width = row.len();
            }
        }
        // A row with only its name, as a triangle may start, is no title.
        if let [title] = &heads[..]
            && are_words(&heads)
            && starts.len() > 2
            && starts.len() + 1 != width
        {
            bail!("line {line}, {}, looks like a title; remove it, or start it with `# `", shown(title));
        }
        // Numbers could also be a row of weights, so the matrix must be square without them.
        let is_square_without = heads.len() + 1 == starts.len() && count_up(&heads);
        let is_a_named_row =
            starts.len() > 1 && first.len() > 1 && first.iter().skip(1).all(|cell| entry(cell).is_some());
        let has_header = (are_words(&heads) && !is_a_named_row) || is_square_without;
        let starts = starts.split_off(usize::from(has_header));
        let vertices = within_limit(starts.len())?;
        ensure!(vertices > 0, "it has a header and no rows, and is neither a matrix nor DIMACS");
        // A header may or may not have a cell above the rows' names.
        let column_names =
            heads.len().checked_sub(vertices).filter(|_| has_header).map(|corner| heads[corner..].to_vec());
        let are_numbered = count_up(&starts) && (has_header || vertices > 2);
        let has_names = width > vertices && (are_words(&starts) || are_numbered);
        ensure!(
            !has_header || column_names.is_some(),
            "line {line} names {} columns, and {vertices} rows follow",
            heads.len()
        );
        Ok(Layout { vertices, column_names, row_names: has_names.then_some(starts) })
    }

    /// The row of each column, which is the one with its name if they all have one.
    fn vertex_of_each_column(&self) -> Vec<usize> {
        let mut rows: HashMap<&String, usize> = self.row_names.iter().flatten().zip(0..).collect();
        let by_name =
            self.column_names.as_ref().and_then(|names| names.iter().map(|name| rows.remove(name)).collect());
        by_name.unwrap_or_else(|| (0..self.vertices).collect())
    }

    fn filled_columns(&self, row: &StringRecord) -> Result<Vec<usize>> {
        let vertices = self.vertices;
        let cells: Vec<&str> = row.iter().skip(usize::from(self.row_names.is_some())).collect();
        ensure!(
            cells.len() >= vertices && cells[vertices..].iter().all(|cell| cell.is_empty()),
            "it has {} entries, and a matrix of {vertices} rows needs {vertices}",
            cells.len()
        );
        let mut filled = Vec::new();
        for (column, cell) in cells[..vertices].iter().enumerate() {
            let is_edge = entry(cell)
                .with_context(|| format!("entry {} is {}, not a number", column + 1, shown(cell)))?;
            filled.extend(is_edge.then_some(column));
        }
        Ok(filled)
    }
}

pub fn parse(text: &str) -> Result<Input> {
    let table = Table::of(text)?;
    let layout = Layout::of(&table)?;
    let vertex_of = layout.vertex_of_each_column();
    let (mut edges, mut below, mut above) = (Edges::default(), 0, 0);
    let rows = table.rows().skip(usize::from(layout.column_names.is_some())).take(layout.vertices);
    for (vertex, (line, row)) in rows.enumerate() {
        for column in layout.filled_columns(&row).with_context(|| format!("line {line}"))? {
            let other = vertex_of[column];
            below += usize::from(other < vertex);
            above += usize::from(other > vertex);
            edges.add(vertex, other)?;
        }
    }
    // One empty side is a triangle, which says all that there is to say.
    let one_sided = if below == 0 || above == 0 { 0 } else { 2 * edges.distinct.len() - below - above };
    let names = layout.row_names.or(layout.column_names).unwrap_or_else(|| numbered(layout.vertices));
    Ok(Input { one_sided, ..edges.finish(names) })
}
