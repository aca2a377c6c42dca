//! Writes what one compile leaves in the store. Nothing here can fail the compile: a record that
//! cannot be written is left out, and `paa doctor` finds out why.

use super::Store;
use super::activity::{Failure, Reason};
use super::records::GraphRecord;
use super::staleness::Staleness;
use super::units::{FunctionRecord, LoopRecord, Unit, source_text};
use crate::config::Mode;
use crate::format::Document;
use crate::graph::{Graph, QueryKind, features};
use crate::ir::FunctionId;
use crate::profile::CountsUsed;
use crate::request::Request;
use rustc_hash::FxHashMap;
use std::path::Path;
use xxhash_rust::xxh3::xxh3_64;

/// What a small file takes on disk.
const BLOCK_BYTES: u64 = 4096;

pub struct Recorder {
    store: Option<Store>,
    unit: Unit,
    bytes: u64,
    surveying: bool,
}

impl Recorder {
    pub fn new(store: Option<Store>, source: &str, request: &Request, level: u8) -> Self {
        // A `use` build with no feedback at all has nothing to report, and makes no store.
        let has_a_use =
            |store: &Store| request.mode.records() || request.feedback.is_some() || store.exists();
        let store = store.filter(|store| has_a_use(store) && store.create().is_ok());
        let folder = std::env::current_dir().unwrap_or_default();
        let source = folder.join(source);
        let source = source.canonicalize().unwrap_or(source).display().to_string();
        let unit = Unit {
            source,
            folder: folder.display().to_string(),
            mode: request.mode,
            policy: request.policy,
            project: request.project,
            level,
            module: None,
            functions: Vec::new(),
            pgo: request.pgo,
            had_branch_counts: false,
            counts_used: None,
            texts: Default::default(),
            work_outside_loops: Default::default(),
            staleness: None,
        };
        Recorder { store, unit, bytes: 0, surveying: request.survey }
    }

    /// `build` is not called if the store has this graph already.
    pub fn keep_graph(
        &mut self,
        function: FunctionId,
        kind: QueryKind,
        build: impl FnOnce() -> Option<Graph>,
    ) {
        let Some(store) = &self.store else { return };
        let path = store.graph_path(function, kind);
        // These builds ask more than the graph from an ordinary one may hold. An earlier schema says less.
        let outdated = match kind {
            QueryKind::Pointer => self.unit.mode == Mode::Collect,
            QueryKind::Range => {
                let says_less = |kept: GraphRecord| features::schema_as_read(kept.schema) < features::SCHEMA;
                self.surveying || GraphRecord::read(&path).is_ok_and(says_less)
            }
        };
        if let Some(graph) = (outdated || !path.exists()).then(build).flatten() {
            let written = store.write(&path, &GraphRecord { schema: features::SCHEMA, graph });
            self.bytes += written.unwrap_or(0).next_multiple_of(BLOCK_BYTES);
        }
    }

    pub fn add(&mut self, function: FunctionRecord) {
        self.unit.functions.push(function);
    }

    pub fn note_work_outside_loops(&mut self, function: &str, work: f32) {
        if work > 0.0 {
            // Local functions of two files may share a name, but hardly their work too.
            let key = xxh3_64(format!("{function} {work}").as_bytes());
            self.unit.work_outside_loops.insert(key, work);
        }
    }

    pub fn note_failure(&self, message: &str) {
        if let Some(store) = &self.store {
            let _ = store.count_reason(Reason::PassFailed);
            let _ = store.write(
                &store.failure_path(),
                &Failure { source: self.unit.source.clone(), message: message.to_owned() },
            );
        }
    }

    pub fn expect_runs(&self) {
        let _ = self.store.as_ref().map(Store::prepare_for_runs);
    }

    pub fn note_counts_used(&mut self, used: Option<CountsUsed>) {
        self.unit.counts_used = used;
    }

    pub fn note_staleness(&mut self, staleness: Option<Staleness>) {
        self.unit.staleness = staleness;
    }

    pub fn finish(mut self, module: Option<FunctionId>, had_branch_counts: bool) {
        let Some(store) = self.store.take() else { return };
        (self.unit.module, self.unit.had_branch_counts) = (module, had_branch_counts);
        self.note_texts();
        if self.unit.mode == Mode::Use {
            store.units_of(&self.unit.source.clone()).for_each(|earlier| self.inherit_places(&earlier));
        }
        let path = store.unit_path(&self.unit);
        self.bytes += store.write(&path, &self.unit).unwrap_or(0).next_multiple_of(BLOCK_BYTES);
        let _ = store.update_activity(|activity| {
            activity.compiled += 1;
            activity.bytes_since_upkeep += self.bytes;
        });
    }

    fn note_texts(&mut self) {
        let Unit { functions, texts, source, folder, .. } = &mut self.unit;
        let mut real_paths = FxHashMap::default();
        for place in
            functions.iter_mut().flat_map(|function| &mut function.sites).flat_map(|site| site.places.all())
        {
            let real =
                real_paths.entry(place.file.clone()).or_insert_with(|| unmapped(&place.file, source, folder));
            place.file.clone_from(real);
        }
        texts.extend(
            real_paths.into_values().filter_map(|file| source_text(&file).map(|text| (file, xxh3_64(&text)))),
        );
    }

    /// A `use` build does not ask clang for locations, so that its output is exactly clang's.
    fn inherit_places(&mut self, earlier: &Unit) {
        earlier.texts.iter().for_each(|(file, &text)| {
            self.unit.texts.entry(file.clone()).or_insert(text);
        });
        let by_code: FxHashMap<_, _> =
            earlier.functions.iter().map(|function| (function.id, function)).collect();
        // Branch counts change every function's code, but not its loops' tags.
        let mut by_tag = FxHashMap::default();
        for site in earlier.functions.iter().flat_map(|function| &function.sites) {
            let starts = [&site.places.start].into_iter().chain(&site.places.inner);
            by_tag.extend(
                site.loops.iter().zip(starts).filter_map(|(own, start)| Some((own.tag?, start.as_ref()?))),
            );
        }
        let start_of = |own: &LoopRecord| by_tag.get(&own.tag?).copied().cloned();
        for function in &mut self.unit.functions {
            let same = by_code.get(&function.id);
            for (index, site) in
                function.sites.iter_mut().enumerate().filter(|own| own.1.places.start.is_none())
            {
                if let Some(before) = same.and_then(|same| same.sites.get(index)) {
                    site.places = before.places.clone();
                } else if let Some((own, inner)) = site.loops.split_first() {
                    (site.places.start, site.places.inner) =
                        (start_of(own), inner.iter().map(start_of).collect());
                }
            }
        }
    }
}

/// `-ffile-prefix-map` replaces the start of a path, so its longest end is looked for around the source and
/// the working folder.
fn unmapped(file: &str, source: &str, folder: &str) -> String {
    let parts: Vec<_> = Path::new(file).iter().collect();
    let starts = || Path::new(folder).ancestors().take(1).chain(Path::new(source).ancestors().skip(1));
    let ends = (0..parts.len()).map(|skipped| parts[skipped..].iter().collect::<std::path::PathBuf>());
    let found = ends.flat_map(|end| starts().map(move |start| start.join(&end))).find(|path| path.is_file());
    found.map_or_else(|| file.to_owned(), |path| path.display().to_string())
}
