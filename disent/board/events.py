"""Logged pictures, straight from a run's event files.

TensorBoard's own copy keeps ten steps of each by default, and has a run only after reading all those before it.
"""

import struct
from functools import lru_cache
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event

_HEADER = struct.Struct("<QI")  # a record is its length, a checksum, the event and another checksum
_CHECKSUM = 4
_TAG_WITHIN = 96  # bytes: before a tag come only the time, the step and some lengths


def logged_picture(folder: Path, tag: str, step: int) -> bytes | None:
    """A resumed run may log a step again, and then the later file holds what counts."""
    for path in sorted(folder.glob("events.out.tfevents.*"), reverse=True):
        if not path.is_symlink() and (place := _index(path, path.stat().st_size, tag).get(step)):
            with path.open("rb") as file:
                file.seek(place[0])
                return Event.FromString(file.read(place[1])).summary.value[0].image.encoded_image_string
    return None


@lru_cache(64)
def _index(path: Path, size: int, tag: str) -> dict[int, tuple[int, int]]:
    """Step -> the offset and length of its event. A record that is still being written is left out."""
    places, start = {}, _HEADER.size
    with path.open("rb") as file:
        while start <= size:
            file.seek(start - _HEADER.size)
            length, _ = _HEADER.unpack(file.read(_HEADER.size))
            if start + length > size:
                break
            if tag.encode() in (head := file.read(min(length, _TAG_WITHIN))):
                event = Event.FromString(head + file.read(length - len(head)))
                if [value.tag for value in event.summary.value] == [tag]:
                    places[event.step] = start, length
            start += length + _CHECKSUM + _HEADER.size
    return places
