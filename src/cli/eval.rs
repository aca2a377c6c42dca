//! `paa eval`. Networks from `paa tune` need libtorch, so the trainer scores those.

use super::{Context, output, train};
use crate::research::dataset::folder::Dataset;
use crate::research::dataset::program::Program;
use crate::research::dataset::split::{Part, Split};
use crate::research::experiment::evaluation::{Evaluation, HeldOutSet};
use crate::research::experiment::plots;
use crate::research::experiment::settings::Settings;
use crate::research::experiment::task::{Task, class_weights};
use anyhow::{Result, ensure};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Options {
    /// A folder from `paa dataset build`
    pub dataset: PathBuf,
    /// A folder from `paa tune`, or one run in it. By default, the model that compiles use
    #[arg(long, value_name = "RUNS")]
    pub runs: Option<PathBuf>,
    /// The part to score on
    #[arg(long, value_enum, default_value_t = Part::Test)]
    part: Part,
    /// Score on all three parts, as for a dataset that the model was not trained on
    #[arg(long, conflicts_with = "part")]
    pub whole: bool,
    /// Draw learning curves, label histograms and calibration plots in this folder
    #[arg(long, value_name = "FOLDER")]
    plots: Option<PathBuf>,
}

impl Options {
    pub fn programs<'p>(&self, split: &Split, programs: &'p [Program]) -> Vec<&'p Program> {
        split.programs_in((!self.whole).then_some(self.part), programs)
    }

    pub fn part_name(&self) -> &'static str {
        if self.whole { "all" } else { self.part.name() }
    }

    pub fn show(&self, evaluations: &[Evaluation], json: bool) -> Result<()> {
        ensure!(
            !evaluations.is_empty(),
            "{} has no query to score on in the part `{}`",
            self.dataset.display(),
            self.part_name()
        );
        let files = self.plots.as_ref().map(|folder| plots::draw(evaluations, folder)).transpose()?;
        let files: Vec<String> = files.iter().flatten().map(|file| file.display().to_string()).collect();
        let drawn = (!files.is_empty()).then(|| format!("Drew:\n  {}", files.join("\n  ")));
        let text = evaluations.iter().map(Evaluation::to_string).chain(drawn).collect::<Vec<_>>().join("\n");
        output::show_either(
            text.trim_end(),
            &serde_json::json!({ "models": evaluations, "plots": files }),
            json,
        )
    }
}

pub fn run(context: &Context, options: &Options) -> Result<()> {
    if options.runs.is_some() {
        return train::hand_over(&context.arguments);
    }
    let programs = Dataset::open(&options.dataset)?.programs()?;
    let (model, split) = (context.store()?.model()?, Split::of(&programs));
    let evaluate = |task: Task| {
        let graphs = task.graphs(&options.programs(&split, &programs));
        let counts = task.class_counts(&task.graphs(&split.programs_in(Some(Part::Train), &programs)));
        let weights = class_weights(&counts, 0.0, Settings::default().rare_classes);
        let noun = if task.question().is_about_overlap() { "pairs" } else { "sites" };
        let name = format!("generation {} on {} {noun}", model.generation, task.question().name());
        let held_out =
            HeldOutSet { task, graphs: &graphs, training_counts: &counts, class_weights: &weights };
        (!graphs.is_empty()).then(|| held_out.score(name, options.part_name(), held_out.answers_of(&model)))
    };
    options.show(
        &[Task::Probabilistic, Task::Range]
            .into_iter()
            .chain(Task::OF_SITES)
            .filter_map(evaluate)
            .collect::<Vec<_>>(),
        context.json,
    )
}
