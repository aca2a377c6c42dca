"""Compares releases of several programs, in steps that can be run apart. Only `time` needs an idle machine.

Each step keeps its results and does only what is missing. `show` prints what has been kept, and no other step
prints a figure. To time a program again, delete the `times-*.json` in its folder.
"""

import json
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from common import Times, code_bytes, race, say, table
from corpus import Result, count, paa_version, ratio_table, remembered
from corpus_builds import MEASURING, Project, fingerprint
from corpus_programs import CORPUS, Program
from corpus_releases import RELEASES, Releases

STEPS = ["build", "count", "time", "show"]

Kind = TypeVar("Kind", bound=Program)
# By program, and then by build.
Timings = dict[str, dict[str, Times]]


@dataclass(frozen=True)
class Choices:
    programs: list[str]
    builds: list[str]
    steps: list[str]
    keep_profiles: bool
    compile_time: bool
    rounds: int
    jobs: int

    def among(self, programs: Iterable[Kind]) -> list[Kind]:
        chosen = [program for program in programs if not self.programs or program.name in self.programs]
        if not chosen:
            sys.exit(f"this part has no program {self.programs[0]}")
        return chosen

    def builds_or(self, usual: list[str]) -> list[str]:
        return [name for name in RELEASES if name in (self.builds or usual)]

    def times_file(self, folder: Path, builds: Iterable[Path]) -> Path:
        """Times are compared only within one run, so each set of builds has its own."""
        return folder / f"times-{fingerprint([], list(map(str, builds)), self.rounds)}.json"


def times_file(releases: Releases, choices: Choices) -> Path:
    return choices.times_file(releases.project.folder, (build.folder for build in releases.builds.values()))


def build_and_count(releases: Releases, choices: Choices) -> None:
    releases.build(choices.compile_time and "build" in choices.steps)
    if "count" in choices.steps:
        result = Result(releases.project)
        for title, build in releases.titled().items():
            count(result, title, build)


def take_times(releases: Releases, choices: Choices) -> None:
    project = releases.project

    def run_in_turn() -> dict[str, list[float]]:
        say(f"{project.program.name}: timing")
        commands = {title: project.invocation(build, MEASURING) for title, build in releases.titled().items()}
        return {title: times.runs for title, times in race(commands, choices.rounds).items()}

    remembered(times_file(releases, choices), run_in_turn)


def all_exist(files: Iterable[Path], step: str) -> bool:
    if missing := [file for file in files if not file.exists()]:
        say(f"A table is left out, since the step `{step}` has not yet written {missing[0]}")
    return not missing


def show_builds(subject: str, programs: dict[str, Releases]) -> None:
    if not all(releases.is_built(name) for releases in programs.values() for name in releases.builds):
        sys.exit("there is nothing to show until the step `build` has finished")
    sizes: dict[str, dict[str, float]] = {}
    compile_seconds: dict[str, dict[str, float]] = {}
    for program, releases in programs.items():
        binaries = releases.project.binaries
        sizes[program] = {title: code_bytes(binaries(build)) for title, build in releases.titled().items()}
        timed = {
            RELEASES[name].title: own for name in releases.builds if (own := releases.compile_seconds(name))
        }
        if timed:
            # Each ratio is to the clang that compiled in turn with that build.
            plain = next(iter(timed.values()))["clang"]
            compile_seconds[program] = {
                title: plain * own["own"] / own["clang"] for title, own in timed.items()
            }
            compile_seconds[program]["clang"] = plain
    ratio_table(f"{subject}: code size", "kB", 1e3, sizes)
    timed_builds = {tuple(compile_seconds.get(program, {})) for program in programs}
    if compile_seconds and len(timed_builds) == 1:
        ratio_table(f"{subject}: CPU time of compiling", "s", 1, compile_seconds)


def show_counts(subject: str, programs: dict[str, Releases]) -> None:
    builds = [build for releases in programs.values() for build in releases.builds.values()]
    if not all_exist((build.folder.with_suffix(".json") for build in builds), "count"):
        return
    executed: dict[str, dict[str, float]] = {}
    for program, releases in programs.items():
        result = Result(releases.project)
        for title, build in releases.titled().items():
            count(result, title, build)
        executed[program] = {title: own["instructions"] for title, own in result.counts.items()}
    ratio_table(f"{subject}: instructions", "millions", 1e6, executed)
    print("\nEvery build printed the same digest as clang's.")


def show_times(subject: str, programs: dict[str, Releases], choices: Choices) -> Timings:
    files = {program: times_file(releases, choices) for program, releases in programs.items()}
    if not all_exist(files.values(), "time"):
        return {}
    timings: Timings = {}
    for program, file in files.items():
        timings[program] = {title: Times(runs) for title, runs in json.loads(file.read_text()).items()}
    best = {program: {title: times.best for title, times in own.items()} for program, own in timings.items()}
    ratio_table(f"{subject}: time", "ms", 1e-3, best)
    rows = [[program, *(f"{times.spread:.1%}" for times in own.values())] for program, own in timings.items()]
    table(f"{subject}: spread in {choices.rounds} rounds", ["Program", *next(iter(timings.values()))], rows)
    return timings


def compare(subject: str, projects: list[Project], usual_builds: list[str], choices: Choices) -> Timings:
    """Returns the times, if it showed them."""
    names = list(dict.fromkeys(["clang", *choices.builds_or(usual_builds)]))
    version = paa_version(with_training=False)
    programs = {
        project.program.name: Releases(project, names, version, choices.keep_profiles) for project in projects
    }
    if set(choices.steps) != {"show"}:
        with ThreadPoolExecutor(choices.jobs) as pool:
            list(pool.map(lambda releases: build_and_count(releases, choices), programs.values()))
    if "time" in choices.steps:
        for releases in programs.values():
            take_times(releases, choices)
    if "show" not in choices.steps:
        return {}
    show_builds(subject, programs)
    show_counts(subject, programs)
    return show_times(subject, programs, choices)


def corpus_dispatch(choices: Choices) -> None:
    projects = [Project(program) for program in choices.among(CORPUS)]
    compare("Corpus", projects, ["use", "use-no-dispatch"], choices)
