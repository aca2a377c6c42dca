//! Puts the plan's questions about one function.

use super::callers::Surroundings;
use super::hints::{Hint, Topic};
use super::rehearsal::{Meetings, Rehearsals};
use super::{Limits, Question, Subject, origin, shape};
use crate::analysis::term::Terms;
use crate::analysis::{Layout, MAX_LOOPS, RangePair, Region, Site, Survey, Version};
use crate::ir::{EntityRef, Function, LoopId, Op, ValueId};
use crate::profile::TallyIndex;

pub struct Asker<'a> {
    pub function: &'a Function,
    pub around: &'a Surroundings<'a>,
    pub limits: &'a Limits<'a>,
    pub rehearsals: Rehearsals<'a>,
}

impl Asker<'_> {
    /// What the plan needs to know of a site that can be guarded.
    pub fn about_site(&mut self, site: &Site) -> Vec<Subject> {
        let (Some(number), Ok(found)) = (site.number, &site.version) else { return Vec::new() };
        let pairs = found.pairs().enumerate();
        let mut subjects: Vec<Subject> = pairs
            .map(|(index, pair)| {
                self.overlap(site.region, &site.terms, pair, TallyIndex::of_range(number, index))
            })
            .collect();
        let [hot, long] = self.heat_and_length(site.region, number);
        if let Some(&first) = found.equalities().first() {
            let mut equal = self.pair(Question::Equal, site.region, first, hot.tally);
            found.equalities().iter().for_each(|&pair| equal.hints.extend(self.of_pair(site.region, pair)));
            let pointers = first.map(|access| self.function.values[access].operands[0]);
            equal.hints.push(hint_of(self.rehearsals.of_pointers(pointers)));
            equal.hints.extend(&hot.hints);
            subjects.push(equal);
        }
        if let Region::Loop(_) = site.region {
            subjects.extend(self.rarity(found, &long));
            subjects.push(long);
        }
        subjects.push(hot);
        subjects
    }

    /// More to learn from: the surveyed pairs, and the loops that no guard starts at.
    pub fn about_the_rest(&mut self, sites: &[Site], surveys: &[Survey]) -> Vec<Subject> {
        let mut subjects = Vec::new();
        for Survey { owner, terms, pairs, .. } in surveys {
            subjects.extend(pairs.iter().enumerate().map(|(index, (pair, _))| {
                self.overlap(Region::Loop(*owner), terms, pair, TallyIndex::of_survey(*owner, index))
            }));
        }
        let is_asked =
            |id: LoopId| sites.iter().any(|site| site.region == Region::Loop(id) && site.version.is_ok());
        let loops = self.function.loops.keys().take(MAX_LOOPS).filter(|&id| !is_asked(id));
        subjects.extend(loops.flat_map(|id| self.heat_and_length(Region::Loop(id), id.index() as u8)));
        subjects
    }

    fn heat_and_length(&mut self, region: Region, number: u8) -> [Subject; 2] {
        let function = self.function;
        let mut hints = self.around.of_function(function);
        hints.extend(shape::of_body(function, region));
        let (values, inner_loops) = match region {
            Region::Run { first, last } => ([first, last], 0),
            Region::Loop(id) => {
                hints.extend(shape::of_loop(function, id, self.around, &mut self.rehearsals));
                hints.extend(self.limits.of_loop(id));
                let own = shape::instructions(function, region);
                let store = own.iter().find(|&&id| function.values[id].effect.is_store()).unwrap_or(&own[0]);
                let numbered = shape::inner_loops(function, id).min(MAX_LOOPS - 1 - id.index());
                ([function.last_instruction(shape::main_exit(function, id)), *store], numbered as u8)
            }
        };
        [Question::Hot, Question::Long].map(|question| Subject {
            question,
            values,
            bytes: [0; 2],
            layout: Layout::Other,
            tally: TallyIndex::of_site(number),
            inner_loops,
            hints: hints.clone(),
        })
    }

    fn rarity(&self, found: &Version, long: &Subject) -> Option<Subject> {
        let (function, rare) = (self.function, found.rare_blocks());
        let branch = rare.iter().find_map(|&block| function.blocks[block].predecessors.first().copied())?;
        let values = [branch, rare[0]].map(|block| function.last_instruction(block));
        Some(Subject { question: Question::Rare, values, hints: long.hints.clone(), ..*long })
    }

    fn overlap(&mut self, region: Region, terms: &Terms, pair: &RangePair, tally: TallyIndex) -> Subject {
        let mut subject = self.pair(Question::Range, region, [pair.first, pair.second], tally);
        subject.hints.push(Topic::Exactness.is(u8::from(pair.is_exact) + 2 * u8::from(tally.is_surveyed())));
        subject
            .hints
            .extend(pair.ranges.map(|own| Topic::Length.about(own.fixed_length(terms).unwrap_or(0))));
        subject.hints.push(hint_of(self.rehearsals.of_ranges(terms, pair.ranges)));
        if let Region::Loop(id) = region {
            subject.hints.push(Topic::IsNested.is(shape::inner_loops(self.function, id) > 0));
        }
        Subject { layout: pair.layout, ..subject }
    }

    fn pair(&self, question: Question, region: Region, values: [ValueId; 2], tally: TallyIndex) -> Subject {
        let bytes =
            values.map(|access| self.function.values[access].effect.access_bytes().unwrap_or(u64::MAX));
        let hints = self.of_pair(region, values);
        Subject { question, values, bytes, layout: Layout::Other, tally, inner_loops: 0, hints }
    }

    fn of_pair(&self, region: Region, accesses: [ValueId; 2]) -> Vec<Hint> {
        let function = self.function;
        let pointers = accesses.map(|access| function.values[access].operands[0]);
        let roots = pointers.map(|pointer| origin::root(function, pointer));
        let mut hints = self.around.of_pair(function, roots);
        hints.extend(roots.map(|root| Topic::Base.is(origin::of(function, root) as u8)));
        let movements = pointers.map(|pointer| movement(function, region, pointer));
        hints.push(Topic::Movement.is(4 * movements[0].min(movements[1]) + movements[0].max(movements[1])));
        let [a, b] = accesses.map(|access| function.accessed_type(access));
        hints.push(Topic::SameType.is(a == b));
        let offsets = pointers.map(|pointer| origin::fixed_part(function, pointer).1);
        for (held, other) in [(0, 1), (1, 0)] {
            // A short string points at the field beside its pointer.
            let load = &function.values[roots[held]];
            let holder = load.effect.is_load().then(|| origin::fixed_part(function, load.operands[0]));
            let holder = holder.filter(|holder| origin::root(function, holder.0) == roots[other]);
            hints.extend(holder.map(|(_, at)| Topic::DistanceFromHolder.about(at.abs_diff(offsets[other]))));
        }
        if roots[0] == roots[1] {
            // An index seldom reaches back to a field that lies before its array.
            let [a, b] = offsets;
            hints.push(Topic::Distance.about(a.abs_diff(b)));
            let order = if movements[0] <= movements[1] { a.cmp(&b) } else { b.cmp(&a) };
            hints.push(Topic::OffsetOrder.is(order as i8 + 1));
        }
        hints
    }
}

fn hint_of(meetings: Meetings) -> Hint {
    Topic::Meetings.is(match meetings {
        Meetings::Strangers => 0,
        Meetings::Met(0) => 1,
        Meetings::Met(1..=2) => 2,
        Meetings::Met(3..=5) => 3,
        Meetings::Met(..Rehearsals::ROUNDS) => 4,
        Meetings::Met(_) => 5,
    })
}

/// 0 if the address stays put, 1 for a cursor, 2 for an index that is a counter, and 3 for any other.
fn movement(function: &Function, region: Region, pointer: ValueId) -> u8 {
    let id = function.base_and_offset(pointer).0;
    let moves = |id: ValueId| matches!(region, Region::Loop(owner) if function.defined_in_loop(owner, id));
    match function.values[id].op {
        _ if !moves(id) => 0,
        Op::Phi(_) => 1,
        Op::Address { .. }
            if origin::of(function, origin::core(function, id)) == origin::Origin::Recurrence =>
        {
            2
        }
        _ => 3,
    }
}
