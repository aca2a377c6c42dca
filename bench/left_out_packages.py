"""The Debian packages that the shipped model is scored on. They take no part in training, or in its settings."""

from packages import AUTOCONF, CMAKE, CTEST, Package
from recipes import (
    PLAIN_CMAKE,
    SOUND,
    after,
    briefly,
    one_command,
    one_cpp_command,
)

LEFT_OUT = [
    one_command(
        "bearssl",
        "-Iinc -Isrc src/{aead,codec,ec,hash,int,kdf,mac,rand,rsa,symcipher}/*.c src/ssl/prf*.c test/test_crypto.c",
        "for t in MD5 SHA256 HMAC HKDF PRF AES_{big,small,ct,ct64} AES_CTRCBC_ct DES_tab ChaCha20_ct Poly1305_ctmul"
        " RSA_i{15,31} GHASH_ctmul CCM EAX GCM EC_prime_i31 ECDSA_i15; do timeout 0.5 ./program $t; done",
    ),
    one_command(
        "duktape",
        "-Isrc src/duktape.c -Iexamples/cmdline examples/cmdline/duk_cmdline.c",
        './program -e \'a = []; for (i = 0; i < 3000; i++) a.push({k: (i / 7).toString(), s: encodeURIComponent("ä b" + i)});'
        ' t = JSON.stringify(a); JSON.parse(t).sort(); t.toUpperCase().replace(/\\d+/g, "$&x").split(",").join();'
        ' Duktape.dec("base64", Duktape.enc("base64", t)); CBOR.decode(CBOR.encode(a))\'',
    ),
    after(
        "touch config.h",
        one_command(
            "gf-complete",
            "-I. -Iinclude src/*.c test/gf_unit.c",
            "for w in 4 8 16 32 64 128; do for m in '' '-m BYTWO_p' '-m BYTWO_b' '-m SHIFT'; do timeout 0.3 ./program $w R 1 $m -; done; done",
        ),
    ),
    Package(
        "hunspell",
        AUTOCONF.format("--disable-nls") + " -C src",
        "for f in tests/*.dic; do cat ${f%.dic}.{good,wrong} | timeout 0.3 src/tools/hunspell -a -i utf-8 -d ${f%.dic}; done",
    ),
    after(
        "touch config.h",
        one_command(
            "lhasa",
            "-I. -Ilib/public -DPACKAGE_NAME='\"l\"' -DPACKAGE_VERSION='\"1\"' src/*.c $(ls lib/*.c | grep -vE 'bit_stream|lh_new|pma_common|tree_decode')",
            "for f in test/archives/*/*; do timeout 0.2 ./program t $f; done",
        ),
    ),
    one_command(
        "libdmtx",
        "-I. dmtx.c test/simple_test/simple_test.c",
        "for n in $(seq 20); do ./program; done",
    ),
    after(
        "sed -i '/gdmatrix\\|bug00320\\|bug00415/d' tests/{,*/}CMakeLists.txt",
        Package(
            "libgd2",
            CMAKE.format(
                ".",
                "-DCMAKE_BUILD_TYPE=None -DBUILD_TEST=ON -DENABLE_GD_FORMATS=ON -DENABLE_PNG=ON -DENABLE_CPP=OFF",
            ),
            briefly(CTEST + " --timeout 1"),
        ),
    ),
    Package(
        "libsndfile",
        CMAKE.format(".", PLAIN_CMAKE + " -DENABLE_EXTERNAL_LIBS=OFF -DENABLE_MPEG=OFF -DBUILD_TESTING=OFF")
        + " sndfile-convert && cp out/sndfile-convert program",
        SOUND.format(1, 8000)
        + "; for f in wav aiff caf au w64 paf sds xi voc; do for o in pcm{s8,u8,16,24,32} float{32,64} {u,a}law"
        " alac{16,24} {ima,ms}-adpcm gsm610 dwvw16; do ./program -$o a.wav b.$f && ./program -float32 b.$f c.wav; done; done",
    ),
    one_cpp_command(
        "libsquish",
        "-I. *.cpp extra/squishtest.cpp",
        briefly("./program"),
    ),
    Package(
        "libzstd",
        "$CC $CFLAGS -w -DZSTD_DISABLE_ASM -DZSTD_NO_INLINE -DDYNAMIC_BMI2=0 -DZSTD_NOBENCH -DZSTD_NOTRACE -DZSTD_NODICT"
        " lib/{common,compress,decompress}/*.c programs/{zstdcli,fileio,fileio_asyncio,util,timefn}.c -pthread -o program",
        "for n in 1 3 7 13 19; do ./program -c -$n --long=20 program | ./program -cd | wc; done",
    ),
    Package(
        "nettle",
        AUTOCONF.format("--disable-assembler --disable-documentation --disable-openssl --disable-public-key"),
        "make -k -j2 -C testsuite check",
    ),
    Package(
        "opencore-amr",
        AUTOCONF.format("--enable-examples"),
        "cp configure program; "
        + SOUND.format(1, 8000)
        + "; for r in 4750 7950 12200; do test/amrnb-enc -r $r a.wav a.amr; test/amrnb-dec a.amr b.wav; done",
    ),
    one_command(
        "poa",
        "-std=gnu89 -fcommon -DUSE_WEIGHTED_LINKS -DUSE_PROJECT_HEADER -I. $(ls *.c | grep -vE '^align_lpo(_po)?.c')",
        "for o in '' -do_progressive -hb; do ./program -read_fasta multidom.seq -clustal a $o blosum80.mat; done",
    ),
    Package(
        "tiff",
        CMAKE.format(".", PLAIN_CMAKE + " -Dtiff-{tests,contrib,docs}=OFF")
        + " tiffcp tiff2rgba tiffcrop tiff2bw tiffdither tiffmedian",
        "cd out/tools; for f in ../../test/images/*.tiff; do for c in lzw:2 packbits g4 zip:2 'none -t' 'none -p separate';"
        " do ./tiffcp -c $c $f a.tif && ./tiff2rgba a.tif b.tif; done; ./tiffcrop -R 90 -F both $f a.tif;"
        " ./tiff2bw $f a.tif; ./tiffdither a.tif b.tif; ./tiffmedian $f a.tif; done",
    ),
    Package(
        "xdelta3",
        AUTOCONF.format("--without-liblzma") + " xdelta3",
        "for s in none djw fgk; do for n in 1 9; do ./xdelta3 -f$n -S $s -s xdelta3.h xdelta3.c a; ./xdelta3 -f -S $s xdelta3 b; ./xdelta3 -df b c; done; done",
    ),
]
