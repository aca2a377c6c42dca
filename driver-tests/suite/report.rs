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
fn a_hot_loop_left_alone_gets_its_obstacle_and_an_edit() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.cpp",
        BRIGHTEN
            .replace("b->data[i] += 2;", "b->data[i] += rand();")
            .replace("= calloc", "= (block *)calloc")
            .replace("*block =", "*whole =")
            .replace("block->", "whole->")
            .replace("*block)", "*whole)")
            .replace(")block +", ")whole +"),
    );
    sandbox.sh("paa-c++ -O2 main.cpp -o main; ./main").succeed();
    let hottest = sandbox.sh("paa report --json").json()["loops"][0].take();
    assert_eq!(hottest["function"], "brighten(bytes*)");
    let advice = hottest["advice"].as_str().unwrap();
    assert!(
        advice.contains("the call to `rand` at line 5")
            && advice.contains("`b->length`, copy it into a local"),
        "{advice}"
    );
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
    sandbox.sh("paa-cc -O2 '<b>&.c' -o main; ./main; paa report --html page.html").succeed();
    let page = String::from_utf8(sandbox.read("page.html")).unwrap();
    assert!(!page.contains("http") && !page.contains(" src="));
    let driver = "<script>
      const functions = () => [...document.querySelectorAll('tbody td code')].map((cell) => cell.textContent).join();
      const before = functions();
      document.querySelector('th button').click();
      document.body.dataset.seen = [before, functions(), document.querySelectorAll('b, circle.pair').length, document.title.slice(0, 10)].join(' ');
    </script>";
    sandbox.write("driven.html", page + driver);
    // Chromium refuses to start as root with its own sandbox on.
    let as_root = if rustix::process::geteuid().is_root() { "--no-sandbox" } else { "" };
    let quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
    let shown = sandbox.sh(&format!("timeout 120 chromium --headless {as_root} {quiet} --user-data-dir=browser --dump-dom file://$PWD/driven.html")).stdout_text();
    let pairs = sandbox.loops_in("brighten")[0]["pairs"].as_array().unwrap().len();
    assert!(
        shown.contains(&format!("data-seen=\"brighten,main main,brighten {pairs} paa report\"")),
        "{shown}"
    );
}
