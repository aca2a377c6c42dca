"""Where a program's loops really spend their instructions, to check `paa report` against.

The program is built by plain clang at -O2 with line tables, and callgrind counts each instruction.
An instruction belongs to the smallest machine loop around it, so hoisted code and loops that were unrolled
away count for the loop that really repeats them. A machine loop is named after the source loop that holds
the branches which repeat it or leave it, looking through inlined calls; if they differ, after the outermost.
Source loops and their extents come from clang's `llvm.loop` metadata. The vector, remainder and inlined
copies of a source loop add up. A reported line that starts no machine loop, as that of a loop which was
later unrolled away, counts for the source loop around it.
Code without line tables, such as libc and the harness, is left out.
"""

import json
import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import machine_loops
from common import run
from corpus_builds import PROFILING, Build, Project

# By `file:line`, adding up to 1.
Shares = dict[str, float]


@dataclass(frozen=True, order=True)
class Place:
    file: str
    line: int
    column: int


# By file, the first and last place of each loop.
SourceLoops = dict[str, set[tuple[Place, Place]]]


def name_of(folder: Path, file: str, line: int) -> str:
    return f"{os.path.realpath(folder / file).removeprefix(f'{folder}/')}:{line}"


def add_source_loops(ir: str, loops: SourceLoops) -> None:
    nodes = dict(re.findall(r"^(!\d+) = (.*)", ir, re.MULTILINE))

    def attribute(node: str, name: str) -> str:
        found = re.search(rf'\b{name}: (?:"([^"]*)"|([^,)]+))', nodes[node])
        return (found[1] or found[2] or "") if found else ""

    def place(location: str) -> Place:
        file = attribute(attribute(location, "scope"), "file")
        path = os.path.realpath(Path(attribute(file, "directory"), attribute(file, "filename")))
        return Place(path, int(attribute(location, "line")), int(attribute(location, "column") or 0))

    for loop in set(re.findall(r"!llvm\.loop (!\d+)", ir)):
        ends = [
            place(node) for node in re.findall(r"!\d+", nodes[loop]) if nodes[node].startswith("!DILocation")
        ]
        if ends:
            loops[ends[0].file].add((ends[0], ends[-1]))


def build_with_lines(project: Project, build: Build) -> SourceLoops:
    """Stops between the front end and the optimiser, where every source loop still exists."""
    loops: SourceLoops = defaultdict(set)
    project.start(build)
    ir = build.folder / "unoptimised.ll"
    for file in project.files:
        front_end = ["-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes"]
        run([*project.compiler(build), *front_end, file, "-o", ir], cwd=project.folder)
        add_source_loops(ir.read_text(errors="replace"), loops)
        run([*project.compiler(build), "-c", ir, "-o", project.object_file(build, file)], cwd=project.folder)
    ir.unlink()
    project.link(build)
    return loops


def inlined_places(binary: Path, addresses: set[int]) -> dict[int, list[Place]]:
    """For each address that has a line: its place, then each call that it was inlined into."""
    if not addresses:
        return {}
    command = ["llvm-symbolizer-22", "--output-style=JSON", f"--obj={binary}", *map(hex, addresses)]
    return {
        int(found["Address"], 16): [
            Place(os.path.realpath(frame["FileName"]), frame["Line"], frame["Column"])
            for frame in found["Symbol"]
        ]
        for found in json.loads(run(command))
        if found["Symbol"][0]["Line"]
    }


def source_loop(branches: list[list[Place]], loops: SourceLoops) -> Place:
    """Where the loop with these branches starts. One made by `goto` or recursion gets its first branch."""

    def nest(frames: list[Place]) -> list[Place]:
        """The loops around an instruction, outermost first."""
        return [
            first
            for place in reversed(frames)
            for first, last in sorted(loops[place.file])
            if first <= place <= last
        ]

    nests = [found for found in map(nest, branches) if found]
    return min(nests, key=len)[-1] if nests else min(branches, key=len)[0]


class Truth(TypedDict):
    shares: Shares
    # The last line of each loop in `shares`.
    ends: dict[str, int]


def aligned(reported: Shares, truth: Truth) -> Shares:
    def holds(loop: str, name: str) -> bool:
        (file, start), (own_file, line) = loop.rsplit(":", 1), name.rsplit(":", 1)
        return file == own_file and line.isdigit() and int(start) <= int(line) <= truth["ends"][loop]

    shares: Shares = defaultdict(float)
    for name, share in reported.items():
        around = [loop for loop in truth["shares"] if holds(loop, name)]
        shares[max(around, key=lambda loop: int(loop.rsplit(":", 1)[1]), default=name)] += share
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def measure(project: Project) -> Truth:
    """On the input that is profiled, since that is the run which the report describes."""
    build = Build(project.folder / "lines", flags=["-gdwarf-4", "-gline-tables-only"])
    loops = build_with_lines(project, build)
    traces = machine_loops.trace(*project.invocation(build, PROFILING), build.folder / "callgrind.out")
    executed: Counter[str] = Counter()
    ends = {}
    for binary in project.binaries(build):
        counted = list(machine_loops.own_instructions(binary, traces[binary]))
        places = inlined_places(binary, {branch for loop, _ in counted for branch in loop.branches})
        for loop, instructions in counted:
            if branches := [places[branch] for branch in sorted(loop.branches) if branch in places]:
                start = source_loop(branches, loops)
                name = name_of(project.folder, start.file, start.line)
                executed[name] += instructions
                ends[name] = max(
                    (last.line for first, last in loops[start.file] if first == start), default=start.line
                )
    shares = {name: instructions / executed.total() for name, instructions in executed.most_common()}
    return Truth(shares=shares, ends=ends)
