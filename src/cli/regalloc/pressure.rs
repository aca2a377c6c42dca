//! `paa regalloc pressure`.

use crate::cli::{Context, output};
use crate::config::{Mode, Settings};
use crate::driver::installation::Clang;
use crate::driver::{self, Language};
use crate::format::Document;
use crate::report::demangle;
use crate::request::{self, Request};
use crate::research::regalloc::machine::{self, AFTER_ALLOCATION, BEFORE_ALLOCATION, Function};
use crate::research::regalloc::network::Network;
use crate::research::regalloc::pressure::Pressure;
use crate::store::feedback::Feedback;
use crate::store::outside_store;
use anyhow::{Context as _, Result, ensure};
use serde::Serialize;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Options {
    /// A C or C++ source file
    file: PathBuf,
    /// Flags for clang, such as -I and -march. The level is -O2 unless they give another
    #[arg(last = true)]
    flags: Vec<OsString>,
}

#[derive(Serialize)]
struct Row {
    function: String,
    /// As plain clang compiles it.
    #[serde(flatten)]
    plain: Pressure,
    /// As `use` compiles it with the present store. `None` if nothing in it is speculated.
    speculated: Option<Pressure>,
    speculation_raised_pressure: bool,
}

struct Compiler<'a> {
    options: &'a Options,
    clang: Clang,
    scratch: &'a Path,
}

pub fn run(context: &Context, options: &Options) -> Result<()> {
    ensure!(options.file.is_file(), "{} is not a file", options.file.display());
    crate::interrupt::watch()?;
    let (settings, scratch) = (context.settings()?, tempfile::tempdir()?);
    let compiler =
        Compiler { options, clang: Clang::find(settings.clang.as_deref())?, scratch: scratch.path() };
    // Through an export, so that asking leaves nothing in the store.
    let feedback = settings.feedback.clone().unwrap_or_else(|| scratch.path().join("feedback"));
    match &settings.feedback {
        Some(given) => drop(Feedback::frozen(given).map_err(outside_store)?),
        None => std::fs::write(&feedback, context.store()?.export()?.encode())?,
    }
    let request = Request::new(&Settings {
        mode: Mode::Use,
        store: None,
        feedback: Some(feedback),
        ..settings.clone()
    });

    let (plain, network) = (compiler.functions(None)?, Network::shipped()?);
    let speculated = compiler.functions(Some(&request))?;
    let by_name: HashMap<&str, &[Function; 2]> =
        speculated.iter().map(|own| (own[0].name.as_str(), own)).collect();
    let measure = |[before, after]: &[Function; 2]| Pressure::of(before, after, &network);
    let mut rows = Vec::new();
    for own in &plain {
        crate::interrupt::check()?;
        let changed = by_name.get(own[0].name.as_str()).filter(|theirs| theirs[0].blocks != own[0].blocks);
        let (plain, speculated) = (measure(own)?, changed.map(|theirs| measure(theirs)).transpose()?);
        let speculation_raised_pressure = speculated.as_ref().is_some_and(|theirs| theirs.exceeds(&plain));
        rows.push(Row { function: demangle(&own[0].name), plain, speculated, speculation_raised_pressure });
    }
    output::show_either(&table(&rows), &serde_json::json!({ "functions": rows }), context.json)
}

impl Compiler<'_> {
    /// Each function before and after allocation.
    fn functions(&self, request: Option<&Request>) -> Result<Vec<[Function; 2]>> {
        let (before, after) =
            (self.machine_ir(BEFORE_ALLOCATION, request)?, self.machine_ir(AFTER_ALLOCATION, request)?);
        ensure!(
            before.iter().map(|own| &own.name).eq(after.iter().map(|own| &own.name)),
            "two compiles gave different functions"
        );
        Ok(before.into_iter().zip(after).map(<[Function; 2]>::from).collect())
    }

    fn machine_ir(&self, stop: [&str; 2], request: Option<&Request>) -> Result<Vec<Function>> {
        let Options { file, flags } = self.options;
        let level = flags.iter().rfind(|flag| flag.as_encoded_bytes().starts_with(b"-O"));
        ensure!(
            level.is_none_or(|level| level != "-O0"),
            "at -O0 LLVM keeps variables in memory; give -O1 or more"
        );
        let (mut command, out) = (self.clang.command(Language::C), self.scratch.join("machine.mir"));
        if let Some(request) = request {
            let plugin = self.clang.required_plugin()?;
            driver::load_plugin(command.env(request::VARIABLE, request.encode()), &plugin);
        }
        command.arg("-O2").args(flags).args(["-w", "-g0", "-fno-lto", "-S"]).args(stop);
        let status = command.arg(std::path::absolute(file)?).arg("-o").arg(&out).status()?;
        ensure!(status.success(), "clang could not compile {}", file.display());
        let text =
            String::from_utf8_lossy(&std::fs::read(out).context("clang wrote no machine IR")?).into_owned();
        ensure!(text.starts_with("--- |"), "with these flags clang writes no machine IR");
        ensure!(text.contains("target triple = \"x86_64"), "only the registers of x86-64 are known");
        machine::parse(&text)
    }
}

fn table(rows: &[Row]) -> String {
    if rows.is_empty() {
        return "The file has no function that clang would emit.".into();
    }
    let mut lines = Vec::new();
    for row in rows {
        lines.push(row.function.clone());
        lines.extend(describe(&row.plain));
        if let Some(speculated) = &row.speculated {
            lines.push(format!(
                "  With speculation, which {} the pressure:",
                if row.speculation_raised_pressure { "raises" } else { "does not raise" }
            ));
            lines.extend(describe(speculated).map(|line| format!("  {line}")));
        }
    }
    lines.push(
        "\nA call leaves 6 general registers and no vector one, so values can spill although few are needed."
            .into(),
    );
    lines.push("What would spill is an estimate: LLVM also splits live ranges and recomputes values.".into());
    lines.join("\n")
}

fn describe(pressure: &Pressure) -> impl Iterator<Item = String> {
    const NAMED: usize = 6;
    let banks = pressure.banks.iter().map(|own| {
        let needed = if own.lower_bound == own.needed {
            own.needed.to_string()
        } else {
            format!("{} to {}", own.lower_bound, own.needed)
        };
        let mut line = format!("  {:<8} needs {needed} of {} registers", own.bank.name(), own.available);
        if let Some(chance) = own.estimated_chance {
            line += &format!(" (the network estimates a {:.0}% chance that they suffice)", chance * 100.0);
        }
        if !own.would_spill.is_empty() {
            let names: Vec<&str> =
                own.would_spill.iter().map(|spill| spill.value.as_str()).take(NAMED).collect();
            let (count, cost) =
                (own.would_spill.len(), own.would_spill.iter().map(|spill| spill.cost).sum::<f64>());
            line += &format!(
                "; an estimated {count} of {} values would spill, at a cost of {cost}: {}",
                own.values,
                names.join(" ")
            );
            line += if count > NAMED { " ..." } else { "" };
        }
        line
    });
    let llvm = match &pressure.llvm {
        spills if spills.slots == 0 => "  LLVM spilled nothing".into(),
        spills => format!(
            "  LLVM spilled to {}, with {} and {}",
            output::counted(spills.slots as u64, "slot"),
            output::counted(spills.stores as u64, "store"),
            output::counted(spills.reloads as u64, "reload")
        ),
    };
    banks.chain(pressure.skipped.iter().map(|limit| format!("  skipped: {limit}"))).chain([llvm])
}
