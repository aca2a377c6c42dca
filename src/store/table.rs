//! A hash table of counts in a file. It indexes the imports, and programs built by releases up to 0.3
//! count in one through a shared mapping.
//!
//! The file is a row of 64-byte slots, each eight little-endian words. The first is the header. Any
//! other holds a `SlotKey` and its counters, within `WINDOW` slots of where the key hashes to.
//! Every key and counter is stored multiplied by `UNIT`: adding stays one atomic instruction, and
//! no flipped bit leaves a multiple.
//!
//! The file never changes size, so a mapping of it never faults.

use super::Store;
use crate::format::{Damage, DamagedFile, absent_is_none};
use crate::profile::{Counts, Profile, Slot, SlotKey};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_64;

const MAGIC: u64 = u64::from_le_bytes(*b"PAACOUNT");
/// Those programs count only in a table of this version.
const VERSION: u32 = 1;
const UNIT: u64 = 251;
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
const WINDOW: usize = 16;
const SLOT_BYTES: usize = 64;
/// 262,144 slots, in 16 MB.
pub const DEFAULT_SLOT_BITS: u32 = 18;
const MAX_SLOT_BITS: u32 = 24;

type Words = [u64; 8];

pub struct Table {
    file: File,
    path: PathBuf,
    slot_bits: u32,
    /// Tells this store's counts from another's.
    pub origin: u64,
    pub observations: u64,
    /// Counts that found no free slot.
    pub dropped: u64,
    /// How often an instrumented program or library has started.
    pub runs: u64,
}

/// Everything in a table.
#[derive(Default)]
pub struct Scan {
    pub counts: Counts,
    pub positions: Vec<(u64, SlotKey)>,
    pub damaged: Vec<u64>,
}

fn words(bytes: &[u8; SLOT_BYTES]) -> Words {
    std::array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index]))
}

fn bytes(words: Words) -> Vec<u8> {
    words.into_iter().flat_map(u64::to_le_bytes).collect()
}

fn header(slot_bits: u32, origin: u64, observations: u64) -> Words {
    let mut header =
        [MAGIC, VERSION.into(), slot_bits.into(), origin, 0, observations.min(u64::MAX / UNIT) * UNIT, 0, 0];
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
            let [observations, dropped, runs] = totals.map(|total| total / UNIT);
            Ok(Table { file, path: path.to_owned(), slot_bits, origin, observations, dropped, runs })
        }
    }

    /// Fails if a newer release wrote the table.
    pub fn check_replaceable(path: &Path) -> Result<(), DamagedFile> {
        match Table::open(path) {
            Err(newer @ DamagedFile { damage: Damage::Version { .. }, .. }) => Err(newer),
            _ => Ok(()),
        }
    }

    pub fn capacity(&self) -> usize {
        1 << self.slot_bits
    }

    /// Past this load, new counts start to find their window full.
    pub fn is_crowded(&self, used: usize) -> bool {
        const FULL_PERCENT: usize = 70;
        used * 100 > self.capacity() * FULL_PERCENT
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
            for (position, words) in (first..).zip(slots).filter(|(_, words)| *words != Words::default()) {
                // A word that a program is adding to can be copied half old and half new.
                let read_again = || decode(*self.read_slots(position, 1).ok()?.first()?);
                match decode(words).or_else(read_again) {
                    Some((SlotKey(0), _)) => {}
                    Some((key, slot)) => {
                        scan.counts.add(key, &slot);
                        scan.positions.push((position, key));
                    }
                    None => scan.damaged.push(position),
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

    /// Empties slots in place, so that programs that are running go on counting in the others.
    pub fn clear(&self, positions: impl IntoIterator<Item = u64>) -> io::Result<()> {
        let file = File::options().write(true).open(&self.path)?;
        positions
            .into_iter()
            .try_for_each(|position| file.write_all_at(&[0; SLOT_BYTES], position * SLOT_BYTES as u64))
    }
}

impl Profile for Table {
    fn slot(&self, key: SlotKey) -> Option<Slot> {
        let window = self.read_slots(home(key, self.slot_bits), WINDOW).ok()?;
        // Programs that claim a slot while one nearby is being cleared may each get their own.
        key.total(window.into_iter().filter_map(decode).filter(|found| found.0 == key).map(|found| found.1))
    }
}

impl Store {
    pub fn table(&self) -> Result<Option<Table>, DamagedFile> {
        Table::open(&self.counts_path())
    }

    /// Replaces the table at `path` with one that holds `counts`. No program may have it mapped.
    pub fn write_table(
        &self,
        path: &Path,
        counts: &Counts,
        origin: u64,
        least_slot_bits: u32,
    ) -> io::Result<()> {
        Table::check_replaceable(path).map_err(io::Error::other)?;
        let image = image_of(counts, origin, least_slot_bits).ok_or(io::ErrorKind::FileTooLarge)?;
        self.staged(&image, false)?.persist(path)?;
        Ok(())
    }
}

/// The bytes of a table. `None` if the keys crowd one place, which real ones do not.
pub fn image_of(counts: &Counts, origin: u64, least_slot_bits: u32) -> Option<Vec<u8>> {
    const DOUBLINGS: u32 = 3;
    let roomy = (2 * counts.slots.len()).max(2).next_power_of_two().ilog2().max(least_slot_bits);
    (roomy..=MAX_SLOT_BITS.min(roomy + DOUBLINGS)).find_map(|slot_bits| lay_out(counts, origin, slot_bits))
}

fn lay_out(counts: &Counts, origin: u64, slot_bits: u32) -> Option<Vec<u8>> {
    let mut slots = vec![Words::default(); file_bytes(slot_bits) as usize / SLOT_BYTES];
    slots[0] = header(slot_bits, origin, counts.observations);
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
        store.write_table(&store.counts_path(), &counts, 9, 1).unwrap();
        (folder, store.counts_path(), counts)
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
                Table::open(&path).map_or(true, |table| !table.unwrap().scan().unwrap().damaged.is_empty()),
                "bit {bit}"
            );
        }
    }
}
