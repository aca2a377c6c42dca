"""Ten libraries that nothing was tuned on, profiled on one input and measured on another."""

from dataclasses import replace

from arrays_libraries import LIBRARIES
from common import HERE, WORK, geometric_mean, table
from corpus_builds import Project
from corpus_steps import Choices, compare

BUILDS = ["use", "paa-pgo", "paa-pgo-no-dispatch", "pgo", "pgo-lto", "v3"]
LANGUAGES = {"c": "C", "cpp": "C++"}


def benchmark(choices: Choices) -> None:
    libraries = choices.among(LIBRARIES)
    projects = [Project(library, WORK / "arrays", HERE / "arrays") for library in libraries]
    if "show" in choices.steps:
        rows = [
            [library.name, library.kind, LANGUAGES[library.language], library.simd] for library in libraries
        ]
        table("Arrays: the libraries", ["Library", "Kind", "Language", "Hand-written SIMD"], rows)
    timings = compare("Arrays", projects, BUILDS, replace(choices, compile_time=False))
    if gains := [
        own["PGO"].best / own["PAA_PGO"].best for own in timings.values() if {"PGO", "PAA_PGO"} <= set(own)
    ]:
        print(
            f"\n`PAA_PGO` runs {geometric_mean(gains):.3f} times as fast as clang's PGO in geometric mean,"
            f" from {min(gains):.3f} to {max(gains):.3f}."
        )
