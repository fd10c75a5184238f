"""Finding the images in a folder, and reading image files one after another."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from disent.data.files.axes import as_nchw, describe_axes
from disent.data.files.decoding import open_image
from disent.data.files.pixels import ImageSource
from disent.errors import DisentError
from disent.readers.formats import IMAGE_SUFFIXES
from disent.readers.names import some
from disent.utils.terminal import say
from disent.utils.text import count

_TEXT = (".csv", ".tsv", ".txt", ".md", ".json", ".yaml")


class FileImages(ImageSource):
    """The images in the files `names` of a folder. A stack gives all of its own, and an animation its first."""

    def __init__(self, folder: Path, names: Sequence[str], size: tuple[int, int] | None, axes: str | None) -> None:
        self.name = str(folder if len(names) > 1 else folder / names[0])
        self._folder, self._names, self._size, self._axes = folder, names, size, axes

    def __len__(self) -> int:
        return self._survey[0]

    def channels(self) -> set[int]:
        return self._survey[1]

    def blocks(self) -> Iterator[np.ndarray]:
        for name in self._names:
            with open_image(self._folder / name, self._size, self._axes) as arrays:
                for array in arrays:
                    yield from array.blocks()

    def describe(self, row: int) -> str:
        return str(self._folder / self.image_names()[row])

    def image_names(self) -> list[str]:
        return image_names(self._names, self.stacks) if len(self) else []

    @cached_property
    def _survey(self) -> tuple[int, set[int]]:
        """Read every header first, so that most damage shows before the slow part."""
        channels, problems, stacks, example = set(), [], {}, ""
        for name in self._names:
            try:
                with open_image(self._folder / name, None, self._axes) as arrays:
                    shapes = [as_nchw(array.shape, array.axes) for array in arrays]
            except DisentError as error:
                problems.append(str(error))
                continue
            channels |= {shape[1] for shape in shapes}
            if (images := sum(shape[0] for shape in shapes)) > 1:
                stacks[name] = images
                example = example or (describe_axes(name, *arrays[0][:2]) if len(arrays) == 1 else "")
        if problems:
            raise DisentError(some(problems, 5, "; "))
        total = f"Found {sum(stacks.values()):,} images in {count(len(stacks), 'stack')}"
        self.stacks, self.notes = stacks, [example] * bool(example) + [total] * (len(stacks) > bool(example))
        return len(self._names) + sum(stacks.values()) - len(stacks), channels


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
        hint = f"; if a file such as {min(names)} holds many, name it with data=file" if names else ""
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
