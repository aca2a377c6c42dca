//! What a program or library offers to the dynamic loader and asks of it, which LTO must not change.

use object::{NameOrOrdinal, Object, ObjectSymbol, SymbolSection};
use std::collections::BTreeSet;
use std::path::Path;

/// How the names start of libraries that do nothing by being loaded, and so may go with their last call.
const PASSIVE_LIBRARIES: [&str; 3] = ["libm.so", "libgcc_s.so", "ld-linux"];

type Name = Vec<u8>;

pub struct Interface {
    /// Sorted, each with whether it is weak.
    pub exports: Vec<(Name, bool)>,
    /// The undefined symbols that have no version, and so may be in no library at all.
    imports: BTreeSet<Name>,
    libraries: BTreeSet<Name>,
}

impl Interface {
    /// An ordinary program exports only what its libraries use, so its exports are left out.
    pub fn of(output: &Path, with_exports: bool) -> Option<Self> {
        let bytes = std::fs::read(output).ok()?;
        let file = object::File::parse(bytes.as_slice()).ok()?;
        let (mut exports, mut imports, mut libraries) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for symbol in file.dynamic_symbols().filter(|symbol| with_exports && symbol.is_global()) {
            // Absolute symbols are left out, since only some linkers make one for each version's name.
            if matches!(symbol.section(), SymbolSection::Section(_)) {
                exports.push((symbol.name_bytes().ok()?.to_vec(), symbol.is_weak()));
            }
        }
        exports.sort_unstable();
        for import in file.imports().ok()? {
            let import = import.ok()?;
            if let (NameOrOrdinal::Name(name), [], false) =
                (import.name(), import.library(), import.is_weak())
            {
                imports.insert(name.to_vec());
            }
        }
        for library in file.import_libraries().ok()? {
            libraries.insert(library.ok()?.name().to_vec());
        }
        libraries.retain(|name| !PASSIVE_LIBRARIES.iter().any(|start| name.starts_with(start.as_bytes())));
        Some(Interface { exports, imports, libraries })
    }

    pub fn can_replace(&self, ordinary: &Interface) -> bool {
        self.exports == ordinary.exports
            && self.imports.is_subset(&ordinary.imports)
            && self.libraries == ordinary.libraries
    }
}
