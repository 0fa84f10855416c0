"""A kustomization, with the files and the other kustomizations that it reads."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from periodicjob.api.base import Json
from periodicjob.api.parse import Location
from periodicjob.cli.reading import yamltext
from periodicjob.cli.reading.fields import value_at
from periodicjob.cli.reading.files import FindingReport, read_texts

FILE_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
FLUX_GROUP = "kustomize.toolkit.fluxcd.io"

_SOURCES = ("resources", "bases", "components")
_PLUGINS = ("generators", "transformers", "validators")


class Refusal(Exception):
    """Something in this file keeps the conversion from going ahead."""

    def __init__(self, file: Path, message: str) -> None:
        super().__init__(message)
        self.file = file


@dataclass(eq=False)
class Kustomization:
    folder: Path
    file: Path | None
    """Its kustomization.yaml, or None if Flux generates that for a folder of plain files."""
    data: Json
    settings: Json = field(default_factory=dict)
    """The fields that Flux or Argo CD adds before it builds. `data` includes them."""
    deployed_by: Path | None = None
    """The file of the Flux or Argo CD object that `settings` come from."""
    bases: list[Kustomization] = field(default_factory=list)
    """The kustomizations that it lists: bases, components and folders of transformers."""
    files: set[Path] = field(default_factory=set)
    """The files that it reads, spelled as Kustomize opens them, so perhaps as symbolic links."""
    links: dict[Path, Path] = field(default_factory=dict)
    """The real folder of each base that is reached through a symbolic link."""
    has_unknown_sources: bool = False
    """It lists something that is not here, such as a remote base, or it cannot be read."""

    @property
    def source_file(self) -> Path:
        """Return the file to name in a message about this kustomization."""
        return self.deployed_by or self.file or self.folder

    @property
    def has_generators(self) -> bool:
        """Return whether a Helm chart or a plugin makes objects, which only a build can show."""
        return any(map(self.data.get, ("helmCharts", "helmChartInflationGenerator", "generators")))

    @property
    def chart_folder(self) -> Path:
        """Return the folder in which Kustomize looks for the `helmCharts`."""
        name = value_at(self.data, ("helmGlobals", "chartHome")) or "charts"
        return _joined(self.folder, str(name)).resolve()

    @cached_property
    def with_bases(self) -> list[Kustomization]:
        """Return this kustomization and its bases at every depth, each once."""
        found, seen = [self], {self}
        for each in found:
            found += (base for base in dict.fromkeys(each.bases) if base not in seen)
            seen.update(each.bases)
        return found

    @cached_property
    def real_files(self) -> set[Path]:
        return {file.resolve() for file in self.files}

    def entries(self, key: str) -> list[Any]:
        return as_list(self.data.get(key))

    def paths(self, *keys: str) -> list[Path]:
        """Return the paths that the lists under these keys name, whether or not they exist."""
        entries = (entry for key in keys for entry in self.entries(key))
        return [_joined(self.folder, entry) for entry in entries if isinstance(entry, str)]


class KustomizationLoader:
    """This reads each kustomization once, however many others use it."""

    def __init__(self) -> None:
        self.loaded: dict[Path, Kustomization | None] = {}

    def load(self, folder: Path) -> Kustomization | None:
        """Return the kustomization in a folder, if there is one."""
        folder = folder.resolve()
        if folder in self.loaded:
            return self.loaded[folder]
        self.loaded[folder] = None
        files = [folder / name for name in FILE_NAMES if os.path.isfile(folder / name)]
        if not files:
            return None
        data = next(iter(values_in(read(files[0]))), None)
        data = data if isinstance(data, dict) else {}
        if str(data.get("apiVersion")).startswith(FLUX_GROUP):
            return None
        found = Kustomization(folder, files[0], data, has_unknown_sources=not data)
        found.files.update(files)
        self.loaded[folder] = found
        self._find_inputs(found)
        return found

    def as_deployed(self, folder: Path, settings: Json, deployed_by: Path) -> Kustomization:
        """Return the kustomization that Flux or Argo CD makes of a folder and its own settings."""
        own = self.load(folder)
        data = own.data if own else {"resources": list(self._flux_resources(folder))}
        found = Kustomization(
            folder, own.file if own else None, merged(data, settings), settings, deployed_by
        )
        found.files.update(own.files if own else ())
        self._find_inputs(found)
        return found

    def _flux_resources(self, top: Path) -> Iterator[str]:
        """Yield the resources that Flux lists for a folder that has no kustomization.

        These are all YAML files, except that a sub-folder with a kustomization is listed whole.
        """
        for folder, subfolders, files in os.walk(top):
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            if self.load(Path(folder)):
                subfolders.clear()
                yield os.path.relpath(folder, top)
            else:
                for name in sorted(files):
                    # Flux would fail on other YAML, so a .sourceignore must be hiding that.
                    file = Path(folder, name)
                    if (
                        file.suffix in (".yaml", ".yml")
                        and name[0] != "."
                        and "apiVersion" in read(file)
                    ):
                        yield os.path.relpath(file, top)

    def _find_inputs(self, found: Kustomization) -> None:
        """Fill in the bases, files and links that a kustomization reads."""
        configuration: list[object] = [found.data]
        for key in (*_SOURCES, *_PLUGINS):
            for entry in filter(lambda each: isinstance(each, str), found.entries(key)):
                path = _joined(found.folder, entry)
                base = self.load(path) if os.path.isdir(path) else None
                if base:
                    found.bases.append(base)
                    if base.folder != path:
                        found.links[path] = base.folder
                if key in _PLUGINS:
                    # A plugin is inline, a file or a folder, and can name files of its own.
                    files = [f for each in base.with_bases for f in each.files] if base else [path]
                    configuration += map(values_in, [entry, *map(read, files)])
                elif not base and not os.path.isfile(path):
                    found.has_unknown_sources = True

        # Kustomize has dozens of fields that name a file, so every value is tried.
        for location, value in walk(configuration):
            if isinstance(value, str):
                name = value.rpartition("=")[2] if "files" in location else value
                if not os.path.isabs(name) and os.path.isfile(path := _joined(found.folder, name)):
                    found.files.add(path)


def merged(data: Json, settings: Json) -> Json:
    """Add settings as Flux and Argo CD do: lists are appended to, and other values replaced."""
    return data | {
        key: as_list(data.get(key)) + value if isinstance(value, list) else value
        for key, value in settings.items()
    }


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def walk(value: object, location: Location = ()) -> Iterator[tuple[Location, Any]]:
    """Yield a value and all that is nested in it, each with its location."""
    yield location, value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from walk(item, (*location, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from walk(item, (*location, index))


def read(file: Path) -> str:
    """Return a file's text, or "" if it can't be read. A build that needs it will say so."""
    if not os.path.isfile(file):
        return ""
    return "".join(text for _, text in read_texts([str(file)], FindingReport(lambda _: None)))


def values_in(text: str) -> list[Any]:
    """Return the documents up to the first syntax error, which a build would report."""
    found = []
    with suppress(yamltext.YamlError):
        for value in yamltext.values(text):
            if value is not None:
                found.append(value)
    return found


def display_path(path: Path) -> str:
    """Spell a path for a message: relative if it is below the working directory."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _joined(folder: Path, name: str) -> Path:
    return Path(os.path.normpath(folder / name))
