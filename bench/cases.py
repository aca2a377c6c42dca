"""Small programs with one aliasing obstacle each, and the policies on a mixed workload."""

import json
import re
from pathlib import Path

from common import (
    CLANG,
    CLANGXX,
    HERE,
    WORK,
    Environment,
    code_bytes,
    fresh,
    geometric_mean,
    paa,
    race,
    run,
    say,
    table,
    train,
)

COMPILERS = {"clang": (CLANG, CLANGXX), "paa": ("paa-cc", "paa-c++"), "gcc": ("gcc", "g++")}
POLICIES = ["always", "profile", "model", "both"]
# Where a short loop falls in a cache line can change its time by a fifth, so each build is linked
# behind each of these paddings.
PADDINGS = [0, 16, 32, 48]


class Case:
    def __init__(self, source: Path) -> None:
        say(f"building {source.name}")
        self.source, self.folder = source, fresh(WORK / "cases" / source.stem)
        self.store = self.folder / "store"
        self.names: list[str] = []
        for padding in PADDINGS:
            (self.folder / f"{padding}.s").write_text(f".text\n.p2align 6\n.skip {padding}\n")
            run([CLANG, "-c", "-Wa,--noexecstack", f"{padding}.s"], cwd=self.folder)
        self.build("clang", "clang", {})
        run([self.build("first", "paa", paa(self.store))])
        train(self.store)

    def build(self, name: str, compiler: str, env: Environment, *flags: str, text: str = "") -> Path:
        """Returns one of the programs. With `text`, that is compiled in place of the source."""
        command = [COMPILERS[compiler][self.source.suffix != ".c"], "-O2", *flags]
        source = self.folder / self.source.name if text else self.source
        if text:
            source.write_text(text)
        run([*command, "-c", source, "-o", f"{name}.o"], env, self.folder)
        for padding in PADDINGS:
            run([*command, f"{padding}.o", f"{name}.o", "-o", f"{name}+{padding}"], env, self.folder)
        self.names += [name] * (name not in self.names)
        return self.folder / f"{name}+0"

    def build_peers(self) -> None:
        profiles = self.folder / "pgo-profiles"
        run([self.build("PGO", "clang", {}, f"-fprofile-generate={profiles}")])
        run(["llvm-profdata-22", "merge", "-o", self.folder / "merged", profiles])
        self.build("PGO", "clang", {}, f"-fprofile-use={self.folder / 'merged'}")
        self.build("GCC", "gcc", {}, "-O3")
        self.build("Polly", "clang", {}, "-O3", "-mllvm", "-polly")

    def speed_ups(self, rounds: int) -> tuple[dict[str, float], float]:
        """Each build's over clang, as a mean over the paddings, and the mean spread."""
        programs = [f"{name}+{padding}" for padding in PADDINGS for name in self.names]
        times = race({program: ([self.folder / program], {}) for program in programs}, rounds)
        best = {name: geometric_mean(times[f"{name}+{own}"].best for own in PADDINGS) for name in self.names}
        spread = geometric_mean(1 + own.spread for own in times.values()) - 1
        return {name: best["clang"] / seconds for name, seconds in best.items()}, spread


def with_restrict(source: str) -> str:
    """Promises that the measured function's pointers and references do not alias."""
    return re.sub(r"noinline\)\)[^{]*", lambda head: re.sub(r"[*&]", r"\g<0>__restrict ", head[0]), source)


def benchmark(rounds: int, with_peers: bool) -> None:
    rows = []
    overheads: dict[str, list[float]] = {"auto": [], "first": []}
    columns = ["use", "restrict", *(["GCC", "PGO", "Polly"] if with_peers else [])]
    for source in [*sorted((HERE / "cases").iterdir()), HERE / "controls/threads.c"]:
        case = Case(source)
        for mode in ["use", "auto"]:
            case.build(mode, "paa", paa(case.store, mode))
        case.build("restrict", "clang", {}, text=with_restrict(source.read_text()))
        if with_peers:
            case.build_peers()
        gains, spread = case.speed_ups(rounds)
        for name, own in overheads.items():
            own.append(gains["use"] / gains[name])
        last = (own[-1] for own in overheads.values())
        rows.append([source.name, *(gains[name] for name in columns), *last, f"{spread:.0%}"])
    header = ["Program", *columns, "`auto` / `use`", "First build / `use`", "Spread"]
    table("Cases: speed-up over plain clang at -O2", header, rows)
    for name, own in overheads.items():
        print(f"\n`{name}` over `use`: {geometric_mean(own):.2f}, at worst {max(own):.2f}.")


def policies(rounds: int) -> None:
    case = Case(HERE / "controls/mixed.c")
    # The store has been trained on this program; an absent one gives the shipped model.
    variants = {name: paa(case.store, "use", name) for name in POLICIES}
    variants["model, shipped"] = paa(case.folder / "no-store", "use", "model")
    measured = {}
    for name, env in variants.items():
        case.build(name, "paa", env)
        measured[name] = guard_counts(case, env)
    gains, spread = case.speed_ups(rounds)
    size = {name: code_bytes([case.folder / f"{name}+0"]) for name in case.names}
    rows = [[name, gains[name], size[name] / size["clang"], *measured[name]] for name in variants]
    table(
        "Policies on a mixed workload",
        ["Policy", "Speed-up", "Code size", "Guards", "Guard tests that fail"],
        rows,
    )
    print(f"\nThe spread is {spread:.0%}.")


def guard_counts(case: Case, env: Environment) -> tuple[int, str]:
    """The guards that these settings make, joined with an exact count of how each fares."""
    exact, export = paa(fresh(case.folder / "exact"), "collect"), case.folder / "feedback"
    run(["paa", "export", export], env)
    run(["paa-cc", "-O2", case.source, "-o", case.folder / "counting"], exact)
    run([case.folder / "counting"], exact)
    report: list[str | Path] = ["paa", "report", "--json", case.source]
    counted = json.loads(run(report, exact))["loops"]
    run(
        ["paa-cc", "-O2", "-c", case.source, "-o", "/dev/null"],
        {**env, "PAA_STORE": exact["PAA_STORE"], "PAA_FEEDBACK": str(export)},
    )
    places = {
        (own["function"], own["line"]) for own in json.loads(run(report, exact))["loops"] if own["speculated"]
    }
    guards = [loop for loop in counted if (loop["function"], loop["line"]) in places]
    failed = sum(loop["entries"] * (1 - (loop["guard_pass_rate"] or 0)) for loop in guards)
    return len(guards), f"{failed:,.0f} of {sum(loop['entries'] for loop in guards):,}"
