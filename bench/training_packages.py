"""The Debian packages that the shipped model is trained and scored on, and how each is exercised."""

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
    Package("jbigkit", "make -j2 CC=$CC CFLAGS='-O2 -I../libjbig'", briefly("make test CC=$CC")),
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
]
# These are built once more without optimisation, for their pointer pairs.
UNOPTIMISED = {"mawk", "jbigkit", "zlib", "lua5.4"}
