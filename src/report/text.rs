//! The report for a terminal.

use super::{Pair, Report, Row};

pub const CAVEAT: &str =
    "Measured figures are samples of the runs so far, not proof: a pair never seen to overlap still may.";

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn percent(share: f64) -> String {
    match share * 100.0 {
        tiny if tiny > 0.0 && tiny < 0.1 => "<0.1%".into(),
        nearly_all if nearly_all > 99.9 && nearly_all < 100.0 => ">99.9%".into(),
        percent => format!("{percent:.1}%"),
    }
}

pub fn summary(report: &Report) -> String {
    let count = |chosen: fn(&Row) -> bool| report.loops.iter().filter(|row| chosen(row)).count() as u64;
    let (speculated, candidates) = (count(|row| row.speculated), count(|row| row.candidate));
    let share =
        report.loops.iter().filter(|row| row.speculated).map(|row| row.heat).sum::<f64>().clamp(0.0, 1.0)
            + 0.0;
    let measured = match count(|row| row.samples > 0) {
        0 => "None has been seen to run yet.".to_owned(),
        _ => format!("The speculated ones hold {} of the measured loop work.", percent(share)),
    };
    format!(
        "{} in {}: {candidates} can be guarded, {speculated} speculated. {measured}",
        counted(report.loops.len() as u64, "loop"),
        counted(report.sources as u64, "source file")
    )
}

pub fn describe_pair(pair: &Pair) -> String {
    let measured = pair.measured.map_or("not measured".into(), |measured| {
        format!("measured {} in {}", percent(measured.into()), counted(pair.samples.into(), "sample"))
    });
    format!(
        "{} against {}: overlap predicted {}, {measured}",
        pair.first,
        pair.second,
        percent(pair.predicted.into())
    )
}

/// Everything about a row below its heading, each line with a label.
pub fn details(row: &Row) -> Vec<(&'static str, String)> {
    let mut lines = vec![(row.decision(), row.reason.clone())];
    if row.samples > 0 {
        let length = row.mean_iterations.map_or(String::new(), |mean| format!(", {mean:.0} iterations each"));
        let verb = if row.speculated { "passed" } else { "would have passed" };
        let guard =
            row.guard_pass_rate.map_or(String::new(), |rate| format!("; the guard {verb} {}", percent(rate)));
        lines.push((
            "ran",
            format!(
                "about {}{length}{guard} ({})",
                counted(row.entries, "time"),
                counted(row.samples, "sample")
            ),
        ));
    }
    lines.extend(row.pairs.iter().map(|pair| ("pair", describe_pair(pair))));
    lines.extend(row.warnings.iter().map(|warning| ("warning", warning.clone())));
    lines.extend(row.on_rebuild.clone().map(|change| ("next", change)));
    lines.extend(row.advice.clone().filter(|_| row.on_rebuild.is_none()).map(|advice| ("try", advice)));
    lines
}

pub fn render(report: &Report, top: usize) -> String {
    if report.sources == 0 {
        return format!(
            "Nothing under {} has been built with paa-cc.\nNext: build it with `make CC=paa-cc`, and run it.\n",
            report.project
        );
    }
    if report.loops.is_empty() {
        return format!(
            "No optimised loops were found under {}.\nNext: build with -O2, if this was -O0 or -Os.\n",
            report.project
        );
    }
    let mut lines = vec![summary(report)];
    for row in report.loops.iter().take(top) {
        let heat = if row.samples > 0 { percent(row.heat) } else { "-".into() };
        lines.push(format!("\n{heat:>6}  {}  {} in {}", report.place_of(row), row.kind, row.function));
        lines.extend(details(row).into_iter().map(|(label, text)| format!("        {label}: {text}")));
    }
    lines.push(String::new());
    lines.extend(
        report
            .loops
            .len()
            .checked_sub(top)
            .filter(|&more| more > 0)
            .map(|more| format!("{more} more; `--top 0` shows all.")),
    );
    lines.push(format!("{CAVEAT}\n"));
    lines.join("\n")
}
