//! Exports, imports and the size limit.

use crate::support::{Run, Sandbox};
use paa_cc::ir::FunctionId;
use paa_cc::profile::{Counts, SlotKey};

#[test]
fn a_frozen_export_gives_the_same_bytes_anywhere() {
    let (here, there) = (Sandbox::profiled(), Sandbox::new());
    here.sh("paa export team.paa").succeed();
    there.write("team.paa", here.read("team.paa"));
    there.sh("paa-cc -O2 main.c -o main; ./main overlap").succeed();
    for mode in ["", "auto"] {
        let build = format!("PAA_MODE={mode} PAA_POLICY=profile PAA_FEEDBACK=team.paa paa-cc -O2 -c main.c");
        assert!(here.speculates(&build) && there.speculates(&build));
        assert!(
            here.read("main.o") == there.read("main.o") && here.holds_probes("main.o") == (mode == "auto")
        );
    }
    let export = String::from_utf8_lossy(&here.read("team.paa")).into_owned();
    assert!(!export.contains("brighten") && !export.contains("main.c"));
}

#[test]
fn a_bad_export_is_named_and_harms_nothing() {
    let sandbox = Sandbox::profiled();
    sandbox.sh("paa export good.paa; head -c 999 good.paa > cut.paa").succeed();
    for file in ["cut.paa", "absent.paa", "main.c"] {
        let said = sandbox
            .sh(&format!(
                "PAA_FEEDBACK={file} paa-cc -O2 -c main.c; $CLANG -O2 -c main.c -o plain; cmp plain main.o"
            ))
            .stderr_text();
        assert!(said.contains(file) && said.lines().count() == 1, "{said}");
        assert!(
            sandbox.sh(&format!("PAA_STORE=other paa import good.paa {file}")).failure_text().contains(file)
        );
        assert!(!sandbox.path("other").exists());
    }
}

#[test]
fn imports_add_up_in_any_order_and_only_once() {
    let (team, machines) = (Sandbox::new(), [Sandbox::profiled(), Sandbox::profiled()]);
    machines[0].sh("paa export early; ./main").succeed();
    for (name, machine) in ["a", "b"].iter().zip(&machines) {
        machine
            .sh(&format!("paa export own; paa import own; cp own {}", team.path(name).display()))
            .succeed();
    }
    team.write("early", machines[0].read("early"));
    team.sh("paa import a b early; paa import a; paa export forwards").succeed();
    team.sh("export PAA_STORE=other; paa import early; paa import b; paa import forwards a; paa export backwards; cmp forwards backwards").succeed();
    assert_eq!(team.observations(), machines[0].observations() + machines[1].observations());
    assert!(team.speculates("PAA_POLICY=profile paa-cc -O2 -c main.c"));
}

fn fill_with_old_graphs(sandbox: &Sandbox) {
    for id in 1..=100 {
        sandbox.write(sandbox.store().graph_path(FunctionId(id), paa_cc::graph::QueryKind::Range), {
            use paa_cc::format::Document;
            let graph =
                paa_cc::graph::Graph { nodes: vec![Default::default(); 50_000], ..Default::default() };
            paa_cc::store::records::GraphRecord { schema: paa_cc::graph::features::SCHEMA, graph }.encode()
        });
    }
}

#[test]
fn gc_keeps_the_limit_and_what_is_still_built() {
    let sandbox = Sandbox::profiled();
    fill_with_old_graphs(&sandbox);
    sandbox.write("store/notes.txt", "not ours");
    let collected = sandbox.sh("PAA_STORE_LIMIT_MB=20 paa gc --json").json();
    assert!(
        collected["bytes_before"].as_u64() > Some(20 << 20)
            && collected["bytes_after"].as_u64() < Some(20 << 20),
        "{collected}"
    );
    assert!(
        sandbox.loops_in("brighten")[0]["samples"].as_u64() > Some(0)
            && sandbox.path("store/notes.txt").exists()
    );
}

#[test]
fn compiles_keep_the_limit_by_themselves() {
    let sandbox = Sandbox::profiled();
    fill_with_old_graphs(&sandbox);
    let functions: String =
        (0..400).map(|index| format!("int f{index}(int *a, int *b) {{ return *a + *b; }}\n")).collect();
    sandbox.write("many.c", functions);
    sandbox.sh("export PAA_STORE_LIMIT_MB=20 PAA_SURVEY=1; paa-cc -c many.c; paa-cc -c main.c").succeed();
    crate::support::wait_until("the store has shrunk", || {
        paa_cc::store::upkeep::disk_bytes(&sandbox.path("store")) < 20 << 20
    });
}

#[test]
fn copies_of_one_store_merge_without_loss() {
    let sandbox = Sandbox::profiled();
    let shared = sandbox.observations();
    let own = |copy: &str| {
        let script =
            format!("cp -a store {copy}; export PAA_STORE={copy}; ./main >&2; paa export {copy}.paa --json");
        sandbox.sh(&script).json()["observations"].as_u64().unwrap() - shared
    };
    let added = own("one") + own("two");
    let imported = |store: &str| {
        sandbox.sh(&format!("PAA_STORE={store} paa import one.paa two.paa --json")).json()["new_observations"]
            .take()
    };
    assert_eq!(["store", "new", "new"].map(imported), [added, shared + added, 0]);
}

#[test]
fn an_import_that_cannot_be_indexed_or_has_no_room_changes_nothing() {
    use paa_cc::format::Document;
    use paa_cc::store::{export::Export, origins::Origin};
    let sandbox = Sandbox::profiled();
    sandbox.store().fold();
    let write = |name: &str, keys: Vec<u64>| {
        let mut export: Export = sandbox.store().export().unwrap();
        let counts = Counts {
            observations: 1,
            slots: keys.into_iter().map(|key| (SlotKey(key), [1; 7])).collect(),
            ..Counts::default()
        };
        export.origins.0.push(Origin { runs: vec![(1, counts.observations)], counts });
        sandbox.write(name, export.encode());
    };
    // Multiples of the inverse of the table's multiplier all hash to its first slot.
    let crowded =
        (1..20_000u64).map(|index| index.wrapping_mul(0xf1de_83e1_9937_733d)).filter(|key| key >> 56 == 0);
    write("crowded.paa", crowded.collect());
    write("large.paa", (1..100_000).collect());
    let contents = || sandbox.sh("find store -type f -size +0 -exec cksum {} + | sort").stdout_text();
    let before = contents();
    for (file, cause) in [("crowded.paa", "do not fit a table"), ("large.paa", "raise store_limit_mb")] {
        let said = sandbox.sh(&format!("PAA_STORE_LIMIT_MB=20 paa import {file}")).failure_text();
        assert!(
            said.contains(cause) && said.contains("nothing was imported") && contents() == before,
            "{said}"
        );
    }
}

#[test]
fn an_export_goes_through_a_pipe_alone() {
    let script =
        "paa export whole.paa; for name in - /dev/stdout; do paa export $name | cmp - whole.paa; done";
    Sandbox::profiled().sh(script).succeed();
}
