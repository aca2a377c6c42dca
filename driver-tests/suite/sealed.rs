//! What a guard or a probe leaves as it was: frames, warnings and rounding.

use crate::support::{Run, Sandbox};

const WIDE_LOOP: &str = "struct planes { struct planes *next; int n; unsigned char *a, *b, *c, *d, *e, *f, *g, *h, *j; };
    void other(struct planes *);
    void (*hook)(struct planes *);
    void sum(struct planes *p) {
      CALL;
      for (int i = 0; i < p->n; i++) { p->a[i] = p->b[i] + p->c[i]; p->d[i] = p->e[i] + p->f[i]; p->g[i] = p->h[i] + p->j[i]; }
    }";
const BUILDS: [&str; 4] =
    ["PAA_POLICY=always", "PAA_POLICY=always PAA_MODE=use", "PAA_MODE=collect", "PAA_PGO=1"];

/// The bytes of the frame of `sum`.
fn frame(sandbox: &Sandbox, compiler: &str) -> u32 {
    let script = format!("{compiler} -O2 -fstack-usage -c main.c; grep -P ':sum\\t' main.su | cut -f2");
    sandbox.sh(&script).stdout_text().trim().parse().unwrap()
}

#[test]
fn a_function_that_may_recurse_keeps_its_frame() {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", WIDE_LOOP);
    for call in ["if (p->next) sum(p->next)", "other(p)", "hook(p), hook = sum"] {
        let plain = frame(&sandbox, &format!("$CLANG '-DCALL={call}'"));
        for settings in BUILDS {
            assert_eq!(
                frame(&sandbox, &format!("{settings} paa-cc '-DCALL={call}'")),
                plain,
                "{call} with {settings}"
            );
            sandbox.sh("nm main.o | grep sum.guarded").succeed();
        }
    }
    sandbox.assert_pass_never_failed();
}

#[test]
fn so_does_a_small_one_whose_arguments_outlive_its_loop() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.c",
        "struct w { unsigned char *at, key; unsigned long count; unsigned sum; };
        void visit(struct w *, const unsigned char *, int, int);
        void sum(struct w *w, const unsigned char *in, int n, int depth) {
          for (int i = 0; i < n; i++) *w->at++ = in[i] ^ w->key, w->sum += in[i], w->count++;
          if (depth) visit(w, in, n, depth - 1), ({ __asm__ volatile(\"\"); });
        }",
    );
    for settings in BUILDS {
        assert_eq!(frame(&sandbox, &format!("{settings} paa-cc")), frame(&sandbox, "$CLANG"), "{settings}");
    }
}

#[test]
fn a_limit_on_frames_fails_only_what_clang_fails() {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", WIDE_LOOP);
    for settings in BUILDS {
        let compile = format!("{settings} paa-cc -O2 -Werror -Wframe-larger-than=24 -c main.c");
        sandbox.sh(&format!("{compile} -DCALL=")).succeed();
        let refusal = sandbox.sh(&format!("{compile} '-DCALL=other(&(struct planes){{0}})'")).failure_text();
        assert!(refusal.contains("exceeds limit (24)"), "{refusal}");
    }
}

#[test]
fn only_flags_that_allow_reassociation_let_a_copy_round_differently() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.c",
        "#include <math.h>
        struct wave { int n; float *d, a, b; };
        void shape(struct wave *w) { for (int i = 0; i < w->n; i++) w->d[i] = VALUE; }",
    );
    for flags in [
        "-fveclib=libmvec -fno-math-errno '-DVALUE=sinf(w->d[i])'",
        "-ffp-contract=fast -mfma '-DVALUE=w->a * w->b + w->d[i]'",
        "-freciprocal-math '-DVALUE=w->d[i] / w->a'",
    ] {
        let arguments = format!("-O2 -fno-strict-aliasing {flags} -c main.c");
        let ours = format!("PAA_MODE=use PAA_POLICY=always paa-cc {arguments}");
        sandbox.sh(&format!("$CLANG {arguments} -o plain; {ours}; cmp plain main.o")).succeed();
        let remarks = sandbox.sh(&format!("{ours} -Rpass-missed=paa")).stderr_text();
        assert!(remarks.contains("might round differently"), "{remarks}");
        assert!(sandbox.speculates(&format!("{ours} -ffast-math")), "{flags}");
    }
}
