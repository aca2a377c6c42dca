"""Rebuilds the shipped model and its reference set. It resumes where it was stopped.

Pillow, the corpus, the cases and the control programs are what the benchmarks measure, so none is trained on.
"""

import argparse
import random
import shutil
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import called_programs
import programs
import sources
from common import HERE, WORK, fresh, paa, run, say
from left_out_packages import LEFT_OUT
from packages import Package, build_and_test
from training_packages import TAUGHT, UNOPTIMISED

FOLDER = WORK / "training"
MODEL = HERE.parent / "src/model/shipped.model"
CONSTANTS = HERE / "constants.model"
GENERATED_PROGRAMS, CALLED_PROGRAMS = 100, 40


def profile_package(package: Package, flags: str, setting: str, store: Path) -> None:
    env = {**paa(store), setting: "1", "CFLAGS": flags, "CXXFLAGS": flags}
    build_and_test(package, store.with_name(f"build-{store.name}"), env)
    shutil.rmtree(store.with_name(f"build-{store.name}"))


def profile_generated(store: Path) -> None:
    folder = fresh(FOLDER / "build")
    for seed in range(GENERATED_PROGRAMS + CALLED_PROGRAMS):
        chance = random.Random(seed)
        flags = [chance.choice(["-O2"] * 5 + ["-O3"] * 4 + ["-O0"])]
        flags += [flag for flag in ["-fwrapv", "-fno-strict-aliasing"] if chance.random() < 0.35]
        (folder / "program.c").write_text(
            (programs if seed < GENERATED_PROGRAMS else called_programs).program(seed)
        )
        run(["paa-cc", "--paa-survey=1", "-w", *flags, "program.c", "-o", "program"], paa(store), folder)
        run([folder / "program"], paa(store))


def store_of(name: str, fill: Callable[[Path], None]) -> Path:
    store = FOLDER / name
    if not (store / "done").exists():
        say(f"profiling {name}")
        fill(fresh(store))
        (store / "done").touch()
    return store


def flags_of(package: Package) -> str:
    """Many projects turn off strict aliasing, which gives guards far more to test."""
    return "-O2 -fno-strict-aliasing" if zlib.crc32(package.name.encode()) % 3 else "-O2"


def stores_of(packages: list[Package]) -> list[Path]:
    builds = [(package.name, package, flags_of(package)) for package in packages]
    builds += [(f"{own.name}-O0", own, "-O0") for own in packages if own.name in UNOPTIMISED]
    return profiled(builds, "PAA_SURVEY")


def profiled(builds: list[tuple[str, Package, str]], setting: str) -> list[Path]:
    sources.apt_options()
    with ThreadPoolExecutor(2) as pool:
        started = [
            pool.submit(store_of, name, partial(profile_package, own, flags, setting))
            for name, own, flags in builds
        ]
    return [store.result() for store in started]


def train_sites(grid: Path, dry_run: bool) -> None:
    command: list[str | Path] = ["paa-train", "ship", "--grid", grid]
    command += ["--generated", store_of("generated", profile_generated), "--projects", *stores_of(TAUGHT)]
    if not dry_run:
        command += ["--left-out", *stores_of(LEFT_OUT), "--constants", CONSTANTS]
        command += ["--model", MODEL]
        command += ["--reference", HERE.parent / "src/bin/paa-train/reference.examples"]
    say("training")
    print(run(command))


def train_branches(dry_run: bool) -> None:
    """Counting branches changes the code that the other questions are asked of, so these are further builds.

    Branches are plentiful, so the packages that need no configuring are enough.
    """
    packages = [own for own in TAUGHT if "configure" not in own.build and "cmake" not in own.build]
    stores = profiled([(f"{own.name}-branches", own, flags_of(own)) for own in packages], "PAA_PGO")
    command: list[str | Path] = ["paa-train", "ship-branches", "--projects", *stores]
    print(run(command if dry_run else [*command, "--model", MODEL]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--grid", type=Path, default=HERE.parent / "configs/shipped.yaml", help="the settings to try"
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="only try the settings, and score no left-out project"
    )
    parser.add_argument("--branches", action="store_true", help="train only the answers on branches")
    options = parser.parse_args()
    if not options.branches:
        train_sites(options.grid, options.dry_run)
    train_branches(options.dry_run)


if __name__ == "__main__":
    main()
