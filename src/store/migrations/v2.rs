//! Counts as they were stored before they held branches. They are read by position: never edit them.

use super::v1;

/// The runs, and their counts.
pub type Origin = (Vec<(u64, u64)>, v1::Counts);
