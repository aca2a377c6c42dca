//! A digest of everything that feedback adds to a compile, for compiler caches.

use super::installation::Clang;
use crate::config::{Configuration, Mode, Policy, Settings};
use crate::format::{Document, Encoding};
use crate::store::{Store, feedback::Feedback};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

/// ccache asks with none of the compile's arguments, and a flag may name a store or an export whose
/// contents matter. But it is our parent, and has them on its own command line.
pub fn flags_of_cached_command() -> Vec<OsString> {
    let line =
        std::fs::read(format!("/proc/{}/cmdline", std::os::unix::process::parent_id())).unwrap_or_default();
    let (mut ours, _) =
        super::split_flags(line.split(|&byte| byte == 0).map(|word| OsStr::from_bytes(word).to_owned()));
    ours.retain(|flag| flag != super::FINGERPRINT_FLAG);
    ours
}

pub fn of(configuration: &Configuration, clang: &Clang) -> String {
    let settings = &configuration.settings;
    let feedback = match (&settings.feedback, settings.store.as_ref().map(Store::open)) {
        _ if settings.mode == Mode::Off => String::new(),
        (Some(export), _) => format!("{:?}", std::fs::read(export).map(|bytes| xxh3_64(&bytes)).ok()),
        (None, store) => of_store(settings, store.as_ref()),
    };
    // Probes hold their project's number.
    let project = settings.mode.records().then(|| settings.project_id());
    let Settings { mode, policy, depfile_stamp, survey, exclude, strict, pgo, lto, dispatch, .. } = settings;
    let chosen = (
        mode,
        policy,
        depfile_stamp,
        survey,
        exclude,
        strict,
        pgo,
        lto,
        dispatch,
        project,
        configuration.is_usable(),
    );
    let text = format!("{} {} {chosen:?} {feedback}", env!("CARGO_PKG_VERSION"), clang.identity());
    format!("{:032x}", xxh3_128(text.as_bytes()))
}

/// Other projects' counts are left out. They only stand in until this one has its own.
fn of_store(settings: &Settings, store: Option<&Store>) -> String {
    // A cached object would record nothing in a store that was removed, and leave no record in a new one.
    let recorded_in = store.filter(|_| settings.mode.records());
    let identity = recorded_in.map(|store| store.prepare_for_runs().and_then(|()| store.identity()).ok());
    store.inspect(|store| store.fold());
    let live = Feedback::live(store, settings.project_id());
    let counts = (settings.mode.records()
        || settings.pgo
        || matches!(settings.policy, Policy::Both | Policy::Profile))
    .then(|| (xxh3_64(&Encoding::Positional.encode(live.own())), live.shared_observations()));
    let model = store.and_then(|store| store.model().ok()).map(|model| xxh3_64(&model.encode()));
    format!("{identity:?} {counts:?} {model:?}")
}
