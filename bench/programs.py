"""Generates the project's own training programs.

Each kernel is an idiom of real C, dressed in random types, layouts and arithmetic, and is called as
such code usually is. So whether it overlaps follows from its shape, with some exceptions.
"""

import random
from dataclasses import dataclass

TYPES = ["unsigned char"] * 5 + [
    "char",
    "unsigned short",
    "unsigned",
    "unsigned",
    "unsigned long",
    "float",
    "double",
]
PADDING = ["int flags", "void *owner", "long size", "short kind", "double scale", "char name[12]"]


@dataclass
class Idiom:
    body: str
    # Statements that place the buffers before the call; one is chosen for each kernel.
    callers: tuple[str, ...] = ("",)


IN_PLACE = ("", "", "b->data = a->data;")
USUALLY_APART = ("",) * 7 + ("p = a->data + 3;",)
IDIOMS = [
    Idiom("for (I i = 0; i < a->count; i++) a->data[i] = F(b->data[i]);", IN_PLACE),
    Idiom("for (I i = 0; i < a->count; i++) p[i] = F(a->data[i]);", IN_PLACE),
    Idiom("for (I i = 0; i < n; i++) a->data[n - 1 - i] = F(b->data[i] + p[i]);"),
    Idiom("for (I i = 0; i < a->count; i += 2) a->next->data[i] = F(b->next->data[i]);"),
    Idiom("for (I y = 0; y < 4; y++) for (I x = 0; x < b->count; x++) a->row[y][x] = F(b->row[y][x]);"),
    Idiom("for (I y = 0; y < k; y++) { T *to = a->row[y % 4], *from = b->row[y % 4];"
          " for (I x = 0; x < a->count; x++) to[x] = F(from[x]); }"),
    Idiom("T *to = malloc(256 * sizeof(T)); for (I i = 0; i < a->count; i++) to[i] = F(a->data[i]); keep(to); free(to);"),
    Idiom("struct S *made = create(); for (I i = 0; i < made->count; i++) made->data[i] = F(b->data[i]);"),
    Idiom("for (I i = 0; i < n; i++) a->data[a->at++] = F(p[i]);"),
    Idiom("for (I i = 0; i < n; i++) if (p[i] > 1) a->data[a->at++] = p[i]; else a->at += 0 * k;"),
    Idiom("for (I i = 0; i < n; i++) *a->data++ = F(*b->data++);"),
    Idiom("for (I i = 0; i < n; i++) a->data[a->at++ & a->mask] = F(p[i]);"),
    Idiom("for (I i = 0; i < n; i++) a->own[a->at++] = F(p[i]);"),
    Idiom("for (I i = 0; i < a->count; i++) a->own[i] = F(b->own[i]);"),
    Idiom("for (I i = 0; i < shared.count; i++) shared.data[i] = F(p[i]);"),
    Idiom("for (I i = 0; i < shared.count; i++) p[i] = F(table[i]) + table[k];"),
    Idiom("for (I i = 0; i < a->count; i++) a->data[i] = b->data[(unsigned char)p[i]];"),
    Idiom("for (I i = 0; i < n; i++) *p += F(a->data[i]);", ("",)),
    Idiom("for (I j = 0; j < k; j++) for (I i = 0; i < n; i++) p[j] += a->data[i] * b->data[i + j];"),
    Idiom("for (I i = 0; i < n; i++) a->data[i] = F(b->data[i]) * p[0] + p[1];", USUALLY_APART),
    Idiom("for (I i = 0; i < n; i++) { a->total += p[i]; p[i] = F(p[i]); }"),
    # In-place work: a pivot or a running value inside the array that is being written.
    Idiom("for (I i = 0; i < n; i++) p[i] = F(p[i]) - p[k];"),
    Idiom("for (I i = 0; i < a->count; i++) a->data[i] += a->data[k];"),
    Idiom("for (I i = 0; i < n; i++) p[k] += F(p[i]);"),
    Idiom("for (I i = k + 1; i < n; i++) p[i] -= F(p[k]);"),
    Idiom("for (I i = 0; i < k; i++) p[k] -= p[i] * a->data[i];"),
    Idiom("for (I j = 0; j < k; j++) for (I i = 0; i < 8; i++) p[j * 8 + i] -= p[j * 8 + k] * p[k * 8 + i];"),
    Idiom("for (I i = 0; i < n; i++) a->row[1][i] -= a->row[k & 1][k] * b->data[i];"),
    # Sliding windows.
    Idiom("for (I i = 0; i < n; i++) a->data[(a->at + i) & a->mask] = F(a->data[k]);"),
    Idiom("T *from = p + k; for (I i = 0; i < n; i++) p[k + 1 + i] = F(*from);"),
    Idiom("T *last = p + n - k; for (I i = 1; i < n; i++) { p[i] = p[i - 1] + 1; *last = F(*last); }"),
    # Interpreters: operands and counts live in the same memory as results.
    Idiom("for (I i = 0; i < n; i++) a->data[a->at + i] = F(a->data[b->at + k]);", ("", "a->at = 20;")),
    Idiom("for (I i = 0; i < 60; i++) p[(unsigned char)b->data[i]] += p[k];"),
    Idiom("for (I i = 1; i <= (unsigned char)p[0]; i++) p[i] = F(b->data[i]);", ("p[0] = 30;",)),
    Idiom("for (I i = 0; i < (unsigned char)p[k]; i++) p[i] = 30;", ("p[k] = 30;",)),
    # Unrolled blocks.
    Idiom("T *from = a->data; UNROLL for (int i = 0; i < 16; i++) p[i] = F(from[i]);", ("", "", "", "p = a->data;")),
    Idiom("T *x = a->data, *y = b->data; UNROLL for (int i = 0; i < 8; i++) p[i] = x[i] + y[i];"),
    Idiom("T *to = p + k; UNROLL for (int i = 0; i < 16; i++) to[i] = F(p[i]);"),
    Idiom("T *from = p + 20 - k; UNROLL for (int i = 0; i < 12; i++) p[20 + i] = from[i];"),
]  # fmt: skip
ARITHMETIC = [
    "(x)",
    "((x) + 1)",
    "((x) / 2 + k)",
    "((x) > 3 ? 1 : (x) + 2)",
    "((x) / 4 * 3)",
    "(7 - (x) / 8)",
]

KERNEL = """
#define T {element}
#define I {index}
#define F(x) {arithmetic}
{names}
struct S {{ {fields}; }};
struct S shared; T table[256];
__attribute__((noinline)) struct S *create(void) {{
  struct S *s = calloc(1, sizeof *s);
  s->data = calloc(512, sizeof(T)), s->row = calloc(4, sizeof(T *)), s->next = s;
  for (int y = 0; y < 4; y++) s->row[y] = calloc(256, sizeof(T));
  s->count = 40, s->mask = 63;
  return s;
}}
__attribute__((noinline)) void kernel({parameters}) {{ {body} }}
void drive(void) {{
  for (int round = 0; round < 24; round++) {{
    struct S *a = create(), *b = create();
    T *p = calloc(512, sizeof(T));
    int n = 30 + round, k = 1 + round % 7;
    shared = *create();
    for (int i = 0; i < 200; i++) p[i] = i % 5, b->data[i] = i % 11;
    {caller}
    kernel({arguments});
  }}
}}
{forget}
"""
OWN_NAMES = ["S", "shared", "table", "create", "kernel", "drive"]


def kernel(chance: random.Random, name: str) -> str:
    idiom = chance.choice(IDIOMS)
    count_type = chance.choice(["int", "int", "unsigned", "long", "unsigned long"])
    fields = ["T *data", "T **row", "struct S *next", f"{count_type} count", "unsigned at, mask", "T total"]
    fields += chance.sample(PADDING, chance.randrange(4))
    chance.shuffle(fields)
    fields.insert(chance.choice([0, len(fields), len(fields)]), "T own[64]")
    parameters = [("struct S *", "a"), ("struct S *", "b"), ("T *", "p"), ("I ", "n"), ("I ", "k")]
    chance.shuffle(parameters)
    before = chance.choice(["", "", "keep(a);", "if (n < 0) return;", "if (!a->data) keep(b);"])
    return KERNEL.format(
        element=chance.choice(TYPES),
        index=chance.choice(["int", count_type]),
        arithmetic=chance.choice(ARITHMETIC),
        names="\n".join(f"#define {own} {own}_{name}" for own in OWN_NAMES),
        fields="; ".join(fields),
        parameters=", ".join(kind + parameter for kind, parameter in parameters),
        arguments=", ".join(parameter for _, parameter in parameters),
        body=before + idiom.body,
        caller=chance.choice(idiom.callers),
        forget="\n".join(f"#undef {own}" for own in [*OWN_NAMES, "T", "I", "F"]),
    )


def program(seed: int, kernels: int = 12) -> str:
    chance = random.Random(seed)
    names = [f"{seed}_{index}" for index in range(kernels)]
    return "\n".join(
        [
            '#include <stdlib.h>\n#define UNROLL _Pragma("clang loop unroll(full)")',
            '__attribute__((noinline)) void keep(void *p) { __asm__ volatile("" : : "r"(p) : "memory"); }',
            *(kernel(chance, name) for name in names),
            "int main(void) { " + " ".join(f"drive_{name}();" for name in names) + " }",
        ]
    )
