//! The small documents that were positional in version 1, and are named now.

use super::v1;
use crate::format::{Damage, Encoding};
use crate::store::activity::{Activity, Failure};
use crate::store::compilers::{Compilers, Trial};
use crate::store::generations::{Generation, History, Scores};

impl Activity {
    pub(in crate::store) fn from_version_1(payload: &[u8]) -> Result<Self, Damage> {
        let old: v1::Activity = Encoding::Positional.decode(payload)?;
        let named = |(position, count): (usize, u64)| Some((v1::REASONS.get(position)?.to_string(), count));
        Ok(Activity {
            compiled: old.compiled,
            stood_aside: old
                .stood_aside
                .into_iter()
                .map(named)
                .collect::<Option<_>>()
                .ok_or(Damage::Contents)?,
            bytes_since_upkeep: old.bytes_since_upkeep,
            untrained_observations: 0,
            observations_at_training: old.observations_at_training,
            time_of_training: old.time_of_training,
            branches_at_training: 0,
        })
    }
}

impl Failure {
    pub(in crate::store) fn from_version_1(payload: &[u8]) -> Result<Self, Damage> {
        let v1::Failure { source, message } = Encoding::Positional.decode(payload)?;
        Ok(Failure { source, message })
    }
}

impl Compilers {
    pub(in crate::store) fn from_version_1(payload: &[u8]) -> Result<Self, Damage> {
        let old: v1::Compilers = Encoding::Positional.decode(payload)?;
        Ok(Compilers { trials: old.into_iter().map(|(pair, works)| Trial { pair, works }).collect() })
    }
}

impl History {
    pub(in crate::store) fn from_version_1(payload: &[u8]) -> Result<Self, Damage> {
        let old: v1::History = Encoding::Positional.decode(payload)?;
        Ok(History { generations: old.into_iter().map(Generation::from).collect() })
    }
}

impl From<v1::Generation> for Generation {
    fn from(old: v1::Generation) -> Self {
        let scores = |(before, after)| Scores { before, after };
        Generation {
            generation: old.generation,
            parent: old.parent,
            time: old.time,
            new_functions: old.new_functions,
            on_new: scores(old.on_new),
            on_held_out: old.on_held_out.map(scores),
            on_reference: scores(old.on_reference),
            ..Generation::default()
        }
    }
}
