//! The parts that kernels are made of, in the words of `c/plain.h`.
//!
//! `$name` stands for a choice from the rules for `name`, and `$?name` for one that runs only under a
//! condition. No choice has to be safe, since the kernel's twin rejects the runs that are not.

use Feature::*;

/// A kernel has only a few of these, so that most of its loops can still be guarded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Calls,
    /// A loop lets go of a lock and takes it again.
    Locks,
    /// The same happens before, between and around loops, or on a rare path.
    Turns,
    Freeing,
    /// Reads under a condition of a global, or of a table in header `a`, which may be protected or freed.
    Veiled,
    /// The kernel ends with a call that clang makes a jump.
    TailCall,
    /// Header `a` is used mostly under conditions, so a run may never touch it, or only some of it.
    Sparing,
    /// Stores of other types, through `q` and `r`.
    Retyping,
    /// Stores to adjacent elements, which may be sunk.
    Rows,
    Switches,
    /// Unions, bitfields, and accesses of several sizes to one buffer.
    MixedSizes,
    Copies,
    Nests,
    /// Counters near the limits of their types.
    Limits,
    /// Appends, and other paths with a call that few iterations take.
    Rare,
    /// An input that may be the output, or lie a few elements from it.
    InPlace,
    /// Floating point and counts of bits, for which a clone has other instructions.
    Arithmetic,
    /// Holds inside each `$?name`.
    Conditional,
}

impl Feature {
    pub const OF_KERNELS: [Feature; 16] = [
        Calls, Locks, Freeing, Sparing, Retyping, Rows, Switches, MixedSizes, Copies, Nests, Limits, Rare,
        InPlace, Turns, Veiled, TailCall,
    ];
}

/// Where all its `features` hold, a rule takes `percent` of what the rules before it leave.
pub struct Rule {
    pub symbol: &'static str,
    pub features: &'static [Feature],
    pub percent: u8,
    pub choices: &'static [&'static str],
}

const fn with(
    features: &'static [Feature],
    percent: u8,
    symbol: &'static str,
    choices: &'static [&'static str],
) -> Rule {
    Rule { symbol, features, percent, choices }
}

/// The last rule for a symbol. Its first choice is the simplest, and does not lead back to it.
const fn otherwise(symbol: &'static str, choices: &'static [&'static str]) -> Rule {
    with(&[], 100, symbol, choices)
}

pub fn rules_for(symbol: &str) -> impl Iterator<Item = &'static Rule> {
    [CONTROL, STATEMENTS, RARE_PATHS, EXPRESSIONS]
        .into_iter()
        .flatten()
        .filter(move |rule| rule.symbol == symbol)
}

#[rustfmt::skip]
const CONTROL: &[Rule] = &[
    with(&[TailCall], 100, "kernel", &["$nest\nTAIL_CALL"]),
    with(&[Turns], 100, "kernel", &[
        "if (n <= 0) return 0;\n$loop\n$handover\n$loop",
        "if (n <= 0) return 0;\n$loop\n$handover\ntotal += F((&shared), sum);",
        "F((&shared), sum) = n;\n$handover\n$nest",
        "for (int y = 0; y < $few; y++) {\nSTEP\n$loop\n$handover\n}",
        "$nest",
    ]),
    with(&[Freeing], 85, "kernel", &[
        "if (flag) FREE(a);\n$nest",
        "if (flag) FREE(a);\n$nest",
        "total += F(a, small);\nif (flag != 1) FREE(a);\n$nest",
        "$loop\nif (flag) FREE(a);\n$nest",
    ]),
    with(&[Rare], 25, "kernel", &["KEEP_TOTAL\n$nest"]),
    otherwise("kernel", &["$nest", "$nest", "$nest", "do {\n$statement\n} while (0);\n$nest"]),

    with(&[Nests], 65, "nest", &[
        "for (int y = 0; y < $few; y++) {\nSTEP\n$nest\n}",
        "for (int y = 0; y < $few; y++) {\nSTEP\n$nest\nF($header, sum) += y;\n}",
        "for (int y = $few; y > 0; y--) {\nSTEP\n$nest\n}",
        "for (int y = 0; y < $few; y++)\nfor (int z = 0; z <= y; z++) {\nSTEP\n$nest\n}",
        "for (int z = y; z < $few; z++) {\nSTEP\n$nest\n}",
        "_Pragma(\"clang loop unroll(full)\") for (int y = 0; y < 2; y++) {\n$loop\n}",
    ]),
    otherwise("nest", &["$loop", "$loop", "$loop", "$loop", "$loop", "$loop\n$loop"]),
    otherwise("few", &["flag + 1", "N($header, stride)", "(F($header, small) & 3)"]),

    with(&[Turns], 80, "loop", &["for (int i = 0; i < n; i++) $block"]),
    // Short enough for LLVM to see that a table is not overrun.
    with(&[Veiled], 70, "loop", &["for (int i = 0; i < (F(b, small) & 31); i++) $block"]),
    with(&[Limits], 85, "loop", &[
        "for (unsigned char i = 250 + flag; i != (unsigned char)($count); i++) $block",
        "for (unsigned char i = 200; i <= (unsigned char)(230 + $count); i += step) $block",
        "for (signed char i = 100; i < (signed char)(100 + $count); i += 3) $block",
        "for (signed char i = -100; i >= (signed char)(-105 - ($count)); i -= 2) $block",
        "for (unsigned short k = -30; k < (unsigned short)($count - 30); k += 2) {\nint i = (short)k + 30;\n$block\n}",
        "for (unsigned k = -30; k <= $count - 30u; k += step) {\nint i = (k + 30) & 1023;\n$block\n}",
        "for (unsigned k = -9; k != $count - 9u; k++) {\nunsigned i = k + 9;\n$block\n}",
        "for (unsigned i = $count; i-- > 0;) $block",
        "for (int k = 0x7fffffff - 30; k <= ADD(0x7fffffff - 30, $count); k = ADD(k, 2)) {\nint i = k - (0x7fffffff - 30);\n$block\n}",
        "for (int k = -0x7fffffff + 30; k > ADD(-0x7fffffff + 30, -($count)); k = ADD(k, -3)) {\nint i = -0x7fffffff + 30 - k;\n$block\n}",
        "for (word k = -30; k < F($header, size) - 30; k += 3) {\nword i = k + 30;\n$block\n}",
    ]),
    with(&[Nests], 30, "loop", &[
        "for (int i = y; i < $count; i++) $block",
        "for (int i = 0; i <= y + z; i++) $block",
        "for (int i = 0; i < $count - y; i++) $block",
    ]),
    with(&[Sparing], 25, "loop", &[
        "for (int i = 0; $condition && i < $?count; i++) $block",
        "for (int i = 0; is_below(i, n - 10) && i < $?count; i++) $block",
    ]),
    // A container is appended to itself.
    with(&[Rare], 20, "loop", &[
        "for (long i = 0, j = DISTANCE(F(a, begin), F(a, cursor)); i < j; i++) $block",
        "for (int i = 0; i < DISTANCE(F(a, begin), F(a, cursor)) && i < n; i++) $block",
        "for (word i = 0, j = F(a, used); i < j; i++) $block",
        "for (word i = 0; i < F(a, used) && i < F(a, size); i++) $block",
    ]),
    with(&[Rare], 40, "loop", &["for (int i = 0; i < n; i++) $block"]),
    with(&[InPlace], 40, "loop", &["for (int i = 0; i < n; i++) $block"]),
    with(&[], 35, "loop", &["for (int i = 0; i < $count; i++) $block"]),
    otherwise("loop", &[
        "for (int i = 0; i < n; i++) $block",
        "for (long i = 0; i < $count; i++) $block",
        "for (unsigned i = 0; i < (unsigned)($count); i++) $block",
        "for (word i = 0; i < F($header, size); i++) $block",
        "for (word i = 0; i != F($header, size); i++) $block",
        "for (int i = 1; i <= $count; i += 2) $block",
        "for (unsigned i = 0; i < (unsigned)($count); i += 3) $block",
        "for (int i = $count; i > N($header, stride); i--) $block",
        "for (int i = $count; i >= 0; i -= 3) $block",
        "for (int i = 0; i < $count; i += step) $block",
        "for (unsigned char i = 0; i < F($header, small); i += 2) $block",
        "for (int i = 0, j = $count; i < j; i++, j--) $block",
        "for (int i = 0; i < $count && i < $?count; i++) $block",
        "for (short i = 0; i < $count; i++) $block",
        "for (int i = 0; (word)F(b, cursor) < (word)F(b, end); i++, F(b, cursor)++) $block",
        "for (int i = 0; F(b, at) < F(b, size); i++, F(b, at)++) $block",
        "_Pragma(\"clang loop unroll(full)\") for (int i = 0; i < 12; i++) $block",
    ]),
    otherwise("block", &["{\nSTEP\n$body\n}"]),

    with(&[Veiled], 90, "body", &[
        "PUT(p, i, E(in, i) > 2 ? $veiled : 0);",
        "PUT(p, i, E(in, i) > 2 ? $veiled : 0);",
        "if (E(in, i) > 2) PUT(p, i, E(p, i) ^ $veiled);",
        "$write\nif ($condition) total += $veiled;",
    ]),
    with(&[Turns], 90, "body", &[
        "F((&shared), sum)++;\nPUT(p, i, 1);",
        "$update\n$write",
        "$update\n$write\nif (__builtin_expect($seldom, 0)) {\n$handover\n}",
    ]),
    with(&[TailCall], 60, "body", &["if (__builtin_expect($seldom, 0)) {\n$handover\n}\n$write"]),
    // As a parser does: the data decides whether there is an append, and how far the cursors move.
    with(&[Rare], 25, "body", &[
        "$stop\n$?append",
        "if (F(b, cursor) == F(b, end)) flush(b);\n$stop\n$?append",
        "$escape\n$?append",
        "$stop\n$escape\n$?append",
    ]),
    with(&[Rare], 65, "body", &[
        "$append",
        "$append",
        "$append\n$append",
        "if ($condition) {\n$?append\n}",
        "if ($condition) {\n$?append\n}\n$append",
        "$append\n$statement",
        "$alarm\n$append",
    ]),
    with(&[Rare], 95, "body", &["$alarm\n$write", "$update\n$alarm\n$write", "$statement\n$write\n$alarm"]),
    with(&[InPlace], 90, "body", &["$transform", "$transform", "$transform\n$transform", "$transform\n$statement"]),
    with(&[Locks], 90, "body", &[
        "$update\n$write\n$handover",
        "$handover\n$statement\n$write",
        "$statement\nif ($condition) {\n$handover\n}\n$update",
    ]),
    with(&[Rows], 80, "body", &["$row", "$row", "$statement\n$row", "$row\n$statement"]),
    // Each element is read as one type, and soon after written as another.
    with(&[Retyping], 35, "body", &[
        "PUT(r, i, i + 9);\ntotal += E(q, i + 1) > 0;",
        "PUT(r, i, i + 9);\ntotal += E(q, i + 2) > 0;\nPUT(p, i, 1);",
        "PUT(q, i, i + 9);\nPUT(p, i, E(r, i + 1));",
    ]),
    // A write of bytes is what makes the others worth a guard.
    with(&[Retyping], 55, "body", &[
        "PUT(r, 0, i);\nPUT(p, i, $value);\nPUT(q, i, i + 2);",
        "PUT(r, 0, i);\nif (E(p, i)++ $test) PUT(q, 0, i + 3);",
        "PUT(q, 0, i + 3);\nPUT(r, 0, i);\nif (E(p, i)++ $test) PUT(q, 0, i + 4);",
        "PUT(r, 0, i);\nPUT(q, 0, i + 3);\n$write\nif (E(in, i) $test) PUT(r, 0, $?value);",
    ]),
    with(&[Retyping], 80, "body", &[
        "$retype\n$write\n$retype",
        "$write\n$retype\n$retype",
        "$retype\n$retype\n$statement",
    ]),
    with(&[Sparing], 85, "body", &[
        "if ($condition) {\n$?write\n}",
        "if ($condition) {\n$?write\n$?update\n}",
        "$write\nif ($condition) {\n$?statement\n}",
    ]),
    otherwise("body", &[
        "$statement", "$write", "$statement\n$statement", "$statement\n$write", "$statement\n$statement\n$statement",
    ]),
];

#[rustfmt::skip]
const STATEMENTS: &[Rule] = &[
    with(&[Calls], 50, "statement", &[
        "meddle();",
        "if ($condition) meddle();",
        "bump(&E($pointer, $index));",
        "tally(i);\n$write",
        "total += first_byte(&E($pointer, $index));",
        "PUT($pointer, i, scramble($value));",
    ]),
    with(&[Freeing], 15, "statement", &["if (i == flag) FREE(a);", "if ($condition) {\nFREE(b);\nreturn total;\n}"]),
    with(&[Switches], 50, "statement", &[
        "switch (($value) & 3) {\ncase 0:\n$?statement\nbreak;\ncase 1:\n$?statement\ncase 2:\n$?update\n}",
        "switch ((word)E($pointer, i)) {\ncase 1:\ncase 5:\n$?write\nbreak;\ncase 2:\nreturn total;\ndefault:\n$?statement\n}",
        "{\nlong at = 0;\nswitch (i & 7) { case 0: at = $index; break; case 1: at = 9; break; case 4: at = $index; }\nPUT($pointer, at, $value);\n}",
    ]),
    with(&[MixedSizes], 60, "statement", &[
        "PART($header, bits).low++;",
        "PART($header, bits).level = $value;",
        "PUT($pointer, PART($header, bits).low, $value);",
        "PART($header, mixed).whole += $value;",
        "PART($header, mixed).bytes[i & 7] = $value;",
        "{\nstruct header *h = $header;\nPART(h, mixed).quarters[flag] = $value;\ntotal += PART(h, mixed).halves[1];\n}",
        "PUT(($size *)$pointer, $index, $value);",
        "{\nT *to = $pointer;\nE(($size *)to, 0) += 257u;\ntotal += E(($size *)to, flag);\n}",
    ]),
    with(&[Copies], 55, "statement", &[
        "FILL(&E($pointer, $index), 3, flag);",
        "COPY(&E($pointer, $index), &E($pointer, $index), 4);",
        "COPY(&E($pointer, 2 * i), $pointer, flag + 1);",
        "MOVE(&E($pointer, $index), &E($pointer, $index), F($header, at) & 7);",
        "{\nT moved;\n__builtin_memcpy(&moved, &F($header, size), sizeof moved);\nPUT($pointer, i, moved);\n}",
    ]),
    with(&[Retyping], 40, "statement", &["$retype"]),
    with(&[], 30, "statement", &["$write"]),
    with(&[], 20, "statement", &["$update"]),
    otherwise("statement", &[
        "",
        "if ($condition) {\n$?statement\n}",
        "if ($condition) {\n$?statement\n} else {\n$?statement\n}",
        "{\nunsigned at = F($header, at)++;\nPUT($pointer, at, $value);\n}",
        "{\nstruct header *h = $header;\nunsigned at = F(h, at);\nSET(h, at, (at + 1) & F(h, mask));\nPUT($pointer, at, $value);\n}",
        "{\nunsigned at = F($header, at)++;\nPUT($pointer, at & F($header, mask), $value);\n}",
        "{\nstruct header *h = $header;\nT *to = F(h, cursor);\nPUT(to, 0, $value);\nSET(h, cursor, to + 1);\n}",
        "PUT(walker, 0, $value);\nwalker += step;",
        "total += $value;",
        "PUT(p, 2 * i, E(F(b, data), i));\nPUT(p, 2 * i + 1, E(F(b, data), i) + 1u);",
        "PUT(F($header, rows), i & 7, p);",
        "if ($condition) break;",
        "if ($condition) continue;",
        "if (E($pointer, i) == 7) return total + i;",
    ]),

    otherwise("write", &[
        "PUT(p, i, 1);",
        "PUT($pointer, i, $value);",
        "PUT($pointer, $index, $value);",
        "PUT($pointer, $index, $value);",
        "E($pointer, i) += (word)($value);",
    ]),
    otherwise("transform", &[
        "PUT(p, i, E(in, i) + 1u);",
        "PUT(p, i, E(in, i) + (word)($value));",
        "PUT(p, i, (word)E(in, i) + E(in, i + 1));",
        "PUT(p, i + 1, E(in, i) ^ 5);",
        "PUT(p, i, E(in, $index) * 3u);\ntotal += E(in, i);",
        "if (E(in, i) > 2) PUT(p, i, E(in, i) - 1u);",
        "PUT(F(a, data), i, E(F(a, source), i) + 1u);",
        "PUT(F(a, data), $index, E(F(a, source), i) + 1u);",
        "{\nT *to = p + 4L * i, *from = in + 4L * i;\n$lanes\n}",
        "if (E(in, i) != 5) {\nPUT(walker, 0, E(in, i));\nwalker++;\n}",
    ]),
    otherwise("update", &[
        "F($header, sum)++;",
        "F($header, sum) += $value;",
        "E($pointer, flag) += (word)($value);",
        "SET($header, small, $value);",
    ]),
    otherwise("retype", &[
        "PUT(r, 0, i);",
        "PUT(r, 0, $value);",
        "PUT(r, flag, i + 1);",
        "PUT(q, i, i + 2);",
        "PUT(q, i, $value);",
        "PUT(q, $index, $value);",
        "PUT(q, 0, i + 3);",
        "SET($header, sum, $value);",
        "if ($condition) PUT(r, 0, $?value);",
        "total += (E(q, i) > 2) + E(r, 0);",
    ]),
    otherwise("handover", &[
        "unlock(&lock);\nfor (unsigned ticket = take_ticket(&lock); !is_served(&lock, ticket);) {}",
        "unlock(&lock);\nif (!is_served(&lock, take_ticket(&lock))) return total;",
        "__atomic_fetch_add(&lock.serving, 1, __ATOMIC_RELEASE);\nwhile (!is_served(&lock, __atomic_fetch_add(&lock.next, 1, __ATOMIC_RELAXED))) {}",
    ]),

    with(&[Retyping], 80, "row", &[
        "{\nU *to = q + 4L * i;\nT *from = $pointer + 4L * i;\n$lanes\n}",
        "{\nU *to = q + 4L * i;\nT *from = in + 4L * i;\ntotal += E(r, 0) + $lookup;\n$lanes\nPUT(p, i, 1);\n}",
        "{\nU *to = q + 4L * i;\nT *from = walker;\nwalker += 4;\ntotal += E(r, 0) + $lookup;\n$lanes\n$write\n}",
    ]),
    otherwise("row", &[
        "{\nT *to = $pointer + 4L * i, *from = walker;\nwalker += 4;\n$lanes\n}",
        "{\nT *to = $pointer, *from = $pointer;\n$lanes\n}",
    ]),
    otherwise("lanes", &[
        "PUT(to, 0, E(from, 0) + 1u);\nPUT(to, 1, E(from, 1) + 1u);\nPUT(to, 2, E(from, 2) + 1u);\n$between\nPUT(to, 3, E(from, 3) + 1u);",
    ]),
    with(&[Retyping], 80, "between", &["PUT(r, 0, total + 1);", "$retype"]),
    otherwise("between", &["", "", "$update"]),
];

#[rustfmt::skip]
const RARE_PATHS: &[Rule] = &[
    otherwise("append", &["{\nstruct header *h = $container;\nT item = $item;\n$push\n}"]),
    otherwise("container", &["a", "a", "a", "a", "$header"]),
    otherwise("item", &["i", "E(p, i)", "E(F(a, source), i)", "E(F(a, begin), i)", "E(F(a, data), i)", "$value"]),
    otherwise("push", &[
        "if ($full) $refill;\n$advance",
        "if ($full) $refill;\n$advance",
        "if (F(h, cursor) != F(h, end)) {\n$advance\n} else {\ngrow_and_append(h, item);\n}",
        "if (F(h, cursor) != F(h, end)) {\n$advance\n} else {\ngrow_and_append(h, item);\n}",
        "$advance\nif ($full) $refill;",
        "if (DISTANCE(F(h, cursor), F(h, end)) < 3) $refill;\nT *to = F(h, cursor);\nPUT(to, 0, item);\nPUT(to, 1, 9);\nSET(h, cursor, to + $length);",
        "if ($spent) {\n$enlarge\n}\nword at = F(h, used)++;\nPUT(F(h, data), at, item);",
        "if ($spent) {\n$enlarge\n}\nPUT(F(h, data), F(h, used), item);\nF(h, used)++;",
        // As `std::string` does.
        "word at = F(h, used);\nif (at + 1 > F(h, capacity)) {\n$enlarge\n}\nPUT(F(h, data), at, item);\nSET(h, used, at + 1);\nPUT(F(h, data), at + 1, 0);",
    ]),
    otherwise("advance", &[
        "PUT(F(h, cursor), 0, item);\nSET(h, cursor, AFTER(F(h, cursor)));",
        "T *to = F(h, cursor);\nSET(h, cursor, to + 1);\nPUT(to, 0, item);",
    ]),
    otherwise("length", &["2", "1 + (item & 1)"]),
    otherwise("full", &[
        "F(h, cursor) == F(h, end)", "F(h, cursor) >= F(h, end)", "__builtin_expect(F(h, cursor) == F(h, end), 0)",
    ]),
    otherwise("spent", &[
        "F(h, used) == F(h, capacity)", "F(h, used) >= F(h, capacity)", "__builtin_expect(F(h, used) + 1 > F(h, capacity), 0)",
    ]),
    otherwise("refill", &["flush(h)", "grow(h, 1)", "grow(h, 3)", "THROW"]),
    otherwise("enlarge", &[
        "flush(h);",
        "SET(h, capacity, larger(F(h, capacity)));\nSET(h, data, (T *)reallocate(F(h, data), F(h, used)));",
        "T *moved = (T *)reallocate(F(h, data), F(h, used));\nif (!moved) THROW;\nSET(h, data, moved);\nSET(h, capacity, 2 * F(h, capacity) + 1);",
    ]),

    otherwise("stop", &[
        "if (E(p, i) == 7) break;",
        "if (E(F(b, source), i) == 0) return total;",
        "T *from = F(b, cursor);\nT letter = E(from, 0);\nSET(b, cursor, from + 1);\nif (letter == 7) return total;",
    ]),
    otherwise("escape", &[
        "if (E(p, i) == 5) {\nF(a, cursor) = AFTER(F(a, cursor)) + (E(p, i + 1) & 3);\ncontinue;\n}",
        "if (E(p, i) == 5) {\nF(a, used) += E(p, i + 1);\n$?append\ncontinue;\n}",
        "switch (E(p, i)) {\ncase 5:\ni += E(p, i + 1) & 3;\n$?append\ncontinue;\ncase 6:\nreturn total;\n}",
    ]),

    otherwise("alarm", &[
        "if ($seldom) complain(i);",
        "if (__builtin_expect($seldom, 0)) {\n$?reaction\n}",
        "if (__builtin_expect($seldom, 0)) {\n$?reaction\n}",
        "if ($seldom) {\n$?reaction\n}",
        "if (callback) callback(total);",
    ]),
    // First, last, in between, and by the layout always or never.
    otherwise("seldom", &[
        "i == 0", "i == n - 1", "i == N($header, count) - 1", "(i & 7) == 7", "flag == 2", "E($pointer, i) == 7", "E($pointer, i) == 0",
    ]),
    otherwise("reaction", &[
        "note(i);",
        "total += journal;\nnote(total);",
        "complain($value);\ncontinue;",
        "complain(i);\nreturn total;",
        "meddle();",
        "note(i);\n$statement",
        "grow(a, 1);",
        "SET(a, data, (T *)reallocate(F(a, data), 32));",
        "THROW;",
        "CATCHING(note(i), total += i + 1)",
    ]),
];

#[rustfmt::skip]
const EXPRESSIONS: &[Rule] = &[
    with(&[Locks], 85, "header", &["(&shared)"]),
    with(&[Turns], 70, "header", &["(&shared)"]),
    with(&[Sparing, Conditional], 85, "header", &["a"]),
    with(&[Sparing, Freeing], 100, "header", &["b", "b", "global"]),
    with(&[Sparing], 100, "header", &["a", "a", "b"]),
    otherwise("header", &["a", "a", "a", "b", "b", "F(a, next)", "F(F(b, next), next)", "global", "(&shared)"]),

    with(&[Nests], 30, "pointer", &["E(F($header, rows), y)"]),
    with(&[Retyping], 50, "pointer", &["p"]),
    otherwise("pointer", &[
        "p", "p", "F($header, data)", "F($header, data)", "F($header, data)", "E(F($header, rows), flag)",
    ]),

    with(&[MixedSizes], 40, "count", &["(int)PART($header, bits).length", "(PART($header, mixed).quarters[0] & 1023)"]),
    with(&[Sparing, Conditional], 30, "count", &["LIMIT"]),
    // The last fields of the header, so that those before them may be protected.
    with(&[Sparing], 50, "count", &["F($header, small)", "(int)(F($header, size) & 1023)"]),
    otherwise("count", &[
        "n",
        "N($header, count)",
        "N($header, count)",
        "F($header, small)",
        "(int)(F($header, size) & 1023)",
        "(N($header, count) - 2)",
        "LIMIT",
    ]),

    with(&[Nests], 45, "index", &[
        "y * N($header, count) + i", "y * N($header, stride) + i", "y + i", "y", "y * (y + 1) / 2 + i", "(y * 3 + z) * n + i",
    ]),
    with(&[], 20, "index", &["i"]),
    otherwise("index", &[
        "i",
        "i + 1",
        "2 * i + 1",
        "i / 2",
        "(i >> 1) * 3",
        "-(long)i",
        "(long)(N($header, count) - 1 - (int)i)",
        "(int)i * N($header, stride)",
        "(i + F($header, at)) & F($header, mask)",
        "F($header, at) + (unsigned)i",
        "(unsigned char)(i * 37)",
        "(unsigned char)E($pointer, i)",
        "(int)i % 5",
        "((int)i - 3) % (flag + 2)",
        "i & ~3",
        "i < 7 ? i : 7",
        "flag",
        "F($header, at)",
        "(signed char)(i + 120)",
        "(unsigned)i << flag",
    ]),

    // Each result is rounded, and every bit of it shows. None is a NaN, whose bits are not defined.
    with(&[Arithmetic], 60, "value", &[
        "bits_of_float($real * 0.37f + $real)",
        "bits_of_double($real * 0.37 + $real / 3.0)",
        "bits_of_float($rounding($real * 0.25f - 20))",
        "bits_of_float($real > 9 ? $real / 7 : -$real)",
        "(int)($real * 1.7f)",
        "__builtin_popcountll($value)",
        "__builtin_clz((unsigned)E($pointer, i) | 1)",
        "(unsigned)E($pointer, i) >> (i & 7)",
    ]),
    otherwise("real", &["(float)i", "(float)(E($pointer, i) & 255)", "(float)(E($pointer, $index) & 255)"]),
    otherwise("rounding", &["__builtin_floorf", "__builtin_ceilf", "__builtin_truncf", "__builtin_rintf", "__builtin_roundf"]),
    with(&[Calls], 25, "value", &["scramble($value)", "first_byte(&E($pointer, $index))"]),
    with(&[MixedSizes], 40, "value", &[
        "PART($header, bits).level", "PART($header, mixed).halves[flag & 1]", "E(($size *)$pointer, $index)",
    ]),
    with(&[Sparing, Conditional], 40, "value", &["F($header, at)", "F($header, mask)", "F($header, small)"]),
    otherwise("value", &[
        "i",
        "flag",
        "0",
        "E($pointer, $index)",
        "E($pointer, $index)",
        "E($pointer, i) + 1u",
        "((word)E($pointer, $index) + E($pointer, $index)) & 15",
        "(word)E($pointer, i) * E($pointer, 0)",
        "F($header, small) - 1u",
        "F($header, sum)",
        "(E($pointer, i) > 3 ? (word)($?value) : 2)",
        "$lookup",
    ]),
    with(&[Freeing], 90, "veiled", &["TABLE(a, i)", "TABLE(a, i)", "TABLE(a, 1)"]),
    otherwise("veiled", &["VEILED(key)", "VEILED(number)", "VEILED(table[i & 31])", "TABLE(a, i)", "F(a, mask)", "LIMIT"]),
    // A read whose range is not known on entry.
    otherwise("lookup", &["E(p, scramble(i))"]),
    otherwise("test", &["> 2", "& 1", "!= 5"]),
    otherwise("size", &["unsigned char", "unsigned short", "unsigned", "word"]),

    with(&[Sparing], 70, "condition", &["E(p, i) > 2", "E($pointer, i) == 5"]),
    otherwise("condition", &[
        "flag",
        "i & 1",
        "i > 4",
        "E($pointer, i) > 2",
        "E($pointer, $index) == 5",
        "F($header, at) > 2",
        "F($header, mask) > 3",
        "F($header, small) & 1",
    ]),
];
