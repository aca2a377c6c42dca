//! Finds the links in which LTO would run constructors, or lay out a table, in another order.
//!
//! Such sections are joined in the order of the link's inputs. LTO keeps that order among the objects that it
//! merges, but puts them all in one place: of `a.o b.o c.o`, with `b.o` from gcc, it makes `a c b` or `b a c`.

use object::read::elf::ElfFile64;
use object::{Object, ObjectSection};
use std::collections::BTreeSet;
use std::path::Path;

const LISTS_OF_FUNCTIONS: [&str; 5] = [".init_array", ".fini_array", ".preinit_array", ".ctors", ".dtors"];

/// The names of the sections whose order a program can see.
#[derive(Default)]
pub struct Order {
    in_bitcode: BTreeSet<String>,
    in_machine_code: BTreeSet<String>,
}

impl Order {
    pub fn add(&mut self, object: &ElfFile64, is_bitcode: bool) {
        // The linker marks the start and the end of any section whose name is an identifier.
        let is_table = |name: &str| !name.is_empty() && !name.contains('.');
        let is_ordered =
            |name: &&str| is_table(name) || LISTS_OF_FUNCTIONS.iter().any(|list| name.starts_with(list));
        let names = object.sections().filter_map(|section| section.name().ok()).filter(is_ordered);
        let known = if is_bitcode { &mut self.in_bitcode } else { &mut self.in_machine_code };
        known.extend(names.map(String::from));
    }

    /// Sources that the link compiles may have any section.
    pub fn may_change(&self, has_sources: bool) -> bool {
        self.in_machine_code.iter().any(|name| has_sources || self.in_bitcode.contains(name))
    }
}

/// Libtool names the compiler's own first object, whose constructor stays first.
pub fn is_start_file(file: &Path) -> bool {
    file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"crtbegin"))
}
