//! Makes a failing program small, one replacement at a time.

use crate::program::{Kernel, Program};
use std::collections::HashSet;

/// A program that still `fails`, and that no single replacement makes shorter.
pub fn reduced(mut program: Program, mut fails: impl FnMut(&Program) -> bool) -> Program {
    let mut tried = HashSet::new();
    while let Some(smaller) = smaller(&program)
        .into_iter()
        .find(|candidate| tried.insert(candidate.kernels_source()) && fails(candidate))
    {
        program = smaller;
    }
    program
}

/// Each kernel alone, and then each kernel shortened.
fn smaller(program: &Program) -> Vec<Program> {
    let with = |kernels: Vec<Kernel>| {
        let mut changed = program.clone();
        changed.kernels = kernels;
        changed
    };
    let alone = program.kernels.iter().filter(|_| program.kernels.len() > 1);
    let mut found: Vec<Program> = alone.map(|kernel| with(vec![kernel.clone()])).collect();
    for (index, kernel) in program.kernels.iter().enumerate() {
        found.extend(kernel.body.shorter().into_iter().map(|body| {
            let mut kernels = program.kernels.clone();
            kernels[index].body = body;
            with(kernels)
        }));
    }
    found
}

#[test]
fn a_failing_program_is_reduced_to_what_fails() {
    let fails = |program: &Program| program.kernels_source().contains("meddle()");
    let failing: Vec<Program> = (0..100).map(Program::generate).filter(fails).collect();
    assert!(failing.len() >= 5);
    for program in failing {
        let before = program.kernels_source().len();
        let small = reduced(program, fails);
        assert!(fails(&small) && small.kernels.len() == 1, "{small}");
        assert!(small.kernels_source().len() < before / 2, "{small}");
    }
}
