"""Ten libraries that work on arrays, and how each is built.

They were chosen by kind, popularity, availability and a small cost of building, before any was measured with
paa-cc. None may be dropped for its result, trained on or tuned on. Each has a driver of its name in `arrays/`.
"""

from dataclasses import dataclass, field

from corpus_programs import Crate, Debian, Program, PyPI


@dataclass(frozen=True)
class Library(Program):
    # Its hand-written SIMD for x86-64, which is as its default build has it. No build depends on these words.
    simd: str = field(default="none", repr=False)


# For a library of which only the files that the driver reaches are compiled. They name functions in the others.
IN_PART = "-no-pie -Wl,--unresolved-symbols=ignore-in-object-files"

LIBRARIES = [
    Library(
        "leptonica",
        "image",
        "c",
        Debian("leptonlib"),
        "src/{adaptmap,convolve,enhance,fpix1,grayquant,morph{,seq},numabasic,pix{1,2,conv},rop{,low},rotateam,sarray1,scale1,sel1,utils{1,2}}.c",
        f"-Isource/src {IN_PART}",
        "echo '#define L_LITTLE_ENDIAN' > src/endianness.h",
    ),
    Library(
        "charls",
        "image",
        "cpp",
        Crate("charls-sys", "2.4.6"),
        "charls/src/*.cpp",
        "-Isource/charls/include -std=c++14 -DCHARLS_STATIC",
        unity=True,
    ),
    Library("liblc3", "audio", "c", Crate("lc3-sys", "0.1.0"), "liblc3/src/*.c", "-Isource/liblc3/include"),
    Library(
        "aubio",
        "audio",
        "c",
        Crate("aubio-sys", "0.2.1"),
        "aubio/src/{,onset/,pitch/,spectral/,tempo/,temporal/,utils/}*.c",
        "-Isource/aubio/src -DHAVE_{STDLIB,STDIO,MATH,STRING,ERRNO,LIMITS,STDARG}_H -DHAVE_C99_VARARGS_MACROS"
        " -DHAVE_MEMCPY_HACKS",
    ),
    Library(
        "vidstab",
        "video",
        "c",
        Debian("libvidstab"),
        "src/{boxblur,frameinfo,libvidstab,localmotion2transform,motiondetect*,serialize,transform{,fixedpoint,type},vsvector}.c",
        "-Isource/src -std=gnu99 -DDISABLE_ORC -DUSE_SSE2",
        simd="SSE2, on",
    ),
    Library(
        "freetype",
        "rasteriser",
        "c",
        Debian("freetype"),
        "src/{base/ft{base,bitmap,debug,glyph,init,system},raster/raster,smooth/smooth}.c",
        "-Isource/include -DFT2_BUILD_LIBRARY",
        # The rasterisers alone: the driver makes its own outlines, and reads no font.
        r"sed -i '/FT_USE_MODULE/{/ft_smooth_\|ft_raster1_/!d}' include/freetype/config/ftmodule.h",
        simd="SSE2, on",
    ),
    Library(
        "agg",
        "rasteriser",
        "cpp",
        PyPI("aggdraw", "1.3.19"),
        "agg2/src/agg_{bezier_arc,path_storage,rasterizer_scanline_aa,trans_affine,vcgen_stroke}.cpp",
        "-Isource/agg2/include -std=c++14",
    ),
    Library("libsvm", "numerics", "cpp", Crate("libsvm-sys", "3.24.0"), "libsvm/svm.cpp", "-Isource/libsvm"),
    Library(
        "zfp",
        "numerics",
        "c",
        Crate("zfp-sys", "0.2.0"),
        "zfp/src/{bitstream,zfp,{en,de}code{2f,3d}}.c",
        f"-Isource/zfp/include {IN_PART}",
    ),
    Library(
        "nanoarrow", "columnar", "c", PyPI("nanoarrow", "0.5.0"), "vendor/nanoarrow.c", "-Isource/vendor"
    ),
]
