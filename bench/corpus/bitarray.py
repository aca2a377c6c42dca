"""A sieve, a bitmap index, Huffman coding and conversions to and from text."""

import random
import sys
import zlib
from collections import Counter
from importlib import import_module

# By name, since a type checker would take this file for the package.
bitarray, util = import_module("bitarray").bitarray, import_module("bitarray.util")
seed, percent = map(int, sys.argv[1:])
chance = random.Random(seed)


def sieve(limit: int) -> bytes:
    primes = util.ones(limit)
    primes[:2] = 0
    for number in range(2, int(limit**0.5) + 1):
        if primes[number]:
            primes[number * number :: number] = 0
    return repr([primes.count(), util.count_n(primes, 1000)]).encode() + bytes(primes)


def query_index(size: int) -> bytes:
    columns = [bitarray(chance.randbytes(size)) for _ in range(8)]
    answers = []
    for _ in range(20):
        a, b, c, d = chance.sample(columns, 4)
        found = (a & b & ~c) | (d >> 3 & a)
        answers += [found.count(), util.count_xor(found, b), found[5:-7].find(bitarray("1" * 7))]
    return repr(answers).encode()


def huffman(size: int) -> bytes:
    text = bytes(chance.choices(range(32, 96), [1 / rank for rank in range(1, 65)], k=2000)) * (size // 2000)
    code, packed = util.huffman_code(Counter(text[:2000])), bitarray()
    packed.encode(code, text)
    assert bytes(packed.decode(code)) == text
    return bytes(packed)


def convert(size: int) -> bytes:
    bits = bitarray(chance.randbytes(size))
    assert util.hex2ba(util.ba2hex(bits)) == util.base2ba(64, util.ba2base(64, bits)) == bitarray(bits.to01())
    bits.reverse()
    return bytes(util.serialize(bits))


parts = [
    sieve(20_000 * percent + seed),
    query_index(1000 * percent),
    huffman(3000 * percent),
    convert(1200 * percent),
]
print(zlib.crc32(b"".join(parts)))
