"""Finds PostgreSQL and Redis on this machine, or installs conda-forge's builds into a cache."""

import asyncio
import fcntl
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from app.errors import UsageError

INSTALLED_MARK = ".installed"


@dataclass(frozen=True)
class Package:
    title: str
    conda_name: str
    server: str
    oldest_major: int
    # Where packagers put the server when they keep it off PATH, as patterns under "/".
    off_path: tuple[str, ...] = ()


@dataclass(frozen=True)
class Installation:
    server: Path
    major: int


POSTGRES = Package(
    title="PostgreSQL",
    conda_name="postgresql",
    server="postgres",
    oldest_major=15,
    off_path=(
        "usr/lib/postgresql/*/bin",
        "usr/pgsql-*/bin",
        "opt/homebrew/opt/postgresql*/bin",
        "usr/local/opt/postgresql*/bin",
    ),
)
REDIS = Package(title="Redis", conda_name="redis-server", server="redis-server", oldest_major=7)


def find(package: Package, run_as: Mapping[str, Any], prefer_major: int | None = None) -> Installation:
    """Return an installation that works under `run_as` (Popen options), installing one if none does."""
    prefix = cache_dir() / package.conda_name
    usable = list(_usable(package, prefix, run_as))
    if not usable:
        _install(package, prefix)
        usable = list(_usable(package, prefix, run_as))
    if not usable:
        raise UsageError(
            f"The {package.title} in {prefix} does not run here. Install {package.title} "
            f"{package.oldest_major} or newer, or set PAYONCE_CACHE_DIR to a folder that every user can read."
        )
    return next((found for found in usable if found.major == prefer_major), usable[0])


def cache_dir() -> Path:
    if chosen := os.environ.get("PAYONCE_CACHE_DIR"):
        return Path(chosen).absolute()
    # Root's home is closed to the unprivileged user who has to run PostgreSQL.
    if os.geteuid() == 0:
        return Path("/var/cache/payonce")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "payonce"


def _usable(package: Package, prefix: Path, run_as: Mapping[str, Any]) -> Iterator[Installation]:
    folders = [Path(folder) for folder in os.get_exec_path()]
    for pattern in package.off_path:
        folders += sorted(Path("/").glob(pattern), reverse=True)
    if (prefix / INSTALLED_MARK).exists():
        folders.append(prefix / "bin")
    found = (shutil.which(package.server, path=folder) for folder in folders)
    for server in dict.fromkeys(_unlinked(Path(path)) for path in found if path):
        major = _major_version(server, run_as)
        if major and major >= package.oldest_major:
            yield Installation(server, major)


def _unlinked(server: Path) -> Path:
    """Follow a link to where the server's tools are, unless it leads to a program that goes by its name."""
    target = server.resolve()
    return target if target.name == server.name else server.absolute()


def _major_version(server: Path, run_as: Mapping[str, Any]) -> int | None:
    try:
        banner = subprocess.run([server, "--version"], capture_output=True, text=True, check=True, **run_as)
    except (OSError, subprocess.CalledProcessError):
        return None
    number = re.search(r"\d+", banner.stdout)
    return int(number[0]) if number else None


def _install(package: Package, prefix: Path) -> None:
    # What root installs is run by another user, whatever root's umask.
    umask = os.umask(0o022)
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with prefix.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (prefix / INSTALLED_MARK).exists():
                shutil.rmtree(prefix, ignore_errors=True)
                asyncio.run(_download(package, prefix))
                (prefix / INSTALLED_MARK).touch()
    except OSError as error:
        raise UsageError(
            f"Cannot install {package.title} in {prefix}: {error}. PAYONCE_CACHE_DIR chooses another folder."
        ) from error
    finally:
        os.umask(umask)


async def _download(package: Package, prefix: Path) -> None:
    try:
        import rattler
        from rattler.exceptions import GatewayError, InstallerError, SolverError
    except ImportError:
        raise UsageError(
            f"{package.title} {package.oldest_major} or newer was not found. Install it, or install "
            "Payonce with its `local` extra, which fetches it."
        ) from None

    print(f"Installing {package.title} from conda-forge into {prefix}", file=sys.stderr)
    downloads = prefix / "downloads"
    try:
        records = await rattler.solve(
            ["conda-forge"],
            [f"{package.conda_name} >={package.oldest_major}"],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
    except (GatewayError, InstallerError, SolverError) as error:
        reason = " ".join(str(error).split())
        raise UsageError(f"Cannot install {package.title} from conda-forge: {reason}") from error
    shutil.rmtree(downloads)
