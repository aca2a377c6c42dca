"""Rebuilds the shipped model and its reference set. It resumes where it was stopped.

Pillow, the corpus, the cases and the control programs are what the benchmarks measure, so none is trained on.
"""

import argparse
import random
from collections.abc import Callable
from functools import partial
from pathlib import Path

import programs
from common import HERE, WORK, fresh, paa, run, say
from packages import Package, build_and_test
from training_packages import LEFT_OUT, TAUGHT, UNOPTIMISED

FOLDER = WORK / "training"
GENERATED_PROGRAMS = 100


def profile_package(package: Package, level: str, store: Path) -> None:
    env = {**paa(store), "PAA_SURVEY": "1", "CFLAGS": level, "CXXFLAGS": level}
    build_and_test(package, FOLDER / "build", env)


def profile_generated(store: Path) -> None:
    folder = fresh(FOLDER / "build")
    for seed in range(GENERATED_PROGRAMS):
        chance = random.Random(seed)
        flags = [chance.choice(["-O2"] * 5 + ["-O3"] * 4 + ["-O0"])]
        flags += [flag for flag in ["-fwrapv", "-fno-strict-aliasing"] if chance.random() < 0.35]
        (folder / "program.c").write_text(programs.program(seed))
        run(["paa-cc", "--paa-survey=1", "-w", *flags, "program.c", "-o", "program"], paa(store), folder)
        run([folder / "program"], paa(store))


def store_of(name: str, fill: Callable[[Path], None]) -> Path:
    store = FOLDER / name
    if not (store / "done").exists():
        say(f"profiling {name}")
        fill(fresh(store))
        (store / "done").touch()
    return store


def stores_of(packages: list[Package]) -> list[Path]:
    builds = [(package, "-O2") for package in packages]
    builds += [(package, "-O0") for package in packages if package.name in UNOPTIMISED]
    return [
        store_of(package.name + level, partial(profile_package, package, level)) for package, level in builds
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", default="1")
    parser.add_argument("--dry-run", action="store_true", help="print the scores and keep the shipped files")
    options = parser.parse_args()
    command: list[str | Path] = ["paa-train", "ship", "--seed", options.seed]
    command += ["--generated", store_of("generated", profile_generated)]
    command += ["--projects", *stores_of(TAUGHT), "--left-out", *stores_of(LEFT_OUT)]
    if not options.dry_run:
        command += ["--model", HERE.parent / "src/model/shipped.model"]
        command += ["--reference", HERE.parent / "src/bin/paa-train/reference.examples"]
    say("training")
    print(run(command))


if __name__ == "__main__":
    main()
