//! Reads DIMACS `.col` files and CSV adjacency matrices, as people save them.

use super::graph::{Graph, MAX_EDGES, MAX_VERTICES};
use crate::config::yaml::decode;
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::io::Read;
use std::path::Path;

const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug)]
pub struct Input {
    pub graph: Graph,
    /// A matrix's header, or else the vertices' numbers from 1.
    pub names: Vec<String>,
    pub self_loops: usize,
    /// Edges that a full matrix has on only one side of its diagonal. They count, but may be a mistake.
    pub one_sided: usize,
}

pub fn read(path: &Path) -> Result<Input> {
    let whole = || {
        let (file, mut bytes) = (std::fs::File::open(path)?, Vec::new());
        if file.metadata()?.len() <= MAX_BYTES
            && file.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 <= MAX_BYTES
        {
            parse(&decode(&bytes))
        } else {
            bail!("it is larger than the limit of {} MB", MAX_BYTES >> 20)
        }
    };
    whole().with_context(|| path.display().to_string())
}

const SEPARATORS: [char; 4] = [';', '\t', ',', '|'];
/// More lines than this above a matrix are not tried as its title.
const TITLE_LINES: usize = 3;

/// Numbered from 1, without comments. A line of tabs stays, since it may be a row of blank cells. Old Macs end
/// lines with a carriage return alone.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let all = (1..).zip(text.lines().flat_map(|line| line.split('\r')));
    all.filter(|(_, line)| (line.contains('\t') || !line.trim().is_empty()) && !is_comment(line))
}

/// A register may be named `%0`, so a mark starts a comment only where no row or header follows it.
fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    let Some(rest) = ["#", "%", "//"].iter().find_map(|mark| line.strip_prefix(mark)) else { return false };
    let mut cells = rest.split(|letter| letter == ' ' || SEPARATORS.contains(&letter));
    let is_name =
        cells.next().is_some_and(|name| !name.is_empty() && name.len() < rest.trim_end_matches(' ').len());
    let is_row = cells.clone().all(|cell| entry(cell).is_some());
    let is_header = cells.any(|cell| cell.len() > 1 && cell.starts_with(&line[..1]));
    !(rest.starts_with([';', ',', '|']) || (is_name && (is_row || is_header)))
}

fn dimacs_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    lines(text).filter(|(_, line)| {
        !line.trim().is_empty() && !line.trim_start().starts_with(['c', 'C', '#', '%', '/'])
    })
}

/// The contents decide the format, whatever the file is called.
pub fn parse(text: &str) -> Result<Input> {
    let words: Vec<&str> =
        dimacs_lines(text).take(1).flat_map(|(_, line)| line.split_whitespace().take(3)).collect();
    if let ["p" | "P" | "e" | "E", rest @ ..] = &words[..]
        && rest.iter().any(|word| word.parse::<i64>().is_ok())
    {
        return dimacs(text);
    }
    let mut rows: Vec<(usize, &str)> = lines(text).take(2 * MAX_VERTICES).collect();
    // Excel's hint, which the rows make plain anyway.
    rows.retain(|(_, line)| !line.trim_matches('"').starts_with("sep="));
    let is_prose = |line: &str| line.starts_with("c ") || line == "c";
    ensure!(!rows.iter().all(|(_, line)| is_prose(line) || line.trim().is_empty()), "it holds no graph");
    matrix(&rows).map_err(|error| title_above(&rows).unwrap_or(error))
}

/// The error for a matrix that only its first lines keep from being read.
fn title_above(rows: &[(usize, &str)]) -> Option<anyhow::Error> {
    let &(number, title) = rows.first()?;
    let has_word =
        title.split(SEPARATORS).next()?.split_whitespace().take(9).any(|word| entry(word).is_none());
    let mut rests = (1..=TITLE_LINES).filter_map(|count| rows.get(count..)).filter(|rest| rest.len() > 1);
    // A header fills its line.
    let filled = title.split(SEPARATORS).filter(|cell| !cell.trim().is_empty()).count();
    let is_sparse = filled == 1 || filled + 1 < rows.last()?.1.split(SEPARATORS).count();
    (has_word && is_sparse && rests.any(|rest| matrix(rest).is_ok())).then(|| {
        anyhow!(
            "line {number}, {}, looks like a title; remove it, or start it with `# `",
            shown(title.trim_end_matches(SEPARATORS))
        )
    })
}

fn shown(word: &str) -> String {
    format!("`{}`", word.chars().take(40).collect::<String>())
}

fn within_limit(vertices: usize) -> Result<usize> {
    ensure!(vertices <= MAX_VERTICES, "{vertices} vertices exceed the limit of {MAX_VERTICES}");
    Ok(vertices)
}

#[derive(Default)]
struct Edges {
    distinct: rustc_hash::FxHashSet<(usize, usize)>,
    loops: std::collections::BTreeSet<usize>,
}

impl Edges {
    fn add(&mut self, a: usize, b: usize) -> Result<()> {
        if a == b {
            self.loops.insert(a)
        } else {
            self.distinct.insert((a.min(b), a.max(b)))
        };
        ensure!(self.distinct.len() <= MAX_EDGES, "the edges exceed the limit of {MAX_EDGES}");
        Ok(())
    }

    fn finish(self, names: Vec<String>) -> Input {
        Input {
            graph: Graph::new(names.len(), self.distinct),
            names,
            self_loops: self.loops.len(),
            one_sided: 0,
        }
    }
}

fn numbered(vertices: usize) -> Vec<String> {
    (1..=vertices).map(|vertex| vertex.to_string()).collect()
}

fn dimacs(text: &str) -> Result<Input> {
    let (mut size, mut costs, mut edges, mut listed) = (None, Vec::new(), Edges::default(), 0usize);
    for (number, line) in dimacs_lines(text) {
        let count = |word: &str| {
            word.parse::<usize>().ok().with_context(|| format!("{} is not a whole number", shown(word)))
        };
        let vertex = move |word: &str| {
            let ((vertices, _), found) =
                (size.context("it comes before the line `p edge VERTICES EDGES`")?, count(word)?);
            ensure!((1..=vertices).contains(&found), "vertex {found} is not between 1 and {vertices}");
            Ok(found - 1)
        };
        let mut read_line = || match line.split_whitespace().take(4).collect::<Vec<_>>()[..] {
            ["p" | "P", ..] if size.is_some() => bail!("there is a `p` line already"),
            ["p" | "P", .., vertices, declared] => {
                let vertices = within_limit(count(vertices)?)?;
                (size, costs) = (Some((vertices, count(declared)?)), vec![1.0; vertices]);
                Ok(())
            }
            ["e" | "E", a, b, ..] => edges.add(vertex(a)?, vertex(b)?).map(|()| listed += 1),
            ["n" | "N", own, cost] => {
                let value = cost.parse::<f64>().ok().filter(|cost| (0.0..1e100).contains(cost));
                costs[vertex(own)?] =
                    value.with_context(|| format!("{} is not a cost of 0 or more", shown(cost)))?;
                Ok(())
            }
            _ => bail!(
                "{} is none of `p edge VERTICES EDGES`, `e A B` and `n VERTEX COST`",
                shown(line.trim())
            ),
        };
        read_line().with_context(|| format!("line {number}"))?;
    }
    let (vertices, declared) = size.context("it has no line `p edge VERTICES EDGES`")?;
    // Some files count each edge in both directions, and list it once.
    ensure!(
        listed >= declared || 2 * listed == declared,
        "its `p` line declares {declared} edges and it lists {listed}; is it cut short?"
    );
    let mut input = edges.finish(numbered(vertices));
    input.graph.costs = costs;
    Ok(input)
}

/// An empty cell is a zero, as spreadsheets leave it. `None` for what is not an entry.
fn entry(cell: &str) -> Option<bool> {
    match cell {
        "" | "0" | "false" | "False" | "FALSE" => Some(false),
        "1" | "true" | "True" | "TRUE" => Some(true),
        _ => cell
            .replace(',', ".")
            .parse::<f64>()
            .ok()
            .filter(|value| value.is_finite())
            .map(|value| value != 0.0),
    }
}

/// Splits lines into cells, at the separator that the first line uses.
struct Cells(Option<u8>);

impl Cells {
    fn like(line: &str) -> Self {
        let unquoted: String = line.split('"').step_by(2).collect();
        let inner = unquoted.trim_end();
        let is_spaced = inner.contains(' ');
        let mark = SEPARATORS
            .into_iter()
            .find(|&mark| inner.contains(mark) || (!is_spaced && unquoted.contains(mark)));
        Cells(mark.map(|mark| mark as u8))
    }

    fn of(&self, line: &str) -> Result<Vec<String>> {
        // Room for a column of names and a closing separator.
        const MOST: usize = MAX_VERTICES + 2;
        let cells: Vec<String> = match self.0 {
            None => {
                line.split_whitespace().take(MOST + 1).map(|cell| cell.trim_matches('"').to_owned()).collect()
            }
            Some(mark) => {
                // The reader would hold every cell first. Some separators may be inside quotes.
                let is_modest = line.bytes().filter(|&byte| byte == mark).nth(4 * MOST).is_none();
                ensure!(is_modest, "its columns exceed the limit of {MAX_VERTICES} vertices");
                let mut reader =
                    csv::ReaderBuilder::new().has_headers(false).delimiter(mark).from_reader(line.as_bytes());
                let record = reader.records().next().transpose()?.unwrap_or_default();
                record.iter().take(MOST + 1).map(|cell| cell.trim().trim_matches('"').to_owned()).collect()
            }
        };
        ensure!(cells.len() <= MOST, "its columns exceed the limit of {MAX_VERTICES} vertices");
        Ok(cells)
    }
}

fn matrix(lines: &[(usize, &str)]) -> Result<Input> {
    let cells =
        Cells::like(lines.iter().find(|(_, line)| !line.trim().is_empty()).context("it holds no graph")?.1);
    let mut rows = lines.to_vec();
    rows.retain(|(_, line)| cells.0 == Some(b'\t') || !line.trim().is_empty());
    let split = |&(number, line): &(usize, &str)| cells.of(line).with_context(|| format!("line {number}"));
    let first = split(&rows[0])?;
    // Spreadsheets may save empty rows after the last.
    while rows.len() > first.len() && split(&rows[rows.len() - 1])?.iter().all(String::is_empty) {
        rows.pop();
    }
    within_limit(rows.len() - 1)?;
    let header = is_header(&first, rows.len()).then_some(&first);
    let rows = &rows[usize::from(header.is_some())..];
    let vertices = within_limit(rows.len())?;
    ensure!(vertices > 0, "it has a header and no rows, and is neither a matrix nor DIMACS");
    let starts = rows
        .iter()
        .map(|row| Ok(split(row)?.into_iter().next().unwrap_or_default()))
        .collect::<Result<Vec<String>>>()?;
    let has_names = has_name_column(&starts, header, split(&rows[0])?.len());
    let from_header = header.map(|names| names[usize::from(has_names && names.len() > vertices)..].to_vec());
    let from_header = from_header.and_then(|names| names.get(..vertices).map(<[String]>::to_vec));
    let columns = from_header.as_ref().filter(|_| has_names).and_then(|names| rows_named(names, &starts));
    let columns = columns.unwrap_or_else(|| (0..vertices).collect());
    let (mut edges, mut sides) = (Edges::default(), [0; 2]);
    for (vertex, row) in rows.iter().enumerate() {
        let own = split(row)?;
        let mut read = || {
            filled_columns(&own[usize::from(has_names).min(own.len())..], vertices)?.into_iter().try_for_each(
                |column| {
                    sides[usize::from(columns[column] > vertex)] += usize::from(columns[column] != vertex);
                    edges.add(vertex, columns[column])
                },
            )
        };
        read().with_context(|| format!("line {}", row.0))?;
    }
    // One empty side is a triangle, which says all that there is to say.
    let one_sided = if sides.contains(&0) { 0 } else { 2 * edges.distinct.len() - sides[0] - sides[1] };
    let names = if has_names { Some(starts) } else { from_header };
    Ok(Input { one_sided, ..edges.finish(names.unwrap_or_else(|| numbered(vertices))) })
}

/// The row of each column, if the two have the same names, in whatever order.
fn rows_named(columns: &[String], rows: &[String]) -> Option<Vec<usize>> {
    let mut positions: std::collections::HashMap<&String, usize> = rows.iter().zip(0..).collect();
    columns.iter().map(|name| positions.remove(name)).collect()
}

/// A header has words, or counts its columns as pandas does. Numbers alone could also be a row of
/// weights, so the matrix must then be square without them.
fn is_header(first: &[String], lines: usize) -> bool {
    let filled: Vec<&String> = first.iter().filter(|cell| !cell.is_empty()).collect();
    let counts_from =
        |start: usize| filled.iter().zip(start..).all(|(cell, number)| cell.parse() == Ok(number));
    let is_square_without = filled.len() + 1 == lines && (counts_from(0) || counts_from(1));
    let words = first.iter().filter(|cell| entry(cell).is_none()).count();
    is_square_without
        || first.iter().skip(1).any(|cell| entry(cell).is_none()) && 2 * words > filled.len()
        || (words == 1 && first.len() == 1)
}

fn has_name_column(starts: &[String], header: Option<&Vec<String>>, width: usize) -> bool {
    let repeats_header = || header.is_some_and(|names| names.windows(starts.len()).any(|own| own == starts));
    let counts_from =
        |start: usize| starts.iter().zip(start..).all(|(cell, number)| cell.parse() == Ok(number));
    let is_numbered = starts.len() > 2 && (counts_from(0) || counts_from(1));
    width > starts.len()
        && (starts.iter().all(|cell| entry(cell).is_none()) || repeats_header() || is_numbered)
}

fn filled_columns(cells: &[String], vertices: usize) -> Result<Vec<usize>> {
    ensure!(
        cells.len() >= vertices && cells[vertices..].iter().all(String::is_empty),
        "it has {} entries, and a matrix of {vertices} rows needs {vertices}",
        cells.len()
    );
    let mut filled = Vec::new();
    for (column, cell) in cells[..vertices].iter().enumerate() {
        let is_edge =
            entry(cell).with_context(|| format!("entry {} is {}, not a number", column + 1, shown(cell)))?;
        filled.extend(is_edge.then_some(column));
    }
    Ok(filled)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_is_named() {
        for title in ["My graph", "My graph,,", "My graph\nof today"] {
            let error = parse(&format!("{title}\na,b,c\n0,1,0\n1,0,1\n0,1,0")).unwrap_err().to_string();
            assert!(error.contains("line 1, `My graph`, looks like a title"), "{error}");
        }
        let with_totals = parse("n,a,b\na,0,1\nb,1,0\nTotal,1,1").unwrap_err().to_string();
        assert!(!with_totals.contains("title"), "{with_totals}");
    }

    #[test]
    fn one_path_reads_alike_however_it_is_saved() {
        for text in [
            "p edge 3 2\ne 1 2\ne 2 3",
            "c note\r\nc\r\n\r\np col 3 4\r\ne 1 2\r\ne 2 1\r\ne 3 3\r\n  e\t2 3 \r\ne 3 2\r\n",
            "p edge 3 4\re 1 2\re 2 3\r",
            "0,1,0\n1,0,1\n0,1,0\n",
            "# note\r\na;b;c\r\n0;1;0\r\n1;1;1\r\n0;1,0;0\r\n;;\r\n",
            ",0,1,2\n0,0,1,0\n1,1,0,1\n2,0,1,0",
            "0,1,2\n0,1,0\n1,0,1\n0,1,0",
            "\"\",\"c\",\"x; y\",\"e\"\n\"c\",0,1,0\n\"x; y\",1,0,1\n\"e\",0,1,0",
            ",c,a,b\na,0,0,1\nb,1,1,0\nc,0,0,1",
            "sep=;\n;1;\n;;1\n;;",
            "0.0e+00 1.0e+00 0.0e+00\n1 0 1\n0 1 0",
            "a\t0\t1\t0\nb\t1\t0\t1\nc\t0\t1\t0",
            "\t1\t\n\t\t1\n\t\t\n",
            "\t\t\n1\t\t\n\t1\t\n\t\t\n",
            "% note, 2\n,%0,%1,%2\n%0,0,1,0\n%1,1,0,1\n%2,,,\n#end",
            "%0,%1,%2\n0,1,0\n1,0,1\n0,1,0",
            "#,c,a,b\na,0,0,1\nb,1,1,0\nc,0,0,1",
            "col,c1,c2,c3\nc1,0,1,0\nc2,1,0,1\nc3,0,1,0",
            "FALSE,TRUE,FALSE,\nTRUE,FALSE,TRUE,\nFALSE,TRUE,FALSE,",
        ] {
            assert_eq!(
                parse(text).unwrap_or_else(|error| panic!("{text}: {error:#}")).graph,
                Graph::new(3, [(0, 1), (1, 2)]),
                "{text}"
            );
        }
    }

    #[test]
    fn a_matrix_that_is_neither_symmetric_nor_a_triangle_is_noticed() {
        let one_sided = |text| parse(text).unwrap().one_sided;
        assert_eq!(["0,1,0\n1,0,1\n0,0,0", "0,1,0\n0,0,1\n0,0,0", "0,1\n1,0"].map(one_sided), [1, 0, 0]);
    }

    #[test]
    fn a_mistake_is_named_by_its_line_or_limit() {
        for (text, complaint) in [
            ("c only\n", "no graph"),
            ("p edge 3 1\nc\ne 1 4", "line 3: vertex 4 is not between 1 and 3"),
            ("e 1 2\np edge 2 1", "line 1: it comes before"),
            ("p edge 3 1\ne 1 x", "line 2: `x`"),
            ("p edge 3 1\ne 1", "line 2: `e 1` is none of"),
            ("p edge 3 3\ne 1 2", "cut short"),
            ("p edge 4000000000 0", "limit of 10000"),
            ("0,1,0\n1,0\n0,1,0", "line 2: it has 2 entries"),
            ("0,1,0\n1,0,1", "line 1: it has 3 entries"),
            ("0,1,0\n1,0,1\n0,x,0", "line 3: entry 2 is `x`"),
            ("0,x,0\n1,0,1\n0,1,0", "line 1: entry 2 is `x`"),
        ] {
            let found = format!("{:#}", parse(text).unwrap_err());
            assert!(found.contains(complaint), "{text}: {found}");
        }
    }

    #[test]
    fn mangled_files_are_read_or_refused() {
        let mut random = fastrand::Rng::with_seed(1);
        let outcomes = (0..4000).map(|round| {
            let mut bytes =
                ["p edge 3 2\nn 1 2\ne 1 2\ne 2 3\n", ",a,b\na,0,1\nb,1,0\n"][round % 2].as_bytes().to_vec();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..bytes.len());
                bytes.splice(
                    at..at + random.usize(..2),
                    random.choice(b"\n\r,; \"019pen#").copied().filter(|_| random.bool()),
                );
            }
            parse(&String::from_utf8_lossy(&bytes)).is_ok()
        });
        assert!((200..3800).contains(&outcomes.filter(|&read| read).count()));
    }
}
