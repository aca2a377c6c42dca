"""Whether retraining on half of a project's functions improves the answers for the other half, and its cost."""

import json
import shutil
import zlib
from pathlib import Path

import scaling
from common import WORK, fresh, measure, paa, run, say, table
from left_out_packages import LEFT_OUT
from train_model import stores_of

FOLDER = WORK / "retraining"
PROJECTS = 10
FILLER_FUNCTIONS = 10_000


def graphs_in(store: Path) -> list[Path]:
    return sorted(store.glob("graphs/*/*"))


def half_of(project: Path, half: int) -> Path:
    """A copy of the store that has graphs for only half of the functions."""
    store = fresh(FOLDER / f"half-{half}") / "store"
    shutil.copytree(project, store)
    for graph in graphs_in(store):
        if zlib.crc32(graph.stem.encode()) % 2 != half:
            graph.unlink()
    return store


def brier(dataset: Path, store: Path) -> float:
    """Over the queries of all questions."""
    scores = json.loads(run(["paa", "eval", "--whole", "--json", dataset], paa(store)))["models"]
    total: float = sum(own["probabilities"]["brier"] * own["queries"] for own in scores)
    return total / int(sum(own["queries"] for own in scores))


def by_halves(project: Path) -> list[object]:
    say(f"retraining on half of {project.name}")
    taught, dataset = half_of(project, 0), FOLDER / "dataset"
    shutil.rmtree(dataset, ignore_errors=True)
    run(["paa", "dataset", "build", "--store", "--out", dataset], paa(half_of(project, 1)))
    before = brier(dataset, taught)
    cost = measure(["paa", "train", "--json"], paa(taught))
    functions = json.loads(cost.output)["new_functions"]
    return [
        project.name,
        functions,
        f"{before:.4f}",
        f"{brier(dataset, taught):.4f}",
        cost.seconds,
        cost.peak_kb // 1024,
    ]


def benchmark() -> None:
    optimised = [store for store in stores_of(LEFT_OUT) if not store.name.endswith("-O0")]
    largest = sorted(optimised, key=lambda store: -len(graphs_in(store)))[:PROJECTS]
    header = ["Project", "Functions", "Before", "After", "Seconds", "MB"]
    table("Retraining on half of a project: Brier scores on the other half", header, map(by_halves, largest))


def in_a_large_store() -> None:
    """Training's cost follows what is new, and not the store's size."""
    store = fresh(FOLDER / "large/store")
    scaling.fill(store, FILLER_FUNCTIONS)
    while json.loads(run(["paa", "train", "--json"], paa(store)))["new_functions"]:
        pass
    project = max(stores_of(LEFT_OUT), key=lambda own: len(graphs_in(own)))
    run(["paa", "export", FOLDER / "export"], paa(project))
    run(["paa", "import", FOLDER / "export"], paa(store))
    shutil.copytree(project / "graphs", store / "graphs", dirs_exist_ok=True)
    cost = measure(["paa", "train"], paa(store))
    title = f"Retraining on {project.name}, in a store of {FILLER_FUNCTIONS:,} functions"
    table(title, ["Seconds", "MB"], [[cost.seconds, cost.peak_kb // 1024]])
