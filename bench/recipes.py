"""Short ways to say how a Debian package is built and exercised."""

from packages import AUTOCONF, CHECKED, Package

PLAIN_CMAKE = "-DCMAKE_BUILD_TYPE=None -DBUILD_SHARED_LIBS=OFF"


def briefly(tests: str) -> str:
    """The start of a long test suite reaches most of the code that the rest does."""
    return f"timeout 8 {tests}"


def autoconf(name: str, options: str = "") -> Package:
    return Package(name, AUTOCONF.format(options), briefly("make -k -j2 check"))


def one_command(name: str, arguments: str, tests: str) -> Package:
    """For a package whose own build system takes longer than its code."""
    return Package(name, f"$CC $CFLAGS -w {arguments} -lm -o program", tests)


def one_cpp_command(name: str, arguments: str, tests: str) -> Package:
    return Package(name, f"$CXX $CXXFLAGS -w {arguments} -pthread -o program", tests)


def after(preparation: str, package: Package) -> Package:
    return Package(package.name, f"{preparation} && {package.build}", package.test)


# The start of the program itself, as 16-bit samples behind a header.
SOUND = (
    "python3 -c \"import wave; w = wave.open('a.wav', 'w'); w.setparams(({}, 2, {}, 0, 'NONE', ''));"
    " w.writeframes(open('program', 'rb').read(200000)); w.close()\""
)
CHECKED_BY_NAME = {package.name: package for package in CHECKED}
# Twelve related protein sequences.
PROTEINS = (
    "python3 -c \"import random; random.seed(1); a = 'ACDEFGHIKLMNPQRSTVWY'; s = random.choices(a, k=200);"
    " [print(f'>s{n}', ''.join(random.choice([c, c, c, random.choice(a)]) for c in s), sep=chr(10)) for n in range(12)]\""
    " > a.fa"
)
# Ten frames of a pattern that moves, at 176 by 144.
VIDEO = (
    "python3 -c \"open('a.yuv', 'wb').write(bytes(((i % 176 + 3 * f) ** 2 // 64 ^ i // 176 + f) % 256"
    ' for f in range(10) for i in range(38016)))"'
)


def main_of(text: str, language: str = "c") -> str:
    """Arguments that compile a small driver, for a library that comes with none."""
    return f"-x {language} <(echo '{text}')"
