"""Small programs with one aliasing obstacle each, and the policies on a mixed workload."""

import json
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


class Case:
    def __init__(self, source: Path) -> None:
        say(f"building {source.name}")
        self.source, self.folder = source, fresh(WORK / "cases" / source.stem)
        self.store = self.folder / "store"
        self.programs: dict[str, tuple[list[Path], Environment]] = {}
        self.build("clang", "clang", {})
        run([self.build("first", "paa", paa(self.store))])
        del self.programs["first"]
        train(self.store)

    def build(self, name: str, compiler: str, env: Environment, *flags: str) -> Path:
        program = self.folder / name
        run([COMPILERS[compiler][self.source.suffix != ".c"], "-O2", *flags, self.source, "-o", program], env)
        self.programs[name] = [program], {}
        return program

    def build_peers(self) -> None:
        profiles = self.folder / "pgo-profiles"
        run([self.build("PGO", "clang", {}, f"-fprofile-generate={profiles}")])
        run(["llvm-profdata-22", "merge", "-o", self.folder / "merged", profiles])
        self.build("PGO", "clang", {}, f"-fprofile-use={self.folder / 'merged'}")
        self.build("GCC", "gcc", {}, "-O3")
        self.build("Polly", "clang", {}, "-O3", "-mllvm", "-polly")


def benchmark(rounds: int, with_peers: bool) -> None:
    rows, overheads = [], []
    columns = ["use", *(["GCC", "PGO", "Polly"] if with_peers else [])]
    for source in [*sorted((HERE / "cases").iterdir()), HERE / "controls/threads.c"]:
        case = Case(source)
        for mode in ["use", "auto"]:
            case.build(mode, "paa", paa(case.store, mode))
        if with_peers:
            case.build_peers()
        times = race(case.programs, rounds)
        overheads.append(times["auto"].best / times["use"].best)
        rows.append(
            [
                source.name,
                *(times["clang"].best / times[name].best for name in columns),
                overheads[-1],
                f"{times['use'].spread:.0%}",
            ]
        )
    table("Cases: speed-up over plain clang at -O2", ["Program", *columns, "`auto` / `use`", "Spread"], rows)
    print(f"\n`auto` over `use`: {geometric_mean(overheads):.2f}, at worst {max(overheads):.2f}.")


def policies(rounds: int) -> None:
    case = Case(HERE / "controls/mixed.c")
    # The store has been trained on this program; an absent one gives the shipped model.
    variants = {name: paa(case.store, "use", name) for name in POLICIES}
    variants["model, shipped"] = paa(case.folder / "no-store", "use", "model")
    measured = {}
    for name, env in variants.items():
        case.build(name, "paa", env)
        measured[name] = guard_counts(case, env)
    times = race(case.programs, rounds)
    size = {name: code_bytes([case.folder / name]) for name in case.programs}
    rows = [
        [
            name,
            times["clang"].best / times[name].best,
            size[name] / size["clang"],
            *measured[name],
            f"{times[name].spread:.0%}",
        ]
        for name in variants
    ]
    table(
        "Policies on a mixed workload",
        ["Policy", "Speed-up", "Code size", "Guards", "Guard tests that fail", "Spread"],
        rows,
    )


def guard_counts(case: Case, env: Environment) -> tuple[int, str]:
    """The guards that these settings make, joined with an exact count of how each fares."""
    exact, export = paa(fresh(case.folder / "exact"), "collect"), case.folder / "feedback"
    run(["paa", "export", export], env)
    run(["paa-cc", "-O2", case.source, "-o", case.folder / "counting"], exact)
    run([case.folder / "counting"], exact)
    run(
        ["paa-cc", "-O2", "-c", case.source, "-o", "/dev/null"],
        {**env, "PAA_STORE": exact["PAA_STORE"], "PAA_FEEDBACK": str(export)},
    )
    guards = [
        loop
        for loop in json.loads(run(["paa", "report", "--json", case.source], exact))["loops"]
        if loop["speculated"]
    ]
    failed = sum(loop["entries"] * (1 - (loop["guard_pass_rate"] or 0)) for loop in guards)
    return len(guards), f"{failed:,.0f} of {sum(loop['entries'] for loop in guards):,}"
