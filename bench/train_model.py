"""Rebuilds the shipped model and its reference set. It resumes where it was stopped.

Pillow, the cases and the control programs are what the benchmarks measure, so none is trained on.
"""

import argparse
import random
from collections.abc import Callable
from functools import partial
from pathlib import Path

import programs
from common import HERE, WORK, fresh, paa, run, say
from packages import AUTOCONF, CHECKED, CMAKE, CTEST, Package, build_and_test

FOLDER = WORK / "training"
GENERATED_PROGRAMS = 160


def briefly(tests: str) -> str:
    """The start of a long test suite reaches most of the code that the rest does."""
    return f"timeout 40 {tests}"


def autoconf(name: str, options: str = "") -> Package:
    return Package(name, AUTOCONF.format(options), briefly("make -k -j2 check"))


CHECKED_BY_NAME = {package.name: package for package in CHECKED}
TAUGHT = [
    autoconf("libogg"),
    autoconf("mawk"),
    autoconf("opus", "--disable-intrinsics --disable-doc"),
    Package("pcre2", CMAKE.format(".", ""), briefly(CTEST)),
    Package("brotli", CMAKE.format(".", ""), briefly(CTEST)),
    Package("jbigkit", "make -j2 CC=$CC CFLAGS='-O2 -I../libjbig'", briefly("make test CC=$CC")),
    Package(
        "lame",
        AUTOCONF.format("--disable-gtktest"),
        "frontend/lame testcase.wav a.mp3 && frontend/lame -V2 testcase.wav b.mp3 && frontend/lame --decode a.mp3 a.wav",
    ),
    Package(
        "libwebp",
        CMAKE.format(".", "-DCMAKE_BUILD_TYPE=None"),
        "for o in -lossless '-q 60' '-resize 200 90'; do out/cwebp $o examples/test_ref.ppm -o a.webp && out/dwebp a.webp -ppm -o a.ppm; done",
    ),
    *(CHECKED_BY_NAME[name] for name in ["xz-utils", "libpng1.6"]),
]
LEFT_OUT = [
    *(CHECKED_BY_NAME[name] for name in ["zlib", "lua5.4"]),
    Package("bzip2", "make -j2 CC=$CC bzip2", "make test CC=$CC"),
    Package("expat", "cd expat && " + AUTOCONF.format("--without-docbook"), briefly("make -C expat check")),
    Package(
        "libjpeg-turbo",
        CMAKE.format(".", "-DWITH_SIMD=0 -DENABLE_SHARED=0 -DCMAKE_BUILD_TYPE=None"),
        briefly(CTEST),
    ),
]
# These are built once more without optimisation, for their pointer pairs.
UNOPTIMISED = {"mawk", "libogg", "expat", "zlib", "lua5.4"}


def profile_package(package: Package, level: str, store: Path) -> None:
    build_and_test(package, FOLDER / "build", {**paa(store), "CFLAGS": level, "CXXFLAGS": level})


def profile_generated(store: Path) -> None:
    folder = fresh(FOLDER / "build")
    for seed in range(GENERATED_PROGRAMS):
        chance = random.Random(seed)
        flags = [chance.choice(["-O2"] * 5 + ["-O3"] * 4 + ["-O0"])]
        flags += [flag for flag in ["-fwrapv", "-fno-strict-aliasing"] if chance.random() < 0.35]
        (folder / "program.c").write_text(programs.program(seed))
        run(["paa-cc", "-w", *flags, "program.c", "-o", "program"], paa(store, policy="profile"), folder)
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
