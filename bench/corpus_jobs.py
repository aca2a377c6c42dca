"""Programs that are trained on one job and measured on another, such as encoding and then decoding.

The drivers are in `jobs/`. Each program is trained on either of its jobs in turn. Results are kept, as the
corpus's are.
"""

import shutil
import sys
from dataclasses import replace

from common import HERE, WORK, Environment, count_instructions, fresh, geometric_mean, paa, run, say, table
from corpus import copy_store, paa_version, remembered
from corpus_builds import MEASURING, PAA_CCS, PROFILING, Build, Project
from corpus_programs import CORPUS, Crate, Program

OF_CORPUS = {program.name: program for program in CORPUS}
ZLIB_FILES = "src/zlib/{adler32,compress,crc32,deflate,inf{fast,late,trees},trees,uncompr,zutil}.c"
BZIP2_FILES = "bzip2-1.0.8/{blocksort,bzlib,compress,crctable,decompress,huffman,randtable}.c"
# Each with the names of its first job and its second.
PROGRAMS = [
    (
        Program("zlib", "codec", "c", Crate("libz-sys", "1.1.22"), ZLIB_FILES, "-Isource/src/zlib"),
        "compress",
        "restore",
    ),
    (
        Program("bzip2", "codec", "c", Crate("bzip2-sys", "0.1.13"), BZIP2_FILES, "-Isource/bzip2-1.0.8"),
        "compress",
        "restore",
    ),
    (OF_CORPUS["snappy"], "compress", "restore"),
    (OF_CORPUS["lodepng"], "encode", "decode"),
    (OF_CORPUS["stb_image"], "encode", "decode"),
    (OF_CORPUS["libyaml"], "emit", "parse"),
    (OF_CORPUS["pugixml"], "build", "query"),
    (OF_CORPUS["mujs"], "arithmetic", "text"),
]
NAMES = [program.name for program, *_ in PROGRAMS]
JOBS = ["first", "second"]


class Jobs:
    def __init__(self, program: Program, version: str) -> None:
        self.project = Project(program, WORK / "jobs", HERE / "jobs")
        self.paa_folder = self.project.folder / f"paa-{version}"
        shutil.copy(HERE / "jobs/jobs.h", self.project.folder)
        self.plain = Build(self.project.folder / "clang")
        # The first job goes first, since it writes the input of the second.
        self.expected = remembered(self.project.folder / "clang.json", self.measure_plain)

    def invocation(self, build: Build, job: str, arguments: list[str]) -> tuple[list[str], Environment]:
        file = self.project.folder / f"written-{arguments[0]}"
        command, _ = self.project.invocation(build, arguments)
        return command, {**build.env, "JOB": job, "JOB_FILE": str(file)}

    def measure_plain(self) -> dict[str, tuple[int, str]]:
        self.project.build(self.plain)
        run(*self.invocation(self.plain, "first", PROFILING))
        return {job: count_instructions(*self.invocation(self.plain, job, MEASURING)) for job in JOBS}

    def ratios(self, release: Build) -> dict[str, float]:
        """Its instructions over clang's, on each job."""
        say(f"{self.project.program.name}: {release.folder.name}")
        self.project.build(release)
        found = {}
        for job, (plain, expected) in self.expected.items():
            instructions, digest = count_instructions(*self.invocation(release, job, MEASURING))
            if digest != expected:
                sys.exit(f"{release.folder} printed another result than clang's build")
            found[job] = instructions / plain
        return found

    def with_clangs_pgo(self) -> dict[str, dict[str, float]]:
        """By the job that it was trained on."""
        training = Build(self.project.folder / "PGO-training", flags=["-fprofile-generate"])
        self.project.build(training)
        found = {}
        for job in JOBS:
            raw, merged = (self.project.folder / f"{job}.{ending}" for ending in ["profraw", "profdata"])
            command, env = self.invocation(training, job, PROFILING)
            run(command, {**env, "LLVM_PROFILE_FILE": str(raw)})
            run(["llvm-profdata-22", "merge", "-o", merged, raw])
            found[job] = self.ratios(
                Build(self.project.folder / f"PGO-{job}", flags=[f"-fprofile-use={merged}"])
            )
        return found

    def with_paa_pgo(self) -> dict[str, dict[str, float]]:
        """By the job that it was trained on."""
        store = fresh(self.paa_folder / "store")
        training = Build(self.paa_folder / "training", PAA_CCS, {**paa(store), "PAA_PGO": "1"})
        self.project.build(training)
        found = {}
        for job in JOBS:
            own = self.paa_folder / f"store-{job}"
            copy_store(store, own)
            run(*self.invocation(replace(training, env=paa(own)), job, PROFILING))
            found[job] = self.ratios(
                Build(self.paa_folder / job, PAA_CCS, {**paa(own, "use"), "PAA_PGO": "1"})
            )
        return found


def benchmark(names: list[str]) -> None:
    version = paa_version(with_training=False)
    rows: dict[tuple[str, str, str], list[float]] = {}
    for program, *job_names in PROGRAMS:
        if names and program.name not in names:
            continue
        jobs, name_of = Jobs(program, version), dict(zip(JOBS, job_names, strict=True))
        theirs = remembered(jobs.project.folder / "PGO.json", jobs.with_clangs_pgo)
        ours = remembered(jobs.paa_folder.with_suffix(".json"), jobs.with_paa_pgo)
        for trained, other in [JOBS, JOBS[::-1]]:
            ratios = [own[trained][job] for job in [other, trained] for own in [ours, theirs]]
            rows[program.name, name_of[trained], name_of[other]] = ratios
    columns = list(zip(*rows.values(), strict=True))
    rows["**geometric mean**", "", ""] = [geometric_mean(column) for column in columns]
    rows["worst", "", ""] = [max(column) for column in columns]
    header = ["Program", "Trained on", "Measured on", "PAA_PGO", "PGO", "PAA_PGO, same job", "PGO, same job"]
    cells = [[*labels, *(f"{ratio:.3f}" for ratio in ratios)] for labels, ratios in rows.items()]
    table("Another job: instructions over clang's", header, cells)
    print("\nEvery build printed the same digest as clang's.")
