//! A hash table of counts in a file, so that a compile can look into the imports without reading them all.
//!
//! The file is a row of 64-byte slots, each eight little-endian words. The first is the header. Any
//! other holds a `SlotKey` and its counters, within `WINDOW` slots of where the key hashes to.
//! Every key and counter is stored multiplied by `UNIT`, so that no flipped bit leaves a multiple.

use super::Store;
use crate::format::{Damage, DamagedFile, absent_is_none};
use crate::profile::{Counts, Profile, Slot, SlotKey};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_64;

const MAGIC: u64 = u64::from_le_bytes(*b"PAACOUNT");
const VERSION: u32 = 1;
const UNIT: u64 = 251;
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
const WINDOW: usize = 16;
const SLOT_BYTES: usize = 64;
const MAX_SLOT_BITS: u32 = 24;

type Words = [u64; 8];

pub struct Table {
    file: File,
    path: PathBuf,
    slot_bits: u32,
    pub observations: u64,
    /// The store's random number and its programs' starts, which only `migrations::imports` finds set.
    pub(super) origin: u64,
    pub(super) runs: u64,
}

/// Everything in a table.
#[derive(Default)]
pub struct Scan {
    pub counts: Counts,
    /// Whether some slots are left out.
    pub is_damaged: bool,
}

fn words(bytes: &[u8; SLOT_BYTES]) -> Words {
    std::array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index]))
}

fn bytes(words: Words) -> Vec<u8> {
    words.into_iter().flat_map(u64::to_le_bytes).collect()
}

fn header(slot_bits: u32, observations: u64) -> Words {
    let mut header =
        [MAGIC, VERSION.into(), slot_bits.into(), 0, 0, observations.min(u64::MAX / UNIT) * UNIT, 0, 0];
    header[4] = xxh3_64(&bytes(header)[..32]);
    header
}

fn file_bytes(slot_bits: u32) -> u64 {
    (1 + (1 << slot_bits) + WINDOW as u64) * SLOT_BYTES as u64
}

fn home(key: SlotKey, slot_bits: u32) -> u64 {
    1 + (key.0.wrapping_mul(SPREAD) >> (64 - slot_bits))
}

/// `None` if the slot is damaged.
fn decode(words: Words) -> Option<(SlotKey, Slot)> {
    let [key, lanes @ ..] = words.map(|word| word / UNIT);
    words.iter().all(|word| word.is_multiple_of(UNIT)).then_some((SlotKey(key), lanes))
}

impl Table {
    pub fn open(path: &Path) -> Result<Option<Table>, DamagedFile> {
        absent_is_none(Self::open_checked(path).map_err(|damage| damage.at(path)))
    }

    fn open_checked(path: &Path) -> Result<Table, Damage> {
        let file = File::open(path)?;
        let length = file.metadata()?.len();
        let mut first = [0; SLOT_BYTES];
        file.read_exact_at(&mut first, 0).map_err(|_| Damage::Length)?;
        let [magic, version, slot_bits, origin, seal, totals @ ..] = words(&first);
        let slot_bits = slot_bits as u32;
        if magic != MAGIC {
            Err(Damage::WrongKind)
        } else if seal != xxh3_64(&first[..32]) {
            Err(Damage::Checksum)
        } else if version != u64::from(VERSION) {
            Err(Damage::Version { found: version as u32, newest: VERSION })
        } else if !totals.iter().all(|total| total.is_multiple_of(UNIT)) {
            Err(Damage::Checksum)
        } else if !(1..=MAX_SLOT_BITS).contains(&slot_bits) || length != file_bytes(slot_bits) {
            Err(Damage::Length)
        } else {
            let [observations, _, runs] = totals.map(|total| total / UNIT);
            Ok(Table { file, path: path.to_owned(), slot_bits, origin, observations, runs })
        }
    }

    /// Fails if a newer release wrote the table.
    pub fn check_replaceable(path: &Path) -> Result<(), DamagedFile> {
        match Table::open(path) {
            Err(newer @ DamagedFile { damage: Damage::Version { .. }, .. }) => Err(newer),
            _ => Ok(()),
        }
    }

    pub fn scan(&self) -> Result<Scan, DamagedFile> {
        const CHUNK_SLOTS: u64 = 1 << 14;
        let mut scan = Scan::default();
        scan.counts.observations = self.observations;
        let end = file_bytes(self.slot_bits) / SLOT_BYTES as u64;
        for first in (1..end).step_by(CHUNK_SLOTS as usize) {
            let slots = self
                .read_slots(first, CHUNK_SLOTS.min(end - first) as usize)
                .map_err(|error| Damage::from(error).at(&self.path))?;
            for words in slots {
                match decode(words) {
                    Some((SlotKey(0), _)) => {}
                    Some((key, slot)) => scan.counts.add(key, &slot),
                    None => scan.is_damaged = true,
                }
            }
        }
        Ok(scan)
    }

    fn read_slots(&self, first: u64, count: usize) -> io::Result<Vec<Words>> {
        let mut buffer = vec![0; count * SLOT_BYTES];
        self.file.read_exact_at(&mut buffer, first * SLOT_BYTES as u64)?;
        Ok(buffer.as_chunks().0.iter().map(words).collect())
    }
}

impl Profile for Table {
    fn slot(&self, key: SlotKey) -> Option<Slot> {
        let window = self.read_slots(home(key, self.slot_bits), WINDOW).ok()?;
        window.into_iter().filter_map(decode).find(|found| found.0 == key).map(|found| found.1)
    }
}

impl Store {
    /// Replaces the table at `path` with one that holds `counts`.
    pub(super) fn write_table(&self, path: &Path, counts: &Counts) -> io::Result<()> {
        Table::check_replaceable(path).map_err(io::Error::other)?;
        let image = image_of(counts).ok_or(io::ErrorKind::FileTooLarge)?;
        self.staged(&image, true)?.persist(path)?;
        Ok(())
    }
}

/// The bytes of a table. `None` if the keys crowd one place, which real ones do not.
pub fn image_of(counts: &Counts) -> Option<Vec<u8>> {
    const DOUBLINGS: u32 = 3;
    let roomy = (2 * counts.slots.len()).max(2).next_power_of_two().ilog2();
    (roomy..=MAX_SLOT_BITS.min(roomy + DOUBLINGS)).find_map(|slot_bits| lay_out(counts, slot_bits))
}

fn lay_out(counts: &Counts, slot_bits: u32) -> Option<Vec<u8>> {
    let mut slots = vec![Words::default(); file_bytes(slot_bits) as usize / SLOT_BYTES];
    slots[0] = header(slot_bits, counts.observations);
    for (&key, lanes) in &counts.slots {
        let free = slots[home(key, slot_bits) as usize..][..WINDOW].iter_mut().find(|slot| slot[0] == 0)?;
        *free = std::array::from_fn(|index| {
            index.checked_sub(1).map_or(key.0, |lane| lanes[lane]).min(u64::MAX / UNIT) * UNIT
        });
    }
    Some(slots.into_iter().flat_map(bytes).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::FunctionId;

    fn written(functions: u64) -> (tempfile::TempDir, PathBuf, Counts) {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::at(folder.path());
        let mut counts = Counts { observations: 7, ..Counts::default() };
        (1..=functions)
            .for_each(|id| counts.add(SlotKey::of_site(FunctionId(id), 3), &[id, 2, 3, 4, 5, 6, 7]));
        store.write_table(&store.imported_table_path(), &counts).unwrap();
        (folder, store.imported_table_path(), counts)
    }

    #[test]
    fn counts_come_back_by_lookup_and_by_scan() {
        let (_folder, path, counts) = written(500);
        let table = Table::open(&path).unwrap().unwrap();
        assert_eq!(table.slot(SlotKey::of_site(FunctionId(123), 3)).unwrap()[0], 123);
        assert_eq!(table.slot(SlotKey::of_site(FunctionId(123), 4)), None);
        assert_eq!(table.scan().unwrap().counts, counts);
    }

    #[test]
    fn every_flipped_bit_is_noticed() {
        let (_folder, path, _) = written(1);
        let intact = std::fs::read(&path).unwrap();
        for bit in (0..intact.len() * 8).step_by(7) {
            let mut flipped = intact.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            std::fs::write(&path, flipped).unwrap();
            assert!(
                Table::open(&path).map_or(true, |table| table.unwrap().scan().unwrap().is_damaged),
                "bit {bit}"
            );
        }
    }
}
