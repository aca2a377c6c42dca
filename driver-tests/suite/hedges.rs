//! A first build's guard gains in long runs, and costs little in short ones.

use crate::support::{Run, Sandbox};
use paa_cc::graph::Question;

/// Runs `work` on 60,000 bytes in all, in pieces of the argument's length.
fn program(work: &str) -> String {
    format!(
        r#"#include <stdlib.h>
        struct text {{ char *bytes; long length, room; }} in, out;
        __attribute__((noinline, cold)) void grow(struct text *text) {{ text->bytes = realloc(text->bytes, text->room *= 2); }}
        __attribute__((noinline)) void work(struct text *in, struct text *out) {{ {work} }}
        int main(int count, char **arguments) {{
          long length = atoi(arguments[1]);
          in = (struct text){{ calloc(length + 1, 1), length }}, out = (struct text){{ malloc(9000), 0, 9000 }};
          for (long i = 0; i < length; i++) in.bytes[i] = 'a';
          for (long done = 0; done < 60000; done += length) out.length = 0, work(&in, &out);
          return out.bytes[length - 1] != 'b';
        }}"#
    )
}

const COUNTED: &str = "for (long i = 0; i < in->length; i++) out->bytes[i] = in->bytes[i] + 1;";
const UNTIL_A_NUL: &str = "for (in->room = 0; in->bytes[in->room]; in->room++) {
    if (out->length == out->room) grow(out);
    out->bytes[out->length++] = in->bytes[in->room] + 1;
    if (in->room + 1 == in->length) break; }";

fn with_chance_of_long(sandbox: &Sandbox, long: f32) {
    sandbox.answer_with(|question| match question {
        Question::Long => long,
        Question::Pointer | Question::Range => 0.0001,
        _ => 0.9999,
    });
}

/// Of `work`, in runs of 3 and of 600 iterations.
fn instructions(sandbox: &Sandbox, compiler: &str) -> [f64; 2] {
    sandbox.sh(&format!("{compiler} -O2 main.c -o main")).succeed();
    [3, 600].map(|length| {
        let counting = "valgrind -q --tool=callgrind --toggle-collect=work --callgrind-out-file=counts";
        let total = format!("{counting} ./main {length}; sed -n 's/^totals: //p' counts");
        sandbox.sh(&total).stdout_text().trim().parse().unwrap()
    })
}

#[test]
fn a_doubtful_length_gets_a_hedge_that_spares_short_runs() {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", program(COUNTED));
    with_chance_of_long(&sandbox, 0.4);
    let said = sandbox.sh("PAA_MODE=use paa-cc -O2 -c main.c -Rpass=paa").stderr_text();
    assert!(said.contains("iterations or more"), "{said}");
    let [plain, bold, hedged] = ["$CLANG", "PAA_MODE=use PAA_POLICY=always paa-cc", "PAA_MODE=use paa-cc"]
        .map(|compiler| instructions(&sandbox, compiler));
    let figures = format!("{plain:?} {bold:?} {hedged:?}");
    assert!(hedged[0] - plain[0] < 0.7 * (bold[0] - plain[0]), "{figures}");
    assert!(plain[1] - hedged[1] > 0.9 * (plain[1] - bold[1]) && bold[1] < 0.8 * plain[1], "{figures}");
}

#[test]
fn counts_take_the_hedge_away_or_the_whole_guard() {
    for (length, expected) in [(600, Some("100% of the time")), (3, None)] {
        let sandbox = Sandbox::new();
        sandbox.write("main.c", program(COUNTED));
        with_chance_of_long(&sandbox, 0.4);
        sandbox
            .sh(&format!("paa-cc -O2 main.c -o main; ./main {length}; PAA_MODE=use paa-cc -O2 main.c"))
            .succeed();
        let row = sandbox.loops_in("work").remove(0);
        let ending = row["reason"].as_str().unwrap().strip_prefix("its guard should pass ");
        assert_eq!(ending, expected, "{row}");
    }
}

#[test]
fn llvm_prices_a_copy_whose_latches_were_joined() {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", program(UNTIL_A_NUL));
    with_chance_of_long(&sandbox, 0.9999);
    sandbox.sh("PAA_MODE=use paa-cc -O2 -c main.c").succeed();
    let unit = sandbox.store().units().next().unwrap();
    let site = &unit.functions.iter().find(|own| own.name == "work").unwrap().sites[0];
    assert!(site.guard.as_ref().is_some_and(|own| own.tried && !own.price.counted), "{site:?}");
}

#[test]
fn llvm_prices_the_step_of_a_cursor_that_lives_in_memory() {
    // For each cursor a load, a step and a store. Then the byte's three, a count and a branch.
    const INSTRUCTIONS: f32 = 11.0;
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.c",
        "void work(char **in, char **out, long n) { while (n--) *(*out)++ = *(*in)++ + 1; }",
    );
    with_chance_of_long(&sandbox, 0.9999);
    sandbox.sh("PAA_MODE=use paa-cc -O2 -fno-unroll-loops -c main.c").succeed();
    let site = &sandbox.store().units().next().unwrap().functions[0].sites[0];
    let own = site.guard.as_ref().unwrap();
    assert!(own.tried && own.price.work_per_iteration >= INSTRUCTIONS, "{own:?}");
}
