"""Installs one version of a package into the cache, by name and with no install script."""

import shlex
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

from model import Pair

# npm takes no dependency that was published after this day.
NPM_BEFORE = "2026-12-01"


def folder_for(cache: Path, pair: Pair, version: str) -> Path:
    pins = " ".join([pair.package, version, *pair.pins, NPM_BEFORE, sys.prefix])
    return cache / f"flaws-{Path(pair.package).name}-{version}-{zlib.crc32(pins.encode())}"


def programs_of(cache: Path, pair: Pair, version: str) -> Path:
    return folder_for(cache, pair, version) / ("node_modules/.bin" if pair.registry == "npm" else "programs")


def install(cache: Path, pair: Pair, version: str) -> None:
    folder = folder_for(cache, pair, version)
    if (folder / ".complete").exists():
        return
    print(f"installing {pair.package} {version}", flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if pair.registry == "npm":
        install_from_npm(folder, [f"{pair.package}@{version}", *pair.pins])
    else:
        install_from_pypi(folder, [f"{pair.package}=={version}", *pair.pins])
    (folder / ".complete").touch()


def install_from_npm(folder: Path, packages: list[str]) -> None:
    flags = ["--ignore-scripts", "--omit=optional", "--no-audit", "--no-fund", "--prefer-offline", "--loglevel=error"]
    places = ["--prefix", str(folder), "--cache", str(folder.parent / "npm")]
    subprocess.run(["npm", "install", *flags, *places, f"--before={NPM_BEFORE}", *packages], check=True)


def install_from_pypi(folder: Path, packages: list[str]) -> None:
    """Other dependencies are those of the environment that runs this script."""
    flags = ["--quiet", "--disable-pip-version-check", "--no-deps", "--only-binary=:all:"]
    subprocess.run([sys.executable, "-m", "pip", "install", *flags, "--target", str(folder), *packages], check=True)
    (folder / "programs").mkdir()
    for script in [Path(sys.executable), *folder.glob("bin/*")]:
        program = folder / "programs" / script.name
        program.write_text(f'#!/bin/sh\nPYTHONPATH={shlex.quote(str(folder))} exec {shlex.quote(str(script))} "$@"\n')
        program.chmod(0o755)
