"""What the wrapper, a large function and a large store cost."""

import random
import re
import shutil
import statistics
import sys
from array import array
from pathlib import Path

from common import CLANG, HERE, WORK, fresh, measure, paa, race, run, say, table

FOLDER = WORK / "scaling"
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
    """Compiles and runs a thousand functions, then copies their records and counts under new keys."""
    folder, real = store.parent, 1000
    names = [f"f{number}" for number in range(real)]
    text = "".join(
        f"void {name}(char *p, int *n) {{ for (int i = 0; i < *n; i++) p[i] = 1; }}\n" for name in names
    )
    text += f"void (*all[])(char *, int *) = {{{', '.join(names)}}};\n"
    text += f"int main(void) {{ char p[9]; int n = 9; for (int i = 0; i < {real}; i++) all[i](p, &n); }}\n"
    (folder / "many.c").write_text(text)
    run(["paa-cc", "-O1", "many.c", "-o", "program"], paa(store, policy="profile"), folder)
    run([folder / "program"])

    chance, graph, unit = (
        random.Random(functions),
        next(store.glob("graphs/*/*")),
        next(store.glob("units/*")),
    )
    for copy in range(1, functions // real):
        shutil.copyfile(unit, unit.with_stem(f"{copy:016x}"))
    # The table's layout is in docs/store.md.
    words, scale = array("Q", (store / "counts.paa").read_bytes()), 251
    for _ in range(functions - real):
        function = chance.getrandbits(44)
        name = f"{function:011x}"
        (store / "graphs" / name[:2]).mkdir(exist_ok=True)
        shutil.copyfile(graph, store / "graphs" / name[:2] / f"{name}.range")
        for key in [function << 12, function << 12 | 1]:
            home = 1 + (key * 0x9E3779B97F4A7C15 % 2**64 >> 64 - words[2])
            for slot in [slot for slot in range(home, home + 16) if not words[8 * slot]][:1]:
                words[8 * slot], words[8 * slot + 1] = key * scale, scale
    (store / "counts.paa").write_bytes(words.tobytes())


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
