//! How far the code has moved on since it was profiled, for `paa status`, `paa report` and the `strict` setting.

use crate::profile::{History, VersionId};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// One source file against its profile, as a compile found it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Staleness {
    pub id: VersionId,
    /// Of the profile's work, the share that the file's earlier version did.
    pub share: f64,
    /// The hottest first.
    pub changes: Vec<ChangedFunction>,
    /// Whether the changes matter enough to profile again.
    pub is_stale: bool,
    /// By the name that a function had, in this file or another, the share of its counts that this file took over.
    pub carried: Vec<(u32, f32)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ChangedFunction {
    /// `None` if the file has no function of its name any more.
    pub name: Option<String>,
    /// Of the profile's work.
    pub share: f64,
    /// The names of the functions whose counts it needs.
    pub needs: Vec<u32>,
}

/// Shares of a project's profiled work. They add up to one, unless there is no profile.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Freshness {
    /// In code that has not changed.
    pub fresh_share: f64,
    /// In changed code that has counts from before the change.
    pub carried_share: f64,
    /// In changed code that has only predictions.
    pub predicted_share: f64,
    /// The last two together.
    pub stale_share: f64,
    /// Changed functions that matter, the hottest first.
    pub stale_functions: Vec<String>,
}

impl ChangedFunction {
    fn name_in(&self, source: &str) -> String {
        let file = source.rsplit('/').next().unwrap_or_default();
        self.name.clone().unwrap_or_else(|| format!("a former function of {file}"))
    }
}

impl Staleness {
    /// Why a strict compile fails.
    pub fn complaint(&self) -> Option<String> {
        let hottest = self.changes.first().filter(|_| self.is_stale)?;
        Some(match &hottest.name {
            Some(name) => format!("the profile of `{name}` is stale, since it has changed; profile it again"),
            None => "the profile is stale, since a hot function has left this file; profile it again".into(),
        })
    }
}

impl Freshness {
    /// Each source's path comes with its project's history as it is now, which may hold runs since the compile.
    pub fn of<'u>(sources: impl Iterator<Item = (&'u str, &'u Staleness, &'u History<'u>)>) -> Self {
        let (mut total, mut changes, mut found) = (0.0, Vec::new(), FxHashMap::<u32, f32>::default());
        for (source, staleness, history) in sources {
            if let Some(profiled) = history.of_code(staleness.id) {
                total += profiled.share();
                continue;
            }
            total += staleness.share;
            changes.extend(staleness.changes.iter().map(|change| (source, staleness.is_stale, change)));
            for &(name, share) in &staleness.carried {
                let most = found.entry(name).or_default();
                *most = most.max(share);
            }
        }
        if total == 0.0 {
            return Freshness::default();
        }
        changes.sort_by(|a, b| b.2.share.total_cmp(&a.2.share));
        let mut freshness = Freshness::default();
        for (source, is_stale, change) in changes {
            let each = change.needs.iter().map(|name| found.get(name).copied().unwrap_or(0.0));
            let (share, carried) = (change.share / total, f64::from(each.fold(1.0, f32::min)));
            freshness.carried_share += share * carried;
            freshness.predicted_share += share * (1.0 - carried);
            let name = change.name_in(source);
            if is_stale && !freshness.stale_functions.contains(&name) {
                freshness.stale_functions.push(name);
            }
        }
        freshness.stale_share = (freshness.carried_share + freshness.predicted_share).min(1.0);
        Freshness { fresh_share: 1.0 - freshness.stale_share, ..freshness }
    }
}
