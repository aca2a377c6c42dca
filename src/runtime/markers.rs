//! Tells a file that holds probes from one that does not.

use memchr::memmem;
use std::io::{self, Read};
use std::path::Path;

/// The symbol that each release's instrumented objects define. Bitcode for LTO packs its data, but spells these out.
pub const ATTACH_SYMBOLS: [&str; 3] = [super::Routine::Attach.name(), "__paa_v2_attach", "__paa_v1_attach"];
/// Text of each release's runtime, which stripping leaves.
const PATHS: [&str; 2] = [".local/share/paa-cc/runs\0", ".local/share/paa-cc/counts.paa\0"];

pub fn holds_probes(path: &Path) -> io::Result<bool> {
    const CHUNK: u64 = 1 << 20;
    /// More than any marker's length.
    const OVERLAP: usize = 64;
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let (mut file, mut window) = (std::fs::File::open(path)?, Vec::new());
    while (&mut file).take(CHUNK).read_to_end(&mut window)? > 0 {
        let mut markers = ATTACH_SYMBOLS.iter().chain(&PATHS);
        if markers.any(|marker| memmem::find(&window, marker.as_bytes()).is_some()) {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(OVERLAP));
    }
    Ok(false)
}
