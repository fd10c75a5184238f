"""Finding the images in a folder, and reading image files one after another."""

import os
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np

from disent.data.files.axes import describe_axes
from disent.data.files.decoding import StoredArray, open_mrc, read_picture
from disent.data.files.pixels import ImageSource, Layout
from disent.errors import DisentError
from disent.readers.formats import IMAGE_SUFFIXES, reading, refuse_scans, signature
from disent.utils.terminal import say
from disent.utils.text import count

UNPACK = "For a video, an animation or a zip, save its pictures as PNG files in a folder, and use data=folder"
_TEXT = (".csv", ".tsv", ".txt", ".md", ".json", ".yaml")


class FileImages(ImageSource):
    """The images in the files `names` of a folder. A stack gives all of its own, and an animation its first."""

    def __init__(self, folder: Path, names: Sequence[str], size: tuple[int, int] | None, axes: str | None) -> None:
        self.name = str(folder if len(names) > 1 else folder / names[0])
        self._folder, self._names, self._size, self._axes = folder, names, size, axes
        self._sets: dict[Path, list[StoredArray]] = {}  # each file's share of a set of TIFFs

    def __len__(self) -> int:
        return self._survey[0]

    def layouts(self) -> set[Layout]:
        return self._survey[1]

    def blocks(self) -> Iterator[tuple[np.ndarray, bool]]:
        try:
            for name in self._names if len(self) else ():
                yield from self._decode(name)
        except DisentError as error:
            raise self._every_problem() or error from error

    def describe(self, row: int) -> str:
        return str(self._folder / self.image_names()[row])

    def image_names(self) -> list[str]:
        return image_names(self._names, self.stacks) if len(self) else []

    @cached_property
    def _files(self) -> set[Path]:
        return {self._folder / name for name in self._names}

    @cached_property
    def _survey(self) -> tuple[int, set[Layout]]:
        """Read every header first, so that most damage shows before the slow part."""
        layouts, rows, example = set(), {}, ""
        try:
            for name in self._names:
                with self._open(name) as arrays:
                    layouts |= {(array.channels, array.alpha) for array in arrays}
                    rows[name] = sum(array.rows for array in arrays)
                    if not example and len(arrays) == 1 < rows[name]:
                        example = describe_axes(name, arrays[0].shape, arrays[0].axes)
        except DisentError as error:
            raise self._every_problem() or error from error
        for file, arrays in self._sets.items():  # one may have been counted before the file that describes its set
            rows[file.relative_to(self._folder).as_posix()] = sum(array.rows for array in arrays)
        self.stacks = stacks = {name: images for name, images in rows.items() if images != 1}
        total = f"Found {sum(stacks.values()):,} images in {count(len(stacks), 'stack')}"
        self.notes = [example] * bool(example) + [total] * (len(stacks) > bool(example))
        return sum(rows.values()), layouts

    @contextmanager
    def _open(self, name: str) -> Iterator[list[StoredArray]]:
        """Only the header is read at first."""
        if (file := self._folder / name) in self._sets:
            with reading(file):
                yield self._sets[file]
            return
        with reading(file), file.open("rb") as stream:
            if (found := signature(stream)) == "TIFF":
                from disent.data.files.tiffs import open_tiff

                with open_tiff(file, self._axes) as arrays:
                    yield self._own_share(file, arrays)
            elif found == "MRC":
                with open_mrc(file, self._axes) as array:
                    yield [array]
            else:
                yield [read_picture(file, stream, self._size)]

    def _own_share(self, file: Path, arrays: list[StoredArray]) -> list[StoredArray]:
        """A set of TIFFs is read once. Each image goes to the first of its files among `names`, or else to this."""
        if not (members := {member for array in arrays for member in array.files}):
            return arrays
        members = (members | {file}) & self._files
        self._sets |= {member: [] for member in members}
        for array in arrays:
            self._sets[next((home for home in array.files if home in members), file)].append(array)
        return self._sets[file]

    def _decode(self, name: str) -> Iterator[tuple[np.ndarray, bool]]:
        with self._open(name) as arrays:
            yield from ((block, array.alpha) for array in arrays for block in array.blocks())

    def _every_problem(self) -> DisentError | None:
        """Once one file has failed, all are decoded, so that they can be mended together."""
        problems = []
        for name in self._names:
            try:
                deque(self._decode(name), maxlen=0)
            except DisentError as error:
                problems.append(str(error))
        return DisentError("\n".join([f"{len(problems):,} files cannot be read:", *problems])) if problems[1:] else None


def image_names(files: Sequence[str], stacks: Mapping[str, int]) -> list[str]:
    """
    >>> image_names(["a.png", "b.tif"], {"b.tif": 2})
    ['a.png', 'b.tif#0', 'b.tif#1']
    """
    return [f"{file}#{page}" if file in stacks else file for file in files for page in range(stacks.get(file, 1))]


def find_images(folder: Path) -> list[str]:
    """Sorted paths relative to the folder, at any depth, without hidden files such as macOS's ._NAME.png."""
    if not folder.is_dir():
        raise DisentError(
            f"{folder} is a file, so use data=file" if folder.exists() else f"there is no folder {folder}"
        )

    def refuse(error: OSError) -> None:
        raise DisentError(f"cannot list {error.filename}: {error.strerror}")

    names, seen, runs = [], set(), []
    for root, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        parent = Path(root)
        if parent.resolve() in seen or _holds_results(parent, folder):  # a link may lead back up the tree
            runs += [] if parent.resolve() in seen else [parent]
            folders.clear()
            continue
        seen.add(parent.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        names += [(parent.relative_to(folder) / name).as_posix() for name in files if not name.startswith(".")]
    images = sorted(name for name in names if name.lower().endswith(IMAGE_SUFFIXES))
    if not images:
        for name in [name for name in sorted(names) if not name.lower().endswith(_TEXT)][:1]:
            refuse_scans(folder / name)
        hint = f". If {min(names)} holds arrays, name it with data=file. {UNPACK}" if names else ""
        raise DisentError(f"{folder} holds no images ({', '.join(IMAGE_SUFFIXES)}){hint}")
    if runs:
        say(f"Folders of disent's own results are left out: {len(runs):,}, such as {runs[0]}")
    if others := Counter(Path(name).suffix for name in names if not name.lower().endswith(IMAGE_SUFFIXES + _TEXT)):
        counts = ", ".join(f"{count:,} {suffix or 'with no suffix'}" for suffix, count in others.most_common(5))
        say(f"Files of other types are left out: {counts}")
    return images


def _holds_results(path: Path, top: Path) -> bool:
    """Whether this is the folder of a run or a report, whose pictures are not data. The top one may hold both."""

    def is_run(folder: Path) -> bool:
        return (folder / "config.yaml").is_file() and any((folder / n).is_dir() for n in ("checkpoints", "traversals"))

    if path == top:
        return False
    is_report = (path / "runs.csv").is_file() and (path / "summary.csv").is_file()
    return is_run(path) or is_report or (path.name == "traversals" and is_run(path.parent))
