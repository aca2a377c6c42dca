//! The report as one page with no outside resources. `maud` escapes all text.

use super::Report;
use super::listing::Entry;
use super::source::Sources;
use super::text::{self, percent};
use crate::model::scores::{Guess, Positives};
use maud::{DOCTYPE, Markup, PreEscaped, html};

/// Loops past these counts are left to `--json`, so that the page stays quick to open.
const TABLE_ROWS: usize = 1000;
const ANNOTATED_ROWS: usize = 100;
const PLOTTED_PAIRS: usize = 2000;
const LINES_BEFORE: usize = 2;
const LINES_SHOWN: usize = 14;
const MAX_LINE_BYTES: usize = 240;
/// The side of a plot's data area, in pixels.
const PLOT: f32 = 240.0;

pub fn render(report: &Report) -> String {
    let (listing, mut sources) = (report.listing(), Sources::without(report.changed_sources.clone()));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "paa report: " (report.project) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { "paa report" }
                p { code { (report.project) } }
                p.verdict { (text::verdict(report)) }
                p { (text::summary(report)) }
                @for change in text::changes(report) { p.warning { (change) } }
                p { "Next: " (report.next_step) }
                p.faint { (text::CAVEAT) }
                @if !report.clones.is_empty() {
                    h2 { "Cloned for processors with AVX2" }
                    ul { @for own in report.clones.iter().take(TABLE_ROWS) { li { (breakable(&own.describe())) } } }
                }
                h2 { "Loops" }
                @if !listing.shown.is_empty() { (table(report, &listing.shown, ANNOTATED_ROWS)) }
                @if !listing.folded.is_empty() { details { summary { (text::folded(report, &listing)) } (table(report, &listing.folded, 0)) } }
                @if !listing.shown.is_empty() { h2 { "Source" } }
                @for (index, entry) in listing.shown.iter().take(ANNOTATED_ROWS).enumerate() { (annotated(report, index, entry, &mut sources)) }
                h2 { "The model" }
                div.plots { (predicted_against_measured(report)) (error_by_generation(report)) }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    page.into_string()
}

/// A long C++ name may wrap after these, and nowhere else.
fn breakable(name: &str) -> Markup {
    let mut rest = name;
    let parts = std::iter::from_fn(|| {
        let end = ["::", "<", "(", "/"].iter().filter_map(|mark| Some(rest.find(mark)? + mark.len())).min();
        let part;
        (part, rest) = rest.split_at(end.unwrap_or(rest.len()));
        (!part.is_empty()).then_some(part)
    });
    html! { @for part in parts { (part) wbr; } }
}

/// The first `linked` rows have a section of their own.
fn table(report: &Report, entries: &[Entry], linked: usize) -> Markup {
    let number = |value: Option<f64>, show: fn(f64) -> String| html! { td.number data-value=(value.unwrap_or(-1.0)) { (value.map_or("–".into(), show)) } };
    let whole = |value: f64| format!("{value:.0}");
    html! {
        table {
            thead { tr {
                @for name in ["Heat", "Saves", "Place", "Function", "Decision", "Guard passed", "Iterations", "Reason"] { th { button { (name) } } }
            } }
            tbody {
                @for (index, entry) in entries.iter().take(TABLE_ROWS).enumerate() {
                    @let (row, place) = (entry.lead(), breakable(&report.place_of(entry.lead())));
                    tr {
                        (number(entry.has_run().then(|| entry.heat()), percent))
                        (number(Some(entry.saving()).filter(|&saving| saving > 0.0), percent))
                        td { @if index < linked { a href={ "#loop-" (index) } { (place) } } @else { (place) } }
                        td { code title=(row.function) { (breakable(&row.function)) } @if entry.copies.len() > 1 { span.faint { (entry.copies.len()) " copies" } } }
                        td.decision.speculated[row.speculated] { (row.decision()) }
                        (number(row.guard_pass_rate, percent))
                        (number(row.mean_iterations, whole))
                        td.reason { (row.reason) }
                    }
                }
            }
        }
        @if entries.len() > TABLE_ROWS { p.faint { "The hottest " (TABLE_ROWS) " of " (entries.len()) "; " code { "paa report --json" } " has all." } }
    }
}

fn annotated(report: &Report, index: usize, entry: &Entry, sources: &mut Sources) -> Markup {
    let row = entry.lead();
    let start = row.line.map(|line| (line as usize).saturating_sub(1));
    let first = start.map_or(usize::MAX, |start| start.saturating_sub(LINES_BEFORE));
    html! {
        section id={ "loop-" (index) } {
            h3 { (breakable(&report.place_of(row))) " " span.faint { (row.kind) " in " (breakable(&row.function)) } }
            pre {
                @for (number, line) in sources.lines(&row.file).iter().enumerate().skip(first).take(LINES_SHOWN) {
                    span.line.marked[Some(number) == start] { span.faint { (format!("{:>6}  ", number + 1)) } (String::from_utf8_lossy(&line[..line.len().min(MAX_LINE_BYTES)])) }
                }
            }
            dl { @for (label, text) in text::details(entry) { dt.warning[label == "warning"].speculated[label == "speculated"] { (label) } dd { (text) } } }
        }
    }
}

/// Axes around `marks`, which are drawn with the origin at the top left of the data area.
fn plot(caption: &str, [across, up]: [&str; 2], [right_end, top_end]: [String; 2], marks: Markup) -> Markup {
    html! {
        figure {
            svg viewBox={ "-60 -15 " (PLOT + 80.0) " " (PLOT + 60.0) } width=(PLOT + 80.0) role="img" aria-label=(caption) {
                path.axis d={ "M0 0V" (PLOT) "H" (PLOT) } {}
                text x="-8" y="4" text-anchor="end" { (top_end) }
                text x="-8" y=(PLOT + 16.0) text-anchor="end" { "0" }
                text x=(PLOT) y=(PLOT + 20.0) text-anchor="middle" { (right_end) }
                text x=(PLOT / 2.0) y=(PLOT + 36.0) text-anchor="middle" { (across) }
                text transform={ "translate(-30 " (PLOT / 2.0) ") rotate(-90)" } text-anchor="middle" { (up) }
                (marks)
            }
            figcaption { (caption) }
        }
    }
}

fn predicted_against_measured(report: &Report) -> Markup {
    let pairs = report
        .loops
        .iter()
        .flat_map(|row| row.pairs.iter().filter_map(move |pair| Some((row, pair, pair.measured?))));
    // Overlaps are rare, so they are never the ones left out, and are drawn on top.
    let mut pairs: Vec<_> = pairs.collect();
    pairs.sort_by(|a, b| b.2.total_cmp(&a.2));
    let guesses: Vec<_> =
        pairs.iter().map(|&(_, pair, measured)| Guess { predicted: pair.predicted, measured }).collect();
    let rare_class = match Positives::of(&guesses) {
        Positives { count: 0, .. } => "None mostly overlapped.".into(),
        Positives { count, mean_prediction, caught, .. } => format!(
            "{count} of {} mostly overlapped: the model gave those {:.0}% on average, and foresaw {caught}.",
            guesses.len(),
            100.0 * mean_prediction
        ),
    };
    let marks = html! {
        path.guide d={ "M0 " (PLOT) "L" (PLOT) " 0" } {}
        @for (row, pair, measured) in pairs.into_iter().take(PLOTTED_PAIRS).rev() {
            circle.pair.overlapping[measured >= 0.5] cx=(pair.predicted * PLOT) cy=((1.0 - measured) * PLOT) r="4" { title { (report.place_of(row)) ": " (text::describe_pair(pair)) } }
        }
    };
    plot(
        &format!(
            "Chance of overlap for each measured pair. Perfect predictions lie on the diagonal. {rare_class}"
        ),
        ["predicted", "measured"],
        ["100%".into(), "100%".into()],
        marks,
    )
}

fn error_by_generation(report: &Report) -> Markup {
    // One that learnt only branches has no score on this scale.
    let generations = || report.generations.iter().filter(|past| past.new_functions > 0);
    let Some(last) = generations().map(|past| past.generation).max() else {
        return html! { p.faint { "The model has not been retrained on loops yet. After " code { "paa train" } ", its error by generation appears here." } };
    };
    let judged = || {
        generations().map(|past| {
            (past.generation, past.on_held_out.unwrap_or(past.on_new), past.on_held_out.is_some())
        })
    };
    let top = judged().map(|(_, scores, _)| scores.before.max(scores.after)).fold(0.001, f32::max);
    let marks = html! {
        @for (generation, scores, held_out) in judged() {
            @let (x, [from, to]) = (generation as f32 / last.max(1) as f32 * PLOT, [scores.before, scores.after].map(|score| (1.0 - score / top) * PLOT));
            g {
                title { (format!("generation {generation}: {:.4} to {:.4} on {} functions", scores.before, scores.after, if held_out { "held-out" } else { "its new" })) }
                path.guide d={ "M" (x) " " (from) "V" (to) } {}
                circle.before cx=(x) cy=(from) r="4" {}
                circle.after cx=(x) cy=(to) r="4" {}
            }
        }
    };
    let caption = "Error before (hollow) and after (solid) each training, over all projects of the store, on held-out functions where it could spare some.";
    plot(caption, ["generation", "Brier score"], [last.to_string(), format!("{top:.3}")], marks)
}
