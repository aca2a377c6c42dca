//! The format of the DIMACS colouring challenge.

use super::{Edges, Input, lines, numbered, shown, within_limit};
use anyhow::{Context, Result, bail, ensure};

fn statements(text: &str) -> impl Iterator<Item = (usize, &str)> {
    lines(text).filter(|(_, line)| {
        !line.trim().is_empty() && !line.trim_start().starts_with(['c', 'C', '#', '%', '/'])
    })
}

pub fn is_in(text: &str) -> bool {
    let words: Vec<&str> =
        statements(text).take(1).flat_map(|(_, line)| line.split_whitespace().take(3)).collect();
    matches!(&words[..], ["p" | "P" | "e" | "E", rest @ ..] if rest.iter().any(|word| word.parse::<i64>().is_ok()))
}

pub fn parse(text: &str) -> Result<Input> {
    let (mut size, mut costs, mut edges, mut listed) = (None, Vec::new(), Edges::default(), 0usize);
    for (number, line) in statements(text) {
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
