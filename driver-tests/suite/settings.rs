//! Settings and their layers.

use crate::support::{Run, Sandbox};

const USER_FILE: &str = "home/.config/paa-cc/config.yaml";

fn setting(sandbox: &Sandbox, command: &str, key: &str) -> (String, String) {
    let found = sandbox.sh(&format!("{command} --json")).json()["settings"][key].take();
    (found["value"].to_string().replace('"', ""), found["source"].as_str().unwrap().to_owned())
}

#[test]
fn a_flag_beats_the_environment_which_beats_the_project_which_beats_the_user() {
    let sandbox = Sandbox::new();
    let mode = |command: &str| setting(&sandbox, &format!("mkdir -p below; cd below; {command}"), "mode");
    assert_eq!(mode("paa config"), ("auto".into(), "default".into()));
    sandbox.write(USER_FILE, "mode: collect");
    assert_eq!(mode("paa config"), ("collect".into(), sandbox.path(USER_FILE).display().to_string()));
    sandbox.write(".paa.yaml", "mode: use");
    assert_eq!(mode("paa config").0, "use");
    assert_eq!(mode("PAA_MODE=off paa config"), ("off".into(), "environment".into()));
    assert_eq!(mode("PAA_MODE=off paa config --paa-mode=auto"), ("auto".into(), "command line".into()));

    sandbox
        .sh("paa-cc -O2 -c main.c -o project.o; PAA_MODE=off paa-cc --paa-mode=auto -O2 -c main.c -o flag.o")
        .succeed();
    assert!(!sandbox.holds_probes("project.o") && sandbox.holds_probes("flag.o"));
}

#[test]
fn yaml_works_as_people_save_it() {
    let sandbox = Sandbox::new();
    let with_file = "unset PAA_STORE PAA_AUTO_TRAIN; PAA_CONFIG=own.yaml paa config";
    sandbox.write(
        "own.yaml",
        "\u{feff}# mine\r\nMode: OFF\r\nauto-train: No\r\ndepfile_stamp: On\r\nstore: ~/profiles\r\n",
    );
    let values =
        ["mode", "auto_train", "depfile_stamp", "store"].map(|key| setting(&sandbox, with_file, key).0);
    assert_eq!(values, ["off", "false", "true", &sandbox.path("home/profiles").display().to_string()]);
    sandbox.write("own.yaml", "");
    assert_eq!(
        setting(&sandbox, with_file, "store").0,
        sandbox.path("home/.local/share/paa-cc").display().to_string()
    );
}

#[test]
fn a_bad_setting_gets_one_line_and_the_build_goes_on_as_clang() {
    let sandbox = Sandbox::new();
    for (file, environment, expected) in [
        ("mode: fast", "", ".paa.yaml: `mode` must be one of auto, collect, use, off, not `fast`"),
        ("polcy: both", "", ".paa.yaml: unknown setting `polcy`; did you mean `policy`?"),
        ("mode: [", "", ".paa.yaml: is not valid YAML"),
        ("", "PAA_TRAIN_AFTER=-1", "`PAA_TRAIN_AFTER` must be a whole number from 1"),
        ("", "PAA_CONFIG=absent.yaml", "absent.yaml: cannot be read"),
    ] {
        sandbox.write(".paa.yaml", file);
        let said = sandbox
            .sh(&format!(
                "{environment} paa-cc -O2 -c main.c; $CLANG -O2 -c main.c -o plain; cmp plain main.o"
            ))
            .stderr_text();
        assert!(said.contains(expected) && said.lines().count() == 1, "{said}");
        assert!(sandbox.sh(&format!("{environment} paa status")).failure_text().contains(expected));
    }
    assert_eq!(sandbox.status()["stood_aside"]["bad_setting"], 5);
}

#[test]
fn a_projects_file_cannot_choose_programs_or_folders() {
    let sandbox = Sandbox::new();
    sandbox.write("theirs", "#!/bin/sh\ntouch ran\n");
    sandbox.write("more.yaml", "clang: ./theirs");
    sandbox.write(".paa.yaml", "clang: ./theirs\nstore: planted\nconfig: more.yaml\npolicy: always");
    let said = sandbox.sh("chmod +x theirs; unset PAA_STORE; paa-cc -O2 -c main.c").stderr_text();
    assert!(said.contains("`clang` is ignored"), "{said}");
    assert!(
        !sandbox.path("ran").exists() && !sandbox.path("planted").exists() && sandbox.holds_probes("main.o")
    );
    assert_eq!(setting(&sandbox, "paa config", "policy").0, "always");
}

#[test]
fn aliases_cannot_make_a_small_file_large() {
    let sandbox = Sandbox::new();
    let [a, b, c] = ["1,".repeat(2500), "*a,".repeat(90), "*b,".repeat(90)];
    sandbox.write(".paa.yaml", format!("a: &a [{a}]\nb: &b [{b}]\nc: [{c}]"));
    let complaint = ".paa.yaml: has aliases that expand to more than the limit";
    assert!(sandbox.sh("ulimit -v 1000000; paa-cc -c main.c").stderr_text().contains(complaint));
    assert!(sandbox.sh("ulimit -d 16000; paa status").failure_text().contains(complaint));
}
