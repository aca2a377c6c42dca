"""The Debian packages that the shipped model is scored on. They take no part in training, or in its settings."""

from packages import AUTOCONF, CMAKE, Package
from recipes import PLAIN_CMAKE, PROTEINS, VIDEO, briefly, one_command, one_cpp_command

LEFT_OUT = [
    Package(
        "c-blosc",
        CMAKE.format(
            ".", PLAIN_CMAKE + " -DDEACTIVATE_{LZ4,ZLIB,ZSTD,AVX2,SSE2}=ON -DBUILD_{TESTS,FUZZERS}=OFF"
        ),
        "for s in noshuffle shuffle bitshuffle; do timeout 2 out/bench/bench blosclz $s single 1 65536; done",
    ),
    Package(
        "clustalw",
        AUTOCONF.format('CXXFLAGS="$CXXFLAGS -std=c++14"'),
        PROTEINS + "; for o in -align -quicktree -iteration=tree; do src/clustalw2 -infile=a.fa $o; done",
    ),
    Package(
        "discount",
        'CFLAGS="$CFLAGS -Wno-incompatible-function-pointer-types" ./configure.sh && make -j2 markdown',
        "for f in tests/*.text README; do ./markdown -T -f toc,footnote,autolink $f; done; "
        + briefly("make -k test"),
    ),
    Package(
        "flex",
        "autoreconf -fi && " + AUTOCONF.format("--disable-nls --disable-bootstrap") + " -C src flex",
        "for o in -Cem -Cf -CF; do for f in src/scan.l examples/manual/*.lex; do src/flex $o -o a.c $f; done; done",
    ),
    Package(
        "fribidi",
        AUTOCONF.format(""),
        "for f in test/*.input; do bin/fribidi --test -c $(cut -d_ -f2 <<<$f) $f; done; bin/fribidi ChangeLog.old",
    ),
    Package(
        "gzip",
        AUTOCONF.format("--disable-gcc-warnings") + " -C lib && make version.h && make -j2 gzip",
        "for n in 1 6 9; do ./gzip -c$n configure | ./gzip -cd | wc; done",
    ),
    Package(
        "jq",
        AUTOCONF.format("--without-oniguruma --disable-docs").replace("--disable-maintainer-mode", ""),
        "for t in jq base64; do timeout 5 ./jq -L tests/modules --run-tests tests/$t.test; done",
    ),
    Package(
        "leveldb",
        CMAKE.format(".", PLAIN_CMAKE + " -DLEVELDB_BUILD_{TESTS,BENCHMARKS}=OFF")
        + " leveldb && $CC $CFLAGS -w -Iinclude -c db/c_test.c && $CXX c_test.o out/libleveldb.a -pthread -o program",
        "./program",
    ),
    Package(
        "libmspack",
        AUTOCONF.format(""),
        briefly("make -k -j2 check") + "; test/cabd_md5 test/test_files/cabd/*.cab",
    ),
    Package(
        "libonig",
        CMAKE.format(".", PLAIN_CMAKE + " -DBUILD_TEST=OFF")
        + " && $CC -w -Isrc -Iout test/test_utf8.c out/libonig.a -o program",
        "./program",
    ),
    Package(
        "libsodium",
        "cp builds/msvc/version.h src/libsodium/include/sodium"
        " && $CC $CFLAGS -w -DCONFIGURED -Isrc/libsodium/include{,/sodium} -c $(find src -name '*.c')",
        "for t in test/default/{a,b,c,g,h,k,o,s}*.c; do $CC -w -Isrc/libsodium/include{,/sodium} -Itest/quirks"
        " -DTEST_SRCDIR='\"test/default\"' $t *.o -o program && timeout 0.5 ./program; done",
    ),
    Package(
        "libvpx",
        "./configure --target=generic-gnu --disable-{unit-tests,docs,tools,webm-io,libyuv,optimizations} --enable-realtime-only"
        " --disable-dependency-tracking && make -j2",
        VIDEO
        + "; for c in vp8 vp9; do ./vpxenc --codec=$c --rt -w 176 -h 144 -o a.ivf a.yuv && ./vpxdec --md5 a.ivf; done",
    ),
    Package(
        "libxml2",
        CMAKE.format(".", PLAIN_CMAKE + " -DLIBXML2_WITH_{PYTHON,LZMA,TESTS,ICU}=OFF") + " xmllint",
        "for o in --format --c14n --stream --push '--encode UTF-16' --html; do timeout 2 out/xmllint --nonet $o test/*.xml doc/*.xml; done",
    ),
    one_cpp_command(
        "muscle3", "-DNDEBUG *.cpp", PROTEINS + "; for o in '' -diags -clw; do ./program -in a.fa $o; done"
    ),
    Package(
        "nasm",
        "./configure && make -j2 nasm ndisasm",
        "for f in test/[a-f]*.asm; do for o in bin 'elf64 -g' win64; do timeout 0.3 ./nasm -f $o -l a.lst -o a $f; done; done; ./ndisasm -b64 ndisasm",
    ),
    one_command(
        "tidy-html5",
        "-Iinclude -Isrc src/*.c console/tidy.c",
        "./program -help-config >a.html; ./program -xml-config >>a.html; for o in -i -c -asxml -utf16; do ./program $o a.html README/*; done",
    ),
    Package(
        "zint",
        CMAKE.format(".", "-DCMAKE_BUILD_TYPE=None -DZINT_USE_{QT,PNG}=OFF"),
        'for b in $(seq 145); do for d in 1234567 "$(head -c 300 README)"; do for f in gif svg tif; do'
        ' out/frontend/zint -b $b -d "$d" -o a.$f; done; done; done',
    ),
    one_command("zopfli", "src/zopfli/*.c", "./program -c --i5 program | wc"),
]
