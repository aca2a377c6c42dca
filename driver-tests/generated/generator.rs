//! Writes C loops over structs, rows and cursors from a seed. `harness.h` keeps them well defined.

use fastrand::Rng;

const KERNELS: usize = 4;

/// `F` is a field, `N` a field used in signed arithmetic, and `E` an element.
const PLAIN: &str = "
#define F(h, field) (h)->field
#define N(h, field) (h)->field
#define E(pointer, index) (pointer)[index]
#define STEP
#define NAME(name) name
#define KIND __attribute__((noinline))
";
const CHECKED: &str = "
#undef F
#undef N
#undef E
#undef STEP
#undef NAME
#undef KIND
#define F(h, field) ((struct header *)check((word)(h), sizeof(struct header)))->field
#define N(h, field) (*(int *)check_number(&F(h, field)))
#define E(pointer, index) (*(__typeof__(pointer))check((word)(pointer) + (word)(index) * sizeof *(pointer), sizeof *(pointer)))
#define STEP check_step();
#define NAME(name) name##_checked
#define KIND __attribute__((noinline, optnone))
";

pub struct Program {
    pub source: String,
    pub flags: String,
}

struct Writer {
    random: Rng,
    nested: bool,
}

impl Writer {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    /// Replaces each `$` and letter by something of that kind.
    fn expand(&mut self, choices: &[&str]) -> String {
        let mut parts = self.pick(choices).split('$');
        let mut text = parts.next().unwrap().to_owned();
        for part in parts {
            let (kind, rest) = part.split_at(1);
            text += &self.make(kind);
            text += rest;
        }
        text
    }

    fn make(&mut self, kind: &str) -> String {
        let choices: &[&str] = match kind {
            "h" => {
                &["a", "a", "a", "b", "b", "F(a, next)", "F(F(b, next), next)", "((struct header *)global)"]
            }
            "p" if self.nested && self.random.bool() => &["E(F($h, rows), y)"],
            "p" => &["F($h, data)", "F($h, data)", "F($h, data)", "p", "p", "E(F($h, rows), flag)"],
            "n" => &[
                "N($h, count)",
                "N($h, count)",
                "N($h, count)",
                "n",
                "F($h, small)",
                "(int)(F($h, size) & 1023)",
                "N($h, count) - 2",
            ],
            "x" if self.nested && self.random.bool() => {
                &["y * N($h, count) + i", "y * N($h, stride) + i", "y + i", "y"]
            }
            "x" => &[
                "i",
                "i",
                "i",
                "i",
                "i",
                "i",
                "i + 1",
                "2 * i + 1",
                "i / 2",
                "(i >> 1) * 3",
                "-(long)i",
                "(long)(N($h, count) - 1 - (int)i)",
                "(int)i * N($h, stride)",
                "(i + F($h, at)) & F($h, mask)",
                "F($h, at) + (unsigned)i",
                "(unsigned char)(i * 37)",
                "(unsigned char)E($p, i)",
                "(int)i % 5",
                "((int)i - 3) % (flag + 2)",
                "i & ~3",
                "i < 7 ? i : 7",
                "flag",
                "F($h, at)",
                "(signed char)(i + 120)",
                "(unsigned)i << flag",
            ],
            "v" => &[
                "flag",
                "i",
                "E($p, $x)",
                "E($p, $x)",
                "E($p, i) + 1u",
                "((word)E($p, $x) + E($p, $x)) & 15",
                "(word)E($p, i) * E($p, 0)",
                "F($h, small) - 1u",
                "F($h, sum)",
                "0",
                "(E($p, i) > 3 ? (word)E($p, $x) : 2)",
            ],
            "c" => &[
                "E($p, i) > 2",
                "i & 1",
                "flag",
                "F($h, at) > 2",
                "E($p, $x) == 5",
                "i > 4",
                "F($h, mask) > 3",
                "F(a, small) & 1",
            ],
            "s" => &[
                "E($p, $x) = $v;",
                "E($p, $x) = $v;",
                "E($p, $x) = $v;",
                "E($p, i) = $v;",
                "E($p, i) += (word)$v;",
                "if ($c) { $s }",
                "if ($c) { $s } else { $s }",
                "{ unsigned at = F(a, at)++; E($p, at) = $v; }",
                "{ unsigned at = F(a, at); F(a, at) = (at + 1) & F(a, mask); E($p, at) = $v; }",
                "{ unsigned at = F(b, at)++; E($p, at & F($h, mask)) = $v; }",
                "{ T *to = F(a, cursor); E(to, 0) = $v; F(a, cursor) = to + 1; }",
                "{ E(walker, 0) = $v; walker += step; }",
                "F($h, sum) += $v;",
                "E($p, flag) += (word)$v;",
                "total += $v;",
                "F($h, small) = $v;",
                "{ E(p, 2 * i) = E(F(b, data), i); E(p, 2 * i + 1) = E(F(b, data), i) + 1u; }",
                "E(F($h, rows), i & 7) = p;",
                "{ T *to = F($h, data) + 4L * i, *from = walker; walker += 4; E(to, 0) = E(from, 0) + 1u; E(to, 1) = E(from, 1) + 1u; E(to, 2) = E(from, 2) + 1u; E(to, 3) = E(from, 3) + 1u; }",
                "{ E($p, 0) = 1; __builtin_memset(&E(p, i + 0 * (word)&E(p, i + flag)), 3, flag * sizeof(T)); }",
                "if ($c) break;",
                "if ($c) continue;",
                "if (E($p, i) == 7) return total + i;",
            ],
            "l" => &[
                "for (int i = 0; i < $n; i++)",
                "for (int i = 0; i < $n; i++)",
                "for (long i = 0; i < $n; i++)",
                "for (unsigned i = 0; i < (unsigned)($n); i++)",
                "for (word i = 0; i < F($h, size); i++)",
                "for (word i = 0; i != F($h, size); i++)",
                "for (int i = 1; i <= $n; i += 2)",
                "for (unsigned i = 0; i < (unsigned)($n); i += 3)",
                "for (int i = $n; i > N($h, stride); i--)",
                "for (int i = $n; i >= 0; i -= 3)",
                "for (int i = 0; i < $n; i += step)",
                "for (unsigned char i = 0; i < F($h, small); i += 2)",
                "for (int i = 0, j = $n; i < j; i++, j--)",
                "for (int i = 0; i < $n && i < $n; i++)",
                "for (short i = 0; i < $n; i++)",
                "for (int i = 0; (word)F(b, cursor) < (word)F(b, end); i++, F(b, cursor)++)",
                "for (int i = 0; F(b, at) < F(b, size); i++, F(b, at)++)",
                "_Pragma(\"clang loop unroll(full)\") for (int i = 0; i < 12; i++)",
            ],
            "o" => &[
                "for (int y = 0; y < flag + 1; y++)",
                "for (int y = 0; y < N($h, stride); y++)",
                "_Pragma(\"clang loop unroll(full)\") for (int y = 0; y < 2; y++)",
            ],
            other => unreachable!("{other}"),
        };
        self.expand(choices)
    }

    fn kernel(&mut self, number: usize) -> String {
        self.nested = self.random.u8(..3) == 0;
        let inner = [
            "$l { STEP $s }",
            "$l { STEP $s }",
            "$l { STEP $s $s }",
            "$l { STEP $s $s $s }",
            "$l { STEP $s } $l { STEP $s }",
        ];
        let mut body = self.expand(&inner);
        if self.nested {
            body = format!(
                "{} {{ STEP {body} {} }}",
                self.make("o"),
                self.expand(&["", "", "F($h, sum) += y;"])
            );
        }
        format!(
            "KIND word NAME(kernel{number})(void *first, void *second, void *buffer, int n, int flag) {{
  struct header *a = first, *b = second; T *p = buffer, *walker = p; word total = 0; int step = N(a, stride);
  {body}
  return total;
}}\n"
        )
    }
}

pub fn program(seed: u64) -> Program {
    let mut writer = Writer { random: Rng::with_seed(seed), nested: false };
    let element = writer.pick(&[
        "unsigned char",
        "unsigned char",
        "unsigned char",
        "unsigned short",
        "unsigned",
        "word",
    ]);
    let kernels: String = (0..KERNELS).map(|number| writer.kernel(number)).collect();
    let calls: String = (0..KERNELS)
        .map(|number| {
            format!(
                "try_layouts(kernel{number}, kernel{number}_checked, sizeof(T), {});\n",
                seed * 10 + number as u64
            )
        })
        .collect();
    // Only bytes may lie on top of other types, and stored pointers can land on anything.
    let strict = element == "unsigned char"
        && !kernels.contains("i & 7) = p")
        && !kernels.contains("rows")
        && writer.random.bool();
    let flags = [
        writer.pick(&["-O2", "-O2", "-O3", "-O1"]),
        writer.pick(&["", "-fwrapv"]),
        if strict { "" } else { "-fno-strict-aliasing" },
        "-w",
    ];
    let source = format!(
        "#include \"harness.h\"\ntypedef {element} T;\nHEADER(T);\n{PLAIN}{kernels}{CHECKED}{kernels}int main(void) {{\n{calls}}}\n"
    );
    Program { source, flags: flags.join(" ") }
}
