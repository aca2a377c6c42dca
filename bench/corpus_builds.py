"""The folder of one program of the corpus, and the builds in it.

Every compile starts in that folder, so paa-cc sees one project. Each build has a subfolder, which holds
`build.sh` and `run.sh` to repeat it by hand.
"""

import hashlib
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from common import CLANG, CLANGXX, HERE, WORK, Environment, fresh, measure, run
from corpus_programs import Program

FOLDER = WORK / "corpus"
DRIVERS = HERE / "corpus"
# A driver's arguments: the seed of its input, and the size in percent.
PROFILING, MEASURING = ["1", "60"], ["2", "100"]
CLANGS, PAA_CCS = (CLANG, CLANGXX), ("paa-cc", "paa-c++")


def fingerprint(files: Iterable[Path], *settings: object) -> str:
    contents = b"".join(hashlib.sha256(file.read_bytes()).digest() for file in files)
    return hashlib.sha256(contents + repr(settings).encode()).hexdigest()[:12]


@cache
def clang_version() -> str:
    return run([CLANG, "--version"]).splitlines()[0]


@dataclass
class Build:
    folder: Path
    compilers: tuple[str, str] = CLANGS
    env: Environment = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)

    @property
    def saved_store(self) -> Path:
        """For a build with probes, a copy of the store as the build left it."""
        return self.folder / "store"

    @property
    def scratch_store(self) -> Path:
        """Where its probes record in any run but the profiling one."""
        return self.folder / "scratch-store"


class Project:
    def __init__(self, program: Program, work: Path = FOLDER, drivers: Path = DRIVERS) -> None:
        """Keeps what the folder holds unless the recipe, the driver or clang has changed."""
        self.program, self.folder = program, work / program.name
        self.is_extension = program.language == "py"
        self.driver = self.folder / f"driver.{program.language}"
        driver = drivers / f"{program.name}.{program.language}"
        self.flags = ["-O2", "-DNDEBUG", "-w"]
        if self.is_extension:
            self.flags += ["-fPIC", "-fwrapv", f"-I{sysconfig.get_path('include')}"]
        self.headers = sorted(DRIVERS.glob(f"{program.name}_*.h"))
        inputs = [driver, *self.headers, *sorted(DRIVERS.glob("harness.*"))]
        ready = (
            self.folder
            / f"ready-{fingerprint(inputs, program, self.flags, PROFILING, MEASURING, clang_version())}"
        )
        if not ready.exists():
            self.unpack(driver)
            ready.touch()
        self.flags += self.expand(program.flags)
        self.files = ["unity.cpp"] if program.unity else self.package_files()
        self.files += [] if self.is_extension else [self.driver.name]

    def unpack(self, driver: Path) -> None:
        self.program.origin.unpack(fresh(self.folder) / "source")
        run(["bash", "-c", self.program.configure], cwd=self.folder / "source")
        shutil.copy(driver, self.driver)
        if self.program.unity:
            (self.folder / "unity.cpp").write_text(
                "".join(f'#include "{file}"\n' for file in self.package_files())
            )
        if not self.is_extension:
            for header in [DRIVERS / "harness.h", *self.headers]:
                shutil.copy(header, self.folder)
            run([CLANG, "-O2", "-c", DRIVERS / "harness.c"], cwd=self.folder)

    def expand(self, words: str) -> list[str]:
        return run(["bash", "-c", f"printf '%s ' {words}"], {"LC_ALL": "C"}, self.folder).split()

    def package_files(self) -> list[str]:
        return self.expand(f"source/{self.program.files}") if self.program.files else []

    def compiler(self, build: Build) -> list[str]:
        return [build.compilers[self.program.language == "cpp"], *self.flags, *build.flags]

    def object_file(self, build: Build, file: str) -> Path:
        return build.folder / f"{Path(file).stem}.o"

    def binaries(self, build: Build) -> dict[Path, list[str]]:
        """Each file that is linked, and from which sources."""
        if not self.is_extension:
            return {build.folder / "program": self.files}
        return {build.folder / self.program.name / f"{Path(file).stem}.so": [file] for file in self.files}

    def compile_command(self, build: Build, file: str) -> list[str]:
        return [*self.compiler(build), "-c", file, "-o", str(self.object_file(build, file))]

    def link_commands(self, build: Build) -> list[list[str]]:
        rest = ["-shared"] if self.is_extension else ["harness.o", "-lm"]
        return [
            [
                *self.compiler(build),
                *(str(self.object_file(build, file)) for file in files),
                *rest,
                "-o",
                str(binary),
            ]
            for binary, files in self.binaries(build).items()
        ]

    def invocation(self, build: Build, arguments: list[str]) -> tuple[list[str], Environment]:
        if not self.is_extension:
            return [str(build.folder / "program"), *arguments], {}
        env = {"PYTHONPATH": str(build.folder), "PYTHONHASHSEED": "0"}
        return [sys.executable, "-S", "-B", str(self.driver), *arguments], env

    def start(self, build: Build) -> None:
        fresh(build.folder)
        if self.is_extension:
            package = build.folder / self.program.name
            shutil.copytree(
                self.folder / "source" / package.name,
                package,
                ignore=shutil.ignore_patterns("*test*", "*.[ch]"),
            )
            # Or compiling its Python would be counted as part of the workload.
            run([sys.executable, "-m", "compileall", package])
        compiles = [self.compile_command(build, file) for file in self.files]
        self.write_script(build.folder / "build.sh", compiles + self.link_commands(build), build.env)
        command, env = self.invocation(build, [])
        if "PAA_STORE" in build.env:
            env = {**env, "PAA_STORE": str(build.scratch_store)}
        self.write_script(build.folder / "run.sh", [command], env, f" ${{*:-{' '.join(MEASURING)}}}")

    def write_script(
        self, script: Path, commands: list[list[str]], env: Environment, ending: str = ""
    ) -> None:
        lines = ["#!/bin/sh -e", shlex.join(["cd", str(self.folder)])]
        lines += [f": ${{{name}:={shlex.quote(value)}}}; export {name}" for name, value in env.items()]
        script.write_text("\n".join([*lines, *map(shlex.join, commands)]) + ending + "\n")
        script.chmod(0o755)

    def link(self, build: Build) -> None:
        for command in self.link_commands(build):
            run(command, build.env, self.folder)

    def build(self, *builds: Build) -> list[float]:
        """The CPU seconds of each. Every file is compiled by each build in turn, so that drift cancels."""
        seconds = [0.0] * len(builds)
        for build in builds:
            self.start(build)
        for file in self.files:
            for index, build in enumerate(builds):
                seconds[index] += measure(
                    self.compile_command(build, file), build.env, self.folder
                ).cpu_seconds
        for build in builds:
            self.link(build)
        return seconds
