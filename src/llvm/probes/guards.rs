//! Samples, where a site's guard would run, how it would fare and which of its ranges meet.
//!
//! A sampler counts down to the next sample. The first entries are all sampled. After that an interval is
//! up to a sixteenth of the entries so far, and varies so as not to fall in step with the program. Each
//! sample stands for the interval that follows it.
//!
//! A guard that passes only in short runs gains little. So the samples of a loop come in pairs, and the
//! second finds how far the loop's count of iterations has moved since the first.

use super::{FunctionProbes, Pointer, Probes};
use crate::analysis::{Site, Survey, Version};
use crate::llvm::conditions::Guard;
use crate::llvm::emit::{Entrance, Evaluator, Int};
use crate::llvm::frames::Addition;
use crate::llvm::host::Block;
use crate::profile::TallyIndex;
use crate::profile::layout::{Entries, Lengths, Pending, Sampler, Striped, Word};
use anyhow::{Context as _, Result, bail};
use inkwell::IntPredicate;

const LONGEST_INTERVAL: u64 = 1 << 17;
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
const RARELY: [u64; 2] = [1, 1 << 20];
/// A tally stops here, before its halves can run into each other.
const MAX_SAMPLES: u64 = 1 << 31;

impl Probes<'_> {
    /// Goes on writing in code that runs only when a sample is due.
    fn when_due(&self, stripe: Pointer, sampler: Sampler, otherwise: Block) -> Result<()> {
        if !self.sampled {
            return Ok(());
        }
        let (writer, half) = (&self.writer, self.writer.context.i32_type());
        let left = self.add_loosely(self.within(stripe, sampler.0)?, half.const_all_ones())?;
        let is_due = writer.builder.build_int_compare(IntPredicate::SLT, left, half.const_zero(), "")?;
        writer.go_on_if(is_due, otherwise, RARELY)
    }

    /// Sets the next sample, at the very next entry unless `may_skip`. Returns the entries that this one stands for.
    fn schedule(&self, stripe: Pointer, sampler: Sampler, may_skip: Int) -> Result<Int> {
        let (writer, builder) = (&self.writer, &self.writer.builder);
        if !self.sampled {
            return self.count(stripe, sampler.scheduled(), writer.word(1)).map(|()| writer.word(1));
        }
        let shift = |value: Int, by: u64| builder.build_right_shift(value, writer.word(by), false, "");
        let total = self.within(stripe, sampler.scheduled())?;
        let scheduled = self.add_loosely(total, writer.word(1))?;
        let longest = shift(scheduled, 4)?;
        let longest =
            self.choose(self.is(longest, IntPredicate::ULT, LONGEST_INTERVAL)?, longest, LONGEST_INTERVAL)?;
        let fraction = shift(builder.build_int_mul(scheduled, writer.word(SPREAD), "")?, 40)?;
        let skipped = self.choose(may_skip, shift(builder.build_int_mul(fraction, longest, "")?, 24)?, 0)?;
        self.add_loosely(total, skipped)?;
        let countdown = builder.build_int_truncate(skipped, writer.context.i32_type(), "")?;
        self.set(self.within(stripe, sampler.0)?, countdown)?;
        Ok(builder.build_int_add(skipped, writer.word(1), "")?)
    }

    /// Schedules the next sample, and adds up the run that the last one began. Returns as `schedule` does.
    fn end_run(
        &self,
        stripe: Pointer,
        sampler: Sampler,
        lengths: Lengths,
        iterations: Striped,
    ) -> Result<Int> {
        let (writer, builder) = (&self.writer, &self.writer.builder);
        let read = |word: Striped| self.get(self.within(stripe, word)?);
        let pending = read(lengths.pending)?;
        let has_run = self.is(pending, IntPredicate::NE, Pending::None as u64)?;
        let passed = self.is(pending, IntPredicate::EQ, Pending::Passed as u64)?;
        let weight = self.schedule(stripe, sampler, has_run)?;

        let waited = lengths.waited.map_or(Ok(writer.word(0)), read)?;
        let now = builder.build_int_sub(read(iterations)?, waited, "")?;
        let length = builder.build_int_sub(now, read(lengths.start())?, "")?;
        // A thread that shares the stripe can set its counts back.
        let is_sound = builder.build_and(has_run, self.is(length, IntPredicate::SGT, 0)?, "")?;
        let length = self.choose(is_sound, length, 0)?;
        let weighted = builder.build_int_mul(length, weight, "")?;
        self.add_exactly(self.address_of(lengths.seen), weighted)?;
        self.add_exactly(self.address_of(lengths.covered()), self.choose(passed, weighted, 0)?)?;

        let doubled = builder.build_int_add(length, length, "")?;
        let this = builder.build_or(doubled, self.choose(passed, writer.word(1), 0)?, "")?;
        let longest = self.get(self.address_of(lengths.longest()))?;
        let is_longer = builder.build_int_compare(IntPredicate::UGT, this, longest, "")?;
        let longest = builder.build_select(is_longer, this, longest, "")?.into_int_value();
        self.set(self.address_of(lengths.longest()), longest)?;

        self.set(self.within(stripe, lengths.start())?, now)?;
        self.begin_run(stripe, lengths, weight, writer.context.bool_type().const_zero())?;
        Ok(weight)
    }

    /// Notes how the guard fared, if the next entry is sampled too.
    fn begin_run(&self, stripe: Pointer, lengths: Lengths, weight: Int, passed: Int) -> Result<()> {
        let outcome =
            self.choose(passed, self.writer.word(Pending::Passed as u64), Pending::Failed as u64)?;
        let pending = self.choose(self.is(weight, IntPredicate::EQ, 1)?, outcome, Pending::None as u64)?;
        self.set(self.within(stripe, lengths.pending)?, pending)
    }

    /// Counts a sample, and returns whether there is still room to tally it.
    fn count_sample(&self, samples: Word) -> Result<Int> {
        let before = self.add_exactly(self.address_of(samples), self.writer.word(1))?;
        self.is(before, IntPredicate::ULT, MAX_SAMPLES)
    }

    fn is(&self, value: Int, predicate: IntPredicate, other: u64) -> Result<Int> {
        Ok(self.writer.builder.build_int_compare(predicate, value, self.writer.word(other), "")?)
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
    /// Goes on writing in a new block that runs when a sample is due. Returns the stripe too.
    fn begin_sample(&self, sampler: Sampler, resume: Block) -> Result<(Addition, Pointer)> {
        let (stripe, writer) = (self.stripe()?, &self.probes.writer);
        self.probes.when_due(stripe, sampler, resume)?;
        let first = writer.new_block()?;
        writer.builder.build_unconditional_branch(first)?;
        writer.builder.position_at_end(first);
        Ok((Addition::starting_at(first)?, stripe))
    }

    /// The site has been through `count_site`. Returns the blocks that take a sample.
    pub fn sample_guard(
        &mut self,
        site: &Site,
        version: &Version,
        entrance: &Entrance,
    ) -> Result<Vec<Block>> {
        let layout = self.layout.loops.iter().find(|own| Some(own.name.number) == site.number);
        let layout = layout.context("a sampled site is not counted")?;
        let (sampler, samples, passes, lengths) = match layout.entries {
            Some(Entries::Sampled { sampler, samples, passes }) => (sampler, samples, passes, None),
            Some(Entries::Measured { sampler, samples, passes, lengths, .. }) => {
                (sampler, samples, passes, Some(lengths))
            }
            _ => bail!("a sampled site has no sampler"),
        };
        let first_pair = TallyIndex::of_range(layout.name.number, 0);
        let tallies = self.probes.allocator.tallies(first_pair, version.pairs().count());
        let (probes, snapshot) = (&*self.probes, &self.study.snapshot);
        if let Some((point, waited)) = entrance.waiting.zip(lengths.and_then(|own| own.waited)) {
            self.count_before(point, waited)?;
        }

        let (mut evaluator, resume) = Evaluator::at(&probes.writer, snapshot, &site.terms, entrance)?;
        let (addition, stripe) = self.begin_sample(sampler, resume)?;
        let weight = match lengths.zip(layout.iterations) {
            Some((lengths, iterations)) => probes.end_run(stripe, sampler, lengths, iterations)?,
            None => probes.schedule(stripe, sampler, probes.writer.context.bool_type().const_all_ones())?,
        };
        let has_room = probes.count_sample(samples)?;
        let guard = Guard { snapshot, version, failed: resume, weights: [1, 1] };
        guard.read_cells(&mut evaluator)?;
        let tested = guard.last_tests(&mut evaluator)?;
        probes.add_exactly(probes.address_of(passes), probes.choose(tested.passed, weight, 0)?)?;
        lengths.map(|own| probes.begin_run(stripe, own, weight, tested.passed)).transpose()?;
        // Where a range could not be worked out, its pair says nothing.
        let is_valid = probes.writer.builder.build_and(tested.needs, has_room, "")?;
        for (pair, &misses) in tested.misses.iter().enumerate() {
            probes.tally(tallies.word(pair), is_valid, misses)?;
        }
        probes.writer.builder.build_unconditional_branch(resume)?;
        self.layout.tallies.push(tallies);
        Ok(addition.blocks())
    }

    /// Records, at a loop's entry, which of its surveyed pairs overlap. Returns the blocks that do.
    pub fn survey(&mut self, survey: &Survey, entrance: &Entrance) -> Result<Vec<Block>> {
        let sampler = self.probes.allocator.sampler();
        let tallies =
            self.probes.allocator.tallies(TallyIndex::of_survey(survey.owner, 0), survey.pairs.len());
        let probes = &*self.probes;
        let (mut evaluator, resume) =
            Evaluator::at(&probes.writer, &self.study.snapshot, &survey.terms, entrance)?;
        let (addition, stripe) = self.begin_sample(sampler, resume)?;
        probes.schedule(stripe, sampler, probes.writer.context.bool_type().const_all_ones())?;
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
        Ok(addition.blocks())
    }
}
