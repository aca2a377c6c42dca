//! `paa config`.

use super::{Context, output};
use crate::config::KEYS;
use anyhow::Result;
use serde_json::{Map, Value, json};

pub fn run(context: &Context) -> Result<()> {
    let configuration = context.configuration.clone().with_release();
    let (mut lines, mut settings) = (Vec::new(), Map::new());
    for key in KEYS {
        let (value, source) = ((key.show)(&configuration.settings), configuration.source(key).to_string());
        let text = match &value {
            Value::Null => "(not set)".to_owned(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        lines.push(format!("{:<15} {text:<12} ({source})", key.name));
        settings.insert(key.name.to_owned(), json!({ "value": value, "source": source }));
    }
    let problems: Vec<&str> = configuration.problems.iter().map(|problem| problem.message.as_str()).collect();
    lines.extend(problems.iter().map(|problem| format!("problem: {problem}")));
    output::show_either(
        &lines.join("\n"),
        &json!({ "settings": settings, "problems": problems }),
        context.json,
    )?;
    context.settings().map(drop)
}
