use super::*;
use crate::analysis::{Benefit, Obstacle, Refusal, Version};
use crate::ir::{Block, BlockId, Effect, FunctionId, Loop, Op, Type, Value, ValueId};
use crate::profile::{LoopCounts, Provenance, Recent};

const GAINFUL: Benefit = Benefit {
    work_per_iteration: 10.0,
    saved_per_iteration: 3.0,
    saved_in_long_runs: 6.0,
    saved_conditionally: 0.0,
    guard_cost: 15.0,
    cost_to_function: 0.0,
    added_code: 30.0,
    fixed_iterations: None,
    counted: true,
    nested: false,
    regular: true,
    needs_profile: false,
    length_cost: None,
};
const MEAGRE: Benefit = Benefit { saved_per_iteration: 0.5, saved_in_long_runs: 0.5, ..GAINFUL };
const SCALAR: LoopCost = LoopCost { scalar: each(10.0), wide: each(10.0), lanes: 1.0 };
const VECTOR: LoopCost = LoopCost { scalar: each(10.0), wide: each(1.0), lanes: 8.0 };

const fn each(all: f32) -> Instructions {
    Instructions { all, unconditional: all }
}

/// The entries of every loop, and the iterations of each.
struct Ran(Option<(u64, u64)>);

impl Knowledge for Ran {
    fn about(&self, _: &LoopName, _: bool) -> Option<Measured> {
        let (entries, trips) = self.0?;
        let recent = Recent {
            entries,
            iterations: entries * trips,
            tested: entries,
            passes: entries,
            ..Recent::default()
        };
        let counts = LoopCounts {
            samples: 100,
            entries,
            iterations: recent.iterations,
            runs: 1,
            work_seen: 10_000_000,
            recent,
            ..LoopCounts::default()
        };
        Some(Measured { counts, provenance: Provenance::Own })
    }
}

impl Trial for Option<[LoopCost; 2]> {
    fn costs(&self, sites: &[usize], _: Processor) -> Costs {
        sites.iter().filter_map(|&site| Some((site as u8, (*self)?))).collect()
    }
}

/// For a function with one loop of one block for each benefit. `None` stands for a loop that was refused,
/// and one that is not counted is re-entered.
fn plan(
    benefits: &[Option<Benefit>],
    ran: Option<(u64, u64)>,
    costs: Option<[LoopCost; 2]>,
    probing: Probing,
) -> Vec<SitePlan> {
    let (mut function, mut sites) = (Function::default(), Vec::new());
    for (index, benefit) in benefits.iter().enumerate() {
        let (block, value, id) = (BlockId::new(index), ValueId::new(index), LoopId::new(index));
        let operands = Default::default();
        function.values.push(Value {
            op: Op::Other,
            opcode: 0,
            ty: Type::Void,
            effect: Effect::None,
            operands,
            block: Some(block),
        });
        let instructions = crate::ir::Instructions::through(value, value);
        function.blocks.push(Block {
            instructions,
            innermost_loop: Some(id),
            rank: Some(index),
            ..Block::default()
        });
        function.loops.push(Loop {
            header: block,
            parent: None,
            blocks: vec![block],
            must_progress: true,
            pragma: None,
        });
        let mut site = Site::refused(Region::Loop(id), Refusal::new(Obstacle::UnboundedAccess));
        if let Some(benefit) = *benefit {
            let reentry = (!benefit.counted).then(Default::default);
            site.version = Ok(Version { reentry, benefit, ..Version::default() });
        }
        sites.push(Site { number: Some(index as u8), ..site });
    }
    let tags = vec![None; sites.len()];
    let findings = Findings {
        function: &function,
        id: FunctionId(1),
        sites: &sites,
        tags: &tags,
        answers: &vec![Answers::default(); sites.len()],
        branches: None,
        recursion: Recursion::None,
        may_be_inlined: false,
        clonable: Clonable::Nothing,
        is_hot_by_branches: None,
    };
    Plan::make(&findings, &Ran(ran), &costs, Policy::Both, probing).sites
}

fn decision(benefit: Benefit, ran: Option<(u64, u64)>, costs: Option<[LoopCost; 2]>) -> Decision {
    plan(&[Some(benefit)], ran, costs, Probing::None)[0].candidate.as_ref().unwrap().verdict.decision
}

#[test]
fn a_copy_that_llvm_makes_worse_is_dropped() {
    for ran in [None, Some((1000, 500))] {
        assert_eq!(decision(GAINFUL, ran, Some([SCALAR, VECTOR])), Decision::Speculate);
        assert_eq!(decision(GAINFUL, ran, Some([VECTOR, SCALAR])), Decision::NoBetter);
    }
}

#[test]
fn a_hot_loop_gains_what_llvm_finds_and_we_did_not() {
    let halved = Some([SCALAR, LoopCost { scalar: each(5.0), ..SCALAR }]);
    assert_eq!(decision(MEAGRE, Some((1000, 500)), None), Decision::SmallGain);
    assert_eq!(decision(MEAGRE, Some((1000, 500)), halved), Decision::Speculate);
    assert_eq!(decision(MEAGRE, None, halved), Decision::SmallGain);
}

#[test]
fn one_instruction_less_is_no_gain_for_a_copy_that_is_entered_again() {
    let costs = Some([SCALAR, LoopCost { scalar: each(9.0), ..SCALAR }]);
    let with = |counted| decision(Benefit { counted, ..GAINFUL }, Some((1000, 500)), costs);
    assert_eq!([true, false].map(with), [Decision::Speculate, Decision::NoBetter]);
}

#[test]
fn every_loop_is_counted_and_few_doubtful_guards_are_sampled() {
    let benefits = [[Some(GAINFUL); 10], [Some(MEAGRE); 10], [None; 10]].concat();
    let probes = |probing| {
        let sites = plan(&benefits, None, None, probing);
        let count = |chosen: fn(&SitePlan) -> bool| sites.iter().filter(|site| chosen(site)).count();
        [
            count(|site| site.loops[0].is_counted),
            count(|site| site.samples_guard),
            count(|site| site.speculated().is_some()),
        ]
    };
    assert_eq!(
        [Probing::None, Probing::Chosen, Probing::All].map(probes),
        [[0, 0, 10], [30, 16, 10], [30, 20, 0]]
    );
}

#[test]
fn a_costly_probe_goes_only_from_a_loop_that_cannot_be_guarded() {
    let sites = plan(&[Some(GAINFUL), None], Some((300_000, 2)), None, Probing::Chosen);
    assert_eq!(
        [sites[0].loops[0].is_counted, sites[0].samples_guard, sites[1].loops[0].is_counted],
        [true, false, false]
    );
}

#[test]
fn a_copy_that_llvm_alone_vectorises_is_a_gain_whatever_its_shuffles_cost() {
    let shuffled = LoopCost { wide: each(14.0), ..VECTOR };
    let sites = plan(&[Some(GAINFUL)], Some((1000, 500)), Some([SCALAR, shuffled]), Probing::None);
    assert!(sites[0].speculated().is_some());
}
