//! The model and counts that one compile reads: a store's, or a frozen export's. Nothing here writes.
//!
//! A project's own counts decide. Imported and frozen counts belong to no project, and count as its own
//! where the very source file that is being compiled ran. Anything else only stands in until there are some.

use super::Store;
use super::export::Export;
use super::projects::Projects;
use crate::format::{DamagedFile, Document};
use crate::ir::FunctionId;
use crate::model::Model;
use crate::profile::*;
use std::cell::OnceCell;
use std::path::Path;

/// No more of other projects' counts is read, newest first.
const BORROWED_BYTES: u64 = 4 << 20;
const BORROWED_PROJECTS: usize = 64;

#[derive(Default)]
pub struct Feedback {
    store: Option<Store>,
    project: u64,
    projects: OnceCell<Projects>,
    own: OnceCell<Counts>,
    shared: Vec<Box<dyn Profile>>,
    shared_observations: u64,
    /// Of each import, or each part of the export.
    shared_code: OnceCell<Vec<(Branches, Versions)>>,
    others: OnceCell<Vec<Counts>>,
    model: OnceCell<Option<Model>>,
}

/// The feedback for one source file.
pub struct ModuleFeedback<'f> {
    feedback: &'f Feedback,
    module: FunctionId,
    own: Vec<&'f dyn Profile>,
    shared: Vec<&'f dyn Profile>,
}

/// What a table has no place for.
fn take_code(counts: &mut Counts) -> (Branches, Versions) {
    (std::mem::take(&mut counts.branches), std::mem::take(&mut counts.versions))
}

impl Feedback {
    /// Whatever is missing or damaged is left out, and the shipped model stands in.
    pub fn live(store: Option<&Store>, project: u64) -> Self {
        let table = store.and_then(|store| store.imported_table().ok().flatten());
        let shared_observations = table.as_ref().map_or(0, |table| table.observations);
        let shared = table.into_iter().map(|table| Box::new(table) as _).collect();
        Feedback { store: store.cloned(), project, shared, shared_observations, ..Feedback::default() }
    }

    pub fn frozen(path: &Path) -> Result<Self, DamagedFile> {
        let Export { model, mut origins } = Export::read(path)?;
        let code: Vec<_> = origins.0.iter_mut().map(|origin| take_code(&mut origin.counts)).collect();
        Ok(Feedback {
            shared_observations: origins.observations(),
            shared: origins.0.into_iter().map(|origin| Box::new(origin.counts) as _).collect(),
            shared_code: code.into(),
            model: Some(model).into(),
            ..Feedback::default()
        })
    }

    /// Whether no store is read, so that a compile must give the same object anywhere.
    pub fn is_frozen(&self) -> bool {
        self.store.is_none()
    }

    /// Read once, so that a promotion during the compile changes nothing.
    pub fn model(&self) -> Option<&Model> {
        self.model
            .get_or_init(|| {
                self.store.as_ref().and_then(|store| store.model().ok()).or_else(|| Model::shipped().ok())
            })
            .as_ref()
    }

    /// The observations that belong to no project.
    pub fn shared_observations(&self) -> u64 {
        self.shared_observations
    }

    fn projects(&self) -> Option<&Projects> {
        self.store.as_ref().map(|store| self.projects.get_or_init(|| store.projects()))
    }

    pub fn own(&self) -> &Counts {
        let read = || Some(self.projects()?.get(self.project).ok()?.origin.counts);
        self.own.get_or_init(|| read().unwrap_or_default())
    }

    fn others(&self) -> &[Counts] {
        self.others.get_or_init(|| {
            let (mut found, mut bytes) = (Vec::new(), 0);
            let Some(projects) = self.projects() else { return found };
            for (project, size) in projects.newest_first().into_iter().filter(|own| own.0 != self.project) {
                if bytes > BORROWED_BYTES || found.len() == BORROWED_PROJECTS {
                    break;
                }
                bytes += size;
                found.extend(projects.get(project).map(|counts| counts.origin.counts));
            }
            found
        })
    }

    fn shared_code(&self) -> &[(Branches, Versions)] {
        self.shared_code.get_or_init(|| {
            let imports = self.store.as_ref().and_then(|store| store.imports().ok()).unwrap_or_default();
            imports.0.into_iter().map(|mut origin| take_code(&mut origin.counts)).collect()
        })
    }

    pub fn history(&self) -> History<'_> {
        History::of(self.shared_code().iter().map(|own| &own.1).chain([&self.own().versions]))
    }

    /// The imports are not read if the project has profiled the file. Those of other projects are left out.
    pub fn history_for(&self, file: &Written) -> History<'_> {
        let own = History::of([&self.own().versions]);
        if own.of_code(file.id).is_some() {
            return own;
        }
        let shared = self.shared_code().iter().map(|own| &own.1);
        let ours = shared.filter(|versions| self.is_frozen() || versions.has_file(file));
        History::of(ours.chain([&self.own().versions]))
    }

    pub fn branches(&self) -> BranchPools<'_> {
        self.branches_for(|_| false)
    }

    /// Only an import that `has_file` can give a file relatives.
    pub fn branches_for(&self, has_file: impl Fn(&Versions) -> bool) -> BranchPools<'_> {
        let mut pools = BranchPools::default();
        pools.add(Owner::ThisProject, &self.own().branches);
        for (branches, versions) in self.shared_code() {
            let import = || Owner::Import { has_file: has_file(versions) };
            pools.add(if self.is_frozen() { Owner::Export } else { import() }, branches);
        }
        if pools.lacks_own() {
            self.others().iter().for_each(|counts| pools.add(Owner::OtherProject, &counts.branches));
        }
        pools
    }

    pub fn of_module(&self, module: FunctionId) -> ModuleFeedback<'_> {
        let shared: Vec<&dyn Profile> = self.shared.iter().map(Box::as_ref).collect();
        let mut own = vec![self.own() as &dyn Profile];
        own.extend(shared.iter().filter(|profile| profile.module_ran(module)));
        ModuleFeedback { feedback: self, module, own, shared }
    }
}

impl ModuleFeedback<'_> {
    /// Whether a program with this exact source file in it has been started.
    pub fn has_run(&self) -> bool {
        self.own.module_ran(self.module)
    }

    /// Whether there are any counts that could belong to the project.
    pub fn has_counts(&self) -> bool {
        self.feedback.own().observations > 0
            || self.feedback.shared_observations() > 0
            || self.feedback.others().iter().any(|other| other.module_ran(self.module))
    }

    pub fn tally(&self, function: FunctionId, index: TallyIndex) -> Tally {
        let own = self.own.tally(function, index);
        if own.samples > 0 { own } else { self.shared.tally(function, index) }
    }

    /// That a loop never ran is borrowed only from where this very file did.
    fn borrowed(&self, name: &LoopName, from_projects: bool) -> Option<Measured> {
        let others = if from_projects { self.feedback.others() } else { &[] };
        let mut all: Vec<&dyn Profile> = others.iter().map(|other| other as _).collect();
        let alike: Vec<&dyn Profile> =
            all.iter().copied().filter(|other| other.module_ran(self.module)).collect();
        all.extend(&self.shared);
        let counts = match name.look_up(&alike[..]).filter(|found| found.counts.is_telling()) {
            Some(found) => found.counts,
            None => {
                Some(name.look_up(&all[..])?.counts).filter(|counts| counts.entries > 0).unwrap_or_default()
            }
        };
        Some(Measured { counts, provenance: Provenance::OtherProject })
    }
}

impl Knowledge for ModuleFeedback<'_> {
    fn about(&self, name: &LoopName, borrow: bool) -> Option<Measured> {
        Measured::or_else(name.look_up(&self.own[..]), || self.borrowed(name, borrow))
    }
}
