"""Writes records as JSON, in ASCII and in Unicode, and reads them back."""

import random
import sys
import zlib
from importlib import import_module

# By name, since a type checker would take this file for the package.
simplejson = import_module("simplejson")
assert simplejson.encoder.c_make_encoder, "the extension was not loaded"
seed, percent = map(int, sys.argv[1:])
chance = random.Random(seed)

words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 10))) for _ in range(200)]
words += ["café", '"quoted"', "line\n"]
records = [
    {
        "id": number,
        "name": chance.choice(words),
        "active": chance.random() < 0.7,
        "price": chance.randrange(100_000) / 100,
        "text": " ".join(chance.choices(words, k=chance.randint(3, 28))),
        "owner": {"login": chance.choice(words), "team": None},
        "counts": [chance.randrange(100_000) for _ in range(chance.randrange(8))],
    }
    for number in range(3 * percent)
]
digest = 0
for turn in range(20):
    text = simplejson.dumps(records, ensure_ascii=turn % 3 > 0, sort_keys=turn % 2 > 0)
    assert simplejson.loads(text) == records
    digest = zlib.crc32(text.encode(), digest)
print(digest)
