"""The benchmarks. They measure the paa-cc on PATH, and print Markdown. Run them on an idle machine."""

import argparse
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import arrays
import cases
import colouring
import controls
import corpus
import corpus_jobs
import corpus_steps
import edits
import edits_parts
import generated_loops
import packages
import pillow
import pillow_dispatch
import retraining
import scaling
from arrays_libraries import LIBRARIES
from corpus_programs import CORPUS
from corpus_releases import RELEASES


def choices(given: argparse.Namespace) -> corpus_steps.Choices:
    return corpus_steps.Choices(
        programs=given.program,
        builds=given.build,
        steps=given.step or corpus_steps.STEPS,
        keep_profiles=given.keep_profiles,
        compile_time="compile-time" not in given.skip,
        rounds=given.rounds,
        jobs=given.jobs,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts: dict[str, Callable[[argparse.Namespace], None]] = {
        "pillow": lambda given: pillow.benchmark(given.rounds, not given.no_peers),
        "corpus": lambda given: corpus.benchmark(given.program, set(given.skip), given.rounds, given.jobs),
        "arrays": lambda given: arrays.benchmark(choices(given)),
        "corpus-dispatch": lambda given: corpus_steps.corpus_dispatch(choices(given)),
        "pillow-dispatch": lambda given: pillow_dispatch.benchmark(choices(given)),
        "other-job": lambda given: corpus_jobs.benchmark(given.program),
        "edits": lambda given: edits.benchmark(given.program),
        "edits-parts": lambda given: edits_parts.benchmark(given.program),
        "cases": lambda given: cases.benchmark(given.rounds, not given.no_peers),
        "generated-loops": lambda given: generated_loops.benchmark(range(*given.seeds), given.jobs),
        "policies": lambda given: cases.policies(given.rounds),
        "controls": lambda given: controls.benchmark(given.rounds * 2, given.compile_rounds, given.control),
        "controls-pgo": lambda given: controls.branch_counts(given.control),
        "wrapper": lambda _: scaling.wrapper(),
        "functions": lambda _: scaling.large_functions(),
        "store": lambda given: scaling.large_store(given.rounds),
        "retraining": lambda _: retraining.benchmark(),
        "retraining-large": lambda _: retraining.in_a_large_store(),
        "colouring": lambda given: colouring.benchmark(given.graphs),
        "pillow-tests": lambda _: pillow.test_suite(),
        "pillow-dispatch-tests": lambda given: pillow_dispatch.test_suite(choices(given), given.test_file),
        "packages": lambda _: packages.compare_with_clang(),
    }
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--rounds", type=int, default=7, help="how often the builds are run in turn")
    parser.add_argument("--compile-rounds", type=int, default=2, help="how often each control is compiled")
    parser.add_argument(
        "--control", action="append", default=[], choices=[control.name for control in controls.CONTROLS]
    )
    parser.add_argument(
        "--program",
        action="extend",
        nargs="+",
        default=[],
        choices=sorted(
            {*(program.name for program in [*CORPUS, *LIBRARIES]), *corpus_jobs.NAMES, *edits.NAMES}
        ),
        metavar="NAME",
        help="only these programs of `corpus`, `corpus-dispatch`, `arrays`, `edits`, `edits-parts` or `other-job`: %(choices)s",
    )
    parser.add_argument(
        "--skip", action="extend", nargs="+", default=[], choices=corpus.OPTIONAL, help="parts of `corpus`"
    )
    in_steps = parser.add_argument_group(
        "`arrays`, `corpus-dispatch` and `pillow-dispatch`, which keep their results"
    )
    in_steps.add_argument(
        "--step", action="extend", nargs="+", default=[], choices=corpus_steps.STEPS, help="only these steps"
    )
    in_steps.add_argument(
        "--build",
        action="extend",
        nargs="+",
        default=[],
        choices=RELEASES,
        help="these builds, in place of the usual ones",
    )
    in_steps.add_argument(
        "--keep-profiles",
        action="store_true",
        help="use the latest profiles, even if another paa-cc made them",
    )
    parser.add_argument(
        "--test-file",
        action="extend",
        nargs="+",
        default=[],
        metavar="Tests/FILE",
        help="only these in `pillow-dispatch-tests`",
    )
    parser.add_argument(
        "--jobs", type=int, default=2, help="how many programs of the corpus are built at once"
    )
    parser.add_argument(
        "--seeds",
        type=int,
        nargs=2,
        default=[100, 140],
        metavar=("FIRST", "END"),
        help="of `generated-loops`",
    )
    parser.add_argument("--no-peers", action="store_true", help="leave out GCC, PGO, Polly and Pillow 12.3.0")
    parser.add_argument("--graphs", type=Path, help="a folder of .col files for `colouring`")
    given = parser.parse_args()
    if unknown := [part for part in given.parts if part not in parts]:
        parser.error(f"no such part: {unknown[0]}")
    if min(given.rounds, given.compile_rounds) < 1:
        parser.error("there must be at least one round")
    if given.jobs < 1:
        parser.error("there must be at least one job")
    if not shutil.which("paa-cc"):
        sys.exit("paa-cc is not on PATH; run scripts/quickstart")
    for part in given.parts or parts:
        parts[part](given)


if __name__ == "__main__":
    main()
