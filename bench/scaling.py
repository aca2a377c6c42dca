"""What the wrapper, a large function and a large store cost."""

import re
import shutil
import statistics
import sys
from pathlib import Path

from common import CLANG, HERE, WORK, fresh, measure, paa, race, run, say, table

FOLDER = WORK / "scaling"
PROJECT_FUNCTIONS = 1000
SMALL_SOURCE = HERE / "cases/row_pointers.c"


def wrapper() -> None:
    """A stand-in for clang that exits at once leaves only the wrapper's own time."""
    folder = fresh(FOLDER / "wrapper")
    (folder / "stand-in.c").write_text('#include <stdio.h>\nint main(void) { puts("clang version 22."); }')
    run([CLANG, "-O2", "stand-in.c", "-o", "stand-in"], cwd=folder)
    env = {**paa(folder / "store"), "PAA_AUTO_TRAIN": "1", "PAA_TRAIN_AFTER": "1000000"}
    run(["paa-cc", "-O2", SMALL_SOURCE, "-o", folder / "program"], env)
    run([folder / "program"])
    arguments, ours = ["-O2", "-c", str(SMALL_SOURCE)], shutil.which("paa-cc") or "paa-cc"
    env["PAA_CLANG"] = str(folder / "stand-in")
    times = race(
        {"alone": ([folder / "stand-in", *arguments], {}), "wrapped": ([ours, *arguments], env)}, 300
    )
    added = statistics.median(times["wrapped"].runs) - statistics.median(times["alone"].runs)
    print(f"\nThe wrapper adds {added * 1000:.1f} ms before clang starts (medians of 300).")


def large_function(loops: int) -> str:
    loop = "for (int i = 0; i < b[{0}].length; i++) b[{0}].data[i] += b[{1}].data[i] * {0};\n"
    # Without calls between the loops, clang alone takes minutes.
    body = "".join(loop.format(index, index + 1) + "between();\n" for index in range(loops))
    return f"struct bytes {{ char *data; int length; }};\nvoid between(void);\nvoid large(struct bytes *b) {{\n{body}}}\n"


def large_functions() -> None:
    rows = []
    for loops in [480, 1440, 4800]:
        folder = fresh(FOLDER / "function")
        (folder / "large.c").write_text(large_function(loops))
        # The optimiser alone, which is where the pass runs.
        command = ["-O2", "-fno-unroll-loops", "-fno-vectorize", "-S", "-emit-llvm", "large.c"]
        plain = measure([CLANG, *command], cwd=folder)
        size = len(re.findall(r"^  \S", (folder / "large.ll").read_text(), re.MULTILINE))
        say(f"compiling {size} instructions")
        ours = measure(["paa-cc", *command, "-ftime-trace"], paa(folder / "store"), folder)
        spent = re.search(
            r'"dur":(\d+),"name":"Total \S*Paa"',
            (folder / "large.json").read_text().replace("(anonymous namespace)", ""),
        )
        in_pass = int(spent[1]) / 1e6 if spent else sys.exit("the pass did not run")
        rows.append(
            [f"{size:,}", plain.seconds, ours.seconds, in_pass, plain.peak_kb // 1024, ours.peak_kb // 1024]
        )
    table(
        "One large function, in `auto`",
        ["Instructions", "clang, s", "paa-cc, s", "In the pass, s", "clang, MB", "paa-cc, MB"],
        rows,
    )


def fill(store: Path, functions: int) -> None:
    """Builds and runs one project after another, each of a thousand functions."""
    for project in range(functions // PROJECT_FUNCTIONS):
        folder = fresh(store.parent / f"project-{project}")
        names = [f"f{project}_{number}" for number in range(PROJECT_FUNCTIONS)]
        text = "".join(
            f"void {name}(char *p, int *n) {{ for (int i = 0; i < *n; i++) p[i] = 1; }}\n" for name in names
        )
        text += f"void (*all[])(char *, int *) = {{{', '.join(names)}}};\n"
        text += f"int main(void) {{ char p[9]; int n = 9; for (int i = 0; i < {len(names)}; i++) all[i](p, &n); }}\n"
        (folder / "many.c").write_text(text)
        env = {**paa(store, policy="profile"), "PAA_STORE_LIMIT_MB": "100000"}
        run(["paa-cc", "-O1", "many.c", "-o", "program"], env, folder)
        run([folder / "program"])


def large_store(rounds: int) -> None:
    stores = {count: FOLDER / f"store-{count}/store" for count in [10_000, 100_000]}
    for count, store in stores.items():
        if not (store.parent / "filled").exists():
            say(f"filling a store with {count} functions")
            fill(fresh(store), count)
            (store.parent / "filled").touch()
    compile_small = ["paa-cc", "-O2", "-c", str(SMALL_SOURCE), "-o", "/dev/null"]
    settings = {count: {**paa(store), "PAA_STORE_LIMIT_MB": "100000"} for count, store in stores.items()}
    times = race({str(count): (compile_small, env) for count, env in settings.items()}, rounds * 10)
    rows = []
    for count, store in stores.items():
        status = max(measure(["paa", "status"], paa(store), store.parent).seconds for _ in range(3))
        rows.append([f"{count:,}", statistics.median(times[str(count)].runs) * 1000, status])
    table("A large store", ["Functions", "Median compile, ms", "Slowest `paa status`, s"], rows)
