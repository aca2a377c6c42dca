//! `paa regalloc`.

use crate::support::{CLANG, Run, Sandbox, in_repository};
use paa_cc::research::regalloc::machine::{
    self, AFTER_ALLOCATION, Function, Instruction, Physical, Register,
};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// A ring of five: it has no triangle, yet needs three registers.
const RING: &str = "c a ring\r\np edge 5 11\r\nn 4 0.5\r\ne 1 2\r\ne 2 1\r\ne 2 3\r\ne 3 2\r\ne 3 4\r\ne 4 3\r\ne 4 5\r\ne 5 4\r\ne 5 1\r\ne 1 5\r\ne 1 1\r\n";

#[test]
fn a_graph_is_coloured_and_an_estimate_is_never_passed_off_as_proof() {
    let sandbox = Sandbox::new();
    sandbox.write("ring.col", RING);
    let colour = |options: &str| sandbox.sh(&format!("paa regalloc color ring.col --json {options}")).json();
    let free = colour("");
    let assignment: Vec<i64> = serde_json::from_value(free["assignment"].clone()).unwrap();
    assert!(assignment.len() == 5 && (0..5).all(|vertex| assignment[vertex] != assignment[(vertex + 1) % 5]));
    assert_eq!(
        [&free["registers"], &free["lower_bound"], &free["self_loops"], &free["method"]],
        [&json!(3), &json!(2), &json!(1), &json!("network-repair")]
    );
    assert_eq!(
        [1, 2, 3].map(|limit| colour(&format!("--registers {limit}"))["suffice"].take()),
        [json!(false), Value::Null, json!(true)]
    );
    let tight = colour("--registers 2");
    assert_eq!(
        (&tight["assignment"][3], &tight["spill_cost"], &tight["registers"]),
        (&json!(-1), &json!(0.5), &json!(2))
    );
    assert!(
        sandbox
            .sh("paa regalloc color ring.col --registers 2")
            .stdout_text()
            .contains("estimate, which proves nothing")
    );
}

#[test]
fn names_stay_text_in_graphviz_and_a_bad_file_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("pair.csv", "\u{feff}\"a\"\"]; b\\\";c\r\n0;1\r\n1;0\r\n");
    sandbox.sh("paa regalloc color pair.csv --dot pair.dot").succeed();
    let dot = String::from_utf8(sandbox.read("pair.dot")).unwrap();
    assert!(dot.contains(r#"label="a\"]; b\\\nr"#) && dot.contains("0 -- 1;"), "{dot}");
    for (script, complaint) in [
        ("printf 'p edge 2 1\\ne 1 3' > bad.col", "bad.col: line 2: vertex 3"),
        ("truncate -s 100G bad.col", "limit of 64 MB"),
        ("rm bad.col", "bad.col: No such file"),
    ] {
        assert!(
            sandbox.sh(&format!("{script}; paa regalloc color bad.col")).failure_text().contains(complaint),
            "{script}"
        );
    }
}

#[test]
fn pressure_tells_crowded_functions_from_roomy_ones_beside_llvms_spills() {
    let (sandbox, file) = (Sandbox::new(), in_repository("driver-tests/programs/pressure.cpp"));
    let functions = |flags: &[&str]| {
        let all = sandbox
            .command("paa")
            .args(["regalloc", "pressure", "--json"])
            .arg(&file)
            .arg("--")
            .args(flags)
            .json();
        move |name: &str| {
            all["functions"].as_array().unwrap().iter().find(|own| own["function"] == name).unwrap().clone()
        }
    };
    let function = functions(&["-g"]);
    let count =
        |value: &Value| value.as_array().map_or_else(|| value.as_u64().unwrap(), |list| list.len() as u64);
    let (crowded, roomy, calling) = (function("crowded"), function("roomy"), function("across_a_call"));
    let (needed, spills) =
        (count(&crowded["banks"][0]["needed"]), count(&crowded["banks"][0]["would_spill"]));
    assert!((23..=26).contains(&needed) && (needed - 15..needed - 11).contains(&spills), "{crowded}");
    assert!(count(&crowded["llvm"]["slots"]) >= needed - 15 && count(&crowded["llvm"]["reloads"]) > 0);
    assert_eq!(
        [
            &roomy["banks"][0]["needed"],
            &roomy["banks"][0]["available"],
            &roomy["banks"][0]["would_spill"],
            &roomy["llvm"]["slots"]
        ]
        .map(count),
        [2, 15, 0, 0]
    );
    assert_eq!([&calling["banks"][0]["would_spill"], &calling["llvm"]["stores"]].map(count), [1, 1]);
    assert!(calling["banks"][0]["bank"] == "vector" && crowded["speculated"].is_null());
    assert_eq!(functions(&["-fno-omit-frame-pointer"])("roomy")["banks"][0]["available"], 14);
    assert!(sandbox.sh("paa regalloc pressure main.c -- -O0").failure_text().contains("-O1 or more"));
}

#[test]
fn pressure_shows_what_speculation_adds_and_leaves_the_store_alone() {
    let sandbox = Sandbox::new();
    let shown = sandbox.sh("paa regalloc pressure main.c").stdout_text();
    assert_eq!(shown.matches("With speculation, which raises the pressure").count(), 1, "{shown}");
    assert!(
        !sandbox
            .sh("PAA_POLICY=profile paa regalloc pressure main.c")
            .stdout_text()
            .contains("With speculation")
    );
    assert!(!sandbox.path("store").exists());
}

/// LLVM's choice for each virtual register, from the same instructions before and after it rewrites them.
fn assignment(before: &Function, after: &Function) -> BTreeMap<u32, Physical> {
    // Copies may vanish.
    let lasts = |own: &&Instruction| !["COPY", "KILL", "IMPLICIT_DEF"].contains(&own.opcode.as_str());
    let [before, after] = [before, after].map(|own| {
        own.blocks.values().flat_map(|block| &block.instructions).filter(lasts).collect::<Vec<_>>()
    });
    assert!(before.iter().map(|own| &own.opcode).eq(after.iter().map(|own| &own.opcode)));
    let operands =
        before.iter().zip(&after).flat_map(|(before, after)| before.operands.iter().zip(&after.operands));
    let chosen = operands.filter_map(|(before, after)| match (before.register, after.register) {
        (Register::Virtual(value), Register::Physical(register)) => Some((value, register)),
        _ => None,
    });
    chosen.collect()
}

/// `PAA_TEST_SOURCES` names more files to check, one on each line.
#[test]
fn llvms_own_assignment_violates_no_edge() {
    let sandbox = Sandbox::new();
    let ours = [
        "driver-tests/programs/pressure.cpp",
        "driver-tests/programs/rough.c",
        "driver-tests/generated/c/layout.c",
    ]
    .map(in_repository);
    let more = std::env::var("PAA_TEST_SOURCES").unwrap_or_default();
    let (mut edges, mut narrowed) = (0, 0);
    for (file, flag) in ours
        .into_iter()
        .chain(more.lines().map(Into::into))
        .flat_map(|file| ["-O2", "-march=skylake-avx512"].map(|flag| (file.clone(), flag)))
    {
        let [before, after] = [["-mllvm", "-stop-before=virtregrewriter"], AFTER_ALLOCATION].map(|stop| {
            machine::parse(
                &sandbox
                    .command(CLANG)
                    .args(["-O2", flag, "-w", "-S", "-o", "-"])
                    .args(stop)
                    .arg(&file)
                    .stdout_text(),
            )
            .unwrap()
        });
        for (before, after) in before.iter().zip(&after) {
            let chosen = assignment(before, after);
            for bank in machine::interference(before).unwrap() {
                let register = |vertex: usize| chosen.get(&bank.values[vertex]);
                for (a, b) in bank.graph.edges().filter(|&(a, _)| register(a).is_some()) {
                    assert_ne!(
                        register(a),
                        register(b),
                        "{} {flag}: %{} and %{}",
                        before.name,
                        bank.values[a],
                        bank.values[b]
                    );
                    edges += 1;
                }
                for (vertex, own) in
                    bank.graph.vertices().filter_map(|vertex| Some((vertex, register(vertex)?)))
                {
                    let allowed = bank.allowed[vertex] & bank.available;
                    assert!(
                        own.bank == bank.bank && allowed >> own.number & 1 == 1,
                        "{} {flag}: %{}",
                        before.name,
                        bank.values[vertex]
                    );
                    narrowed += usize::from(allowed != bank.available);
                }
            }
        }
    }
    println!("{edges} edges and {narrowed} narrowed values agree with LLVM");
    assert!(edges > 3000 && narrowed > 100);
}
