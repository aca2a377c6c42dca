//! Starts training and upkeep when they are due, without delaying the compile.

use super::installation::sibling;
use crate::config::{NO_PROJECT, Settings};
use crate::store::activity::Activity;
use crate::store::{self, Store, feedback::Feedback};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

/// A build that runs its own instrumented tools would otherwise retrain without pause.
const SECONDS_BETWEEN_TRAININGS: u64 = 60;
/// Upkeep is due once this share of the size limit has been written.
const UPKEEP_SHARE: u64 = 16;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Due {
    training: bool,
    upkeep: bool,
}

pub fn start_if_due(store: &Store, settings: &Settings) {
    let trains = settings.auto_train
        && settings.mode == crate::config::Mode::Auto
        && settings.feedback.is_none()
        && sibling("paa-train").is_some();
    let observations = Feedback::live(Some(store), NO_PROJECT).shared_observations();
    let due = |activity: &Activity| Due {
        // A distance, since both restart when the table is replaced or the clock is set back.
        training: trains
            && activity
                .untrained_observations
                .saturating_add(observations.abs_diff(activity.observations_at_training))
                >= settings.train_after
            && store::now().abs_diff(activity.time_of_training) >= SECONDS_BETWEEN_TRAININGS,
        upkeep: activity.bytes_since_upkeep >= (settings.store_limit_mb << 20) / UPKEEP_SHARE,
    };
    if !store.activity_path().exists() && observations == 0 {
        return;
    }
    // Claimed under the lock, so that one of many parallel compiles starts it.
    let claimed = store.update_activity(|activity| {
        let due = due(activity);
        if due.training {
            (activity.observations_at_training, activity.time_of_training) = (observations, store::now());
            activity.untrained_observations = 0;
        }
        if due.upkeep {
            activity.bytes_since_upkeep = 0;
        }
        due
    });
    if let (Ok(due), Some(paa)) = (claimed, sibling("paa"))
        && due != Due::default()
    {
        let mut command = Command::new(paa);
        command
            .arg("background")
            .arg(store.root())
            .arg(settings.store_limit_mb.to_string())
            .args(due.training.then_some("--train"));
        // Its own process group keeps Ctrl-C from it. If it cannot start, the next one due will.
        let _ = command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .current_dir("/")
            .process_group(0)
            .spawn();
    }
}
