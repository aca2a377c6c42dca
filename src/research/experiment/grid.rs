//! Reads a YAML grid: every combination of the values that are lists, for each of its `variants`.

use super::settings::Settings;
use crate::config::yaml;
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_yaml::{Mapping, Value};
use std::path::Path;
use xxhash_rust::xxh3::xxh3_128;

const MAX_RUNS: usize = 10_000;
const VARIANTS: &str = "variants";

pub fn read(file: &Path) -> Result<Vec<Settings>> {
    let text = yaml::read_text(file).map_err(|problem| anyhow!("{} {problem}", file.display()))?;
    expand(&text).with_context(|| file.display().to_string())
}

fn expand(text: &str) -> Result<Vec<Settings>> {
    let mut whole = yaml::parse(text).map_err(|problem| anyhow!("it {problem}"))?;
    whole.apply_merge()?;
    let mut shared = mapping(whole)?;
    ensure!(!shared.is_empty(), "it holds no setting");
    let variants = match shared.remove(VARIANTS) {
        None | Some(Value::Null) => vec![Value::Null],
        Some(Value::Sequence(variants)) if !variants.is_empty() => variants,
        Some(_) => bail!("`{VARIANTS}` must be a list of settings"),
    };
    let mut runs: Vec<Settings> = Vec::new();
    for variant in variants {
        let mut grid = shared.clone();
        grid.extend(mapping(variant)?);
        runs.extend(combinations(grid, MAX_RUNS - runs.len())?);
    }
    // One seed of everything comes first, so that an interrupted search has covered the grid.
    runs.sort_by_key(|run| run.seed);
    let mut seen = std::collections::HashSet::new();
    runs.retain(|run| seen.insert(xxh3_128(format!("{run:?}").as_bytes())));
    Ok(runs)
}

fn mapping(value: Value) -> Result<Mapping> {
    match value {
        Value::Null => Ok(Mapping::new()),
        Value::Mapping(mapping) => Ok(mapping),
        _ => bail!("settings must be lines of the form `key: value` or `key: [value, value]`"),
    }
}

fn combinations(grid: Mapping, room: usize) -> Result<Vec<Settings>> {
    let (mut axes, mut runs) = (Vec::new(), 1);
    for (key, values) in grid {
        let values = if let Value::Sequence(values) = values { values } else { vec![values] };
        let name = key.as_str().context("a key is not a name")?;
        ensure!(!values.is_empty() && !values.contains(&Value::Null), "`{name}` lacks a value");
        runs *= values.len();
        ensure!(runs <= room, "the grid exceeds the limit of {MAX_RUNS} runs");
        let values: Vec<Value> =
            values.into_iter().map(|value| checked(name, value)).collect::<Result<_>>()?;
        axes.push((key, values));
    }
    ensure!(runs <= room, "the grid exceeds the limit of {MAX_RUNS} runs");
    // A run's number has one digit for each key, and the last key varies fastest.
    let run = |mut number: usize| {
        let mut settings = Mapping::new();
        for (key, values) in axes.iter().rev() {
            settings.insert(key.clone(), values[number % values.len()].clone());
            number /= values.len();
        }
        let settings: Settings = serde_yaml::from_value(settings.into())?;
        settings.check().map(|()| settings)
    };
    (0..runs).map(run).collect()
}

/// Tries one value alone, so that an error can name its key. YAML 1.1's `yes` and `off` are switches.
fn checked(name: &str, value: Value) -> Result<Value> {
    let known = Settings::default().fields();
    let Some(default) = known.get(name) else {
        let nearest = known.keys().min_by_key(|known| strsim::damerau_levenshtein(known, name));
        bail!("`{name}` is not a setting; did you mean `{}`?", nearest.expect("there are settings"));
    };
    let value = match value.as_str().map(|text| text.trim().to_lowercase()) {
        Some(text) if default.is_boolean() && ["yes", "on", "no", "off"].contains(&text.as_str()) => {
            matches!(text.as_str(), "yes" | "on").into()
        }
        Some(text) if default.is_string() => text.into(),
        // A number in quotes.
        Some(text) => yaml::parse(&text).unwrap_or(value),
        None => value,
    };
    let alone = Mapping::from_iter([(name.into(), value.clone())]);
    serde_yaml::from_value::<Settings>(alone.into()).with_context(|| format!("`{name}`"))?.check()?;
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::research::experiment::settings::Propagation;

    #[test]
    fn lists_multiply_and_variants_override() {
        let runs = expand(
            "seed: [2, 1]\nlayers: 4\nvariants:\n- propagation: [GAT, mlp]\n- {layers: 2, kinship: yes}",
        )
        .unwrap();
        let found: Vec<_> =
            runs.iter().map(|run| (run.seed, run.propagation, run.layers, run.kinship)).collect();
        let first = [
            (1, Propagation::Gat, 4, false),
            (1, Propagation::Mlp, 4, false),
            (1, Propagation::Ggnn, 2, true),
        ];
        assert_eq!((found.len(), &found[..3]), (6, &first[..]));
    }

    #[test]
    fn a_mistake_is_named() {
        let seeds: Vec<u32> = (1..200).collect();
        for (text, complaint) in [
            ("layer: 2", "did you mean `layers`"),
            ("width: [64, wide]", "`width`"),
            ("dropout: 1.5", "`dropout` must be"),
            ("seed: []", "`seed` lacks a value"),
            ("task:", "`task` lacks a value"),
            ("# nothing", "no setting"),
            (&format!("seed: &a {seeds:?}\nepochs: [{}]", "*a,".repeat(99)), "aliases"),
            (&format!("seed: {seeds:?}\nepochs: {seeds:?}"), "limit of 10000 runs"),
        ] {
            assert!(format!("{:#}", expand(text).unwrap_err()).contains(complaint), "{text}");
        }
    }

    #[test]
    fn the_thesis_file_holds_its_six_best_networks_and_its_search() {
        let best = expand(include_str!("../../../configs/thesis.yaml")).unwrap();
        assert!(
            best.len() == 6 * 3 && best.contains(&Settings { pointee_types: true, ..Settings::default() })
        );
        assert_eq!(expand(include_str!("../../../configs/thesis-search.yaml")).unwrap().len(), 2 * 45);
        assert!(
            expand(include_str!("../../../configs/best.yaml")).unwrap().iter().all(|run| run.reverse_edges)
        );
    }
}
