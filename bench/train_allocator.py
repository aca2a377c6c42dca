"""Rebuilds the weights of `paa regalloc`, and prints their accuracy on graphs left out of training."""

import argparse
import subprocess
from pathlib import Path

import sources
from common import CLANG, HERE, WORK, fresh, run, say

FOLDER = WORK / "allocator"
# Debian's packages, with the files to take. One that needs configuring first is passed over.
TAUGHT = {
    "glpk": "src/**/*.c",
    "libgsm": "src/*.c",
    "libtommath": "bn_*.c",
    "lua5.4": "src/*.c",
    "lzo2": "src/*.c",
    "meschach": "*.c",
    "zlib": "*.c",
}
LEFT_OUT = {
    "brotli": "c/[cd]*/*.c",
    "bzip2": "*.c",
    "libwebp": "src/[deu][ent]*/*.c",
    "qhull": "src/libqhull_r/*.c",
}


def machine_ir(package: str, files: str) -> Path:
    folder = FOLDER / package
    if not (folder / "done").exists():
        say(f"compiling {package}")
        top = sources.from_debian(package, FOLDER / "source")
        found = sorted(top.glob(files))
        headers = {top, *(file.parent for file in found), top / "src", *top.glob("**/inc*")}
        flags = ["-O2", "-w", "-std=gnu99", "-Wno-everything", "-S", "-mllvm", "-stop-before=greedy"]
        flags += [f"-I{place}" for place in sorted(headers)]
        fresh(folder)
        for number, file in enumerate(found):
            subprocess.run([CLANG, *flags, file, "-o", folder / f"{number}.mir"], capture_output=True)
        (folder / "done").touch()
    return folder


def projects(packages: dict[str, str]) -> list[Path]:
    return [machine_ir(package, files) for package, files in packages.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--score", action="store_true", help="only score the shipped weights")
    options = parser.parse_args()
    command: list[str | Path] = ["paa-train", "regalloc", "--projects", *projects(TAUGHT)]
    command += [
        "--left-out",
        *projects(LEFT_OUT),
        "--weights",
        HERE.parent / "src/regalloc/shipped.allocator",
    ]
    say("labelling and training")
    print(run([*command, *(["--steps", "0"] if options.score else [])]))


if __name__ == "__main__":
    main()
