//! `paa gc`.

use super::{Context, output};
use anyhow::Result;

pub fn run(context: &Context) -> Result<()> {
    let limit_mb = context.settings()?.store_limit_mb;
    let done = context.store()?.collect_garbage(limit_mb << 20, true)?;
    let mut lines: Vec<String> = done.repaired.iter().map(|damage| format!("Cleared: {damage}")).collect();
    lines.push(format!(
        "Removed {}. The store takes {:.1} MB of its {limit_mb} MB.",
        output::counted(done.removed_files as u64, "file"),
        done.bytes_after as f64 / f64::from(1 << 20)
    ));
    output::show_either(&lines.join("\n"), &done, context.json)
}
