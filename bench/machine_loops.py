"""The loops of a binary, and how many instructions each executes, from callgrind and the disassembly."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from common import Command, Environment, run

# From the address of an instruction to those that may follow it.
Graph = dict[int, set[int]]


@dataclass
class Trace:
    """What ran in one binary."""

    executed: Counter[int] = field(default_factory=Counter)
    jumps: Graph = field(default_factory=lambda: defaultdict(set))


@dataclass
class MachineLoop:
    body: set[int]
    # The instructions that repeat it or leave it.
    branches: set[int]


def trace(command: Command, env: Environment, output: Path) -> dict[Path, Trace]:
    options = ["--dump-instr=yes", "--dump-line=no", "--collect-jumps=yes", "--skip-plt=no"]
    options += ["--compress-strings=no", "--compress-pos=no", f"--callgrind-out-file={output}"]
    run(["valgrind", "--tool=callgrind", *options, *command], env)
    traces: dict[Path, Trace] = defaultdict(Trace)
    current = Trace()
    lines = iter(output.read_text(errors="replace").splitlines())
    for line in lines:
        if line.startswith("ob="):
            current = traces[Path(line.removeprefix("ob="))]
        elif line.startswith("calls="):
            next(lines)  # The cost of the callee.
        elif line.startswith(("jump=", "jcnd=")):
            current.jumps[int(next(lines).split()[0], 16)].add(int(line.split()[1], 16))
        elif line.startswith("0x"):
            address, count = line.split()
            current.executed[int(address, 16)] += int(count)
    return traces


def functions(binary: Path, ran: Trace) -> Iterator[Graph]:
    """The part of each function that ran. Only the trace knows where an indirect jump leads."""
    for listing in run(["objdump", "-d", "-j.text", "--no-show-raw-insn", binary]).split("\n\n"):
        found = re.findall(r"^ +(\w+):\t(?:notrack )?(\S+) *(\w*)", listing, re.MULTILINE)
        addresses = [int(address, 16) for address, _, _ in found]
        executed = ran.executed.keys() & addresses
        graph: Graph = {}
        for address, following, (_, mnemonic, target) in zip(
            addresses, [*addresses[1:], 0], found, strict=False
        ):
            if address in executed:
                successors = set() if mnemonic in ("jmp", "ret", "ud2") else {following}
                if mnemonic.startswith("j"):
                    successors |= {int(target, 16)} if target else ran.jumps[address]
                graph[address] = successors & executed
        if graph:
            yield graph


def reachable(graph: Graph, start: int) -> set[int]:
    seen, pending = {start}, [start]
    while pending:
        new = graph[pending.pop()] - seen
        seen |= new
        pending += new
    return seen


def reversed_graph(graph: Graph) -> Graph:
    predecessors: Graph = {node: set() for node in graph}
    for node, successors in graph.items():
        for successor in successors:
            predecessors[successor].add(node)
    return predecessors


def cycles(graph: Graph) -> Iterator[set[int]]:
    """The strongly connected components that hold a cycle. Each has an edge to a lower address."""
    predecessors = reversed_graph(graph)
    seen: set[int] = set()
    for node, successors in graph.items():
        if node not in seen and any(successor <= node for successor in successors):
            component = reachable(graph, node) & reachable(predecessors, node)
            seen |= component
            if successors & component:
                yield component


def loops(function: Graph) -> list[MachineLoop]:
    """One for each back edge, since code generation often gives nested loops the same header.

    The headers of a component are where it is entered, which also covers irreducible loops. Without the
    edges back to them, what cycles remain are its inner loops.
    """
    predecessors, found = reversed_graph(function), []
    pending = list(cycles(function))
    while pending:
        component = pending.pop()
        headers = {node for node in component if predecessors[node] - component} or {min(component)}
        opened = {node: (function[node] & component) - headers for node in component}
        backwards = reversed_graph(opened)
        for latch in (node for node in component if function[node] & headers):
            body = reachable(backwards, latch)
            exits = {node for node in body if function[node] - body}
            found.append(MachineLoop(body, exits | {latch}))
        pending += cycles(opened)
    return found


def own_instructions(binary: Path, ran: Trace) -> Iterator[tuple[MachineLoop, int]]:
    """Each loop, with what it executes outside its inner loops and callees."""
    for function in functions(binary, ran):
        claimed: set[int] = set()
        for loop in sorted(loops(function), key=lambda loop: len(loop.body)):
            yield loop, sum(ran.executed[address] for address in loop.body - claimed)
            claimed |= loop.body
