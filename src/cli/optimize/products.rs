//! Copies of what one build made, so that builds can take turns in the place where the workload finds them.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub struct Products {
    folder: tempfile::TempDir,
    files: Vec<(PathBuf, Kind)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// An executable or a shared library.
    Program,
    /// An object or an archive.
    Part,
}

impl Kind {
    pub fn of(path: &Path) -> Option<Kind> {
        let mut start = [0; 17];
        path.is_file().then(|| File::open(path).and_then(|mut file| file.read_exact(&mut start)).ok())??;
        match start {
            [0x7f, b'E', b'L', b'F', .., 2 | 3] => Some(Kind::Program),
            [0x7f, b'E', b'L', b'F', .., 1] | [b'B', b'C', 0xc0, 0xde, ..] => Some(Kind::Part),
            _ => start.starts_with(b"!<arch>").then_some(Kind::Part),
        }
    }
}

impl Products {
    pub fn copy(files: Vec<(PathBuf, Kind)>, scratch: &Path) -> io::Result<Self> {
        let products = Products { folder: tempfile::tempdir_in(scratch)?, files };
        products.pairs().try_for_each(|(place, copy, _)| fs::copy(place, copy).map(drop))?;
        Ok(products)
    }

    fn pairs(&self) -> impl Iterator<Item = (&Path, PathBuf, Kind)> {
        let numbered = self.files.iter().enumerate();
        numbered.map(|(index, (place, kind))| {
            (place.as_path(), self.folder.path().join(index.to_string()), *kind)
        })
    }

    pub fn programs(&self) -> impl Iterator<Item = &Path> {
        self.pairs().filter(|own| own.2 == Kind::Program).map(|own| own.0)
    }

    pub fn is_same_as(&self, other: &Products) -> bool {
        let contents = |products: &Products| {
            let programs = products.pairs().filter(|own| own.2 == Kind::Program);
            programs
                .map(|(_, copy, _)| fs::read(copy).map(|bytes| xxhash_rust::xxh3::xxh3_128(&bytes)).ok())
                .collect::<Vec<_>>()
        };
        self.programs().next().is_some()
            && self.programs().eq(other.programs())
            && contents(self) == contents(other)
    }

    pub fn put_in_place(&self) -> io::Result<()> {
        self.restore(Kind::Program)
    }

    /// The parts first, so that make takes the programs for up to date.
    pub fn restore_all(&self) -> io::Result<()> {
        self.restore(Kind::Part).and_then(|()| self.restore(Kind::Program))
    }

    /// By renaming, since a program that is still running cannot be written to.
    fn restore(&self, kind: Kind) -> io::Result<()> {
        for (place, copy, _) in self.pairs().filter(|own| own.2 == kind) {
            // A build may remove a folder that an earlier one had.
            let Some(folder) = place.parent().filter(|folder| folder.is_dir()) else { continue };
            let staged = tempfile::NamedTempFile::new_in(folder)?.into_temp_path();
            fs::copy(copy, &staged)?;
            staged.persist(place)?;
        }
        Ok(())
    }
}
