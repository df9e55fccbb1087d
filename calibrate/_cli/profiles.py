"""List, show, export, clear or compare the cached profiles."""

from __future__ import annotations

import argparse
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from calibrate._check.surroundings import Surroundings, project_name, project_root
from calibrate._cli import CommandError
from calibrate._cli.paths import user_path
from calibrate._device.differences import differing, shown
from calibrate._model.errors import UsageError
from calibrate._profiles import format
from calibrate._profiles.format import Profile
from calibrate._profiles.store import user_cache
from calibrate._support.files import BadFile, write_document
from calibrate._support.text import printable, table
from calibrate._support.times import duration

_OURS = re.compile(r"[a-z0-9-]+-[0-9a-f]{12}(\.json)?")


def declare(parser: argparse.ArgumentParser) -> None:
    cache_help = "the folder to use (default: CALIBRATE_CACHE, or the user's cache)"
    parser.add_argument("--cache", metavar="DIR", type=user_path, help=cache_help)
    parser.set_defaults(action=_list, match="")
    actions = parser.add_subparsers()

    def add(name: str, action: Any, about: str) -> argparse.ArgumentParser:
        sub = actions.add_parser(name, help=about, description=about)
        sub.add_argument(
            "--cache", metavar="DIR", type=user_path, default=argparse.SUPPRESS, help=cache_help
        )
        sub.set_defaults(action=action)
        if action is not _diff:
            only = "only profiles whose device, file or check contains this text"
            sub.add_argument("match", nargs="?", default="", help=only)
        return sub

    add("list", _list, "one line a profile (the default)")
    add("show", _show, "print profiles whole")
    export = add("export", _export, "copy this project's profiles to profiles/, to commit them")
    export.add_argument(
        "--to", metavar="DIR", type=user_path, help="another folder to copy them to"
    )
    export.add_argument("--project", metavar="NAME", help="another project's profiles")
    add("clear", _clear, "delete cached profiles")
    diff = add("diff", _diff, "the settings and timings in which two devices differ")
    for side in ("a", "b"):
        diff.add_argument(side, metavar=side.upper(), help="a device's folder, or part of its name")


def run(arguments: argparse.Namespace) -> int:
    try:
        cache = arguments.cache or Surroundings.from_environment().cache or user_cache()
        arguments.action(cache, arguments)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CommandError(str(error)) from error
    return 0


def _files(cache: Path) -> list[Path]:
    """The files named as our profiles are, since a cache folder may hold other files too."""
    found = cache.glob("*/*.json")
    return sorted(p for p in found if _OURS.fullmatch(p.name) and _OURS.fullmatch(p.parent.name))


def _short(path: Path) -> str:
    return f"{path.parent.name}/{path.name}"


def _readable(paths: list[Path], match: str = "") -> Iterator[tuple[Path, Profile]]:
    for path in paths:
        try:
            profile = format.read(path)
        except (BadFile, FileNotFoundError) as error:
            print(printable(f"calibrate: skipping {path}: {error}"), file=sys.stderr)
            continue
        if match in _short(path) or match in profile.title:
            yield path, profile


def _list(cache: Path, arguments: argparse.Namespace) -> None:
    rows = [
        (
            path.parent.name,
            ",".join(map(str, profile.calibration.size)),
            duration(profile.calibration.per_task_ns),
            duration(profile.calibration.read_latency_ns),
            profile.project,
            profile.title,
        )
        for path, profile in _readable(_files(cache), arguments.match)
    ]
    if rows:
        print("\n".join(table(("device", "size", "per task", "read", "project", "check"), rows)))
    print(printable(f"Profiles in {cache}: {len(rows)}"))


def _show(cache: Path, arguments: argparse.Namespace) -> None:
    found = list(_readable(_files(cache), arguments.match))
    if not found:
        raise CommandError(f"No profile in {cache} matches {arguments.match!r}.")
    for path, profile in found:
        print(printable(path), json.dumps(profile.document(), indent=2), sep="\n")


def _export(cache: Path, arguments: argparse.Namespace) -> None:
    root = project_root()
    project, folder = arguments.project or project_name(root), arguments.to or root / "profiles"
    found = [profile for _, profile in _readable(_files(cache), arguments.match)]
    ours = [profile for profile in found if profile.project == project]
    if not ours:
        others = ", ".join(sorted({profile.project for profile in found})) or "none"
        raise CommandError(f"No profile of the project {project!r} in {cache}. Projects: {others}.")
    for profile in ours:
        path = folder / format.relative_path(profile.device, profile.check, None)
        if format.is_newer(path):
            print(
                printable(f"calibrate: keeping {path}: a newer release wrote it"), file=sys.stderr
            )
        else:
            write_document(path, profile.document())
            print(printable(path))


def _clear(cache: Path, arguments: argparse.Namespace) -> None:
    paths = _files(cache)
    if arguments.match:
        named = [path for path in paths if arguments.match in _short(path)]
        rest = _readable([path for path in paths if path not in named], arguments.match)
        paths = named + [path for path, _ in rest]
    paths = [path for path in paths if not format.is_newer(path)]
    for path in paths:
        path.unlink(missing_ok=True)
        with suppress(OSError):  # a folder that is not empty stays
            path.parent.rmdir()
    print(printable(f"Profiles deleted from {cache}: {len(paths)}"))


def _device(cache: Path, name: str) -> list[Profile]:
    if os.path.isfile(name):
        paths = [Path(name)]
    elif os.path.isdir(name):
        paths = sorted(Path(name).glob("*.json"))
    else:
        paths = [path for path in _files(cache) if name in path.parent.name]
    profiles = [profile for _, profile in _readable(paths)]
    folders = sorted({path.parent.name for path in paths})
    if not profiles or len(folders) > 1:
        known = ", ".join(folders or sorted({path.parent.name for path in _files(cache)}))
        raise UsageError(f"{name!r} does not name one device. Devices: {known or 'none'}.")
    return profiles


def _flat(identity: dict[str, Any]) -> dict[str, object]:
    parts = {f"{part} {k}": v for part in ("host", "runtime") for k, v in identity[part].items()}
    return {"label": identity["label"], **parts, **identity["environment"]}


def _diff(cache: Path, arguments: argparse.Namespace) -> None:
    sides = [_device(cache, name) for name in (arguments.a, arguments.b)]
    settings = [_flat(side[0].device) for side in sides]
    rows = [(name, *(shown(each.get(name)) for each in settings)) for name in differing(settings)]
    print("\n".join(table(("setting", "A", "B"), rows)) if rows else "The settings are the same.")

    by_check = [{json.dumps(p.check, sort_keys=True): p for p in side} for side in sides]
    timings = []
    for key, profile in sorted((by_check[0] | by_check[1]).items()):
        found = [side[key].calibration if key in side else None for side in by_check]
        timings.append(
            (
                *(duration(each.per_task_ns if each else None) for each in found),
                *(duration(each.read_latency_ns if each else None) for each in found),
                profile.title,
            )
        )
    print("", *table(("A per task", "B per task", "A read", "B read", "check"), timings), sep="\n")
