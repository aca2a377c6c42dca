"""Pillow from its unedited source package, built by pip."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import sources
from common import (
    CLANG,
    HERE,
    WORK,
    Environment,
    Times,
    code_bytes,
    environment,
    fresh,
    geometric_mean,
    paa,
    run,
    say,
    table,
    train,
)

FOLDER = WORK / "pillow"
VERSION, TUNED_VERSION = "12.2.0", "12.3.0"
PROFILING, TIMING = ["200", "2"], ["1024", "7"]

Timings = dict[str, Times]


def site_of(name: str) -> Path:
    return FOLDER / re.sub(r"\W+", "-", name) / "site"


def build(name: str, compiler: str, env: Environment, version: str = VERSION) -> Path:
    """Builds in a folder of its own, and returns where it is installed."""
    say(f"building Pillow: {name}")
    site = site_of(name)
    source = sources.from_pypi("pillow", version, site.parent)
    options = ["--no-build-isolation", "--no-deps", "--no-cache-dir", "--target", str(site)]
    run([sources.python(), "-m", "pip", "install", *options, source], {"CC": compiler, **env})
    return site


def operate(site: Path, arguments: list[str], env: Environment) -> dict[str, tuple[float, str]]:
    printed = run([sources.python(), HERE / "pillow_ops.py", *arguments], {"PYTHONPATH": str(site), **env})
    return {operation: (seconds, digest) for operation, (seconds, digest) in json.loads(printed).items()}


def race(sites: dict[str, Path], rounds: int) -> dict[str, Timings]:
    """Every build of the same version must give the digests of the first."""
    timings: dict[str, Timings] = {name: {} for name in sites}
    digests: dict[str, str] = {}
    for _ in range(rounds):
        for name, site in sites.items():
            for operation, (seconds, digest) in operate(site, TIMING, paa(FOLDER / "timing-store")).items():
                if name != TUNED_VERSION and digests.setdefault(operation, digest) != digest:
                    sys.exit(f"{name} gave another result for {operation}")
                timings[name].setdefault(operation, Times([])).runs.append(seconds)
    return timings


def peers() -> dict[str, Path]:
    def with_flags(name: str, flags: str) -> Path:
        # In the compiler's name, since CFLAGS would replace Python's own -O3 -fwrapv.
        return build(name, f"{CLANG} {flags}", {})

    profiles = fresh(FOLDER / "pgo-profiles")
    operate(with_flags("PGO training", f"-fprofile-generate={profiles}"), PROFILING, {})
    run(["llvm-profdata-22", "merge", "-o", profiles / "merged", *profiles.glob("*.profraw")])
    return {
        TUNED_VERSION: build(TUNED_VERSION, CLANG, {}, TUNED_VERSION),
        "GCC": build("GCC", "gcc", {}),
        "PGO": with_flags("PGO", f"-fprofile-use={profiles / 'merged'}"),
        "Polly": with_flags("Polly", "-mllvm -polly"),
    }


def with_branch_counts() -> Path:
    store = fresh(FOLDER / "pgo-store")
    operate(build("PAA_PGO first", "paa-cc", {**paa(store), "PAA_PGO": "1"}), PROFILING, paa(store))
    train(store)
    return build("PAA_PGO", "paa-cc", {**paa(store, "use"), "PAA_PGO": "1"})


def benchmark(rounds: int, with_peers: bool) -> None:
    store = fresh(FOLDER / "store")
    sites = {"clang": build("clang", CLANG, {}), "first build": build("first build", "paa-cc", paa(store))}
    # The timed runs record too, but not in the store that the other builds learn from.
    shutil.copytree(store, fresh(FOLDER / "timing-store"), dirs_exist_ok=True)
    operate(sites["first build"], PROFILING, paa(store))
    train(store)
    sites |= {mode: build(mode, "paa-cc", paa(store, mode)) for mode in ["auto", "use"]}
    sites["PAA_PGO"] = with_branch_counts()
    sites |= peers() if with_peers else {}

    timings = race(sites, rounds)
    plain = timings.pop("clang")
    gains = {name: {op: plain[op].best / own[op].best for op in plain} for name, own in timings.items()}
    sizes = {name: code_bytes(site.glob("PIL/_imaging.*.so")) for name, site in sites.items()}
    rows: list[list[object]] = [[op, *(gain[op] for gain in gains.values())] for op in plain]
    rows.append(["**geometric mean**", *(geometric_mean(gain.values()) for gain in gains.values())])
    rows.append(
        [
            "spread",
            *(f"{geometric_mean(1 + t.spread for t in own.values()) - 1:.0%}" for own in timings.values()),
        ]
    )
    rows.append(["code size", *(sizes[name] / sizes["clang"] for name in gains)])
    table(f"Pillow {VERSION}: speed-up over plain clang", ["Operation", *gains], rows)
    overheads = [gains["use"][op] / gains["auto"][op] for op in plain]
    print(
        f"\nEvery digest is equal. `auto` over `use`: {geometric_mean(overheads):.2f}, at worst {max(overheads):.2f}."
    )


def run_tests(site: Path, files: list[str], emulator: list[str]) -> list[str]:
    """The outcome of each of Pillow's own tests."""
    options = ["-q", "-rA", "--tb=no", "--show-capture=no", "--color=no"]
    printed = subprocess.run(
        [*emulator, sources.python(), "-m", "pytest", *options, *files],
        cwd=site.parent / f"pillow-{VERSION}",
        env=environment({"PYTHONPATH": str(site)}),
        capture_output=True,
        text=True,
    ).stdout
    outcomes = sorted(re.findall(r"^(?:PASSED|FAILED|ERROR|XFAIL) Tests/[\w./:]+", printed, re.MULTILINE))
    if not outcomes:
        sys.exit(f"Pillow's tests did not finish in {site.parent}:\n{printed[-2000:]}")
    print(f"{site.parent.name}: {printed.splitlines()[-1]}")
    return outcomes


def test_suite() -> None:
    """Pillow's own tests, under clang and with every possible guard."""
    outcomes = []
    for name, compiler in [("tests clang", CLANG), ("tests always", "paa-cc")]:
        site = build(name, compiler, paa(FOLDER / "no-store", "use", "always"))
        outcomes.append(run_tests(site, ["Tests"], []))
    if outcomes[0] != outcomes[1]:
        sys.exit("Pillow's tests gave other results")
