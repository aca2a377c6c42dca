"""The corpus: twenty real programs, and how each is built.

They were chosen by kind, availability and a small cost of building, before any was measured with paa-cc.
None may be dropped for its result, or trained on. Each has a driver of its name in `corpus/`.
"""

import re
import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import sources


@dataclass(frozen=True)
class Debian:
    name: str

    def unpack(self, into: Path) -> None:
        sources.from_debian(self.name, into)


@dataclass(frozen=True)
class Crate:
    name: str
    version: str

    def unpack(self, into: Path) -> None:
        shutil.copytree(sources.from_crate(self.name, self.version), into)


@dataclass(frozen=True)
class PyPI:
    name: str
    version: str

    def unpack(self, into: Path) -> None:
        scratch = into.with_name("unpacking")
        sources.from_pypi(self.name, self.version, scratch).rename(into)
        shutil.rmtree(scratch)


@dataclass(frozen=True)
class Program:
    name: str
    kind: str
    # The driver's suffix. With `py`, each source file is an extension module of the package `name`.
    language: str
    origin: Debian | Crate | PyPI
    # Shell words. The package is unpacked as `source`, which is also where `files` and `configure` start.
    files: str = ""
    flags: str = ""
    # Writes the headers that the package's own build system would, which takes longer than its code.
    configure: str = ""
    # Compiles the files as one, where reading the standard headers for each would be most of the cost.
    unity: bool = False


CORPUS = [
    Program(
        "lodepng",
        "codec",
        "cpp",
        Debian("zopfli"),
        "src/zopflipng/lodepng/lodepng.cpp",
        "-Isource/src/zopflipng/lodepng",
    ),
    Program(
        "snappy",
        "codec",
        "cpp",
        Debian("snappy"),
        "snappy{,-sinksource,-stubs-internal}.cc",
        "-Isource -DHAVE_BUILTIN_CTZ -DHAVE_BUILTIN_EXPECT",
        r"sed 's/${[A-Z_01]*}/1/' snappy-stubs-public.h.in > snappy-stubs-public.h",
    ),
    Program(
        "giflib",
        "codec",
        "c",
        Debian("giflib"),
        "{?gif_lib,gif_hash,gifalloc,quantize,openbsd-*}.c",
        "-Isource",
    ),
    Program("stb_image", "codec", "c", Debian("libstb"), flags="-Isource"),
    Program("pugixml", "parser", "cpp", Debian("pugixml"), "src/pugixml.cpp", "-Isource/src"),
    Program("tinyobjloader", "parser", "cpp", Debian("tinyobjloader"), "tiny_obj_loader.cc", "-Isource"),
    Program(
        "cmark",
        "parser",
        "c",
        Debian("cmark"),
        "src/{blocks,buffer,cmark*,commonmark,houdini*,html,inlines,iterator,node,references,render,scanners,utf8}.c",
        "-Isource/src",
        "cd src && sed s/cmakedefine/define/ config.h.in > config.h && touch cmark_export.h"
        " && sed 's/@[A-Z_]*@/0/g; 1i #define CMARK_EXPORT' cmark_version.h.in > cmark_version.h",
    ),
    Program(
        "rapidjson",
        "serialiser",
        "cpp",
        Debian("rapidjson"),
        flags="-Isource/include",
        # An unused operator that clang rejects, and that later versions dropped.
        configure="sed -i '/operator=(const GenericStringRef& rhs) {/d' include/rapidjson/document.h",
    ),
    Program(
        "jsoncpp",
        "serialiser",
        "cpp",
        Debian("libjsoncpp"),
        "src/lib_json/*.cpp",
        "-Isource/include",
        unity=True,
    ),
    Program(
        "libyaml",
        "serialiser",
        "c",
        Debian("libyaml"),
        "src/*.c",
        """-Isource/include -DYAML_VERSION_{MAJOR,MINOR,PATCH}=0 -DYAML_VERSION_STRING='"0"'""",
    ),
    Program(
        "croaring",
        "container",
        "c",
        Crate("croaring-sys", "1.1.0"),
        "CRoaring/roaring.c",
        # Valgrind has no AVX-512, and the counted run should be the timed one.
        "-Isource/CRoaring -DCROARING_COMPILER_SUPPORTS_AVX512=0",
    ),
    Program(
        "marisa",
        "container",
        "cpp",
        PyPI("marisa-trie", "0.7.8"),
        "marisa-trie/lib/marisa/{,grimoire/*/}*.cc",
        "-Isource/marisa-trie/{include,lib}",
        unity=True,
    ),
    Program("eigen", "numerics", "cpp", Debian("eigen3"), flags="-Isource"),
    Program("clipper", "numerics", "cpp", Debian("libpolyclipping"), "cpp/clipper.cpp", "-Isource/cpp"),
    Program(
        "meshoptimizer",
        "numerics",
        "cpp",
        Crate("meshopt", "0.4.1"),
        "vendor/src/*.cpp",
        "-Isource/vendor/src",
    ),
    Program(
        "soundtouch",
        "numerics",
        "cpp",
        Debian("soundtouch"),
        "source/SoundTouch/{AAFilter,FI*,Interpolate*,Rate*,SoundTouch,TDStretch,cpu*,sse*}.cpp",
        "-Isource/include",
        unity=True,
    ),
    Program("mujs", "interpreter", "c", Debian("mujs"), "one.c", "-Isource"),
    Program(
        "muparser",
        "interpreter",
        "cpp",
        Debian("muparser"),
        "src/muParser{,Base,Bytecode,Callback,Error,TokenReader}.cpp",
        "-Isource/include",
        unity=True,
    ),
    Program("bitarray", "Python extension", "py", PyPI("bitarray", "3.7.1"), "bitarray/*.c"),
    Program("simplejson", "Python extension", "py", PyPI("simplejson", "3.20.1"), "simplejson/*.c"),
]


def refuse_for_training(packages: Iterable[str], measured: Iterable[Program]) -> None:
    """Exits if a package is among the measured programs, however a registry dresses its name."""

    def bare(name: str) -> str:
        return re.sub(r"^(lib|python-)|(-sys|-src|[-\d.]+)$", "", name.lower())

    held_out = {bare(name) for program in measured for name in [program.name, program.origin.name]}
    for package in packages:
        if bare(package) in held_out:
            sys.exit(f"{package} is measured by a benchmark, so training may not use it")
