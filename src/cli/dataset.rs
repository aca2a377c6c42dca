//! `paa dataset`.

use super::{Context, output};
use crate::driver::installation::Clang;
use crate::graph::features;
use crate::research::dataset::build::{self, Limits, Measurer, Toolchain};
use crate::research::dataset::folder::{Dataset, Recipe};
use crate::research::dataset::split::Split;
use crate::research::dataset::summary::{Listing, Summary};
use crate::research::dataset::{from_store, sources};
use anyhow::{Context as _, Result, bail, ensure};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Compile and run the programs in a folder, or read the store, and keep their alias queries
    Build(Box<Build>),
    /// Join shards into one dataset
    Merge {
        /// Datasets that were built with the same settings
        #[arg(required = true)]
        shards: Vec<PathBuf>,
        /// The dataset's folder
        #[arg(short, long, value_name = "DATASET")]
        out: PathBuf,
    },
    /// Count a dataset's programs and queries, or list the queries of one program
    Show {
        /// The dataset's folder
        dataset: PathBuf,
        /// A program's path within the folder that it came from
        program: Option<String>,
        /// Print the program's base IR instead
        #[arg(long, requires = "program")]
        ir: bool,
    },
}

#[derive(clap::Args)]
pub struct Build {
    /// A folder of C or C++ programs. They are run with your rights
    #[arg(required_unless_present = "store")]
    folder: Option<PathBuf>,
    /// Take what your own builds and runs left in the store
    #[arg(long, conflicts_with_all = ["folder", "args", "opt_level", "flags", "pointee_sizes", "per_folder", "sample", "shard"])]
    store: bool,
    /// The dataset's folder. Programs that it holds already are not run again
    #[arg(short, long, value_name = "DATASET")]
    out: PathBuf,
    /// One list of arguments to run each program with; NAME.args beside NAME.c replaces these
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    args: Vec<String>,
    /// Leave out the functions whose name matches; * and ? are wildcards
    #[arg(long, value_name = "PATTERN")]
    ignore_function: Vec<String>,
    /// The optimisation level of the base IR. From 1 on there are range pairs too
    #[arg(short = 'O', long, value_name = "LEVEL", default_value = "0", value_parser = ["0", "1", "2", "3", "s", "z"])]
    opt_level: String,
    /// Size each location by its pointer's type, as the thesis does: a struct's pointer covers its fields
    #[arg(long)]
    pointee_sizes: bool,
    /// How many programs to build at once; by default, one for each core
    #[arg(short, long, value_name = "COUNT")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    choice: sources::Choice,
    #[command(flatten)]
    limits: Limits,
    /// More flags for clang, such as -I and -l
    #[arg(last = true)]
    flags: Vec<String>,
}

pub fn run(context: &Context, command: &Command) -> Result<()> {
    let (dataset, added) = match command {
        Command::Build(options) => build(context, options).map(|(dataset, added)| (dataset, Some(added)))?,
        Command::Merge { shards, out } => (Dataset::merge(out, shards)?, None),
        Command::Show { dataset, program: None, .. } => (Dataset::open(dataset)?, None),
        Command::Show { dataset, program: Some(name), ir } => {
            return show_program(dataset, name, *ir, context.json);
        }
    };
    let summary = Summary::of(&dataset.programs()?);
    let (mut text, mut json) = (summary.to_string(), serde_json::to_value(&summary)?);
    if let Some(added) = added {
        text = format!(
            "Added {}.\n{text}Next: `paa tune` trains on it.",
            output::counted(added as u64, "program")
        );
        json["added"] = added.into();
    }
    output::show_either(text.trim_end(), &json, context.json)
}

fn build(context: &Context, options: &Build) -> Result<(Dataset, usize)> {
    let recipe = Recipe {
        schema: features::SCHEMA,
        from_store: options.store,
        opt_level: options.opt_level.clone(),
        flags: options.flags.clone(),
        argument_lists: options
            .args
            .iter()
            .map(|line| sources::argument_list(line))
            .collect::<Result<_>>()?,
        ignored_functions: options.ignore_function.clone(),
        pointee_sizes: options.pointee_sizes,
    };
    let Some(folder) = &options.folder else {
        let store = context.store()?;
        let programs = from_store::programs(&store, &options.choice, &recipe.ignored_functions)?;
        ensure!(
            !programs.is_empty(),
            "{} holds no measured function; build with paa-cc and run",
            store.root().display()
        );
        let dataset = Dataset::create(&options.out, &recipe)?;
        programs.iter().try_for_each(|program| dataset.add(program))?;
        return Ok((dataset, programs.len()));
    };
    let clang = Clang::find(context.settings()?.clang.as_deref())?;
    let plugin = clang.required_plugin()?;
    let sources = sources::find(folder, &options.choice)?;
    let dataset = Dataset::create(&options.out, &recipe)?;
    let measurer =
        Measurer { toolchain: &Toolchain { clang, plugin }, recipe: &recipe, limits: options.limits };
    let jobs = options.jobs.or(std::thread::available_parallelism().ok()).map_or(1, usize::from);
    crate::interrupt::watch()?;
    let added =
        build::build(&dataset, &sources, &measurer, jobs, &output::progress(sources.len(), "measuring"))?;
    Ok((dataset, added))
}

fn show_program(dataset: &Path, name: &str, ir: bool, json: bool) -> Result<()> {
    let dataset = Dataset::open(dataset)?;
    let program = dataset.program(name)?;
    match &program.modules {
        Err(skipped) => bail!("{name} was skipped: {}", skipped.detail),
        Ok(modules) if ir => {
            let texts = modules.iter().map(|module| module.base_ir.text()).collect::<Option<Vec<_>>>();
            let texts = texts.with_context(|| format!("{name} has no IR: a store keeps none"))?;
            output::show_either(&texts.join("\n"), &serde_json::json!({ "modules": texts }), json)
        }
        Ok(_) => {
            let programs = dataset.programs()?;
            let position = programs.iter().position(|own| own.name == name);
            output::show(
                &Listing::of(&program, position.and_then(|index| Split::of(&programs).parts[index])),
                json,
            )
        }
    }
}
