"""Twenty programs that were not picked for their gains, profiled on one input and measured on another.

Results are kept in each program's folder, so a run resumes where it was stopped:

    clang/, PGO/, PGO-LTO/ builds by clang, each with its `.json`; `lines/` gives `true-heat.json`
    paa-HASH/              one for each version of paa-cc; `paa` links to the latest that was measured
      store/               the profile of the first build, which the measured runs leave as it is
      first/, use/, auto/  its builds, each with its `.json`, and `report.json`
      pgo/                 the same with `PAA_PGO=1`, and `lto/` and `paa-lto/` from the same profile
"""

import json
import os
import shutil
import statistics
import sys
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypedDict, TypeVar, cast

import true_heat
from common import (
    HERE,
    Environment,
    code_bytes,
    count_instructions,
    fresh,
    geometric_mean,
    paa,
    race,
    run,
    say,
    table,
    train,
)
from corpus_builds import FOLDER, MEASURING, PAA_CCS, PROFILING, Build, Project, fingerprint
from corpus_programs import CORPUS
from true_heat import Shares, Truth

# What `--skip` takes. `first` is the count of each first build, and `guards` the builds without `PAA_PGO`.
# `unprofiled` is the builds in `use` with no profile: by the shipped model, by constants and by `always`.
# `pgo-lto` and `paa-pgo-lto` add `-flto` to the build's own flags, and `paa-lto` sets `PAA_LTO=1` instead.
OPTIONAL = [
    "time",
    "compile-time",
    "pgo",
    "heat",
    "first",
    "training",
    "always",
    "unprofiled",
    "guards",
    "paa-pgo",
    "pgo-lto",
    "paa-pgo-lto",
    "paa-lto",
]
# Ratios between two builds that are shown beside those to clang's.
COMPARED = [
    ("auto", "use"),
    ("PAA_PGO", "PGO"),
    ("PAA_PGO first", "PGO first"),
    ("PAA_PGO, LTO", "PGO, LTO"),
    ("PAA_PGO, PAA_LTO", "PGO, LTO"),
    ("use", "use, no dispatch"),
    ("PAA_PGO", "PAA_PGO, no dispatch"),
]
LTO = ["-flto", "-fuse-ld=lld"]

# `scripts/train-model` writes it: each answer is the rate in training.
CONSTANT_MODEL = HERE / "constants.model"

Value = TypeVar("Value")


class Counts(TypedDict):
    instructions: int
    digest: str
    code_bytes: int


@dataclass
class Result:
    project: Project
    builds: dict[str, Build] = field(default_factory=dict)
    counts: dict[str, Counts] = field(default_factory=dict)
    guards: dict[str, int] = field(default_factory=dict)
    compile_seconds: dict[str, float] = field(default_factory=dict)
    truth: Truth = field(default_factory=lambda: Truth(shares={}, ends={}))
    reported_shares: Shares = field(default_factory=dict)


def remembered(file: Path, compute: Callable[[], Value]) -> Value:
    if not file.exists():
        unfinished = file.with_suffix(".unfinished")
        unfinished.write_text(json.dumps(compute(), indent=1))
        unfinished.rename(file)
    return cast(Value, json.loads(file.read_text()))


def paa_version(with_training: bool) -> str:
    found = [shutil.which(name) for name in ["paa", *PAA_CCS, *["paa-train"] * with_training]]
    programs = [Path(path).resolve() for path in found if path]
    return fingerprint([*programs, *programs[0].parent.glob("paa-pass")])


def copy_store(store: Path, copy: Path) -> None:
    shutil.rmtree(copy, ignore_errors=True)
    run(["cp", "-a", "--sparse=always", store, copy])


def measured_run(project: Project, build: Build) -> tuple[list[str], Environment]:
    """Starts from the saved store, so that earlier runs do not affect this one."""
    command, env = project.invocation(build, MEASURING)
    if build.saved_store.exists():
        copy_store(build.saved_store, build.scratch_store)
        env = {**env, **paa(build.scratch_store)}
    return command, env


def count(result: Result, name: str, build: Build, make: Callable[[], object] = lambda: None) -> None:
    project = result.project

    def make_and_count() -> Counts:
        say(f"{project.program.name}: {name}")
        make()
        instructions, digest = count_instructions(*measured_run(project, build))
        return Counts(
            instructions=instructions, digest=digest, code_bytes=code_bytes(project.binaries(build))
        )

    result.builds[name] = build
    result.counts[name] = remembered(build.folder.with_suffix(".json"), make_and_count)
    if result.counts[name]["digest"] != result.counts["clang"]["digest"]:
        sys.exit(f"{build.folder} printed another result than clang's build")


class ClangsPgo:
    """One profile serves the builds with and without LTO, since counters are placed before it."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.merged = project.folder / "PGO-profiles/merged"
        self.training = Build(
            project.folder / "PGO-training", flags=[f"-fprofile-generate={self.merged.parent}"]
        )

    def release(self, folder: str, flags: list[str]) -> Build:
        return Build(self.project.folder / folder, flags=[f"-fprofile-use={self.merged}", *flags])

    def build(self, release: Build) -> None:
        if not self.merged.exists():
            profiles = fresh(self.merged.parent)
            self.project.build(self.training)
            run(*self.project.invocation(self.training, PROFILING))
            run(["llvm-profdata-22", "merge", "-o", self.merged, *profiles.glob("*.profraw")])
        self.project.build(release)


def measure_clangs_pgo(result: Result, skipped: set[str]) -> None:
    pgo = ClangsPgo(result.project)
    for part, name, flags in [("pgo", "PGO", []), ("pgo-lto", "PGO, LTO", LTO)]:
        if part not in skipped:
            release = pgo.release(part.upper(), flags)
            count(result, name, release, partial(pgo.build, release))
    if not skipped & {"pgo", "first"}:
        count(result, "PGO first", pgo.training)


def profile(project: Project, first: Build, store: Path, with_training: bool) -> Shares:
    """Fills the store, and returns the heat that the report then gives."""
    say(f"{project.program.name}: profiling")
    fresh(store)
    project.build(first)
    copy_store(store, first.saved_store)
    command, env = project.invocation(first, PROFILING)
    run(command, {**env, **paa(store)}, project.folder)
    report = run(["paa", "report", "--json"], paa(store), project.folder)
    (store.parent / "report.json").write_text(report)
    if with_training:
        train(store)
    shares: Shares = defaultdict(float)
    for loop in json.loads(report)["loops"]:
        # A guarded nest's heat includes that of its inner loops.
        loop["heat"] -= sum(inner["heat"] for inner in loop["inner"])
        for part in [loop, *loop["inner"]]:
            if part["heat"]:
                shares[true_heat.name_of(project.folder, part["file"] or "?", part["line"])] += part["heat"]
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def measure_paa(result: Result, folder: Path, skipped: set[str]) -> None:
    project, store = result.project, folder / "store"
    folder.mkdir(exist_ok=True)
    latest = folder.with_name("paa")
    latest.unlink(missing_ok=True)
    latest.symlink_to(folder.name)

    first = Build(folder / "first", PAA_CCS, paa(store))
    result.reported_shares = remembered(
        folder / "heat.json", lambda: profile(project, first, store, "training" not in skipped)
    )
    if "first" not in skipped:
        count(result, "first build", first)

    profiled = {mode: Build(folder / mode, PAA_CCS, paa(store, mode)) for mode in ["use", "auto"]}

    def build_in_turn(builds: dict[str, Build]) -> dict[str, float]:
        say(f"{project.program.name}: compiling {', '.join(builds)}")
        (folder / "built.json").unlink(missing_ok=True)
        seconds = project.build(*builds.values())
        copy_store(store, builds["auto"].saved_store)
        return dict(zip(builds, seconds, strict=True))

    if "compile-time" not in skipped:
        with_clang = {"clang": Build(folder / "clang"), **profiled}
        result.compile_seconds = remembered(
            folder / "compile-seconds.json", lambda: build_in_turn(with_clang)
        )
    remembered(folder / "built.json", lambda: result.compile_seconds or build_in_turn(profiled))
    for mode, build in profiled.items():
        count(result, mode, build)


def measure_unprofiled(result: Result, folder: Path, skipped: set[str]) -> None:
    project = result.project
    for name, policy in [("no profile", "both"), ("constants", "both"), ("always", "always")]:
        if name in skipped:
            continue
        store = folder / f"store-{name}".replace(" ", "-")
        build = Build(folder / name.replace(" ", "-"), PAA_CCS, paa(store, "use", policy))

        def make(name: str = name, store: Path = store, build: Build = build) -> None:
            fresh(store)
            if name == "constants":
                shutil.copy(CONSTANT_MODEL, store / "model.paa")
            project.build(build)

        count(result, name, build, make)
        loops = json.loads(run(["paa", "report", "--json"], paa(store), project.folder))["loops"]
        result.guards[name] = sum(loop["speculated"] for loop in loops)


def measure_with_branch_counts(result: Result, folder: Path, skipped: set[str]) -> None:
    project, store = result.project, folder / "store"
    folder.mkdir(parents=True, exist_ok=True)
    first = Build(folder / "first", PAA_CCS, {**paa(store), "PAA_PGO": "1"})
    remembered(folder / "heat.json", lambda: profile(project, first, store, "training" not in skipped))
    settings = {**paa(store, "use"), "PAA_PGO": "1"}
    releases = {
        "paa-pgo": ("PAA_PGO", Build(folder / "use", PAA_CCS, settings)),
        "paa-pgo-lto": ("PAA_PGO, LTO", Build(folder / "lto", PAA_CCS, settings, LTO)),
        "paa-lto": ("PAA_PGO, PAA_LTO", Build(folder / "paa-lto", PAA_CCS, {**settings, "PAA_LTO": "1"})),
    }
    for part, (name, release) in releases.items():
        if part not in skipped:
            count(result, name, release, partial(project.build, release))
    if "first" not in skipped:
        count(result, "PAA_PGO first", first)


def measure(project: Project, version: str, skipped: set[str]) -> Result:
    result = Result(project)
    plain = Build(project.folder / "clang")
    count(result, "clang", plain, lambda: project.build(plain))
    measure_clangs_pgo(result, skipped)
    if "heat" not in skipped:
        result.truth = remembered(project.folder / "true-heat.json", lambda: true_heat.measure(project))
    if "guards" not in skipped:
        measure_paa(result, project.folder / f"paa-{version}", skipped)
    if "unprofiled" not in skipped:
        measure_unprofiled(result, project.folder / f"paa-{version}", skipped)
    if not skipped >= {"paa-pgo", "paa-pgo-lto", "paa-lto"}:
        measure_with_branch_counts(result, project.folder / f"paa-{version}/pgo", skipped)
    return result


def ratio_table(title: str, unit: str, scale: float, measured: dict[str, dict[str, float]]) -> None:
    """Each program's figure for clang, and the ratios of the other builds to it."""
    ratios: dict[str, dict[str, float]] = {}
    for program, own in measured.items():
        ratios[program] = {build: own[build] / own["clang"] for build in own if build != "clang"}
        ratios[program] |= {f"{a} / {b}": own[a] / own[b] for a, b in COMPARED if a in own and b in own}
    columns = {name: [own[name] for own in ratios.values()] for name in next(iter(ratios.values()))}
    rows = [
        [program, f"{own['clang'] / scale:.1f}", *(f"{ratio:.3f}" for ratio in ratios[program].values())]
        for program, own in measured.items()
    ]
    rows.append(["**geometric mean**", "", *(f"{geometric_mean(own):.3f}" for own in columns.values())])
    rows.append(["worst", "", *(f"{max(own):.3f}" for own in columns.values())])
    table(f"{title} over clang's", ["Program", f"clang, {unit}", *columns], rows)


def time_table(results: dict[str, Result], rounds: int) -> None:
    best, spreads = {}, []
    for program, result in results.items():
        say(f"{program}: timing")
        times = race({name: measured_run(result.project, own) for name, own in result.builds.items()}, rounds)
        best[program] = {name: own.best for name, own in times.items()}
        spreads += [own.spread for own in times.values()]
    ratio_table("Corpus: time", "ms", 1e-3, best)
    print(f"\nThe mean spread is {statistics.fmean(spreads):.0%}.")


def heat_table(results: dict[str, Result]) -> None:
    rows, agreed, errors = [], 0, []
    for program, result in results.items():
        truth, reported = result.truth["shares"], true_heat.aligned(result.reported_shares, result.truth)
        hottest = next(iter(reported), "none")
        rank = list(truth).index(hottest) + 1 if hottest in truth else None
        agreed += rank is not None and rank <= 3
        error, worst = max(
            (abs(reported.get(loop, 0) - truth.get(loop, 0)), loop) for loop in truth | reported
        )
        errors.append(error * 100)
        shares = f"{reported.get(worst, 0):.0%} for {truth.get(worst, 0):.0%}"
        rows.append(
            [
                program,
                os.path.basename(hottest),
                rank or "-",
                f"{errors[-1]:.1f}",
                f"{os.path.basename(worst)}, {shares}",
            ]
        )
    header = ["Program", "Report's hottest loop", "Its rank in callgrind", "Largest error, points", "… where"]
    table("Corpus: the report's heat against callgrind", header, rows)
    print(
        f"\nThe report's hottest loop is among callgrind's three hottest in {agreed} of {len(rows)} programs."
        f" The largest error of a share is {max(errors):.1f} points."
    )


def benchmark(names: list[str], skipped: set[str], rounds: int, jobs: int) -> None:
    # Unpacked one at a time, since the downloads share their settings.
    projects = [Project(program) for program in CORPUS if not names or program.name in names]
    version = paa_version("training" not in skipped)
    with ThreadPoolExecutor(jobs) as pool:
        measured = pool.map(lambda project: measure(project, version, skipped), projects)
        results = {result.project.program.name: result for result in measured}

    def each(figures: Callable[[Result], dict[str, float]]) -> dict[str, dict[str, float]]:
        return {program: figures(result) for program, result in results.items()}

    executed = each(lambda result: {name: own["instructions"] for name, own in result.counts.items()})
    ratio_table("Corpus: instructions", "millions", 1e6, executed)
    sizes = each(lambda result: {name: own["code_bytes"] for name, own in result.counts.items()})
    ratio_table("Corpus: code size", "kB", 1e3, sizes)
    if "unprofiled" not in skipped:
        guards = sum((Counter(result.guards) for result in results.values()), Counter[str]())
        table("Corpus: guards with no profile", list(guards), [list(guards.values())])
    if not skipped & {"guards", "compile-time"}:
        ratio_table("Corpus: CPU time of compiling", "s", 1, each(lambda result: result.compile_seconds))
    if not skipped & {"guards", "heat"}:
        heat_table(results)
    if "time" not in skipped:
        time_table(results, rounds)
    print("\nEvery build printed the same digest as clang's.")
    say(f"The builds are in {FOLDER}/PROGRAM, and paa-cc's in paa-{version} there.")
