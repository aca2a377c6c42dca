//! `paa report`.

use crate::support::{BRIGHTEN, Run, Sandbox};

#[test]
fn a_loop_is_explained_in_the_sources_own_names_without_debug_info() {
    let sandbox = Sandbox::profiled();
    let said = sandbox.sh("PAA_MODE=use paa-cc -O2 -c main.c; paa report").stdout_text();
    for expected in [
        "main.c:5  loop in brighten",
        "speculated:",
        "200 iterations each; the guard passed 100.0%",
        "against `b->data[i]`: overlap predicted",
        "not proof",
    ] {
        assert!(said.contains(expected), "{expected} in {said}");
    }
    assert!(!sandbox.sh("paa-cc -O2 -c main.c; readelf -S main.o").stdout_text().contains(".debug"));
}

#[test]
fn a_measured_overlap_warns_against_restrict() {
    let sandbox = Sandbox::new();
    let said = sandbox.sh("paa-cc -O2 main.c -o main; ./main overlap; paa report main.c").stdout_text();
    assert!(
        said.contains("`restrict` here would be a bug") && said.contains("a rebuild would leave it alone"),
        "{said}"
    );
}

#[test]
fn ranges_that_overlap_while_their_accesses_miss_are_no_bug() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.c",
        "__attribute__((noinline)) void mark(char *p, char *n) { for (int i = 0; i < *n; i++) p[2 * i] = 1; }
         int main(void) { static char all[200]; all[51] = 90; for (int i = 0; i < 999; i++) mark(all, all + 51); }",
    );
    let said = sandbox.sh("paa-cc -O2 main.c -o main; ./main; paa report").stdout_text();
    assert!(said.contains("need not have met") && !said.contains("bug"), "{said}");
}

#[test]
fn it_opens_with_a_verdict_merges_copies_and_folds_the_rest() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.c",
        "static inline void add(char *p, int *n) { for (int i = 0; i < *n; i++) p[i] += 3; }
         __attribute__((noinline)) void first(char *p, int *n) { add(p, n); }
         __attribute__((noinline)) void second(char *p, int *n) { add(p + 1, n); }
         int main(int rounds, char **v) { static char p[999]; int n = 900;
           for (int i = 0; i < 3000 * rounds; i++) first(p, &n), second(p, &n); }",
    );
    let said = sandbox.sh("paa-cc -O2 main.c -o main; ./main; paa report").stdout_text();
    assert!(
        said.starts_with("Guards save an estimated ") && said.matches("main.c:1  loop").count() == 1,
        "{said}"
    );
    for expected in
        ["saves: an estimated", "copies: 2 ", "Nothing to do in 1 loop", "`make -B CC=paa-cc PAA_MODE=use`"]
    {
        assert!(said.contains(expected), "{expected} in {said}");
    }
    let report = sandbox.sh("paa report --json").json();
    assert!(
        report["estimated_saving"].as_f64() > Some(0.5) && report["loops"].as_array().unwrap().len() == 3
    );
    let said = sandbox.sh(r"sed -i 's/char \*p, int/char *restrict p, int/' main.c; paa-cc -O2 main.c -o main; ./main; paa report").stdout_text();
    assert!(said.starts_with("There is nothing to gain from aliasing here"), "{said}");
}

#[test]
fn a_changed_source_is_noticed_and_not_quoted() {
    let sandbox = Sandbox::profiled();
    for step in ["sed -i '1i // A line.' main.c", "PAA_MODE=use paa-cc -O2 -c main.c"] {
        let said = sandbox.sh(&format!("{step}; paa report")).stdout_text();
        assert!(said.contains("main.c has changed") && !said.contains("`b->"), "{said}");
    }
    assert!(!sandbox.sh("paa-cc -O2 -c main.c; paa report").stdout_text().contains("has changed"));
}

#[test]
fn a_frozen_export_is_enough_for_a_report() {
    let sandbox = Sandbox::profiled();
    let script = "paa export all.paa >&2; rm -r store; export PAA_FEEDBACK=all.paa; paa-cc -O2 -c main.c; paa report --json";
    assert_eq!(sandbox.sh(script).json()["loops"][0]["mean_iterations"], 200.0);
}

#[test]
fn the_next_step_suits_the_build_system_and_language() {
    for (set_up, expected) in [
        (
            "paa-c++ -O2 -x c++ -c - <<< 'int x;'; paa-cc -O2 -c main.c",
            "make -B CC=paa-cc CXX=paa-c++ PAA_MODE=use",
        ),
        ("touch setup.py", "PAA_MODE=use CC=paa-cc pip install"),
        (
            "mkdir 'o t'; cd 'o t'; touch CMakeCache.txt; paa-cc -O2 ../main.c; ./a.out; cd ..",
            "PAA_MODE=use cmake --build './o t' --clean-first",
        ),
    ] {
        let said = Sandbox::profiled().sh(&format!("{set_up}; paa report")).stdout_text();
        assert!(said.contains(expected), "{expected} in {said}");
    }
}

#[test]
fn only_the_named_project_is_reported() {
    let sandbox = Sandbox::profiled();
    assert!(sandbox.sh("mkdir other; paa report other").stdout_text().starts_with("Nothing under"));
    assert!(sandbox.sh("paa report absent").failure_text().contains("absent"));
}

#[test]
fn the_page_sorts_in_a_browser_and_users_text_stays_text() {
    let sandbox = Sandbox::new();
    sandbox
        .write("<b>&.c", BRIGHTEN.replace("+= 2;", "+= 2; // </pre><script>document.title = 'ran'</script>"));
    sandbox.write("idle.c", "int idle(char *p) { while (*p++); return p[1]; }");
    sandbox
        .sh("paa-cc -O2 -fno-builtin '<b>&.c' idle.c -o main; ./main; paa report --html page.html")
        .succeed();
    let page = String::from_utf8(sandbox.read("page.html")).unwrap();
    assert!(!page.contains("http") && !page.contains(" src="));
    let driver = "<script>
      const functions = () => [...document.querySelectorAll('details td code')].map((cell) => cell.textContent).join();
      const before = functions();
      document.querySelector('details th button').click();
      document.body.dataset.seen = [before, functions(), document.querySelectorAll('b, circle.pair').length, document.title.slice(0, 10)].join(' ');
    </script>";
    sandbox.write("driven.html", page + driver);
    // Chromium refuses to start as root with its own sandbox on.
    let as_root = if rustix::process::geteuid().is_root() { "--no-sandbox" } else { "" };
    let quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
    let shown = sandbox.sh(&format!("timeout 120 chromium --headless {as_root} {quiet} --user-data-dir=browser --dump-dom file://$PWD/driven.html")).stdout_text();
    let pairs = sandbox.loops_in("brighten")[0]["pairs"].as_array().unwrap().len();
    assert!(shown.contains(&format!("data-seen=\"main,idle idle,main {pairs} paa report\"")), "{shown}");
}

#[test]
fn a_prefix_map_does_not_hide_the_source() {
    for map in ["$PWD=.", "$PWD=/elsewhere/build", "$PWD/="] {
        let said = Sandbox::new()
            .sh(&format!("paa-cc -O2 -ffile-prefix-map={map} -c $PWD/main.c; paa report"))
            .stdout_text();
        assert!(said.contains("  main.c:5  loop") && said.contains("`b->data[i]`"), "{map}: {said}");
    }
}

#[test]
fn with_branch_counts_heat_is_a_share_of_the_whole_program() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.c",
        "void add(char *p, int *n) __attribute__((noinline));
         void add(char *p, int *n) { for (int i = 0; i < *n; i++) p[i] += 3; }
         int walk(int);
         int main(void) { static char p[999]; int n = 900;
           for (int i = 0; i < 300; i++) add(p, &n);
           return walk(30) == 7; }",
    );
    sandbox.write("walk.c", "int walk(int n) { return n < 2 ? n : walk(n - 1) * 3 ^ walk(n - 2) / 5; }");
    let report = |mode: &str| {
        let build = format!("PAA_PGO=1 PAA_MODE={mode} paa-cc -O2 main.c walk.c -o main");
        sandbox.sh(&format!("{build}; ./main; paa report --json")).json()
    };
    let (of_loops, of_program) = (report("auto"), report("use"));
    let heat = |report: &serde_json::Value| report["loops"][0]["heat"].as_f64().unwrap();
    assert!(of_loops["heat_is_of_program"] == false && heat(&of_loops) > 0.9, "{of_loops}");
    assert!(
        of_program["heat_is_of_program"] == true && (0.01..0.2).contains(&heat(&of_program)),
        "{of_program}"
    );
    assert!(of_program["estimated_saving"].as_f64() < Some(0.2), "{of_program}");
}
