"""Real packages from Debian's sources, built by their own build systems and tested by their own tests."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import sources
from common import CLANG, CLANGXX, HERE, WORK, Environment, environment, fresh, paa, say, table

SECONDS_ALLOWED = 900
AUTOCONF = "(test -x configure || autoreconf -fi) && ./configure --disable-shared --disable-maintainer-mode {} && make -j2"
CMAKE = "cmake -S {} -B out -G Ninja {} && ninja -C out -j2"
CTEST = "ctest --test-dir out -j2"


@dataclass
class Package:
    name: str
    build: str
    test: str


def lua_tests(program: str) -> str:
    return f"{program} {HERE / 'controls/workload.lua'}"


CHECKED = [
    Package("zlib", "./configure && make -j2", "make test"),
    Package(
        "xz-utils", "autoreconf -fi && " + AUTOCONF.format("--disable-nls --enable-shared"), "make check"
    ),
    Package(
        "libpng1.6",
        "autoreconf -fi && " + AUTOCONF.format(""),
        "make -j2 check TESTS='$(wildcard tests/pngtest* tests/pngunknown-* tests/*-standard tests/*-quick)'",
    ),
    Package(
        "lua5.4",
        "cd src && touch lua5.4-deb-multiarch.h && $CC -DDEB_HOST_MULTIARCH='\"\"' $CFLAGS -DLUA_USE_POSIX -o lua $(ls *.c | grep -v '^luac') -lm",
        lua_tests("src/lua"),
    ),
    Package("muparser", CMAKE.format(".", "-DENABLE_OPENMP=OFF"), CTEST),
]


def build_and_test(package: Package, folder: Path, env: Environment) -> tuple[int, str]:
    """The tests' exit status and output. A failed build ends the program."""
    sources.from_debian(package.name, folder)
    full = environment({"CC": "paa-cc", "CXX": "paa-c++", "CFLAGS": "-O2", "CXXFLAGS": "-O2", **env})

    def shell(script: str) -> tuple[int, str]:
        done = subprocess.run(
            ["timeout", str(SECONDS_ALLOWED), "bash", "-c", f"({script}) 2>&1"],
            cwd=folder,
            env=full,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
        return done.returncode, done.stdout.decode(errors="replace")

    status, output = shell(package.build)
    if status != 0:
        raise SystemExit(f"{package.name} did not build:\n{output[-3000:]}")
    return shell(package.test)


def verdicts(status: int, output: str) -> tuple[int, list[str]]:
    """What the tests concluded, without times and order."""
    found = re.findall(
        r"^(?:PASS|FAIL|SKIP|XFAIL|ERROR): \S+|\*\*\* .* \*\*\*|^check .*", output, re.MULTILINE
    )
    found += [" ".join(pair) for pair in re.findall(r"Test +#\d+: (\S+) \.*\W*([A-Za-z]+)", output)]
    return status, sorted(found)


def compare_with_clang() -> None:
    rows = []
    for package in CHECKED:
        say(f"building {package.name} three times")
        store, folder = fresh(WORK / "packages/store"), WORK / "packages" / package.name
        builds = [{"CC": CLANG, "CXX": CLANGXX}, paa(store), paa(store, "use")]
        reference, *ours = [verdicts(*build_and_test(package, folder, env)) for env in builds]
        rows.append(
            [
                package.name,
                reference[0],
                len(reference[1]),
                *("same" if own == reference else "DIFFERENT" for own in ours),
            ]
        )
    table("Test suites of real packages", ["Package", "Status with clang", "Results", "auto", "use"], rows)
    if any("DIFFERENT" in row for row in rows):
        raise SystemExit("a test suite gave other results")
