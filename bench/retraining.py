"""What retraining costs and gains after one new project, in a small store and in a large one."""

import json
import shutil
from pathlib import Path

import scaling
from common import WORK, fresh, measure, paa, run, say, table
from train_model import stores_of
from training_packages import LEFT_OUT

FOLDER = WORK / "retraining"
NEW_PROJECT = "libjpeg-turbo"
FUNCTIONS = [1_000, 10_000]


def add(project: Path, store: Path) -> None:
    """As though the project had been built and run with this store."""
    run(["paa", "export", FOLDER / "export"], paa(project))
    run(["paa", "import", FOLDER / "export"], paa(store))
    shutil.copytree(project / "graphs", store / "graphs", dirs_exist_ok=True)


def train_on_everything(store: Path) -> None:
    while json.loads(run(["paa", "train", "--json"], paa(store)))["new_functions"]:
        pass


def brier(datasets: list[Path], store: Path) -> float:
    printed = [run(["paa", "eval", "--whole", "--json", dataset], paa(store)) for dataset in datasets]
    scores = [model for text in printed for model in json.loads(text)["models"]]
    total: float = sum(own["probabilities"]["brier"] * own["queries"] for own in scores)
    return total / int(sum(own["queries"] for own in scores))


def prepare(functions: int, others: list[Path]) -> Path:
    store = FOLDER / f"store-{functions}/store"
    if not (store.parent / "ready").exists():
        say(f"filling a store with {functions} functions, and training on them")
        scaling.fill(fresh(store), functions)
        train_on_everything(store)
        run(["paa", "train", "--rollback", "0"], paa(store))
        for project in others:
            add(project, store)
        train_on_everything(store)
        (store.parent / "ready").touch()
    return store


def benchmark() -> None:
    [new] = stores_of([package for package in LEFT_OUT if package.name == NEW_PROJECT])
    others = stores_of([package for package in LEFT_OUT if package.name != NEW_PROJECT])
    datasets = [fresh(FOLDER / "datasets" / project.name) for project in others]
    for project, dataset in zip(others, datasets, strict=True):
        run(["paa", "dataset", "build", "--store", "--out", dataset], paa(project))
    rows = []
    for functions, prepared in [(count, prepare(count, others)) for count in FUNCTIONS]:
        store = Path(shutil.copytree(prepared, fresh(FOLDER / "store"), dirs_exist_ok=True))
        before = brier(datasets, store)
        add(new, store)
        cost = measure(["paa", "train", "--json"], paa(store))
        own = json.loads(cost.output)["on_new_held_out"]
        gain = f"{own['before']:.4f} to {own['after']:.4f}" if own else "not promoted"
        rows.append(
            [
                f"{functions:,}",
                cost.seconds,
                cost.peak_kb // 1024,
                gain,
                f"{before:.4f} to {brier(datasets, store):.4f}",
            ]
        )
    header = [
        "Generated functions in the store",
        "Seconds",
        "MB",
        "Its held-out functions",
        "The other projects",
    ]
    table(f"Retraining after {NEW_PROJECT}: cost, and Brier scores", header, rows)
