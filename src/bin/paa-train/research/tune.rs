//! `paa tune`: trains each run of a grid that is neither finished nor being trained elsewhere.

use super::{shipped, training};
use anyhow::{Context, Result, ensure};
use paa_cc::cli::{output, tune::Options};
use paa_cc::format::Document;
use paa_cc::research::dataset::folder::Dataset;
use paa_cc::research::dataset::split::{Part, Split};
use paa_cc::research::experiment::grid;
use paa_cc::research::experiment::run::{Run, Seeds};
use paa_cc::research::experiment::settings::Propagation;
use paa_cc::store::outside_store;
use paa_cc::store::replace_file;
use serde_json::json;
use std::fs::File;

pub fn run(options: &Options, json: bool) -> Result<()> {
    let grid = grid::read(&options.grid)?;
    let programs = Dataset::open(&options.dataset)?.programs()?;
    let split = Split::of(&programs);
    std::fs::create_dir_all(&options.out)
        .with_context(|| format!("cannot make {}", options.out.display()))?;
    let (mut trained, mut elsewhere) = (0, 0);
    let progress = output::progress(grid.iter().map(|settings| settings.epochs).sum(), "epochs");
    for settings in &grid {
        let (path, end) = (Run::path(&options.out, settings), progress.position() + settings.epochs as u64);
        let lock = File::create(path.with_extension("lock"))
            .with_context(|| format!("cannot write to {}", options.out.display()))?;
        if lock.try_lock().is_err() {
            elsewhere += 1;
        } else if let Some(finished) = Run::read_if_present(&path).map_err(outside_store)? {
            ensure!(
                finished.split == split.digest,
                "{} was trained on other programs; choose another --out",
                path.display()
            );
        } else {
            let parts = [Part::Train, Part::Validation]
                .map(|part| (part, settings.task.graphs(&split.programs_in(Some(part), &programs))));
            for (part, graphs) in &parts {
                let (dataset, label) = (options.dataset.display(), settings.label(&[]));
                ensure!(
                    !graphs.is_empty(),
                    "the {} part of {dataset} has no query for the run `{label}`",
                    part.name()
                );
            }
            let graphs = [&parts[0].1[..], &parts[1].1];
            let run = if settings.propagation == Propagation::Shipped {
                let taught = split.programs_in(Some(Part::Train), &programs);
                shipped::train(settings, &taught, graphs, split.digest, &progress)?
            } else {
                training::train(settings, graphs, split.digest, &progress)?
            };
            replace_file(&path, &run.encode())?;
            trained += 1;
        }
        progress.set_position(end);
    }
    drop(progress);
    show(options, [trained, grid.len() - trained - elsewhere, elsewhere], json)
}

fn show(options: &Options, [trained, finished_before, elsewhere]: [usize; 3], json: bool) -> Result<()> {
    let groups = if trained + finished_before > 0 { Seeds::read(&options.out)? } else { Vec::new() };
    let mut lines = vec![
        format!(
            "Trained {}; {finished_before} were finished, and {elsewhere} are being trained elsewhere.",
            output::counted(trained as u64, "run")
        ),
        "On the validation part, for the median seed:\n  loss accuracy epoch seeds settings".into(),
    ];
    let mut results = Vec::new();
    for (group, label) in groups.iter().zip(Seeds::labels(&groups)) {
        let (file, run) = group.median();
        let ((epoch, best), seeds) = (run.best_epoch(), group.0.len());
        lines.push(format!(
            "{:>6.3} {:>8.3} {epoch:>5} {seeds:>5} {label}",
            best.validation_loss, best.validation_accuracy
        ));
        results.push(json!({
            "model": label, "file": file.display().to_string(), "settings": run.settings, "seeds": seeds, "best_epoch": epoch,
            "validation_loss": best.validation_loss, "validation_accuracy": best.validation_accuracy,
        }));
    }
    lines.push(format!("Next: paa eval {} --runs {}", options.dataset.display(), options.out.display()));
    let result = json!({ "trained": trained, "finished_before": finished_before, "elsewhere": elsewhere, "results": results });
    output::show_either(&lines.join("\n"), &result, json)
}
