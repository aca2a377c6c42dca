"""Long-tuned programs, where there is nothing to gain and the job is to cost nothing."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

import sources
from common import (
    CLANG,
    HERE,
    WORK,
    Cost,
    Environment,
    code_bytes,
    count_instructions,
    fresh,
    measure,
    paa,
    race,
    run,
    say,
    table,
    train,
)


@dataclass
class Control:
    name: str
    crate: tuple[str, str]
    files: str
    flags: list[str] = field(default_factory=list)
    skipped: tuple[str, ...] = ()

    def sources(self) -> list[Path]:
        found = sorted(sources.from_crate(*self.crate).glob(self.files))
        return [file for file in found if file.stem not in self.skipped]


BZIP2_TOOLS = ("bzip2", "bzip2recover", "dlltest", "mk251", "spewG", "unzcrash")
CONTROLS = [
    Control("zlib", ("libz-sys", "1.1.22"), "src/zlib/*.c", ["-DHAVE_UNISTD_H"]),
    Control("bzip2", ("bzip2-sys", "0.1.13"), "bzip2-*/*.c", skipped=BZIP2_TOOLS),
    Control("lz4", ("lz4-sys", "1.11.1"), "liblz4/lib/*.c"),
    Control("lua", ("lua-src", "547.0.0"), "lua-5.4*/*.c", ["-DLUA_USE_POSIX"]),
    Control("sqlite", ("libsqlite3-sys", "0.30.1"), "sqlite3/sqlite3.c"),
]

BRANCH_BUILDS = ["PGO", "PAA_PGO", "PGO-first", "PAA_PGO-first"]


@dataclass
class Build:
    compiler: str
    env: Environment
    flags: list[str] = field(default_factory=list)
    costs: dict[Path, list[Cost]] = field(default_factory=dict)

    def seconds(self) -> float:
        return sum(min(cost.seconds for cost in costs) for costs in self.costs.values())

    def peak_kb(self) -> int:
        return max(cost.peak_kb for costs in self.costs.values() for cost in costs)


def compile_in_turn(control: Control, builds: dict[str, Build], rounds: int) -> None:
    """Each file is compiled by every build in turn, so that they meet the same noise."""
    files, top = control.sources(), WORK / "controls" / control.name
    for name in builds:
        fresh(top / name)
    for file in files * rounds:
        for name, build in builds.items():
            command = [build.compiler, "-O2", "-w", *build.flags, *control.flags, "-c", str(file)]
            build.costs.setdefault(file, []).append(measure(command, build.env, top / name))
    for name, build in builds.items():
        driver = HERE / f"controls/{control.name}.c"
        run(
            [
                CLANG,
                "-O2",
                *build.flags,
                f"-I{files[0].parent}",
                driver,
                *(top / name).glob("*.o"),
                "-lm",
                "-o",
                top / name / "program",
            ]
        )


def row(control: Control, rounds: int, compile_rounds: int) -> list[object]:
    say(f"building {control.name}")
    top = WORK / "controls" / control.name
    store, empty = fresh(top / "store"), paa(top / "no-store", "use")

    def program(name: str) -> list[Path]:
        return [top / name / "program", HERE / "controls/workload.lua"]

    untimed = {
        "profiled": Build("paa-cc", paa(store)),
        "unprofiled": Build("paa-cc", empty),
        "always": Build("paa-cc", {**empty, "PAA_POLICY": "always"}),
    }
    compile_in_turn(control, untimed, 1)
    run(program("profiled"))
    train(store)
    timed = {
        "clang": Build(CLANG, {}),
        "auto": Build("paa-cc", paa(store)),
        "use": Build("paa-cc", paa(store, "use")),
        "unmeasured": Build("paa-cc", paa(fresh(top / "other-store"))),
    }
    compile_in_turn(control, timed, compile_rounds)

    times = race({name: (program(name), {}) for name in [*timed, "always"]}, rounds)
    executed = {name: count_instructions(program(name))[0] for name in ["clang", "use", "unprofiled"]}
    size = {name: code_bytes((top / name).glob("*.o")) for name in executed}
    return [
        control.name,
        *(
            f"{measured[name] / measured['clang']:.3f}"
            for measured in [executed, size]
            for name in ["use", "unprofiled"]
        ),
        *(timed[name].seconds() / timed["clang"].seconds() for name in ["use", "auto", "unmeasured"]),
        max(build.peak_kb() for build in timed.values()) / timed["clang"].peak_kb(),
        *(times[name].best / times["use"].best for name in ["auto", "unmeasured"]),
        f"{max(own.spread for own in times.values()):.0%}",
    ]


def benchmark(rounds: int, compile_rounds: int, names: list[str]) -> None:
    header = [
        "Program",
        "Instructions",
        "… no profile",
        "Code size",
        "… no profile",
        "Compile `use`",
        "Compile `auto`",
        "… no profile",
    ]
    header += ["Peak memory", "Run `auto` / `use`", "… no profile", "Spread"]
    rows = [
        row(control, rounds, compile_rounds) for control in CONTROLS if not names or control.name in names
    ]
    table("Controls: ratios to plain clang at -O2", header, rows)
    print("\nEvery build passed its self-checks and printed the same, under `always` too.")


def branch_counts_row(control: Control) -> list[object]:
    say(f"building {control.name} with branch counts")
    top = WORK / "controls" / control.name
    store, profiles = fresh(top / "pgo-store"), fresh(top / "pgo-profiles")

    def program(name: str) -> list[Path]:
        return [top / name / "program", HERE / "controls/workload.lua"]

    counting = {
        "PGO-first": Build(CLANG, {}, flags=[f"-fprofile-generate={profiles}"]),
        "PAA_PGO-first": Build("paa-cc", {**paa(store), "PAA_PGO": "1"}),
    }
    compile_in_turn(control, counting, 1)
    executed = {name: count_instructions(program(name)) for name in counting}
    run(["llvm-profdata-22", "merge", "-o", profiles / "merged", *profiles.glob("*.profraw")])
    guided = {
        "clang": Build(CLANG, {}),
        "PGO": Build(CLANG, {}, flags=[f"-fprofile-use={profiles / 'merged'}"]),
        "PAA_PGO": Build("paa-cc", {**paa(store, "use"), "PAA_PGO": "1"}),
    }
    compile_in_turn(control, guided, 1)
    executed |= {name: count_instructions(program(name)) for name in guided}
    if len({printed for _, printed in executed.values()}) > 1:
        sys.exit(f"the builds of {control.name} printed different results")
    return [control.name, *(f"{executed[name][0] / executed['clang'][0]:.3f}" for name in BRANCH_BUILDS)]


def branch_counts(names: list[str]) -> None:
    rows = [branch_counts_row(control) for control in CONTROLS if not names or control.name in names]
    table("Controls with branch counts: instructions over clang's", ["Program", *BRANCH_BUILDS], rows)
