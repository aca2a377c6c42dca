//! The manual's commands, from the first build to a shipped release, run as written on the bundled project.

use crate::support::{Run, Sandbox, in_repository};

#[test]
fn the_manuals_examples_run() {
    let pages = ["README.md", "docs/by-hand.md", "docs/releases.md"];
    let manual = pages.map(|page| std::fs::read_to_string(in_repository(page)).unwrap()).concat();
    let blocks = manual.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    // `scripts/check-install` runs the quick start.
    let examples = blocks.flat_map(str::lines).filter(|line| !line.starts_with("scripts/"));
    let sandbox = Sandbox::new();
    sandbox.copy_in("docs/example");
    // The test has no use for a precise time.
    let script = examples.collect::<Vec<_>>().join("\n").replace("paa optimize ", "paa optimize --rounds 1 ");
    let said = sandbox.sh(&script).stdout_text();
    assert!(said.contains("The release is in place"), "{said}");
    assert!(
        said.contains("`out->rows[y]` against `out->rows[y][x]`") && said.contains("holds no probes"),
        "{said}"
    );
    assert_eq!(sandbox.loops_in("picture_blend")[0]["speculated"], true);
    assert_eq!(sandbox.sh("./photo").stdout_text(), sandbox.sh("make -sB CC=$CLANG; ./photo").stdout_text());
}

#[test]
fn the_man_pages_are_clean() {
    assert_eq!(
        Sandbox::new()
            .sh("mandoc -Tlint paa.1 paa-cc.1 paa.yaml.5")
            .current_dir(in_repository("man"))
            .stdout_text(),
        ""
    );
}
