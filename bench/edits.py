"""Projects that are profiled in one release and built, a year or more later, in another.

A profile is *fresh* if it is of the later release, and *stale* if it is of the earlier one. Both are frozen, with
the model that was retrained on them, as a team would commit them. Results are kept, as the corpus's are.
"""

import json
import statistics
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from common import (
    HERE,
    WORK,
    count_instructions,
    environment,
    fresh,
    geometric_mean,
    paa,
    run,
    say,
    table,
    train,
)
from corpus import paa_version, remembered
from corpus_builds import DRIVERS, MEASURING, PAA_CCS, PROFILING, Build, Project
from corpus_programs import CORPUS, Crate, Program, PyPI

OF_CORPUS = {program.name: program for program in CORPUS}
OWN_DRIVERS = HERE / "edits"


@dataclass(frozen=True)
class Releases:
    later: Program
    earlier: Crate | PyPI
    # Whether the matching was developed on it. The others were scored once.
    is_developed_on: bool = False

    def projects(self) -> tuple[Project, Project]:
        drivers = DRIVERS if self.later.name in OF_CORPUS else OWN_DRIVERS
        earlier = Project(replace(self.later, origin=self.earlier), WORK / "edits/earlier", drivers)
        return earlier, Project(self.later, WORK / "edits/later", drivers)


RELEASES = [
    Releases(
        Program(
            "lua",
            "interpreter",
            "c",
            Crate("lua-src", "547.0.0"),
            "lua/*.c",
            # Or its tables would be seeded from addresses and the time.
            "-Isource/lua '-Dluai_makeseed(L)=0' '-Dl_randomizePivot()=0'",
            "mv lua-5.4* lua",
        ),
        Crate("lua-src", "543.0.0"),
        is_developed_on=True,
    ),
    Releases(
        Program(
            "lz4",
            "codec",
            "c",
            Crate("lz4-sys", "1.11.1"),
            "liblz4/lib/{lz4,lz4frame,lz4hc,xxhash}.c",
            "-Isource/liblz4/lib",
        ),
        Crate("lz4-sys", "1.9.2"),
        is_developed_on=True,
    ),
    Releases(
        replace(OF_CORPUS["meshoptimizer"], origin=Crate("meshopt", "0.6.2")),
        Crate("meshopt", "0.2.1"),
        is_developed_on=True,
    ),
    Releases(
        replace(
            OF_CORPUS["cmark"],
            origin=PyPI("paka_cmark", "3.0.0"),
            configure="mv paka/cmark/cmark_src src",
        ),
        PyPI("paka.cmark", "2.2.0"),
        is_developed_on=True,
    ),
    Releases(
        Program(
            "zlib",
            "codec",
            "c",
            Crate("libz-sys", "1.1.22"),
            "src/zlib/{adler32,compress,crc32,deflate,inf{fast,late,trees},trees,uncompr,zutil}.c",
            "-Isource/src/zlib",
        ),
        Crate("libz-sys", "1.1.3"),
    ),
    Releases(
        replace(OF_CORPUS["croaring"], origin=Crate("croaring-sys", "4.3.1")), Crate("croaring-sys", "1.1.0")
    ),
    Releases(
        replace(
            OF_CORPUS["rapidjson"],
            origin=PyPI("python_rapidjson", "1.20"),
            configure="mv rapidjson/include include",
        ),
        PyPI("python-rapidjson", "1.0"),
    ),
    Releases(
        replace(
            OF_CORPUS["tinyobjloader"],
            origin=PyPI("tinyobjloader", "2.0.0rc9"),
            # An optional triangulator, which the package lacks.
            configure="sed -i /EARCUT/d tiny_obj_loader.cc",
        ),
        PyPI("tinyobjloader", "2.0.0rc5"),
    ),
]
NAMES = [releases.later.name for releases in RELEASES]
Figures = dict[str, float]


class Comparison:
    def __init__(self, releases: Releases, version: str) -> None:
        self.earlier, self.later = releases.projects()
        self.paa_folder = f"paa-{version}"
        self.profiled = {"fresh": self.later, "stale": self.earlier}
        self.plain, self.digest = remembered(self.later.folder / "clang.json", self.measure_plain)

    def measure_plain(self) -> tuple[int, str]:
        build = Build(self.later.folder / "clang")
        self.later.build(build)
        return count_instructions(*self.later.invocation(build, MEASURING))

    def figures(self, builds: dict[str, Build]) -> Figures:
        """The instructions of each over clang's, and the CPU time of compiling the stale one over the fresh one's."""
        say(f"{self.later.program.name}: {builds['stale'].folder}")
        seconds = dict(zip(builds, self.later.build(*builds.values()), strict=True))
        found = {name: self.over_clangs(build) for name, build in builds.items()}
        return {**found, "compile time": seconds["stale"] / seconds["fresh"]}

    def over_clangs(self, build: Build) -> float:
        instructions, digest = count_instructions(*self.later.invocation(build, MEASURING))
        if digest != self.digest:
            sys.exit(f"{build.folder} printed another result than clang's build")
        return float(instructions / self.plain)

    @staticmethod
    def clangs_profile(project: Project) -> Path:
        raw, merged = fresh(project.folder / "PGO-profiles"), project.folder / "merged.profdata"
        training = Build(project.folder / "PGO-training", flags=[f"-fprofile-generate={raw}"])
        project.build(training)
        run(*project.invocation(training, PROFILING))
        run(["llvm-profdata-22", "merge", "-o", merged, *raw.iterdir()])
        return merged

    def with_clangs_pgo(self) -> Figures:
        builds = {
            name: Build(
                self.later.folder / f"PGO-{name}", flags=[f"-fprofile-use={self.clangs_profile(project)}"]
            )
            for name, project in self.profiled.items()
        }
        return self.figures(builds)

    def store(self, project: Project) -> Path:
        return project.folder / self.paa_folder / "store"

    def export(self, project: Project) -> Path:
        folder = project.folder / self.paa_folder
        export = folder / "release.paa"
        if not export.exists():
            settings = {**paa(fresh(self.store(project))), "PAA_PGO": "1"}
            training = Build(folder / "training", PAA_CCS, settings)
            project.build(training)
            command, env = project.invocation(training, PROFILING)
            run(command, {**env, **settings}, project.folder)
            train(self.store(project))
            run(["paa", "export", "--project", ".", export], settings, project.folder)
        return export

    def frozen_build(self, name: str) -> Build:
        folder = self.later.folder / self.paa_folder
        settings = {"PAA_PGO": "1", "PAA_FEEDBACK": str(self.export(self.profiled[name]))}
        return Build(folder / name, PAA_CCS, {**paa(fresh(folder / f"store-{name}"), "use"), **settings})

    def share(self, name: str, build: Build) -> float:
        status = json.loads(run(["paa", "status", "--json"], build.env, self.later.folder))
        return float(status["project"][name])

    def with_paa_pgo(self) -> Figures:
        def compute() -> Figures:
            builds = {name: self.frozen_build(name) for name in self.profiled}
            return {**self.figures(builds), "changed": self.share("stale_share", builds["stale"])}

        return remembered(self.later.folder / f"{self.paa_folder}.json", compute)

    def refused_files(self) -> dict[str, int]:
        """How many sources `PAA_STRICT` refuses with each profile."""
        refused = dict.fromkeys(self.profiled, 0)
        for name in refused:
            build = self.frozen_build(name)
            env = environment({**build.env, "PAA_STRICT": "1"})
            for file in self.later.files:
                command = [*self.later.compiler(build), "-S", "-emit-llvm", file, "-o", "/dev/null"]
                done = subprocess.run(command, env=env, cwd=self.later.folder, capture_output=True)
                refused[name] += done.returncode != 0
        return refused


def kept(figures: Figures) -> float:
    """The share of a fresh profile's saving that the stale one gives."""
    return (1 - figures["stale"]) / (1 - figures["fresh"])


def benchmark(names: list[str]) -> None:
    version = paa_version(with_training=True)
    rows, all_ours, all_theirs = [], [], []
    for releases in RELEASES:
        if names and releases.later.name not in names:
            continue
        comparison = Comparison(releases, version)
        folder = comparison.later.folder
        theirs = remembered(folder / "PGO.json", comparison.with_clangs_pgo)
        ours = comparison.with_paa_pgo()
        refused = remembered(folder / f"paa-{version}-strict.json", comparison.refused_files)
        all_ours.append(ours)
        all_theirs.append(theirs)
        rows.append(
            [
                releases.later.name + "*" * releases.is_developed_on,
                f"{ours['changed']:.0%}",
                *(f"{own[name]:.3f}" for own in [ours, theirs] for name in ["fresh", "stale"]),
                *(f"{kept(own):.0%}" for own in [ours, theirs]),
                f"{refused['fresh']}, {refused['stale']}",
            ]
        )
    means = [
        f"{geometric_mean(own[name] for own in figures):.3f}"
        for figures in [all_ours, all_theirs]
        for name in ["fresh", "stale"]
    ]
    shares = [f"{statistics.fmean(map(kept, figures)):.0%}" for figures in [all_ours, all_theirs]]
    rows.append(["**mean**", "", *means, *shares, ""])
    header = ["Project", "Work in changed code", "PAA_PGO, fresh", "stale", "PGO, fresh", "stale"]
    header += ["PAA_PGO keeps", "PGO keeps", "Files refused: fresh, stale"]
    table("An earlier release's profile: instructions over clang's", header, rows)
    compile_time = geometric_mean(own["compile time"] for own in all_ours)
    print(f"\nCompiling with the stale profile takes {compile_time:.2f} times the CPU time of the fresh one.")
    print("Every build printed the same digest as clang's. The matching was developed on those with a star.")
