//! Running totals of what the wrapper and the plugin did, and why they stood aside.

use super::{Store, check_size_limit, lock_within};
use crate::format::{Damage, DamagedFile, Document, Encoding, Kind};
use serde::de::value::{self, StrDeserializer};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::Duration;

/// A compile gives up on counting rather than wait for a stopped process.
const LOCK_WAIT: Duration = Duration::from_millis(15);

/// Why a command went to clang unchanged. Stored by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    NotCompiling,
    ConfigureProbe,
    ShowsCommands,
    Sanitizer,
    Coverage,
    Freestanding,
    ForeignTarget,
    Offloading,
    UnusualCommand,
    OtherClang,
    PluginMissing,
    BadSetting,
    PassFailed,
    Excluded,
    NoBitcode,
    LtoUnsuited,
    LtoFailed,
    LtoChangedExports,
    LtoChangedOrder,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    /// Source files that the plugin has seen.
    pub compiled: u64,
    /// By the reason's name, so that those of a later release are carried along.
    pub(super) stood_aside: BTreeMap<String, u64>,
    pub bytes_since_upkeep: u64,
    /// Folded into projects since training last started.
    pub untrained_observations: u64,
    /// Those that belonged to no project then.
    pub observations_at_training: u64,
    pub time_of_training: u64,
    /// The sum of all branch counts when they were last trained on.
    pub branches_at_training: u64,
}

/// The last time that the pass failed and left a function as it was.
#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    pub source: String,
    pub message: String,
}

impl Document for Activity {
    const KIND: Kind = Kind::Activity;
    const VERSION: u32 = 2;
    const ENCODING: Encoding = Encoding::Named;

    fn migrate(_version: u32, payload: &[u8]) -> Result<Self, Damage> {
        Self::from_version_1(payload)
    }
}

impl Document for Failure {
    const KIND: Kind = Kind::Failure;
    const VERSION: u32 = 2;
    const ENCODING: Encoding = Encoding::Named;

    fn migrate(_version: u32, payload: &[u8]) -> Result<Self, Damage> {
        Self::from_version_1(payload)
    }
}

impl Activity {
    /// The count of each reason that this release knows.
    pub fn stood_aside(&self) -> BTreeMap<Reason, u64> {
        self.stood_aside.iter().filter_map(|(name, &count)| Some((Reason::named(name)?, count))).collect()
    }
}

impl Reason {
    fn name(self) -> String {
        serde_json::json!(self).as_str().expect("a reason is written as its name").to_owned()
    }

    fn named(name: &str) -> Option<Reason> {
        Reason::deserialize(StrDeserializer::<value::Error>::new(name)).ok()
    }

    /// Whether every build does this or the user asked for it, so that it is no cause for concern.
    pub fn is_routine(self) -> bool {
        matches!(
            self,
            Reason::NotCompiling
                | Reason::ConfigureProbe
                | Reason::ShowsCommands
                | Reason::Excluded
                | Reason::NoBitcode
        )
    }

    pub fn describe(self) -> &'static str {
        match self {
            Reason::NotCompiling => "linking, preprocessing or a query",
            Reason::ConfigureProbe => "a configure probe",
            Reason::ShowsCommands => "-v or -### asked for clang's own commands",
            Reason::Sanitizer => "a sanitizer is on",
            Reason::Coverage => "coverage or profiling is on",
            Reason::Freestanding => "the code is freestanding or for a kernel",
            Reason::ForeignTarget => "the target is not supported in this mode",
            Reason::Offloading => "the code offloads to a device",
            Reason::UnusualCommand => "the command line could not be classified",
            Reason::OtherClang => "this clang cannot load the plugin",
            Reason::PluginMissing => "paa-pass is not installed beside the wrapper",
            Reason::BadSetting => "a setting is bad",
            Reason::Excluded => "the file is excluded",
            Reason::NoBitcode => "a link had no input that was optimised with PAA_LTO=1",
            Reason::LtoUnsuited => {
                "a link was partial, or had a script, a map, a pipe or renamed symbols, and so no LTO"
            }
            Reason::LtoFailed => {
                "a link failed with LTO, which needs lld or LLVMgold.so, and was made without"
            }
            Reason::LtoChangedExports => {
                "LTO changed a file's dynamic symbols or libraries, so it was linked without"
            }
            Reason::LtoChangedOrder => {
                "LTO could have reordered constructors or a table, so a link was made without"
            }
            Reason::PassFailed => "the pass failed and left the code as it was",
        }
    }
}

impl Store {
    pub fn activity_path(&self) -> PathBuf {
        self.root.join("activity.paa")
    }

    pub fn failure_path(&self) -> PathBuf {
        self.root.join("failure.paa")
    }

    pub fn activity(&self) -> Result<Activity, DamagedFile> {
        let path = self.activity_path();
        // Held so as not to read half of a write; without it the checksum still tells.
        let _held = File::open(&path).inspect(|file| drop(lock_within(|| file.try_lock_shared(), LOCK_WAIT)));
        Activity::read_if_present(&path).map(Option::unwrap_or_default)
    }

    pub fn update_activity<T>(&self, change: impl FnOnce(&mut Activity) -> T) -> io::Result<T> {
        const MAX_BYTES: u64 = 4096;
        check_size_limit(MAX_BYTES)?;
        let path = self.activity_path();
        if !path.exists() {
            self.create()?;
            let first = self.scratch_file(MAX_BYTES)?;
            first.as_file().write_all_at(&Activity::default().encode(), 0)?;
            // Losing the race to another compile is fine.
            let _ = first.persist_noclobber(&path);
        }
        let file = File::options()
            .read(true)
            .write(true)
            .custom_flags(rustix::fs::OFlags::NONBLOCK.bits() as i32)
            .open(path)?;
        lock_within(|| file.try_lock(), LOCK_WAIT)?;
        let mut bytes = Vec::new();
        (&file).take(MAX_BYTES).read_to_end(&mut bytes)?;
        let mut activity = Activity::decode(&bytes).map_err(io::Error::other)?;
        let result = change(&mut activity);
        // One write, with no truncation after it, so that being killed leaves the file whole.
        file.write_all_at(&activity.encode_padded(bytes.len()), 0)?;
        Ok(result)
    }

    pub fn count_reason(&self, reason: Reason) -> io::Result<()> {
        self.update_activity(|activity| *activity.stood_aside.entry(reason.name()).or_default() += 1)
    }
}
