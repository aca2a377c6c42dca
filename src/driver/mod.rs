//! The compiler wrappers: classify the command, add the plugin if that is safe, and become clang.
//!
//! The user's arguments are never rebuilt or reordered. Ours go before them.

mod background;
pub mod classify;
mod config_files;
mod farm;
mod fingerprint;
pub(crate) mod installation;
mod invocation;
pub mod log;
mod lto;
mod options;
mod overrides;
mod release;
mod response;

use crate::config::{Configuration, FLAG_PREFIX, Mode, Settings};
use crate::interrupt;
use crate::request::{self, Request};
use crate::store::Store;
use crate::store::activity::Reason;
use classify::Compile;
use installation::Clang;
use invocation::Invocation;
use overrides::Overrides;
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitCode};

/// Prints a digest of everything that feedback adds to a compile, for compiler caches.
const FINGERPRINT_FLAG: &str = "--paa-fingerprint";
/// Set for what we start, so that a script or cache that leads back to us does not loop.
const NESTED_VARIABLE: &str = "PAA_WRAPPER_ACTIVE";
/// A pattern that matches no pass. Asking for remarks makes clang keep source locations.
pub const KEEP_LOCATIONS: &str = "-Rpass=^$";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
}

pub fn main(language: Language) -> ExitCode {
    let mut arguments = std::env::args_os();
    let called_as_cxx = arguments.next().is_some_and(|name| {
        name.as_encoded_bytes()
            .rsplit(|&byte| byte == b'/')
            .next()
            .is_some_and(|name| memchr::memmem::find(name, b"++").is_some())
    });
    installation::make_links();
    let (mut ours, theirs) = split_flags(arguments.flat_map(opened_if_ours));
    let wants_fingerprint = ours.extract_if(.., |flag| flag == FINGERPRINT_FLAG).count() > 0;
    if wants_fingerprint {
        ours.splice(..0, fingerprint::flags_of_cached_command());
    }
    let mut configuration = Configuration::load(&ours).with_release();
    if std::env::var_os(NESTED_VARIABLE).is_some() {
        (configuration.settings.mode, configuration.settings.clang) = (Mode::Off, None);
    }
    // Only flags travel to a build farm's worker, so there a mode from anywhere else may not be the user's.
    if farm::is_on_a_worker(&theirs)
        && configuration.settings.mode.records()
        && !configuration.is_flag("mode")
    {
        configuration.settings.mode = Mode::Use;
    }
    let clang = match Clang::find(configuration.settings.clang.as_deref()) {
        Ok(clang) => clang,
        Err(error) => return fail(&error.to_string()),
    };
    if wants_fingerprint {
        return writeln!(std::io::stdout(), "{}", fingerprint::of(&configuration, &clang))
            .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    let language = if called_as_cxx { Language::Cxx } else { language };
    let mut command = clang.command(language);
    let settings = &configuration.settings;
    log::note_call(&command, &theirs, &here(), || settings.project_id());
    let mut link = None;
    if settings.mode != Mode::Off {
        let engaged = engage(&configuration, &clang, language, &theirs);
        if let Some(cause) = strict_complaint(settings, engaged.as_ref().err().copied()) {
            warn(&format!("error: {cause} (PAA_STRICT is set)"));
            return ExitCode::FAILURE;
        }
        if settings.lto && configuration.is_usable() {
            link = match &engaged {
                Ok((_, compile)) => lto::Link::of(&theirs, &here(), compile.suits_lto()),
                // A link names no source, so it may show commands or leave out libraries and still count as this.
                Err(Reason::NotCompiling) => lto::Link::of(&theirs, &here(), false),
                Err(_) => None,
            };
        }
        match engaged {
            Ok((with_plugin, _)) => command = with_plugin,
            Err(reason) if link.is_none() => count(reason, settings),
            Err(_) => {}
        }
    }
    command.env(NESTED_VARIABLE, "1");
    let checked = (settings.mode == Mode::Use).then(|| release::linked_file(&theirs)).flatten();
    let ended = if checked.is_none() && link.is_none() {
        Err(command.args(&theirs).exec())
    } else {
        link_in_steps(command, &theirs, checked, link, settings)
    };
    interrupt::pass_on();
    ended.unwrap_or_else(|error| fail(&format!("cannot run {}: {error}", clang.path.display())))
}

/// For a link that has more to it than clang's command: a check of its file for probes, or LTO.
fn link_in_steps(
    clang: Command,
    arguments: &[OsString],
    checked: Option<PathBuf>,
    lto: Option<lto::Link>,
    settings: &Settings,
) -> std::io::Result<ExitCode> {
    // Without descriptors or threads to spare, the link still goes on.
    let _ = interrupt::watch();
    let mut ordinary = lto::copy_of(&clang);
    ordinary.args(arguments);
    let before = checked.as_deref().and_then(release::last_change);
    let mut status = interrupt::run(&mut ordinary)?;
    if status.success() && checked.is_some_and(|output| release::refuses(&mut ordinary, &output, before)) {
        return Ok(ExitCode::FAILURE);
    }
    if let Some(lto) = lto.filter(|_| status.success()) {
        let without_lto;
        (status, without_lto) = lto.run(&clang, &mut ordinary)?;
        log::note_lto_link(without_lto);
        without_lto.inspect(|&reason| count(reason, settings));
    }
    status.signal().map(signal_hook::low_level::emulate_default_handler).transpose()?;
    Ok(ExitCode::from(status.code().unwrap_or(1) as u8))
}

fn here() -> PathBuf {
    std::env::current_dir().unwrap_or_default()
}

/// What `strict` refuses before clang runs. The plugin judges whether the profile fits the code.
fn strict_complaint(settings: &Settings, stood_aside: Option<Reason>) -> Option<String> {
    match stood_aside {
        _ if !settings.strict => None,
        Some(reason @ (Reason::OtherClang | Reason::PluginMissing | Reason::BadSetting)) => {
            Some(format!("no feedback can be used, since {}", reason.describe()))
        }
        Some(_) => None,
        None => match &settings.feedback {
            Some(export) => export
                .metadata()
                .err()
                .map(|error| format!("the feedback file {} cannot be read: {error}", export.display())),
            None => {
                Some(Store::at(settings.store.as_ref()?).damaged_feedback(settings.project_id())?.to_string())
            }
        },
    }
}

fn count(reason: Reason, settings: &Settings) {
    // Queries and probes run before any real work, and make no store of their own.
    let store = settings.store.as_ref().map(Store::at).filter(|store| store.exists() || !reason.is_routine());
    if let Some(store) = store {
        let _ = store.create().and_then(|()| store.count_reason(reason));
    }
}

fn warn(message: &str) {
    let _ = writeln!(std::io::stderr(), "paa-cc: {message}");
}

/// Exits as a shell does when it finds no such command.
fn fail(message: &str) -> ExitCode {
    warn(message);
    ExitCode::from(127)
}

/// Clang would reject our flags in a response file, so one that holds any is passed as its arguments.
fn opened_if_ours(argument: OsString) -> Vec<OsString> {
    let alone = vec![argument];
    let inside = alone[0]
        .as_encoded_bytes()
        .starts_with(b"@")
        .then(|| response::expand(&alone, ".".as_ref()))
        .flatten();
    match inside.filter(|inside| inside.iter().any(|word| word.starts_with(FLAG_PREFIX.as_bytes()))) {
        Some(inside) => inside.into_iter().map(OsString::from_vec).collect(),
        None => alone,
    }
}

/// Separates our flags from clang's arguments.
pub fn split_flags(arguments: impl Iterator<Item = OsString>) -> (Vec<OsString>, Vec<OsString>) {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    let (mut is_value, mut only_inputs) = (false, false);
    for argument in arguments {
        let bytes = argument.as_encoded_bytes();
        let is_option = !is_value && !only_inputs;
        only_inputs |= is_option && bytes == b"--";
        is_value = is_option && options::takes_next(bytes);
        if is_option && bytes.starts_with(FLAG_PREFIX.as_bytes()) {
            ours.push(argument)
        } else {
            theirs.push(argument)
        }
    }
    (ours, theirs)
}

/// Clang with our arguments, to which the user's are still to be added.
fn engage(
    configuration: &Configuration,
    clang: &Clang,
    language: Language,
    arguments: &[OsString],
) -> Result<(Command, Compile), Reason> {
    let settings = &configuration.settings;
    let mut command = clang.command(language);
    let compile = classify::classify(&command, arguments, &here())?;
    // Said only for real compiles, since configure scripts read the output of the others.
    if let Some(gravest) = configuration.problems.iter().min_by_key(|problem| !problem.intent_unknown) {
        warn(&gravest.message);
    }
    if !configuration.is_usable() {
        return Err(Reason::BadSetting);
    }
    let store = settings.store.as_ref().map(Store::open);
    let plugin = clang.plugin(store.as_ref())?;
    let mut request = Request::new(settings);
    request.pgo = settings.pgo && !compile.has_own_pgo;
    request.macros = compile.macros;
    request.flags = compile.flags;
    request.includes = compile.includes();
    load_plugin(&mut command, &plugin);
    if settings.mode.records() && !compile.asks_for_remarks {
        command.arg(KEEP_LOCATIONS);
        request.strip_locations = true;
    }
    request.lto = settings.lto && compile.suits_lto();
    if request.lto && Invocation::of(arguments, &here()).is_some_and(|own| !own.links) {
        command.args(lto::COMPILE_FLAGS);
    }
    command.env(request::VARIABLE, request.encode());
    add_stamp(&mut command, settings, store.as_ref(), &compile);
    let ours: Vec<_> = command.get_args().map(|argument| argument.as_encoded_bytes().to_vec()).collect();
    if !Overrides::from_environment().is_some_and(|edits| edits.spare(&ours)) {
        return Err(Reason::UnusualCommand);
    }
    // The plugin only reads. New counts may also make training due.
    if let Some(store) = store.as_ref().filter(|_| settings.mode.records() || settings.feedback.is_none()) {
        store.fold();
    }
    if let Some(store) = store.filter(|_| settings.mode.records()) {
        background::start_if_due(&store, settings);
    }
    Ok((command, compile))
}

/// Through `-Xclang`, so that it reaches the compiler proper and no linker or assembler.
pub fn load_plugin(command: &mut Command, plugin: &std::path::Path) {
    let mut flag = OsString::from("-fpass-plugin=");
    flag.push(plugin);
    command.arg("-Xclang").arg(flag);
}

fn add_stamp(command: &mut Command, settings: &Settings, store: Option<&Store>, compile: &Compile) {
    if !settings.depfile_stamp || !compile.writes_depfile {
        return;
    }
    let in_store = || store?.stamp().ok();
    if let Some(stamp) = settings.feedback.clone().or_else(in_store).filter(|stamp| stamp.exists()) {
        let mut flag = OsString::from("-fdepfile-entry=");
        flag.push(stamp);
        command.arg("-Xclang").arg(flag);
    }
}
