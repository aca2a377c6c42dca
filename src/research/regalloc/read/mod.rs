//! Reads DIMACS `.col` files and CSV adjacency matrices.

mod dimacs;
mod matrix;

use super::graph::{Graph, MAX_EDGES, MAX_VERTICES};
use anyhow::{Context, Result, bail, ensure};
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
            parse(&encoding_rs::UTF_8.decode(&bytes).0)
        } else {
            bail!("it is larger than the limit of {} MB", MAX_BYTES >> 20)
        }
    };
    whole().with_context(|| path.display().to_string())
}

/// The contents decide the format, whatever the file is called.
pub fn parse(text: &str) -> Result<Input> {
    let is_prose = |line: &str| line.starts_with("c ") || line == "c" || line.trim().is_empty();
    ensure!(!lines(text).all(|(_, line)| is_prose(line)), "it holds no graph");
    if dimacs::is_in(text) { dimacs::parse(text) } else { matrix::parse(text) }
}

/// Numbered from 1. Some spreadsheets end them with a carriage return alone.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().flat_map(|line| line.split('\r')))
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
