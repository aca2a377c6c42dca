//! The report for a terminal.

use super::estimate::NOTICEABLE_SAVING;
use super::listing::{Entry, Listing};
use super::{Pair, Report, Row, project};
use crate::store::staleness::Freshness;

/// The hottest of the loops with nothing to do still get a line each.
const FOLDED_LINES: usize = 3;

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

pub fn verdict(report: &Report) -> String {
    let saving = 100.0 * report.estimated_saving;
    let after = if report.loops.iter().any(|row| row.on_rebuild.is_some()) {
        "After a rebuild, guards"
    } else {
        "Guards"
    };
    if report.loops.iter().all(|row| !row.candidate) {
        "There is nothing to gain from aliasing here: no loop can be guarded.".into()
    } else if report.loops.iter().all(|row| row.samples == 0) {
        "No saving can be estimated until the program has run.".into()
    } else if report.estimated_saving < NOTICEABLE_SAVING {
        format!(
            "There is nothing to gain from aliasing here: guards save under {:.0}% of the instructions.",
            100.0 * NOTICEABLE_SAVING
        )
    } else {
        format!("{after} save an estimated {saving:.0}% of the program's instructions.")
    }
}

/// `None` if there is no profile.
pub fn freshness(shares: &Freshness) -> Option<String> {
    let [fresh, carried, predicted] =
        [shares.fresh_share, shares.carried_share, shares.predicted_share].map(percent);
    if shares.stale_share > 0.0 {
        Some(format!(
            "{fresh} of the work has fresh counts, {carried} carried counts and {predicted} only predictions"
        ))
    } else {
        (shares.fresh_share > 0.0).then(|| "all of the work has fresh counts".to_owned())
    }
}

pub fn changes(report: &Report) -> impl Iterator<Item = String> {
    let shares = freshness(&report.freshness).filter(|_| report.freshness.stale_share > 0.0);
    let files = report.changed_sources.iter().map(|file| {
        let file = project::relative(file, &report.project);
        format!("{file} has changed since it was built with probes, so its lines may be wrong and its names are left out.")
    });
    shares.map(|shares| format!("Code has changed since it was profiled: {shares}.")).into_iter().chain(files)
}

/// What the percentages of loops are shares of.
fn all_heat(report: &Report) -> &'static str {
    if report.heat_is_of_program { "the program's work" } else { "the measured loop work" }
}

pub fn folded(report: &Report, listing: &Listing) -> String {
    let heat = listing.folded.iter().map(Entry::heat).sum::<f64>();
    let share = if heat > 0.0 {
        format!(", with {} of {}", percent(heat.min(1.0)), all_heat(report))
    } else {
        String::new()
    };
    format!("Nothing to do in {}{share}", counted(listing.folded.len() as u64, "loop"))
}

pub fn heat(entry: &Entry) -> String {
    if entry.has_run() { percent(entry.heat()) } else { "-".into() }
}

pub fn summary(report: &Report) -> String {
    let Listing { shown, folded } = report.listing();
    let count = |chosen: fn(&Row) -> bool| {
        shown.iter().chain(&folded).filter(|entry| entry.copies.iter().any(|row| chosen(row))).count() as u64
    };
    format!(
        "{} in {}: {} can be guarded, {} speculated.",
        counted(count(|_| true), "loop"),
        counted(report.sources as u64, "source file"),
        count(|row| row.candidate),
        count(|row| row.speculated)
    )
}

/// `top` is `None` to name them all.
pub fn clones(report: &Report, top: Option<usize>) -> Vec<String> {
    if report.clones.is_empty() {
        return Vec::new();
    }
    let heading =
        format!("{} cloned for processors with AVX2:", counted(report.clones.len() as u64, "function"));
    let named =
        report.clones.iter().take(top.unwrap_or(usize::MAX)).map(|own| format!("        {}", own.describe()));
    [heading].into_iter().chain(named).collect()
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

/// Everything about a loop below its heading, each line with a label. Most are of its hottest copy.
pub fn details(entry: &Entry) -> Vec<(&'static str, String)> {
    let row = entry.lead();
    let mut lines = vec![(row.decision(), row.reason.clone())];
    if entry.saving() > 0.0 {
        lines.push((
            "saves",
            format!("an estimated {} of the program's instructions", percent(entry.saving())),
        ));
    }
    if entry.copies.len() > 1 {
        let speculated = entry.copies.iter().filter(|copy| copy.speculated).count();
        lines.push((
            "copies",
            format!("{} by inlining or templates, {speculated} of them speculated", entry.copies.len()),
        ));
    }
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
    lines.extend(
        entry
            .copies
            .iter()
            .map(|copy| &copy.warnings)
            .find(|own| !own.is_empty())
            .into_iter()
            .flatten()
            .map(|warning| ("warning", warning.clone())),
    );
    lines.extend(row.on_rebuild.clone().map(|change| ("next", change)));
    lines.extend(row.advice.clone().filter(|_| row.on_rebuild.is_none()).map(|advice| ("try", advice)));
    lines
}

/// `top` is `None` for every loop, the folded ones too.
pub fn render(report: &Report, top: Option<usize>) -> String {
    let next = format!("Next: {}\n", report.next_step);
    if report.sources == 0 {
        return format!("Nothing under {} has been built with paa-cc.\n{next}", report.project);
    }
    if report.loops.is_empty() && report.clones.is_empty() {
        let changes: String = changes(report).map(|line| line + "\n").collect();
        return format!("No optimised loops were found under {}.\n{changes}{next}", report.project);
    }
    let (listing, mut lines) = (report.listing(), vec![verdict(report), summary(report)]);
    lines.extend(clones(report, top));
    lines.extend(changes(report));
    let unfolded = if top.is_none() { &listing.folded[..] } else { &[] };
    for entry in listing.shown.iter().chain(unfolded).take(top.unwrap_or(usize::MAX)) {
        let row = entry.lead();
        lines.push(format!(
            "\n{:>6}  {}  {} in {}",
            heat(entry),
            report.place_of(row),
            row.kind,
            row.function
        ));
        lines.extend(details(entry).into_iter().map(|(label, text)| format!("        {label}: {text}")));
    }
    lines.push(String::new());
    if let Some(more @ 1..) = top.and_then(|top| listing.shown.len().checked_sub(top)) {
        lines.push(format!("{more} more; `--top 0` shows all."));
    }
    if top.is_some() && !listing.folded.is_empty() {
        lines.push(format!("{}; `--top 0` shows them.", folded(report, &listing)));
        let hottest = listing.folded.iter().take(FOLDED_LINES).filter(|entry| entry.has_run());
        lines.extend(hottest.map(|entry| {
            format!("{:>6}  {}  {}", heat(entry), report.place_of(entry.lead()), entry.lead().reason)
        }));
    }
    lines.extend([CAVEAT.to_owned(), next]);
    lines.join("\n")
}
