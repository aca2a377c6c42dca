//! What a compile starts when upkeep or training is due.

use crate::driver::installation::sibling;
use crate::store::Store;
use anyhow::{Context, Result};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

const LOWEST_PRIORITY: i32 = 19;

#[derive(clap::Args)]
pub struct Options {
    store: PathBuf,
    limit_mb: u64,
    #[arg(long)]
    train: bool,
    /// This is the second process, which holds nothing of the build's.
    #[arg(long)]
    detached: bool,
}

pub fn run(options: &Options) -> Result<()> {
    if !options.detached {
        // Make waits for its jobserver pipes to close, and other callers for theirs.
        close_fds::set_fds_cloexec(3, &[]);
        Command::new(std::env::current_exe()?).args(std::env::args_os().skip(1)).arg("--detached").spawn()?;
        return Ok(());
    }
    rustix::process::setsid()?;
    rustix::process::setpriority_process(None, LOWEST_PRIORITY)?;
    let collected = Store::at(&options.store).collect_garbage(options.limit_mb << 20, false);
    if options.train {
        let trainer = sibling("paa-train").context("the trainer is not installed")?;
        return Err(Command::new(trainer)
            .args(["incremental", "--unless-busy"])
            .arg(&options.store)
            .exec()
            .into());
    }
    collected.map(drop)
}
