//! The source file as clang made it, noted before any pass has run, since edits are judged by that.

use super::host::{Function, Host};
use super::{shim, sketch, tags, text};
use crate::config::marked_root;
use crate::profile::{Definition, Loops, Part, SourceId, SourceLayout, VersionId, Written, hash_of_words};
use crate::request::Request;
use crate::store::units::source_text;
use inkwell::module::Linkage;
use inkwell::values::AsValueRef;
use rustc_hash::{FxHashMap, FxHashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use xxhash_rust::xxh3::xxh3_64;

static NOTED: Mutex<Option<Arc<Original>>> = Mutex::new(None);

pub struct Original {
    pub written: Written,
    /// Positions among the functions of `written`, by symbol.
    positions: FxHashMap<String, usize>,
    /// For each function, those that it used, once for each use. Empty unless the build has probes.
    references: Vec<Vec<usize>>,
}

pub fn defined(host: &Host) -> impl Iterator<Item = Function> {
    host.module.get_functions().filter(|function| function.count_basic_blocks() > 0)
}

/// A function keeps the body and operands that `originals` gives for its name.
pub fn definition(function: Function, originals: &FxHashMap<u64, Definition>) -> Definition {
    // SAFETY: a live function.
    let name = unsafe { shim::paa_branch_name(function.as_value_ref()) };
    let (body, operands) = match originals.get(&name) {
        Some(original) => (original.body, original.operands),
        // SAFETY: as above.
        None => (unsafe { shim::paa_hash_body(function.as_value_ref()) }, sketch::hash_of_operands(function)),
    };
    let is_shared = matches!(
        function.get_linkage(),
        Linkage::LinkOnceAny | Linkage::LinkOnceODR | Linkage::WeakODR | Linkage::AvailableExternally
    );
    Definition { name, body, operands, is_shared }
}

fn symbol(function: Function) -> String {
    function.get_name().to_string_lossy().into_owned()
}

fn loops_of(function: Function) -> Loops {
    let mut tagged = sketch::tagged_loops(function);
    tagged.retain(|own| own.0 != tags::EXCLUDED);
    Loops { stem: if tagged.is_empty() { 0 } else { sketch::stem(function) }, tagged }
}

/// With `-g`, clang makes two functions of each OpenMP region, and numbers them otherwise. So all the regions of
/// a function are known by the tags of their loops, which stay the same.
fn parts_of_source(functions: &[Function], definitions: &[Definition], loops: &[Loops]) -> Vec<Part> {
    let owner = |function: Function| Some(symbol(function).split_once(".omp_outlined")?.0.to_owned());
    let mut regions = FxHashMap::<String, u64>::default();
    for (owner, loops) in functions.iter().zip(loops).filter_map(|(&own, loops)| Some((owner(own)?, loops))) {
        let sum = regions.entry(owner).or_default();
        *sum = loops.tagged.iter().fold(*sum, |sum, own| sum.wrapping_add(own.0));
    }
    let part = |(&function, &definition): (&Function, &Definition)| match owner(function) {
        Some(owner) => Part::new(Definition { body: regions[&owner], operands: 0, ..definition }),
        None => Part::new(definition),
    };
    functions.iter().zip(definitions).map(part).collect()
}

/// Only `folder` depends on where the project lies, so an object that is built from an export has none.
fn version_id(host: &Host, request: &Request, functions: &[Definition], parts: &[Part]) -> VersionId {
    let hash = |path: &Path| xxh3_64(path.as_os_str().as_encoded_bytes());
    let (given, here) = (PathBuf::from(host.source()), std::env::current_dir().unwrap_or_default());
    let whole = given.canonicalize().unwrap_or(given);
    let around_both = here.ancestors().find(|folder| whole.starts_with(folder)).unwrap_or(&here);
    let root = marked_root(&whole);
    let is_in_frozen_object = request.feedback.is_some() && request.mode.records();
    VersionId {
        place: hash(whole.strip_prefix(root.unwrap_or(around_both)).unwrap_or(&whole)),
        folder: if root.is_some() || is_in_frozen_object { 0 } else { SourceId::name_of(around_both) },
        macros: request.macros,
        code: SourceId::new(&whole, request.macros, functions).code,
        operands: hash_of_words(parts.iter().map(|part| part.operands.into())),
        text: source_text(&host.source()).map_or(0, |text| xxh3_64(&text)),
    }
}

impl Original {
    /// Must follow the tagging of loops.
    pub fn note(host: &Host, request: &Request) {
        let original = Arc::new(Original::of(host, request));
        if let Ok(mut noted) = NOTED.lock() {
            *noted = Some(original);
        }
    }

    pub fn of(host: &Host, request: &Request) -> Self {
        let functions: Vec<Function> = defined(host).collect();
        let definitions: Vec<_> =
            functions.iter().map(|&own| definition(own, &FxHashMap::default())).collect();
        let positions: FxHashMap<String, usize> = functions.iter().copied().map(symbol).zip(0..).collect();
        let loops: Vec<Loops> = functions.iter().copied().map(loops_of).collect();
        let parts = parts_of_source(&functions, &definitions, &loops);
        let main = positions.get("main");
        let own = (0..parts.len()).filter(|at| !definitions[*at].is_shared && main != Some(at));
        let (source, includes, flags) = (host.source(), request.includes.clone(), request.flags);
        let written = Written {
            text: LazyLock::new(Box::new(move || text::read(&source, includes.as_deref(), flags))),
            id: version_id(host, request, &definitions, &parts),
            own_names: own.map(|position| parts[position].name).collect(),
            functions: parts.into_iter().zip(loops).collect(),
        };
        let mut original = Original { written, positions, references: Vec::new() };
        if request.mode.records() {
            original.references = functions.iter().map(|&own| original.used_by(own)).collect();
        }
        original
    }

    /// `None` at `-O0`.
    pub fn noted() -> Option<Arc<Original>> {
        NOTED.lock().ok()?.clone()
    }

    /// A function that a pass has made of another has that one's symbol and a suffix.
    fn position_of(&self, function: Function) -> Option<usize> {
        let symbol = function.get_name().to_string_lossy();
        let mut shorter = std::iter::successors(Some(&*symbol), |own| Some(own.rsplit_once('.')?.0));
        shorter.find_map(|symbol| self.positions.get(symbol).copied())
    }

    fn used_by(&self, function: Function) -> Vec<usize> {
        sketch::references(function).into_iter().filter_map(|other| self.position_of(other)).collect()
    }

    /// The function itself, and then those that were inlined into it: the ones that it no longer uses as often.
    fn parts_of(&self, function: Function) -> Vec<Part> {
        let count = |uses: &[usize]| {
            let mut counts = FxHashMap::<usize, u32>::default();
            uses.iter().for_each(|&position| *counts.entry(position).or_default() += 1);
            counts
        };
        let still_used = count(&self.used_by(function));
        let mut waiting: Vec<usize> = self.position_of(function).into_iter().collect();
        let mut seen: FxHashSet<usize> = waiting.iter().copied().collect();
        let mut parts = Vec::new();
        while let Some(position) = waiting.pop() {
            parts.push(self.written.functions[position].0);
            let (uses, once_used) = (&self.references[position], count(&self.references[position]));
            let is_inlined = |other: &usize| still_used.get(other).is_none_or(|now| *now < once_used[other]);
            waiting.extend(uses.iter().copied().filter(|other| is_inlined(other) && seen.insert(*other)));
        }
        parts
    }

    /// For an area that counts the work of these functions, each under its key.
    pub fn layout(&self, counted: impl Iterator<Item = (u64, Function)>, counts_loops: bool) -> SourceLayout {
        let with_loops = self.written.functions.iter().filter(|own| counts_loops && !own.1.tagged.is_empty());
        SourceLayout {
            id: self.written.id,
            text: self.written.text.clone(),
            parts: counted.map(|(key, function)| (key, self.parts_of(function))).collect(),
            loops: with_loops.cloned().collect(),
        }
    }

    /// The symbol of the function with this part's name, if the file still has one.
    pub fn symbol_of(&self, part: Part) -> Option<&str> {
        let mut all = self.positions.iter();
        all.find(|own| self.written.functions[*own.1].0.name == part.name).map(|own| &own.0[..])
    }
}
