"""Whether a profile ever makes a loop slower on the very input that was profiled.

Each seed makes a program of several functions. A function is a loop that a guard could serve, with a workload
of its own: runs of some mix of lengths, of which some overlap, work in place, or return before the loop.
"""

import random
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from common import CLANG, WORK, Environment, fresh, geometric_mean, paa, run, table

FUNCTIONS = 12
ITERATIONS = 150_000
TOLERATED = 1.02

PRELUDE = """
#include <stdio.h>
#include <string.h>
#define KEEP __attribute__((noinline))
#define JOB(T) { int wanted, n; unsigned at, mask; T *to, *from, *other, *cursor, *end, k; long total; \\
                 const char *flags; void (*hook)(void); }
static _Alignas(64) char memory[4][1 << 19], flags[1 << 16];
KEEP void mark(void) { __asm__ volatile("" ::: "memory"); }
"""
# `j` is the job, and the other arguments repeat its fields. `@` stands for the function's number.
LOOPS = [
    "for (int i = 0; i < j->n; i++) j->to[i] = $value;",
    "for (int i = 0; i < n; i++) j->to[i] = $value;",
    "for (int i = 0; i < n; i++) to[i] = from[i] + other[i];",
    "for (int i = 0; i < j->n; i++) { j->to[i] = $value; j->other[i] = $value; }",
    "for (int i = 0; i < j->n; i++) { j->to[2 * i] = $value; j->to[2 * i + 1] = j->k; }",
    "for (int i = 0; i < n; i++) *j->cursor++ = $value;",
    "for (int i = 0; i < n; i++) j->to[j->at++ & j->mask] = $value;",
    "for (int i = 0; i < n; i++) { j->total += from[i]; to[i] = $value; }",
    "for (int i = 0; i < n; i++) { if (j->cursor == j->end) flush@(j); *j->cursor++ = $value; }",
    "for (int i = 0; i < n; i++) if (j->flags[i]) j->to[i] = $value;",
    "for (int i = 0; i < n; i++) if (!marks[i]) j->k += j->from[i];",
    "for (int i = 0; i < n; i++) if (marks[i]) { if (j->cursor == j->end) flush@(j); *j->cursor++ = $value; }",
    "for (int i = 0; i < j->n; i++) { if (marks[i]) break; j->to[i] = $value; }",
    "for (int i = 0; i < j->n; i++) { if (marks[i]) flush@(j); j->to[i] = $value; }",
    "for (int y = 0; y < 3; y++) for (int i = 0; i < j->n; i++) j->to[y * 7 + i] = $value;",
    "for (int i = 0; i < 16; i++) to[i] = $lane;",
]
VALUES = [
    "j->from[i] + 1",
    "from[i] * j->k",
    "j->from[i] + j->other[i]",
    "j->from[i] / j->k",
    "j->from[i] > j->k ? j->k : j->from[i]",
    "j->other[(int)from[i] & 15]",
    "i",
]
LANES = ["from[i] + other[i]", "from[i] / n", "from[i] * from[15 - i]", "from[3 * i] + 1"]
TYPES = ["unsigned char"] * 5 + ["short", "int", "int", "long", "float"]
# The length of run number `r`, and its mean.
LENGTHS = [(str(length), length) for length in [2, 5, 9, 13, 17, 24, 31, 40, 70, 300, 4000]] + [
    ("1 + r * 7 % 30", 15),
    ("1 + r * 13 % 100", 50),
    ("r % 10 == 3 ? 300 : 2", 32),
    ("r % 100 == 37 ? 4000 : 3", 43),
    ("r % 1000 == 512 ? 30000 : 2", 32),
]
# When the output is the input.
MEETINGS = ["0", "0", "0", "1", "r % 2", "r % 16 == 5", "n > 100", "n < 100"]


@dataclass
class Function:
    text: str
    description: str


def make_function(number: int, chance: random.Random) -> Function:
    loop = re.sub(r"\$value", lambda _: chance.choice(VALUES), chance.choice(LOOPS))
    loop = loop.replace("$lane", chance.choice(LANES))
    element, (length, mean) = chance.choice(TYPES), chance.choice(LENGTHS)
    in_place, flag_period = chance.choice(MEETINGS), chance.choice([1, 2, 7, 30, 500, 100_000])
    flag_test, room = chance.choice(["==", "==", "!="]), chance.choice([3, 20, 1000, 40_000])
    idle_calls, after = chance.choice([0, 0, 0, 3, 100]), chance.choice(["", "", "if (j->hook) j->hook();"])
    runs = max(min(ITERATIONS // mean, ITERATIONS // (1 + idle_calls)), 1)
    text = f"""
    typedef {element} T@;
    struct job@ JOB(T@);
    KEEP void flush@(struct job@ *j) {{ j->cursor = j->to; __asm__ volatile("" ::: "memory"); }}
    KEEP long work@(struct job@ *j, T@ *to, T@ *from, T@ *other, const char *marks, int n) {{
      if (j->wanted) {{ {loop} }}
      {after}
      return j->total;
    }}
    KEEP long drive@(void) {{
      long sum = 0;
      struct job@ j = {{.mask = 1023, .from = (T@ *)memory[1], .other = (T@ *)memory[2], .flags = flags}};
      for (int r = 0; r < {runs}; r++) {{
        int n = {length};
        j.n = n, j.k = 3, j.cursor = j.to = ({in_place}) ? j.from : (T@ *)memory[0], j.end = j.to + {room};
        for (int call = 0; call <= {idle_calls}; call++)
          j.wanted = !call, sum += work@(&j, j.to, j.from, j.other, flags, n);
      }}
      return sum;
    }}
    void prepare@(void) {{
      memset(memory, 0, sizeof memory);
      for (int i = 0; i < 1 << 15; i++) flags[i] = (i + 1) % {flag_period} {flag_test} 0;
    }}"""
    workload = f"n = {length}; in place if {in_place}; flags {flag_test} every {flag_period}; room {room}"
    return Function(
        text.replace("@", str(number)), f"{element}: {loop} {after} // {workload}; {idle_calls} idle calls"
    )


def instructions(folder: Path, program: str) -> tuple[list[int], str]:
    """Of each driver, with all that it calls."""
    out = folder / f"{program}.counts"
    printed = run(
        [
            "valgrind",
            "-q",
            "--tool=callgrind",
            "--dump-before=mark",
            f"--callgrind-out-file={out}",
            folder / program,
        ]
    )
    dumps = [Path(f"{out}.{2 * number + 2}").read_text() for number in range(FUNCTIONS)]
    return [int(re.findall(r"^totals: (\d+)", dump, re.MULTILINE)[0]) for dump in dumps], printed


def measure(seed: int) -> dict[str, list[tuple[float, str]]]:
    chance, folder = random.Random(seed), fresh(WORK / "generated-loops" / str(seed))
    functions = [make_function(number, chance) for number in range(FUNCTIONS)]
    steps = [
        f'prepare{k}(); mark(); sum = drive{k}(); mark(); printf("%ld\\n", sum);' for k in range(FUNCTIONS)
    ]
    texts = [PRELUDE, *(own.text for own in functions), "int main(void) { long sum;", *steps, "}"]
    (folder / "loops.c").write_text("\n".join(texts))
    flags = [
        chance.choice(["-O2", "-O2", "-O3"]),
        chance.choice(["-fstrict-aliasing", "-fno-strict-aliasing"]),
    ]

    def build(compiler: str, program: str, env: Environment) -> None:
        run([compiler, *flags, "loops.c", "-o", program], env, folder)

    build(CLANG, "clang", {})
    plain, expected = instructions(folder, "clang")
    ratios = {}
    for name, settings in [("use", {}), ("PAA_PGO", {"PAA_PGO": "1"})]:
        store = folder / f"store-{name}"
        build("paa-cc", "first", {**paa(store), **settings})
        run([folder / "first"], paa(store))
        build("paa-cc", name, {**paa(store, "use"), **settings})
        ours, printed = instructions(folder, name)
        if printed != expected:
            raise SystemExit(f"{folder / name} printed another result than clang's build")
        places = [f"{seed}/work{k} {' '.join(flags)} {own.description}" for k, own in enumerate(functions)]
        ratios[name] = [(a / b, place) for a, b, place in zip(ours, plain, places, strict=True)]
    return ratios


def benchmark(seeds: range, jobs: int) -> None:
    with ThreadPoolExecutor(jobs) as pool:
        programs = list(pool.map(measure, seeds))
    rows = []
    for name in programs[0]:
        loops = sorted((loop for program in programs for loop in program[name]), reverse=True)
        ratios, losers = [ratio for ratio, _ in loops], [loop for loop in loops if loop[0] > TOLERATED]
        gains = sum(ratio < 1 / TOLERATED for ratio in ratios)
        rows.append([name, len(loops), len(losers), gains, ratios[0], geometric_mean(ratios)])
        for ratio, place in losers:
            print(f"{name} {ratio:.3f} {place}")
    header = ["Build", "Loops", "Lose over 2%", "Gain over 2%", "Worst", "Geometric mean"]
    table("Generated loops: instructions over clang's, on the profiled input", header, rows)
