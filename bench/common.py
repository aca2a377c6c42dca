"""Running commands, and timing them side by side."""

import math
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORK = Path(os.environ.get("PAA_BENCH_DIR", HERE.parent / "target/bench")).resolve()
CLANG, CLANGXX = "clang-22", "clang++-22"

Command = Sequence[str | Path]
Environment = Mapping[str, str]


def environment(extra: Environment) -> dict[str, str]:
    """The caller's environment without their own paa-cc settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PAA_")}
    return {**kept, "PAA_AUTO_TRAIN": "0", "PAA_CONFIG": os.devnull, **extra}


def run(command: Command, env: Environment | None = None, cwd: Path | None = None) -> str:
    """Returns the standard output, or exits showing why the command failed."""
    done = subprocess.run(
        command, env=environment(env or {}), cwd=cwd, capture_output=True, text=True, errors="replace"
    )
    if done.returncode != 0:
        sys.exit(f"{shlex.join(map(str, command))} failed:\n{done.stdout[-2000:]}{done.stderr[-4000:]}")
    return done.stdout


def fresh(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def paa(store: Path, mode: str = "auto", policy: str = "both") -> dict[str, str]:
    return {"PAA_STORE": str(store), "PAA_MODE": mode, "PAA_POLICY": policy}


def train(store: Path) -> None:
    if shutil.which("paa-train"):
        run(["paa", "train"], paa(store))


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_kb: int
    output: bytes


def measure(command: Command, env: Environment | None = None, cwd: Path | None = None) -> Cost:
    start = time.perf_counter()
    with subprocess.Popen(command, env=environment(env or {}), cwd=cwd, stdout=subprocess.PIPE) as child:
        output = child.stdout.read() if child.stdout else b""
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = status
    if status != 0:
        sys.exit(f"{shlex.join(map(str, command))} failed")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, output)


def count_instructions(command: Command, env: Environment | None = None) -> tuple[int, str]:
    """How many the command executes, and what it prints."""
    with tempfile.NamedTemporaryFile("r") as counts:
        counter = ["valgrind", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={counts.name}"]
        output = run([*counter, *command], env)
        return int(counts.read().rpartition("summary:")[2]), output


@dataclass
class Times:
    runs: list[float]

    @property
    def best(self) -> float:
        return min(self.runs)

    @property
    def spread(self) -> float:
        """How far the median run lies above the best."""
        return statistics.median(self.runs) / self.best - 1


def race(programs: Mapping[str, tuple[Command, Environment]], rounds: int) -> dict[str, Times]:
    """Runs each program in turn, `rounds` times over. All must print the same."""
    times = {name: Times([]) for name in programs}
    expected = None
    for _ in range(rounds):
        for name, (command, env) in programs.items():
            cost = measure(command, env)
            expected = cost.output if expected is None else expected
            if cost.output != expected:
                sys.exit(f"{name} printed another result: {shlex.join(map(str, command))}")
            times[name].runs.append(cost.seconds)
    return times


def geometric_mean(ratios: Iterable[float]) -> float:
    return math.exp(statistics.fmean(math.log(ratio) for ratio in ratios))


def code_bytes(files: Iterable[Path]) -> int:
    sections = [line.split() for line in run(["size", "-A", *files]).splitlines()]
    return sum(int(section[1]) for section in sections if section and section[0].startswith(".text"))


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown."""
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print(
            "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row) + " |"
        )
    sys.stdout.flush()
