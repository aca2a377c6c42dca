"""Source code from the package registries, downloaded once."""

import json
import platform
import re
import shutil
import sys
import tarfile
from functools import cache
from pathlib import Path

from common import WORK, fresh, run

SOURCES = WORK / "sources"


@cache
def python() -> Path:
    """An environment that can build Pillow without reaching the network again."""
    folder = WORK / "venv"
    if not (folder / "ready").exists():
        run([sys.executable, "-m", "venv", folder])
        run([folder / "bin/pip", "install", "--upgrade", "pip", "setuptools", "wheel", "pybind11", "pytest"])
        (folder / "ready").touch()
    return folder / "bin/python"


def from_pypi(name: str, version: str, into: Path) -> Path:
    """Unpacks the source package afresh under `into`."""
    archive = SOURCES / f"{name}-{version}.tar.gz"
    if not archive.exists():
        options = ["--no-deps", "--no-build-isolation", "--no-binary", name, "--dest", str(SOURCES)]
        run([python(), "-m", "pip", "download", *options, f"{name}=={version}"])
    with tarfile.open(archive) as packed:
        packed.extraction_filter = getattr(tarfile, "data_filter", None)
        packed.extractall(fresh(into))
    return into / f"{name}-{version}"


def from_crate(name: str, version: str) -> Path:
    """The crate's folder in Cargo's cache, which is not to be written to."""
    folder = SOURCES / f"crate-{name}"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "Cargo.toml").write_text(
        f'[package]\nname = "fetch"\nedition = "2021"\n[lib]\npath = "none.rs"\n[workspace]\n'
        f'[dependencies]\n{name} = "={version}"\n'
    )
    packages = json.loads(run(["cargo", "metadata", "--format-version=1"], cwd=folder))["packages"]
    return next(Path(package["manifest_path"]).parent for package in packages if package["name"] == name)


@cache
def apt_options() -> list[str]:
    """Source lists for the machine's own mirrors, kept apart so that no root is needed."""
    folder = SOURCES / "apt"
    settings = {
        "Dir::Etc::SourceList": "/dev/null",
        "Dir::Etc::SourceParts": folder / "parts",
        "Dir::State::Lists": folder / "lists",
        "Dir::Cache": folder / "cache",
        "APT::Sandbox::User": "root",
    }
    options = [f"-o{name}={value}" for name, value in settings.items()]
    if not (folder / "ready").exists():
        for part in ["parts", "lists/partial", "cache"]:
            fresh(folder / part)
        for listing in [Path("/etc/apt/sources.list"), *Path("/etc/apt/sources.list.d").glob("debian.*")]:
            if listing.exists():
                text = re.sub(r"^(Types: )?deb\b(?!-)", r"\1deb-src", listing.read_text(), flags=re.MULTILINE)
                (folder / "parts" / listing.name).write_text(text)
        run(["apt-get", *options, "update"])
        (folder / "ready").touch()
    return options


def from_debian(name: str, into: Path) -> Path:
    """Unpacks the source package afresh as `into`."""
    folder = SOURCES / f"debian-{name}"
    if not (folder / "ready").exists():
        # The release's own version, which changes less often than its security updates.
        wanted = f"{name}/{platform.freedesktop_os_release()['VERSION_CODENAME']}"
        run(["apt-get", *apt_options(), "source", "--download-only", wanted], cwd=fresh(folder))
        (folder / "ready").touch()
    shutil.rmtree(fresh(into))
    run(["dpkg-source", "--no-copy", "-x", next(folder.glob("*.dsc")), into])
    return into
