//! Copies objects and archives so that a linker takes their hidden bitcode in place of their machine code.
//!
//! LLVM reads a file as bitcode if it starts with a wrapper that says where the bitcode lies. So an object
//! is turned into bitcode by writing over its first bytes, and an archive's offsets and index stay true.

use super::order::Order;
use crate::request::BITCODE_SECTION;
use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{Endianness, FileKind, Object, ObjectKind, ObjectSection, ReadCache, SectionIndex};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const WRAPPER_MAGIC: u32 = 0x0B17_C0DE;

/// The copy, at the file's own path beneath `scratch`. `None` if it has no bitcode to show.
pub fn reveal(file: &Path, scratch: &Path, order: &mut Order) -> io::Result<Option<PathBuf>> {
    if !file.is_file() {
        return Ok(None);
    }
    let kind = FileKind::parse(&ReadCache::new(File::open(file)?));
    if !matches!(kind, Ok(FileKind::Elf64 | FileKind::Archive)) {
        return Ok(None);
    }
    let mut bytes = fs::read(file)?;
    let copy = beneath(scratch, file)?;
    let has_bitcode = match kind {
        Ok(FileKind::Archive) => reveal_members(&mut bytes, file, scratch, order)?,
        _ => reveal_object(&mut bytes, order),
    };
    if !has_bitcode {
        return Ok(None);
    }
    write(&copy, &bytes)?;
    Ok(Some(copy))
}

/// Links are followed only in the folder, because a linker's options may refer to the file's name.
fn beneath(scratch: &Path, file: &Path) -> io::Result<PathBuf> {
    let folder = file.parent().unwrap_or(file).canonicalize()?;
    let mirror = scratch.join("copies").join(folder.strip_prefix("/").unwrap_or(&folder));
    Ok(mirror.join(file.file_name().unwrap_or_default()))
}

fn write(copy: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::create_dir_all(copy.parent().unwrap_or(copy))?;
    fs::write(copy, bytes)
}

fn reveal_members(bytes: &mut [u8], file: &Path, scratch: &Path, order: &mut Order) -> io::Result<bool> {
    let archive = ArchiveFile::parse(&*bytes).map_err(io::Error::other)?;
    let members: Vec<_> = archive.members().collect::<Result<_, _>>().map_err(io::Error::other)?;
    let mut has_bitcode = false;
    if archive.is_thin() {
        // It holds only its members' paths, which start from its own folder, and so from its copy's.
        let copy = beneath(scratch, file)?;
        let names = members.iter().map(|member| Path::new(OsStr::from_bytes(member.name())));
        for name in names.filter(|name| name.is_relative()) {
            let mut object = fs::read(file.with_file_name(name))?;
            has_bitcode |= reveal_object(&mut object, order);
            let depth = copy.strip_prefix(scratch).map_or(0, |inside| inside.iter().count());
            if name.iter().filter(|&part| part == "..").count() >= depth {
                return Err(io::Error::other("a member's copy would lie outside the scratch folder"));
            }
            write(&copy.with_file_name(name), &object)?;
        }
        return Ok(has_bitcode);
    }
    let ranges: Vec<(u64, u64)> = members.iter().map(|member| member.file_range()).collect();
    for (start, length) in ranges {
        let member = bytes.get_mut(start as usize..).and_then(|rest| rest.get_mut(..length as usize));
        has_bitcode |= member.is_some_and(|object| reveal_object(object, order));
    }
    Ok(has_bitcode)
}

fn reveal_object(object: &mut [u8], order: &mut Order) -> bool {
    let Ok(file) = ElfFile64::<Endianness>::parse(&*object) else { return false };
    let bitcode = bitcode_in(&file);
    if file.kind() == ObjectKind::Relocatable {
        order.add(&file, bitcode.is_some());
    }
    let Some([offset, length]) = bitcode else { return false };
    let (version, processor) = (0, 0);
    let wrapper = [WRAPPER_MAGIC, version, offset, length, processor].map(u32::to_le_bytes).concat();
    object[..wrapper.len()].copy_from_slice(&wrapper);
    true
}

/// Its offset and length, if the bitcode still describes the object.
fn bitcode_in(file: &ElfFile64) -> Option<[u32; 2]> {
    let (offset, length) = file.section_by_name(BITCODE_SECTION)?.file_range()?;
    is_as_clang_wrote_it(file).then_some([offset.try_into().ok()?, length.try_into().ok()?])
}

/// `ld -r` and `objcopy` change the machine code and symbols, and leave the bitcode as it was. They lay
/// sections out in the order of the table, whereas LLVM lists its strings first and writes them last.
fn is_as_clang_wrote_it(file: &ElfFile64) -> bool {
    let last = file.sections().max_by_key(|section| section.file_range());
    last.is_some_and(|section| section.index() == SectionIndex(1) && section.name() == Ok(".strtab"))
}
