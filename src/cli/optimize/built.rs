//! What a build did, by the wrapper's log: whether it used us, what it made, and what it left as it was.

use super::tree::{self, Moment, Tree};
use crate::driver::log::{Call, Log};
use crate::runtime::markers::holds_probes;
use anyhow::{Result, bail};
use object::read::archive::ArchiveFile;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub struct Built {
    pub log: Log,
    pub started: Moment,
    pub seconds: f64,
}

fn paths<'a>(names: impl Iterator<Item = &'a std::ffi::OsString>) -> BTreeSet<PathBuf> {
    names.map(Path::new).map(|name| name.canonicalize().unwrap_or_else(|_| name.to_owned())).collect()
}

impl Built {
    fn steps(&self) -> impl Iterator<Item = &Call> {
        self.log.calls.iter().filter(|call| call.builds())
    }

    pub fn outputs(&self) -> BTreeSet<PathBuf> {
        paths(self.steps().flat_map(|call| &call.outputs))
    }

    pub fn objects(&self) -> BTreeSet<PathBuf> {
        paths(self.log.compiles().filter(|call| !call.links).flat_map(|call| &call.outputs))
    }

    pub fn projects(&self) -> BTreeSet<u64> {
        self.log.compiles().map(|call| call.project).collect()
    }

    /// Where the compiler ran.
    pub fn folders(&self) -> BTreeSet<PathBuf> {
        paths(self.steps().map(|call| &call.folder))
    }

    /// Of each file that it made. `None` if it removed some objects, which may be the ones that differ.
    pub fn digests(&self) -> Option<BTreeMap<PathBuf, u128>> {
        let compiled = paths(self.log.compiles().flat_map(|call| &call.outputs));
        let with_digest = |file: PathBuf| tree::digest(&file).map(|digest| (file, digest));
        let digests: BTreeMap<_, _> = self.outputs().into_iter().filter_map(with_digest).collect();
        compiled.iter().all(|file| digests.contains_key(file)).then_some(digests)
    }

    /// One of its outputs that does. Objects count, since a program may have been moved away.
    pub fn output_with_probes(&self) -> Option<PathBuf> {
        self.outputs().into_iter().find(|file| holds_probes(file).unwrap_or(false))
    }

    /// Fails, with the likely cause, if the plugin joined no compile.
    pub fn check_that_it_compiled(&self, tree: &Tree) -> Result<()> {
        if self.log.compiles().next().is_some() {
            return Ok(());
        }
        let mut reasons = self.log.calls.iter().filter_map(|call| call.stood_aside);
        if let Some(reason) = reasons.find(|reason| !reason.is_routine()) {
            bail!("paa-cc stood aside in every compile, because {}; build without that", reason.describe());
        }
        let ours = paths(self.log.calls.iter().flat_map(|call| &call.outputs));
        let is_foreign = |file: &PathBuf| {
            self.started.saw_change(file) && !ours.contains(file) && tree::is_machine_code(file)
        };
        if let Some(file) = tree.files().find(is_foreign) {
            bail!(
                "the build ignores CC: it made {} with another compiler. Pass the compiler on, as in \
                 --build 'make -B CC=\"$CC\" CXX=\"$CXX\"', or have --build configure afresh, since CMake, Meson and \
                 autoconf remember their first compiler",
                file.display()
            );
        }
        bail!(
            "the build rebuilt nothing with $CC; make it start from clean, as in --build 'make -B' or \
             --build 'cmake --build out --clean-first'"
        )
    }

    /// The objects and archives that it left as they were, of those that it linked in the project, and those
    /// that an earlier build compiled.
    pub fn not_recompiled(&self, tree: &Tree, compiled_before: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
        let linked = paths(self.steps().filter(|call| call.links).flat_map(|call| &call.inputs));
        let has_ending =
            |file: &Path, endings: &[&str]| endings.iter().any(|own| file.extension() == Some(own.as_ref()));
        let new_archives =
            linked.iter().filter(|file| has_ending(file, &["a"]) && self.started.saw_change(file));
        let members: BTreeSet<u128> =
            new_archives.filter_map(|file| member_digests(file)).flatten().collect();
        let mut parts: BTreeSet<PathBuf> =
            linked.into_iter().filter(|file| has_ending(file, &["o", "a"])).collect();
        parts.retain(|file| file.starts_with(&tree.root));
        parts.extend(compiled_before.iter().cloned());
        if !members.is_empty() {
            // A member has no path, so it is known by its contents. A copy that matches a new object is harmless.
            let fresh: BTreeSet<u128> = self.objects().iter().filter_map(|file| tree::digest(file)).collect();
            let is_old_member = |digest: u128| members.contains(&digest) && !fresh.contains(&digest);
            let old =
                tree.files().filter(|file| has_ending(file, &["o"]) && self.started.saw_no_change(file));
            parts.extend(old.filter(|file| tree::digest(file).is_some_and(is_old_member)));
        }
        parts.retain(|file| self.started.saw_no_change(file));
        parts
    }
}

fn member_digests(file: &Path) -> Option<Vec<u128>> {
    let bytes = std::fs::read(file).ok()?;
    let archive = ArchiveFile::parse(bytes.as_slice()).ok()?;
    let digests = archive.members().flatten().filter_map(|member| match member.is_thin() {
        true => tree::digest(&file.with_file_name(OsStr::from_bytes(member.name()))),
        false => member.data(bytes.as_slice()).ok().map(xxhash_rust::xxh3::xxh3_128),
    });
    Some(digests.collect())
}
