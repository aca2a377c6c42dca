"""Generated programs whose callers decide whether a loop works in place, and how long it runs.

Real packages hold few loops whose pointers are equal, and fewer with the call in the same file.
"""

import random

KERNELS = 12
TYPES = ["unsigned char", "short", "int", "float", "double"]
BODIES = ["out[i] = in[i] + 3", "out[i] = in[i] * other[i]", "out[i] += in[i]", "out[i] = other[i] - in[i]"]
LENGTHS = [2, 3, 5, 8, 10, 16, 24, 40, 64, 100, 256, 1000, 4000]


def kernel_and_call(chance: random.Random, name: str) -> tuple[str, str]:
    element = chance.choice(TYPES)
    parameters = [f"{element} *out", f"const {element} *in", f"const {element} *other"]
    parameters.append(chance.choice(["int n", "unsigned n", "long n"]))
    source = chance.choice(["first", "second"])
    arguments = ["first", source, "third", str(chance.choice(LENGTHS))]
    order = chance.sample(range(4), 4)
    kernel = (
        f"__attribute__((noinline)) void {name}({', '.join(parameters[at] for at in order)}) {{\n"
        f"  for (int i = 0; i < n; i++) {chance.choice(BODIES)};\n}}\n"
    )
    buffer = chance.choice([f"static {element} {{}}[4000];", f"{element} *{{}} = calloc(4000, 8);"])
    buffers = " ".join(buffer.format(own) for own in ["first", "second", "third"])
    repeat = chance.choice(["", "for (int round = 0; round < 20; round++) "])
    return kernel, f"  {{ {buffers} {repeat}{name}({', '.join(arguments[at] for at in order)}); }}\n"


def program(seed: int) -> str:
    chance = random.Random(seed)
    kernels, calls = zip(
        *(kernel_and_call(chance, f"k{seed}_{index}") for index in range(KERNELS)), strict=True
    )
    return f"#include <stdlib.h>\n{''.join(kernels)}int main(void) {{\n{''.join(calls)}}}\n"
