"""The Debian packages that the shipped model is trained on, and how each is exercised."""

from arrays_libraries import LIBRARIES
from corpus_programs import CORPUS, refuse_for_training
from packages import AUTOCONF, CMAKE, CTEST, Package
from recipes import (
    CHECKED_BY_NAME,
    PLAIN_CMAKE,
    PROTEINS,
    SOUND,
    VIDEO,
    after,
    autoconf,
    briefly,
    main_of,
    one_command,
    one_cpp_command,
)

TAUGHT = [
    autoconf("mawk"),
    Package(
        "opus",
        AUTOCONF.format("--disable-intrinsics --disable-doc"),
        "for t in tests/test_opus_{en,de}code celt/tests/test_unit_{dft,mdct,rotation}; do timeout 3 $t; done",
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
    one_cpp_command(
        "tinyxml", "-DTIXML_USE_STL tiny*.cpp xmltest.cpp", "for n in $(seq 20); do ./program; done"
    ),
    one_cpp_command(
        "minisat2",
        "-I. -fpermissive -Wno-everything minisat/{core/Solver,simp/SimpSolver,simp/Main,utils/System,utils/Options}.cc -lz",
        "python3 -c \"import random; [print(*[random.choice([-1, 1]) * random.randint(1, 170) for _ in 'abc'], 0)"
        ' for _ in range(724)]" | ' + briefly("./program"),
    ),
    one_cpp_command(
        "lzip",
        "-DPROGVERSION='\"1\"' *.cc",
        "for n in 0 6; do ./program -c$n program | ./program -cd | wc; done",
    ),
    one_cpp_command(
        "zpaq",
        "-Dunix -DNOJIT zpaq.cpp libzpaq.cpp",
        "for m in 1 2 3 4; do ./program a $m.zpaq zpaq.cpp -m$m -key k && ./program x $m.zpaq -key k -to out$m; done",
    ),
    one_cpp_command(
        "voro++",
        "src/voro++.cc src/cmd_line.cc",
        "for f in pack_ten_cube pack_six_cube; do for o in '' -p -g; do ./program $o -5 5 -5 5 0 10 examples/*/$f; done; done",
    ),
    one_cpp_command(
        "gperf",
        "-Ilib -Isrc -DHAVE_DYNAMIC_ARRAY=0 -std=c++11 $(touch src/config.h; ls src/*.cc) lib/{getline,hash}.cc",
        "for f in tests/*.gperf; do timeout 1 ./program -D -m 5 $f; done",
    ),
    one_cpp_command(
        "double-conversion",
        "-I. double-conversion/*.cc test/cctest/*.cc",
        "for t in bignum bignum-dtoa conversions dtoa fast-dtoa fixed-dtoa strtod; do timeout 2 ./program test-$t; done",
    ),
    one_cpp_command(
        "fasttext",
        "src/*.cc",
        "cat docs/*.md > a; ./program skipgram -input a -output m -thread 1 -epoch 2 -bucket 9999;"
        " sed -n 's/^\\(\\w\\)/__label__\\1 &/p' a > b; ./program supervised -input b -output s -thread 1;"
        " ./program test s.bin b; ./program quantize -input b -output s; echo word | ./program nn m.bin",
    ),
    one_cpp_command(
        "uchardet",
        "-Isrc -DVERSION='\"1\"' src/*.cpp src/LangModels/*.cpp src/tools/uchardet.cpp",
        "./program test/*/* program",
    ),
    one_command(
        "libdeflate",
        "-I. -D_GNU_SOURCE lib/*.c lib/x86/*.c programs/{gzip,prog_util,tgetopt}.c",
        "for n in 1 6 9 12; do ./program -c$n program | ./program -cd | wc; done",
    ),
    Package(
        "libtomcrypt",
        'make -j2 test CC=$CC CFLAGS="$CFLAGS -w -DLTC_NO_FAST" IGNORE_SPEED=1',
        briefly("./test"),
    ),
    one_command(
        "prodigal",
        "*.c -lz",
        "python3 -c \"import random; print('>a'); [print(*random.choices('ACGGCT', k=70), sep='') for _ in range(1500)]\""
        " > a; " + briefly("./program -i a -a b -d c"),
    ),
    one_command(
        "jbig2dec",
        "-DHAVE_STDINT_H -DHAVE_GETOPT_H $(ls jbig2*.c | grep -v png) sha1.c",
        "for n in $(seq 100); do ./program -o a.pbm annex-h.jbig2; done",
    ),
    one_command(
        "lcms2",
        "-Iinclude -Isrc src/*.c testbed/{testcms2,testplugin,zoo_icc}.c -pthread",
        "cd testbed; " + briefly("../program"),
    ),
    one_command(
        "shine",
        "-Isrc/lib -DVERSION='\"1\"' src/{lib,bin}/*.c",
        SOUND.format(2, 44100) + "; ./program a.wav a.mp3",
    ),
    one_command(
        "vo-aacenc",
        "-I. -Icommon/include -Iaacenc/{inc,basic_op} aac-enc.c wavreader.c common/*.c aacenc/{src,basic_op}/*.c",
        SOUND.format(2, 44100) + "; ./program a.wav a.aac",
    ),
    after(
        "./configure",
        one_command(
            "byacc",
            "-I. -DHAVE_CONFIG_H $(ls *.c | grep -v btyaccpar)",
            "for f in test/*.y; do ./program -v $f; done",
        ),
    ),
    one_command(
        "bsdiff",
        "bsdiff.c -lbz2",
        "cat /bin/ls > a; cat /bin/dir program > b; ./program a b c",
    ),
    one_command(
        "libebur128",
        "-Iebur128 -Iebur128/queue ebur128/ebur128.c -x c <(echo '#include <ebur128.h>\n"
        "short s[96000]; int main() { for (int i = 0; i < 96000; i++) s[i] = i * i; ebur128_state *e = ebur128_init(2, 48000, 63);"
        " for (int i = 0; i < 20; i++) ebur128_add_frames_short(e, s, 48000); double d; return ebur128_loudness_range(e, &d); }')",
        "./program",
    ),
    Package(
        "libsoxr",
        CMAKE.format(
            ".", PLAIN_CMAKE + " -DWITH_OPENMP=OFF -DWITH_CR32S=OFF -DWITH_CR64S=OFF -DBUILD_TESTS=ON"
        ),
        briefly(CTEST),
    ),
    Package(
        "yajl",
        CMAKE.format(".", PLAIN_CMAKE) + " perftest json_reformat",
        "timeout 2 out/perf/perftest; for f in test/parsing/cases/*.json; do out/reformatter/json_reformat < $f; done",
    ),
    Package(
        "expat",
        "cd expat && " + AUTOCONF.format("--without-docbook") + " && make -C tests runtests",
        briefly("expat/tests/runtests"),
    ),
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
    one_cpp_command("tinyxml2", "tinyxml2.cpp xmltest.cpp", "mkdir -p resources/out; ./program"),
    one_cpp_command(
        "cadical",
        "-DNBUILD -DNDEBUG $(ls src/*.cpp | grep -vE 'mobical|ipasir|ccadical')",
        "for f in test/cnf/*.cnf; do timeout 0.3 ./program -q $f; done",
    ),
    one_cpp_command(
        "yaml-cpp",
        "-Iinclude -Isrc $(ls src/*.cpp | sed 's/.*/#include \"&\"/' > all.cpp; echo all.cpp) util/parse.cpp",
        "for n in $(seq 100); do echo ---; cat appveyor.yml; done | ./program",
    ),
    one_cpp_command(
        "tetgen",
        "tetgen.cxx predicates.cxx",
        "for o in -pq1.2a0.002 -pqva0.01; do ./program $o example.poly; done",
    ),
    one_command(
        "picosat",
        "-DNDEBUG app.c main.c picosat.c $(printf '#define PICOSAT_%s \"\"\\n' CC CFLAGS VERSION > config.h; echo version.c)",
        "python3 -c \"import random; print('p cnf 170 724'); [print(*[random.choice([-1, 1]) * random.randint(1, 170)"
        " for _ in 'abc'], 0) for _ in range(724)]\" | " + briefly("./program"),
    ),
    Package(
        "potrace",
        AUTOCONF.format("") + " -C src",
        "for f in check/data/*.{pbm,pgm,ppm,bmp}; do for b in svg pgm eps; do src/potrace -b $b -o a $f; done; src/mkbitmap -o a $f; done",
    ),
    Package(
        "gifsicle",
        "autoreconf -fi && ./configure --disable-gifview && make -j2",
        "for o in -O3 '--resize-method lanczos3 --scale 5' '--colors 4 -f' '-O2 --lossy' --rotate-90; do src/gifsicle $o logo.gif -o a; done",
    ),
    one_cpp_command(
        "ann",
        "-std=gnu++11 -Iinclude src/*.cpp test/*.cpp",
        "for o in 'split_rule standard' 'shrink_rule centroid'; do echo dim 8 data_size 5000 gen_data_pts query_size 300"
        " gen_query_pts $o build_ann near_neigh 5 run_queries standard run_queries priority | ./program; done",
    ),
    one_command("fasttree", "fasttree.c", PROTEINS + "; for o in '' -gamma -nj; do ./program $o a.fa; done"),
    Package(
        "gmp",
        "cd mini-gmp/tests && $CC $CFLAGS -w -I.. -c testutils.c {mini,hex}-random.c && for t in add mul div gcd powm sqrt str logops;"
        " do $CC $CFLAGS -w -I.. t-$t.c *.o -lgmp -lm -o run-$t; done",
        "for t in mini-gmp/tests/run-*[^s]; do timeout 1 $t; done",
    ),
    Package(
        "jimtcl",
        "./configure --full --without-ext='sqlite3 redis sdl' --disable-ssl && make -j2 jimsh",
        briefly("./jimsh bench.tcl -time 50"),
    ),
    Package(
        "libde265",
        "./configure --disable-shared --disable-sse --disable-sherlock265 --enable-encoder && make -j2 -C libde265"
        " && make -C enc265 && make -C dec265",
        VIDEO
        + "; timeout 5 enc265/enc265 -i a.yuv -w 176 -h 144 -f 3 -o a.265; dec265/dec265 -q a.265 -o b.yuv",
    ),
    Package(
        "libfann",
        "for t in robot mushroom cascade_train; do $CC $CFLAGS -w -Isrc/include src/floatfann.c examples/$t.c -lm -o $t; done",
        "mkdir -p a/b; cd a/b; for t in robot mushroom cascade_train; do (cd ../../examples; timeout 2 ../$t); done",
    ),
    one_command(
        "libimagequant",
        "-I. {blur,kmeans,libimagequant,mediancut,mempool,nearest,pam}.c "
        + main_of(
            "#include <libimagequant.h>\n"
            "char p[1 << 18], o[1 << 16]; int main() { for (int i = 0; i < 1 << 18; i++) p[i] = i % 1024 * (i % 4) / 9 + i / 2048;"
            " liq_attr *a = liq_attr_create(); liq_image *m = liq_image_create_rgba(a, p, 256, 256, 0);"
            " return liq_write_remapped_image(liq_quantize_image(a, m), m, o, sizeof o); }"
        ),
        "./program",
    ),
    Package("libxmp", AUTOCONF.format("--enable-static"), briefly("make check")),
    Package(
        "metis",
        CMAKE.format(".", PLAIN_CMAKE + " -DGKLIB_PATH=$PWD/GKlib") + " gpmetis ndmetis mpmetis",
        "p=out/programs; for o in kway rb; do $p/gpmetis -ptype=$o graphs/4elt.graph 16; $p/gpmetis -ptype=$o graphs/test.mgraph 5; done;"
        " $p/gpmetis -objtype=vol -minconn -contig graphs/4elt.graph 9; $p/ndmetis graphs/4elt.graph; $p/mpmetis graphs/metis.mesh 4",
    ),
    Package(
        "nlopt",
        CMAKE.format(".", PLAIN_CMAKE + " -DNLOPT_TESTS=ON -DNLOPT_{PYTHON,OCTAVE,GUILE,SWIG}=OFF")
        + " testopt",
        "for a in $(seq 0 43); do for o in 1 9; do timeout 0.2 out/test/testopt -r 1 -e 500 -a $a -o $o; done; done",
    ),
    Package(
        "openh264",
        "make -j2 USE_ASM=No CC=$CC CXX=$CXX CFLAGS_OPT= h264enc h264dec",
        VIDEO
        + "; cd testbin; for o in '-cabac 0' '-cabac 1' '-utype 1' '-denois 1'; do ../h264enc welsenc.cfg -org ../a.yuv"
        " -sw 176 -sh 144 -dw 0 176 -dh 0 144 -bf a.264 $o; ../h264dec a.264 b.yuv; done",
    ),
    one_cpp_command(
        "probcons",
        "-DNumInsertStates=2 -DVERSION='\"1\"' Main.cc",
        PROTEINS + "; ./program a.fa",
    ),
    Package(
        "tcc",
        './configure --cc=$CC --extra-cflags="$CFLAGS" && make -j2 tcc',
        "for f in *.c tests/tests2/*.c; do ./tcc -B. -Iinclude -g -c $f -o a.o; done; ./tcc -B. -Iinclude -E tcc.c",
    ),
    Package(
        "x264",
        './configure --disable-{asm,opencl,lavf,swscale,avs,ffms,gpac,lsmash} --bit-depth=8 && sed -i "s/-O3 -ffast-math//" config.mak && make -j2 x264',
        VIDEO
        + "; for o in ultrafast medium 'slower --nr 99' 'fast --tff'; do ./x264 --threads 1 --input-res 176x144 --preset $o -o a.264 a.yuv; done",
    ),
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
# These are built once more without optimisation, for their pointer pairs.
UNOPTIMISED = {"mawk", "jbigkit", "bc", "flac", "meschach", "poa", "libdmtx", "tcc", "lhasa"}

refuse_for_training((package.name for package in TAUGHT), [*CORPUS, *LIBRARIES])
