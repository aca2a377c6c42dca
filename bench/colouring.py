"""Registers used and time taken by each method of `paa regalloc color`, on a folder of graphs."""

import json
import sys
from pathlib import Path

from common import measure, say, table

METHODS = ["network", "network-repair", "dsatur", "dsatur-repair", "chaitin-briggs", "best"]


def check(graph: Path, assignment: list[int]) -> None:
    """Apart from the product's own reader and checker."""
    edges = [line.split()[1:3] for line in graph.read_text().splitlines() if line.startswith("e")]
    if min(assignment) < 0 or any(
        a != b and assignment[int(a) - 1] == assignment[int(b) - 1] for a, b in edges
    ):
        sys.exit(f"an assignment of {graph} is illegal")


def benchmark(folder: Path | None) -> None:
    if folder is None:
        say("`colouring` needs --graphs, a folder of DIMACS files")
        return
    rows, peak_kb = [], 0
    for graph in sorted(folder.glob("*.col")):
        cells = []
        for method in METHODS:
            cost = measure(["paa", "regalloc", "color", "--json", "--method", method, graph])
            result, peak_kb = json.loads(cost.output), max(peak_kb, cost.peak_kb)
            check(graph, result["assignment"])
            cells.append(f"{result['registers']} ({cost.seconds:.2f} s)")
        rows.append([graph.stem, result["lower_bound"], *cells])
    table("Registers used", ["Graph", "Clique", *METHODS], rows)
    print(f"\nEvery assignment is legal. The peak memory is {peak_kb // 1024} MB.")
