//! A guard is placed where it gains, once all that it costs is counted.

use crate::support::{Run, Sandbox};

/// What a release says of the first site in `function`, after one profiled run.
fn reason_after_a_run(sandbox: &Sandbox, settings: &str, source: &str, function: &str) -> String {
    let build = format!("{settings} paa-cc -O2 {source} -o main");
    sandbox.sh(&format!("rm -rf store; {build}; ./main; PAA_MODE=use {build}")).succeed();
    sandbox.assert_pass_never_failed();
    sandbox.loops_in(function)[0]["reason"].as_str().unwrap().into()
}

#[test]
fn a_guard_that_would_lose_on_the_profiled_input_is_left_out() {
    let sandbox = Sandbox::new();
    sandbox.copy_in("driver-tests/programs/no_loss");
    for (source, function, expected) in [
        ("block_of_divisions.c", "quantise", "as fast without a guard"),
        ("in_place_when_short.c", "x", "too short to repay a guard, at about 2 iterations"),
        ("returns_before_loop.c", "get", "would slow the code around it"),
        ("waits_for_most_of_run.c", "sum", "would slow the code around it"),
    ] {
        for settings in ["", "PAA_PGO=1"] {
            let reason = reason_after_a_run(&sandbox, settings, source, function);
            let is_left_out = !reason.contains("should pass");
            assert!(is_left_out && (reason.contains(expected) || !settings.is_empty()), "{source}: {reason}");
        }
    }
}

#[test]
fn the_loop_beside_a_guarded_one_keeps_its_vectors() {
    let sandbox = Sandbox::new();
    sandbox.copy_in("driver-tests/programs/no_loss");
    let build = "-O2 -c neighbour_loses_vectors.cpp -Rpass='paa|loop-vectorize'";
    let remarks = sandbox.sh(&format!("PAA_MODE=use PAA_POLICY=always paa-c++ {build}")).stderr_text();
    let is_vectorised = |remarks: &str| remarks.contains(".cpp:10:5: remark: vectorized loop");
    assert!(remarks.contains(".cpp:11:3: remark: loop speculated"), "{remarks}");
    assert_eq!(
        is_vectorised(&remarks),
        is_vectorised(&sandbox.sh(&format!("$CLANGXX {build}")).stderr_text())
    );
}

#[test]
fn a_buffer_that_is_full_at_entry_is_no_overlap() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.c",
        "struct w { long count, room; unsigned char *data; };
        unsigned char sink[4096], in[4096];
        __attribute__((noinline)) void grow(struct w *w) { w->data = sink, w->room = 4096; __asm__ volatile(\"\" ::: \"memory\"); }
        __attribute__((noinline)) void put(struct w *w, const unsigned char *in, int n) {
          for (int i = 0; i < n; i++) { if (w->count == w->room) grow(w); w->data[w->count++] = in[i] + 1; }
        }
        int main(void) { for (int round = 0; round < 500; round++) put(&(struct w){0}, in, 4000); }",
    );
    assert!(reason_after_a_run(&sandbox, "", "main.c", "put").contains("should pass"));
    assert_eq!(sandbox.loops_in("put")[0]["entries"], 500);
}

#[test]
fn a_few_long_runs_get_a_guard_only_if_they_pass_it() {
    // Every thousandth run is long. With `OVERLAP`, it starts with the first and reaches the job itself.
    const PROGRAM: &str = "struct job { unsigned char bytes[30000]; int n; unsigned char *to; } job;
        __attribute__((noinline)) void clear(struct job *j) { for (int i = 0; i < j->n; i++) j->to[i] &= 127; }
        int main(void) {
          for (int run = 0; run < 100000; run++)
            job.n = run % 1000 == (OVERLAP ? 0 : 777) ? 29999 + 2 * OVERLAP : 2, job.to = job.bytes, clear(&job);
        }";
    let sandbox = Sandbox::new();
    sandbox.write("main.c", PROGRAM);
    let [apart, overlapping] = [0, 1]
        .map(|overlap| reason_after_a_run(&sandbox, "", &format!("-DOVERLAP={overlap} main.c"), "clear"));
    assert!(apart.contains("should pass") && !overlapping.contains("should pass"), "{apart}; {overlapping}");
}

#[test]
fn short_runs_are_left_for_the_linker_to_inline() {
    let sandbox = Sandbox::new();
    sandbox.write("pack.c", "void pack(char *out, const char *key, const int *n) { for (int i = 0; i < *n; i++) out[i] ^= *key; }");
    sandbox.write(
        "main.c",
        "void pack(char *, const char *, const int *);
        char bytes[4096];
        int main(void) { for (int run = 0; run < 9000; run++) pack(bytes, &(char){3}, &(int){LENGTH}); }",
    );
    for (flags, is_guarded) in
        [("-DLENGTH=64", true), ("-DLENGTH=64 -flto", false), ("-DLENGTH=4096 -flto", true)]
    {
        let reason = reason_after_a_run(&sandbox, "", &format!("{flags} -fuse-ld=lld pack.c main.c"), "pack");
        assert_eq!(reason.contains("should pass"), is_guarded, "{flags}: {reason}");
    }
}

#[test]
fn a_guard_that_seldom_waits_is_credited_with_what_it_waits_for() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.c",
        "struct column { long *data; };
        struct mean { long total, rows; } mean;
        __attribute__((noinline)) void add(struct mean *m, struct column **c, const char *nulls, int n) {
          for (int i = 0; i < n; i++) if (!nulls[i]) m->total += c[0]->data[i], m->rows++;
        }
        long data[4096];
        char nulls[4096] = {[5] = 1};
        int main(void) { for (int run = 0; run < 300; run++) add(&mean, &(struct column *){&(struct column){data}}, nulls, 4096); }",
    );
    let reason = reason_after_a_run(&sandbox, "", "main.c", "add");
    assert!(reason.contains("should pass"), "{reason}");
}

#[test]
fn branch_counts_leave_the_least_of_two_floats_one_instruction() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.c",
        "float in[999];
        __attribute__((noinline)) float limit(float *in, float most, float sum, int n) {
          for (int i = 0; i < n; i++) sum = sum / 3 + (in[i] > most ? most : in[i]);
          return sum;
        }
        int main(int n, char **words) { for (int round = 0; round < 999; round++) in[0] = limit(in, 1e9, 0, 998 + n); }",
    );
    let release = "PAA_MODE=use paa-cc -O2 -S -o - main.c";
    let code = sandbox.sh(&format!("export PAA_PGO=1; paa-cc -O2 main.c; ./a.out; {release}")).stdout_text();
    assert!(code.contains("minss") && !code.contains("ucomiss"), "{code}");
}

#[test]
fn a_loop_that_forks_on_a_field_keeps_its_guard() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.c",
        "struct image { int width, is_deep; unsigned char *in, *out; };
        unsigned char in[999], out[999];
        __attribute__((noinline)) void blur(struct image *im, const float *k) {
          for (int x = 1; x < im->width; x++) {
            if (im->is_deep) { im->out[2 * x] = im->in[x] / (1 + im->in[x + 1]); continue; }
            float sum = im->in[x - 1] * k[0] + im->in[x] * k[1] + im->in[x + 1] * k[2];
            im->out[x] = sum <= 0 ? 0 : sum >= 255 ? 255 : sum;
          }
        }
        int main(void) { for (int round = 0; round < 999; round++) blur(&(struct image){400, 0, in, out}, (float[]){1, 2, 1}); }",
    );
    assert!(reason_after_a_run(&sandbox, "PAA_DISPATCH=0", "main.c", "blur").contains("should pass"));
}
