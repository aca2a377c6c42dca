"""The Debian packages that the shipped model is trained and scored on, and how each is exercised."""

from corpus_programs import refuse_for_training
from packages import AUTOCONF, CHECKED, CMAKE, CTEST, Package

PLAIN_CMAKE = "-DCMAKE_BUILD_TYPE=None -DBUILD_SHARED_LIBS=OFF"


def briefly(tests: str) -> str:
    """The start of a long test suite reaches most of the code that the rest does."""
    return f"timeout 20 {tests}"


def autoconf(name: str, options: str = "") -> Package:
    return Package(name, AUTOCONF.format(options), briefly("make -k -j2 check"))


def one_command(name: str, arguments: str, tests: str) -> Package:
    """For a package whose own build system takes longer than its code."""
    return Package(name, f"$CC $CFLAGS -w {arguments} -lm -o program", tests)


CHECKED_BY_NAME = {package.name: package for package in CHECKED}
TAUGHT = [
    autoconf("mawk"),
    Package(
        "opus",
        AUTOCONF.format("--disable-intrinsics --disable-doc"),
        "for t in tests/test_opus_{en,de}code celt/tests/test_unit_{dft,mdct,rotation}; do timeout 6 $t; done",
    ),
    Package("pcre2", CMAKE.format(".", PLAIN_CMAKE), briefly(CTEST)),
    Package("jbigkit", 'make -j2 CC=$CC CFLAGS="$CFLAGS -I../libjbig"', briefly("make test CC=$CC")),
    Package(
        "lame",
        AUTOCONF.format("--disable-gtktest"),
        "frontend/lame testcase.wav a.mp3 && frontend/lame -V2 testcase.wav b.mp3 && frontend/lame --decode a.mp3 a.wav",
    ),
    Package(
        "libwebp",
        CMAKE.format(".", PLAIN_CMAKE) + " cwebp dwebp",
        "for o in -lossless '-q 60' '-resize 200 90' -sharp_yuv; do out/cwebp $o examples/test_ref.ppm -o a.webp && out/dwebp a.webp -ppm -o a.ppm; done",
    ),
    one_command("libtommath", "-I. bn_*.c demo/test.c demo/shared.c", briefly("./program")),
    Package(
        "speex",
        AUTOCONF.format("--disable-sse --disable-binaries")
        + " && cd libspeex && for t in testenc testenc_wb; do"
        " $CC $CFLAGS -w -DHAVE_CONFIG_H -I.. -I../include $t.c .libs/libspeex.a -lm -o $t; done",
        "head -c 200000 libspeex/testenc_wb > a.raw; for t in testenc testenc_wb; do libspeex/$t a.raw b.raw; done",
    ),
    one_command(
        "meschach",
        "-std=gnu89 -I. $(ls *.c | grep -vE 'tort|^(tut|.macheps|maxint|conjgrad|lanczos|arnoldi|extras)') torture.c",
        briefly("./program"),
    ),
    Package(
        "wavpack",
        CMAKE.format(".", PLAIN_CMAKE + " -DWAVPACK_ENABLE_ASM=OFF"),
        briefly("out/wvtest --default --short --no-extras"),
    ),
    Package(
        "twolame",
        "./configure --disable-shared --disable-sndfile && make -j2 -C libtwolame && make -C simplefrontend stwolame",
        "for f in tests/testcase-[24]*.wav; do simplefrontend/stwolame $f a.mp2; done",
    ),
    Package(
        "gsl",
        "./configure --disable-shared && for d in gsl utils sys err test ieee-utils; do make -j2 -C $d; done",
        "for d in fft poly sum cheb cblas; do make -j2 -C $d check; done",
    ),
    one_command(
        "glpk",
        "$(find src -type d -printf '-I%p ') -DTLS= $(find src -name '*.c' ! -name main.c) examples/glpsol.c",
        "for f in examples/*.mod; do for o in '' --interior; do timeout 0.3 ./program $o -m $f; done; done",
    ),
    CHECKED_BY_NAME["libpng1.6"],
    Package(
        "bc",
        "autoreconf -fi && ./configure && for d in lib bc; do make -j2 -C $d; done",
        "for f in Test/*.b; do timeout 1 bc/bc -l $f; done",
    ),
    Package(
        "flac",
        CMAKE.format(".", PLAIN_CMAKE + " -DWITH_ASM=OFF -DWITH_OGG=OFF -DINSTALL_MANPAGES=OFF") + " flacapp",
        "head -c 400000 out/src/flac/flac > a.raw; for o in -0 -8; do out/src/flac/flac $o -fV --endian=little"
        " --sign=signed --channels=2 --bps=16 --sample-rate=44100 a.raw && out/src/flac/flac -df a.flac; done",
    ),
    Package(
        "libdivsufsort",
        CMAKE.format(".", PLAIN_CMAKE),
        "cd out/examples && ./suftest bwt && ./bwt ../../configure a && ./unbwt a b",
    ),
    Package(
        "libsamplerate",
        CMAKE.format(".", PLAIN_CMAKE + " -DLIBSAMPLERATE_EXAMPLES=OFF"),
        briefly(CTEST + " --timeout 2"),
    ),
    autoconf("libvorbis"),
    Package("lzo2", CMAKE.format(".", PLAIN_CMAKE) + " lzotest", briefly("out/lzotest -mall -n1 COPYING")),
    Package(
        "openjpeg2",
        CMAKE.format(".", PLAIN_CMAKE + " -DBUILD_CODEC=OFF")
        + " && for t in en de; do $CC $CFLAGS -w -I{,out/}src/lib/openjp2 -Isrc/bin/common"
        " tests/test_tile_${t}coder.c"
        " out/bin/libopenjp2.a -lm -o ${t}code; done",
        "for i in 0 1; do ./encode 3 512 512 256 256 8 $i a.j2k && ./decode 0 0 512 512 a.j2k; done",
    ),
    Package(
        "speexdsp",
        AUTOCONF.format("--disable-sse --enable-examples"),
        "cd libspeexdsp; head -c 200000 testecho > a; ./testdenoise < a > b; ./testresample < a > c; ./testecho a b c",
    ),
]
LEFT_OUT = [
    *(CHECKED_BY_NAME[name] for name in ["zlib", "lua5.4"]),
    Package("bzip2", "make -j2 CC=$CC bzip2", "make test CC=$CC"),
    Package("expat", "cd expat && " + AUTOCONF.format("--without-docbook"), briefly("make -C expat check")),
    Package(
        "libjpeg-turbo",
        CMAKE.format(".", "-DWITH_SIMD=0 -DENABLE_SHARED=0 -DCMAKE_BUILD_TYPE=None"),
        briefly(CTEST),
    ),
    one_command(
        "brotli",
        "-Ic/include c/{common,dec,enc,tools}/*.c",
        "for q in 0 1 2 4 6 9 10 11; do ./program -cq $q c/enc/encode.c | ./program -cd | wc; done",
    ),
    one_command("kissfft", "-I. -Itest kiss_fft.c kiss_fftr.c test/test_real.c", briefly("./program")),
    one_command(
        "libgsm",
        "-Iinc -DSASR -DNeedFunctionPrototypes=1 src/*.c",
        "head -c 100000 program | ./program -lc | ./program -ldc | wc",
    ),
    Package(
        "libtheora",
        "./configure --disable-shared --disable-asm --disable-examples && make -j2 -C lib",
        briefly("make -C tests check"),
    ),
    one_command("mbedtls", "-Iinclude library/*.c programs/test/selftest.c", briefly("./program")),
    Package(
        "qhull",
        CMAKE.format(".", PLAIN_CMAKE) + " qhull rbox",
        "for o in s 'd Qt' 'v Qbb' 'C-0.01 FA'; do out/rbox 500 D3 t1 | out/qhull $o; done",
    ),
]
# These are built once more without optimisation, for their pointer pairs.
UNOPTIMISED = {"mawk", "jbigkit", "bc", "flac", "meschach", "zlib", "lua5.4"}

refuse_for_training(package.name for package in TAUGHT + LEFT_OUT)
