//! Samples, at a site's entry, how its guard would fare and which of its ranges meet.
//!
//! A sampler counts down to the next sample. The first entries are all sampled. After that an interval is
//! up to a sixteenth of the entries so far, and varies so as not to fall in step with the program. Each
//! sample stands for the interval that follows it.

use super::{FunctionProbes, Probes};
use crate::analysis::{Site, Speculation, Survey};
use crate::llvm::emit::{Entrance, Evaluator, Int};
use crate::llvm::host::Block;
use crate::llvm::version::cell_types;
use crate::profile::TallyIndex;
use crate::profile::layout::{Entries, Sampler, Word};
use anyhow::Result;
use inkwell::IntPredicate;

const LONGEST_INTERVAL: u64 = 1 << 17;
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
const RARELY: [u64; 2] = [1, 1 << 20];
/// A tally stops here, before its halves can run into each other.
const MAX_SAMPLES: u64 = 1 << 31;

impl Probes<'_> {
    /// Goes on writing in code that runs only when a sample is due, and returns the entries that it stands for.
    fn when_sampled(&self, sampler: Sampler, otherwise: Block) -> Result<Int> {
        let (writer, builder, half) = (&self.writer, &self.writer.builder, self.writer.context.i32_type());
        let stripe = self.stripe()?;
        if !self.sampled {
            return self.count(stripe, sampler.scheduled(), writer.word(1)).map(|()| writer.word(1));
        }
        let countdown = self.within(stripe, sampler.0)?;
        let left = self.add_loosely(countdown, half.const_all_ones())?;
        let due = writer.new_block()?;
        writer.branch(
            builder.build_int_compare(IntPredicate::SLT, left, half.const_zero(), "")?,
            [due, otherwise],
            RARELY,
        )?;
        builder.position_at_end(due);

        let shift = |value: Int, by: u64| builder.build_right_shift(value, writer.word(by), false, "");
        let total = self.within(stripe, sampler.scheduled())?;
        let scheduled = self.add_loosely(total, writer.word(1))?;
        let (longest, limit) = (shift(scheduled, 4)?, writer.word(LONGEST_INTERVAL));
        let longest = builder.build_select(
            builder.build_int_compare(IntPredicate::ULT, longest, limit, "")?,
            longest,
            limit,
            "",
        )?;
        let fraction = shift(builder.build_int_mul(scheduled, writer.word(SPREAD), "")?, 40)?;
        let skipped = shift(builder.build_int_mul(fraction, longest.into_int_value(), "")?, 24)?;
        self.add_loosely(total, skipped)?;
        builder.build_store(countdown, builder.build_int_truncate(skipped, half, "")?)?.set_volatile(true)?;
        Ok(builder.build_int_add(skipped, writer.word(1), "")?)
    }

    /// Counts a sample, and returns whether there is still room to tally it.
    fn count_sample(&self, samples: Word) -> Result<Int> {
        let before = self.add_exactly(self.address_of(samples), self.writer.word(1))?;
        Ok(self.writer.builder.build_int_compare(
            IntPredicate::ULT,
            before,
            self.writer.word(MAX_SAMPLES),
            "",
        )?)
    }

    fn choose(&self, condition: Int, yes: Int, no: u64) -> Result<Int> {
        Ok(self.writer.builder.build_select(condition, yes, self.writer.word(no), "")?.into_int_value())
    }

    fn tally(&self, word: Word, is_valid: Int, misses: Int) -> Result<()> {
        let outcome = self.choose(misses, self.writer.word(1), 1 << 32 | 1)?;
        self.add_exactly(self.address_of(word), self.choose(is_valid, outcome, 0)?).map(drop)
    }
}

impl FunctionProbes<'_, '_> {
    pub(super) fn sample_guard(
        &mut self,
        site: &Site,
        speculation: &Speculation,
        number: u8,
        entrance: &Entrance,
    ) -> Result<Entries> {
        let allocator = &mut self.probes.allocator;
        let (sampler, samples, passes) = (allocator.sampler(), allocator.words(1), allocator.words(1));
        let tallies = allocator.tallies(TallyIndex::of_range(number, 0), speculation.guard.pairs.len());
        let (probes, snapshot) = (&*self.probes, &self.study.snapshot);
        let (mut evaluator, resume) = Evaluator::at(&probes.writer, snapshot, &site.terms, entrance)?;
        let weight = probes.when_sampled(sampler, resume)?;
        let has_room = probes.count_sample(samples)?;
        let tested =
            evaluator.guard(&speculation.guard, &cell_types(snapshot, speculation), resume, [1, 1])?;
        probes.add_exactly(probes.address_of(passes), probes.choose(tested.passed, weight, 0)?)?;
        // Where a range could not be worked out, its pair says nothing.
        let is_valid = probes.writer.builder.build_and(tested.needs, has_room, "")?;
        for (pair, &misses) in tested.misses.iter().enumerate() {
            probes.tally(tallies.word(pair), is_valid, misses)?;
        }
        probes.writer.builder.build_unconditional_branch(resume)?;
        self.layout.tallies.push(tallies);
        Ok(Entries::Sampled { sampler, samples, passes })
    }

    /// Records, at a loop's entry, which of its surveyed pairs overlap.
    pub fn survey(&mut self, survey: &Survey, entrance: &Entrance) -> Result<()> {
        let sampler = self.probes.allocator.sampler();
        let tallies =
            self.probes.allocator.tallies(TallyIndex::of_survey(survey.owner, 0), survey.pairs.len());
        let probes = &*self.probes;
        let (mut evaluator, resume) =
            Evaluator::at(&probes.writer, &self.study.snapshot, &survey.terms, entrance)?;
        probes.when_sampled(sampler, resume)?;
        let has_room = probes.count_sample(tallies.events)?;
        for &cell in &survey.loads {
            evaluator.load_cell(cell, evaluator.llvm_type(cell)?)?;
        }
        for (index, (pair, valid)) in survey.pairs.iter().enumerate() {
            let is_valid = probes.writer.builder.build_and(evaluator.int(*valid)?, has_room, "")?;
            probes.tally(tallies.word(index), is_valid, evaluator.int(pair.misses)?)?;
        }
        probes.writer.builder.build_unconditional_branch(resume)?;
        self.layout.tallies.push(tallies);
        Ok(())
    }
}
