//! The builds that are made, and the settings of each.

use crate::config::{Mode, Policy};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Variant {
    Clang,
    Probes,
    Release,
    WithoutGuards,
    WithoutClones,
    WithLto,
}

/// What the user has chosen for the release.
#[derive(Clone, Copy)]
pub struct Choices {
    pub pgo: bool,
    pub lto: bool,
}

impl Variant {
    pub fn name(self) -> &'static str {
        match self {
            Variant::Clang => "clang's build",
            Variant::Probes => "the build with probes",
            Variant::Release => "the release",
            Variant::WithoutGuards => "the release without guards",
            Variant::WithoutClones => "the release without clones",
            Variant::WithLto => "the release with LTO",
        }
    }

    pub fn mode(self) -> Mode {
        match self {
            Variant::Clang => Mode::Off,
            Variant::Probes => Mode::Auto,
            _ => Mode::Use,
        }
    }

    /// Keys and their values.
    pub fn settings(self, Choices { pgo, lto }: Choices) -> Vec<(&'static str, String)> {
        let lto = match self {
            Variant::Clang | Variant::Probes => false,
            Variant::Release | Variant::WithoutGuards | Variant::WithoutClones => lto,
            Variant::WithLto => true,
        };
        let switch = |on: bool| u8::from(on).to_string();
        let mut settings = vec![("pgo", switch(pgo)), ("lto", switch(lto))];
        settings.extend((self == Variant::WithoutGuards).then(|| ("policy", Policy::Never.name().into())));
        settings.extend((self == Variant::WithoutClones).then(|| ("dispatch", switch(false))));
        settings.push(("mode", self.mode().name().into()));
        settings
    }
}
