"""The releases of one program that `arrays` and `corpus-dispatch` compare. Each is built once.

Beside those that `corpus` keeps, the program's folder holds:

    profile-HASH/, pgo-profile-HASH/   a first build and its store, for each version of paa-cc that profiled
      HASH/                            the releases from that profile, for each version of paa-cc that built them
"""

import json
from dataclasses import dataclass, field
from pathlib import Path

from common import Environment, paa, say
from corpus import LTO, ClangsPgo, copy_store, profile, remembered
from corpus_builds import PAA_CCS, Build, Project

NO_DISPATCH, BRANCH_COUNTS = {"PAA_DISPATCH": "0"}, {"PAA_PGO": "1"}
# Not `-ffp-contract=off`, which changes results: by default clang fuses `a * b + c` where it folds constants.
V3 = ["-march=x86-64-v3", "-mno-fma"]


@dataclass(frozen=True)
class Release:
    title: str
    # The profile that it is built from: none, clang's, or one of `PAA_PROFILES`.
    profile: str = ""
    env: Environment = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)


# Each with the settings and the flags of its first build, which its releases have too.
PAA_PROFILES: dict[str, tuple[Environment, list[str]]] = {
    "profile": ({}, []),
    "pgo-profile": (BRANCH_COUNTS, []),
    # Profiled apart, since `-march` can change a function's code before its counts are looked up.
    "v3-profile": ({}, V3),
}
# By the name that `--build` takes.
RELEASES = {
    "clang": Release("clang"),
    "use": Release("use", "profile"),
    "use-no-dispatch": Release("use, no dispatch", "profile", NO_DISPATCH),
    "use-v3": Release("use, x86-64-v3", "v3-profile"),
    "paa-pgo": Release("PAA_PGO", "pgo-profile"),
    "paa-pgo-no-dispatch": Release("PAA_PGO, no dispatch", "pgo-profile", NO_DISPATCH),
    "pgo": Release("PGO", "clang"),
    "pgo-lto": Release("PGO, LTO", "clang", flags=LTO),
    "v3": Release("x86-64-v3", flags=V3),
}
# Written last in a profile's folder, and in a release's.
PROFILED, BUILT = "profiled.json", "built.json"


def profile_folder(parent: Path, kind: str, version: str, keep_profiles: bool) -> Path:
    finished = sorted(parent.glob(f"{kind}-*/{PROFILED}"), key=lambda file: file.stat().st_mtime)
    return finished[-1].parent if keep_profiles and finished else parent / f"{kind}-{version}"


class Releases:
    def __init__(self, project: Project, names: list[str], version: str, keep_profiles: bool) -> None:
        self.project, self.version = project, version
        self.clangs_pgo = ClangsPgo(project)
        self.profiles = {
            kind: profile_folder(project.folder, kind, version, keep_profiles) for kind in PAA_PROFILES
        }
        self.builds = {name: self.describe(name) for name in names}

    def describe(self, name: str) -> Build:
        release = RELEASES[name]
        if not release.profile:
            return Build(self.project.folder / name, flags=release.flags)
        if release.profile == "clang":
            return self.clangs_pgo.release(name.upper(), release.flags)
        settings, flags = PAA_PROFILES[release.profile]
        folder = self.profiles[release.profile] / self.version
        env = {**paa(folder / f"{name}-store", "use"), **settings, **release.env}
        return Build(folder / name, PAA_CCS, env, flags)

    def titled(self) -> dict[str, Build]:
        return {RELEASES[name].title: build for name, build in self.builds.items()}

    def is_built(self, name: str) -> bool:
        return (self.builds[name].folder / BUILT).exists()

    def compile_seconds(self, name: str) -> dict[str, float]:
        """Its own CPU time and clang's, if they compiled in turn."""
        file = self.builds[name].folder / BUILT
        return json.loads(file.read_text()) if file.exists() else {}

    def build(self, with_compile_time: bool) -> None:
        by_paa = [name for name in self.builds if RELEASES[name].profile in PAA_PROFILES]
        for name in self.builds:
            if name not in by_paa and not self.is_built(name):
                self.build_with_clang(name)
        is_done = self.compile_seconds if with_compile_time else self.is_built
        if missing := [name for name in by_paa if not is_done(name)]:
            self.build_with_paa(missing, with_compile_time)

    def build_with_clang(self, name: str) -> None:
        say(f"{self.project.program.name}: compiling {name}")
        builder = self.clangs_pgo if RELEASES[name].profile else self.project
        builder.build(self.builds[name])
        remembered(self.builds[name].folder / BUILT, dict[str, float])

    def profiled_store(self, kind: str) -> Path:
        folder, (settings, flags) = self.profiles[kind], PAA_PROFILES[kind]
        store = folder / "store"
        first = Build(folder / "first", PAA_CCS, {**paa(store), **settings}, flags)
        remembered(folder / PROFILED, lambda: profile(self.project, first, store, with_training=False))
        return store

    def build_with_paa(self, names: list[str], with_compile_time: bool) -> None:
        builds = [self.builds[name] for name in names]
        for name, build in zip(names, builds, strict=True):
            store = self.profiled_store(RELEASES[name].profile)
            build.folder.mkdir(parents=True, exist_ok=True)
            # A compile writes to its store, and no release should learn from another.
            copy_store(store, Path(build.env["PAA_STORE"]))
        say(f"{self.project.program.name}: compiling {', '.join(names)}")
        yardstick = [Build(self.project.folder / "clang-in-turn")] if with_compile_time else []
        seconds = self.project.build(*builds, *yardstick)
        for build, own in zip(builds, seconds, strict=False):
            record = {"own": own, "clang": seconds[-1]} if with_compile_time else {}
            remembered(build.folder / BUILT, record.copy)
