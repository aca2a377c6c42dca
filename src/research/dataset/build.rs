//! Measures, in parallel, the programs that a dataset does not hold yet.

pub use super::confine::Limits;
pub use super::measure::{Measurer, Toolchain};

use super::folder::Dataset;
use super::program::Program;
use super::sources::Source;
use anyhow::Result;
use indicatif::ProgressBar;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Returns how many programs were added.
pub fn build(
    dataset: &Dataset,
    sources: &[Source],
    measurer: &Measurer,
    jobs: usize,
    progress: &ProgressBar,
) -> Result<usize> {
    let (next, added) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let work = || -> Result<()> {
        while let Some(source) = sources.get(next.fetch_add(1, Relaxed)) {
            if !dataset.holds(&source.name) {
                let modules = measurer.measure(source)?;
                dataset.add(&Program {
                    schema: dataset.recipe.schema,
                    name: source.name.clone(),
                    modules,
                })?;
                added.fetch_add(1, Relaxed);
            }
            progress.inc(1);
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let stop_all = |_: &anyhow::Error| next.store(sources.len(), Relaxed);
        let workers: Vec<_> =
            (0..jobs.min(sources.len())).map(|_| scope.spawn(move || work().inspect_err(stop_all))).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker does not panic"))
    })?;
    Ok(added.into_inner())
}
