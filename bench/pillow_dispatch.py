"""What guards on the processor give Pillow, in the steps of `corpus_steps`. There is nothing to count."""

import json
import shlex
import sys
from functools import partial
from pathlib import Path

import pillow
from common import CLANG, Times, code_bytes, fresh, geometric_mean, paa, table, train
from corpus import copy_store, paa_version, remembered
from corpus_builds import clang_version, fingerprint
from corpus_releases import BUILT, PAA_PROFILES, PROFILED, RELEASES, profile_folder
from corpus_steps import Choices, all_exist

BUILDS = ["use", "use-no-dispatch", "use-v3"]
# Each with the command that runs a program on it.
PROCESSORS: dict[str, list[str]] = {"this processor": [], "qemu64": ["qemu-x86_64", "-cpu", "qemu64"]}


class Site:
    """Where one release is installed."""

    def __init__(self, name: str, keep_profiles: bool) -> None:
        self.release = RELEASES[name]
        if name == "clang":
            self.name = f"clang {fingerprint([], clang_version())}"
        elif self.release.profile in PAA_PROFILES:
            version = paa_version(with_training=False)
            self.profile = profile_folder(pillow.FOLDER, self.release.profile, version, keep_profiles)
            self.name = f"{name} {version} from {self.profile.name}"
        else:
            sys.exit(f"this part has no build {name}")
        self.folder = pillow.site_of(self.name)

    def build(self) -> None:
        remembered(
            self.folder.with_name(BUILT),
            self.build_with_paa if self.release.profile else self.build_with_clang,
        )

    def build_with_clang(self) -> None:
        pillow.build(self.name, CLANG, {})

    def build_with_paa(self) -> None:
        settings, flags = PAA_PROFILES[self.release.profile]
        # In the compiler's name, since CFLAGS would replace Python's own -O3 -fwrapv.
        compiler, store = shlex.join(["paa-cc", *flags]), self.profile / "store"

        def profile() -> None:
            first = pillow.build(f"first {self.profile.name}", compiler, {**paa(fresh(store)), **settings})
            pillow.operate(first, pillow.PROFILING, paa(store))
            train(store)

        remembered(self.profile / PROFILED, profile)
        # A compile writes to its store, and no release should learn from another.
        copy = self.profile / f"store-{self.folder.parent.name}"
        copy_store(store, copy)
        pillow.build(self.name, compiler, {**paa(copy, "use"), **settings, **self.release.env})


def show(sites: dict[str, Path], runs: dict[str, dict[str, list[float]]]) -> None:
    """The first build that is not clang's is held against each of the others."""
    timings = {title: {op: Times(seconds) for op, seconds in own.items()} for title, own in runs.items()}
    subject = next((title for title in timings if title != "clang"), "clang")
    ours, others = timings[subject], [title for title in timings if title != subject]
    gains = [{op: timings[title][op].best / ours[op].best for op in ours} for title in others]
    rows: list[list[object]] = []
    for op in ours:
        spreads = [f"{own[op].spread:.1%}" for own in timings.values()]
        rows.append([op, f"{ours[op].best * 1e3:.3f}", *(f"{gain[op]:.3f}" for gain in gains), *spreads])
    sizes = {title: code_bytes(site.glob("PIL/_imaging.*.so")) for title, site in sites.items()}
    summaries = {
        "**geometric mean**": [geometric_mean(gain.values()) for gain in gains],
        "worst": [min(gain.values()) for gain in gains],
        "code size": [sizes[subject] / sizes[title] for title in others],
    }
    rows += [
        [label, "", *(f"{ratio:.3f}" for ratio in ratios), *[""] * len(timings)]
        for label, ratios in summaries.items()
    ]
    header = [
        "Operation",
        "ms",
        *(f"over {title}" for title in others),
        *(f"spread: {title}" for title in timings),
    ]
    table(f"Pillow {pillow.VERSION}: the speed of `{subject}` over that of other builds", header, rows)
    print("\nEvery digest is equal.")


def benchmark(choices: Choices) -> None:
    chosen = [Site(name, choices.keep_profiles) for name in choices.builds_or(BUILDS)]
    if {"build", "time"} & set(choices.steps):
        for site in chosen:
            site.build()
    sites = {site.release.title: site.folder for site in chosen}
    times_file = choices.times_file(pillow.FOLDER, sites.values())

    def run_in_turn() -> dict[str, dict[str, list[float]]]:
        timings = pillow.race(sites, choices.rounds)
        return {title: {op: times.runs for op, times in own.items()} for title, own in timings.items()}

    if "time" in choices.steps:
        remembered(times_file, run_in_turn)
    if "show" in choices.steps and all_exist([times_file], "time"):
        show(sites, json.loads(times_file.read_text()))


def test_suite(choices: Choices, files: list[str]) -> None:
    """Pillow's own tests must give clang's results, on this processor and on one without SSE4."""
    sites = [
        Site(name, choices.keep_profiles) for name in dict.fromkeys(["clang", *choices.builds_or(["use"])])
    ]
    for site in sites:
        site.build()
    for processor, emulator in PROCESSORS.items():
        kept = f"tests-{fingerprint([], files, emulator)}.json"
        expected, *outcomes = (
            remembered(
                site.folder.with_name(kept),
                partial(pillow.run_tests, site.folder, files or ["Tests"], emulator),
            )
            for site in sites
        )
        if any(own != expected for own in outcomes):
            sys.exit(f"Pillow's tests gave other results on {processor}; compare the builds' {kept}")
        print(f"On {processor}, {len(expected)} tests gave the same results as with clang.")
