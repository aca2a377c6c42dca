//! One project's part of the store: finding it, exporting it and forgetting it.

use super::Store;
use super::origins::{Origin, Origins};
use super::units::Unit;
use crate::config::{Settings, marked_root, project_at, root_around};
use crate::format::{DamagedFile, Document};
use crate::ir::FunctionId;
use crate::profile::{SlotKey, SourceId};
use rustc_hash::FxHashSet;
use serde::Serialize;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub struct Scope {
    pub root: PathBuf,
    pub project: u64,
    is_named: bool,
}

#[derive(Serialize)]
pub struct Forgotten {
    pub observations: u64,
    pub records: u64,
}

impl Scope {
    /// The project around `path`, or else the one that a compile here would belong to.
    pub fn new(settings: &Settings, path: Option<&Path>) -> std::io::Result<Self> {
        let here = std::env::current_dir()?;
        // The store may know a folder that is gone.
        let place =
            path.map_or(Ok(here), |path| path.canonicalize().or_else(|_| std::path::absolute(path)))?;
        let root = root_around(place.parent().filter(|_| place.is_file()).unwrap_or(&place));
        let is_here = root == root_around(&std::env::current_dir()?);
        let named = settings.named_project().filter(|_| is_here);
        Ok(Scope { project: named.unwrap_or_else(|| project_at(&root)), root, is_named: named.is_some() })
    }

    /// Whether a report on the project shows it.
    pub fn shows(&self, unit: &Unit) -> bool {
        if self.is_named { unit.project == self.project } else { unit.belongs_to(&self.root) }
    }

    /// A build folder outside any repository is a project of its own, and goes with that of its sources.
    fn owns(&self, unit: &Unit) -> bool {
        let (source, folder) = (Path::new(&unit.source), Path::new(&unit.folder));
        let is_inside =
            |path: &Path| marked_root(path).map_or(path.starts_with(&self.root), |root| root == self.root);
        unit.project == self.project
            || (!self.is_named && (is_inside(folder) || (marked_root(folder).is_none() && is_inside(source))))
    }
}

impl Store {
    /// The units with their paths, and the projects that hold their counts.
    fn part(&self, scope: &Scope) -> (Vec<(PathBuf, Unit)>, BTreeSet<u64>) {
        let read =
            |path: PathBuf| Unit::read(&path).ok().filter(|unit| scope.owns(unit)).map(|unit| (path, unit));
        let units: Vec<(PathBuf, Unit)> = self.unit_paths().into_iter().filter_map(read).collect();
        let mut projects: BTreeSet<u64> =
            units.iter().map(|own| own.1.project).chain([scope.project]).collect();
        projects.remove(&crate::config::NO_PROJECT);
        (units, projects)
    }

    /// The project's own counts, and those that belong to no project but describe its code.
    pub fn origins_of(&self, scope: &Scope) -> Result<Origins, DamagedFile> {
        let ((units, projects), counts) = (self.part(scope), self.projects());
        let ids: FxHashSet<FunctionId> = units.iter().flat_map(|own| ids_in(&own.1)).collect();
        let mut origins = self.imports()?;
        origins.0.push(counts.get(crate::config::NO_PROJECT)?.origin);
        let sources: FxHashSet<u64> =
            units.iter().map(|own| SourceId::name_of(own.1.source.as_ref())).collect();
        let places: FxHashSet<u64> =
            units.iter().filter_map(|own| Some(own.1.staleness.as_ref()?.id.place)).collect();
        for Origin { counts, .. } in &mut origins.0 {
            counts.slots.retain(|key, _| ids.contains(&key.function()));
            counts.branches.0.retain(|_, function| sources.contains(&function.source.name));
            counts.versions.0.retain(|id, _| places.contains(&id.place));
        }
        let own: Vec<Origin> =
            projects.into_iter().map(|project| Ok(counts.get(project)?.origin)).collect::<Result<_, _>>()?;
        origins.merge(Origins(own));
        origins.0.retain(|origin| !origin.counts.slots.is_empty() || !origin.counts.branches.0.is_empty());
        Ok(origins)
    }

    /// Where its sources were compiled, which may be outside it.
    pub fn build_folders(&self, scope: &Scope) -> BTreeSet<PathBuf> {
        self.part(scope).0.into_iter().map(|(_, unit)| unit.folder.into()).collect()
    }

    /// Imports stay, since nothing says whose they are.
    pub fn forget(&self, scope: &Scope) -> anyhow::Result<Forgotten> {
        let mut forgotten = Forgotten { observations: 0, records: 0 };
        if !self.exists() {
            return Ok(forgotten);
        }
        let (units, projects) = self.part(scope);
        for project in projects {
            forgotten.observations += self.forget_project(project)?;
        }
        for (path, _) in &units {
            self.remove_unit(path)?;
            forgotten.records += 1;
        }
        self.touch_stamp();
        Ok(forgotten)
    }
}

/// Everything that the unit's counts may be kept under.
fn ids_in(unit: &Unit) -> impl Iterator<Item = FunctionId> {
    let of_loops = unit.functions.iter().flat_map(|function| {
        let loops = function.sites.iter().flat_map(|site| &site.loops);
        loops.flat_map(|own| function.name_of(own).all_keys().map(SlotKey::function).collect::<Vec<_>>())
    });
    unit.ids().chain(of_loops)
}
