"""One object in a square room, under a spotlight and a lamp on the camera, drawn by casting rays.

x runs to the right, y up and z towards the camera, from the floor under the object. Vectors are (3, rays) arrays.
Hues play no part here: a view comes as layers, which `layer_weights` turns into a picture in any colours.
"""

import math
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

SHAPES = ("cube", "cylinder", "sphere", "capsule")
SIDE = 64  # pixels
_SKY, _FLOOR, _WALL, _OBJECT = range(4)
_SKY_COLOR = np.array([153, 226, 249]) / 255
_RAYS = 3 * SIDE  # along each side
_UP = np.array([[0], [1], [0]], np.float32)
_LEVEL = np.s_[::2]  # x and z


class Room(NamedTuple):
    """What `scripts/fit_scenes.py` fits to the published frames. The unit of length is the cube's side at scale 1."""

    camera_distance: float = 3.743
    camera_height: float = 1.082
    half_view: float = 0.445  # the tangent of half the field of view
    back_wall: float = 5.338
    side_walls: float = 5.129
    wall_height: float = 2.886
    cylinder_radius: float = 0.533
    sphere_radius: float = 0.605
    capsule_radius: float = 0.464  # also half the length of its straight part
    cube_centre: float = 0.505  # heights above the floor
    cylinder_centre: float = 0.542
    sphere_centre: float = 0.618
    capsule_centre: float = 0.939
    spot_x: float = -1.578
    spot_y: float = 8.562
    spot_z: float = -0.394
    aim_x: float = -2.344  # where the spotlight's axis meets the floor
    aim_z: float = -0.718
    focus: float = 5.612  # the power of the cosine by which it fades away from its axis
    spot: float = 0.966
    spot_on_walls: float = 0.596
    ambient: float = 0.348
    lamp: float = 0.596
    gloss: float = 0.154  # white, on the object's lit side
    gloss_edge: float = 0.059


class View:
    """The empty room from one angle, in degrees. The camera is level, and circles the object."""

    def __init__(self, room: Room, angle: float) -> None:
        sin, cos = math.sin(math.radians(angle)), math.cos(math.radians(angle))
        self.room, self.backward = room, _vector(sin, 0, cos)
        camera = room.camera_distance * self.backward + room.camera_height * _UP
        steps = ((2 * np.arange(_RAYS, dtype=np.float32) + 1) / _RAYS - 1) * room.half_view
        rays = np.tile(steps, _RAYS) * _vector(cos, 0, -sin) - steps.repeat(_RAYS) * _UP - self.backward

        planes = np.where(rays < 0, -1, 1).astype(np.float32) * _vector(room.side_walls, 0, room.back_wall)
        distances = (planes - camera) / rays
        distances[distances < 0] = np.inf
        points, axis = camera + distances.min(axis=0) * rays, distances.argmin(axis=0)
        parts = np.select([axis == 1, points[1] < room.wall_height], [_FLOOR, _WALL], _SKY)
        normals = -np.sign(rays) * (axis == np.arange(3)[:, None])
        lamp, spot, facing = self._light(points, normals)
        shade = lamp + np.where(axis == 1, room.spot, room.spot_on_walls) * spot * facing.clip(0)
        self.empty = _layers(parts, shade.astype(np.float32), np.float32(0))
        self.floor = np.flatnonzero(axis == 1)
        on_floor = points.take(self.floor, axis=1)
        self.sight, self.to_spot = _Rays(camera, rays), _Rays(on_floor, self._spot - on_floor)

    def layers(self, shape: str, scale: float) -> np.ndarray:
        """(8, 64, 64): the sky, the gloss, the light on floor, wall and object, and how far each exceeds white."""
        room, solid, layers = self.room, _Solid(self.room, shape, scale), self.empty.copy()
        shadow = self.floor[self.to_spot.hitting(solid)[0]]
        layers[:, shadow] = _layers(_FLOOR, np.full(1, room.ambient, np.float32), np.zeros((), np.float32))

        hit, points = self.sight.hitting(solid)
        lamp, spot, facing = self._light(points, solid.normals(points))
        lit = facing > 0 if shape == "cube" else (0.5 + facing / room.gloss_edge).clip(0, 1)
        layers[:, hit] = _layers(_OBJECT, lamp + room.spot * spot * facing.clip(0), room.gloss * spot * lit)
        return _reduction() @ (layers.reshape(-1, _RAYS) @ _reduction().T).reshape(-1, _RAYS, SIDE)

    @property
    def _spot(self) -> np.ndarray:
        return _vector(self.room.spot_x, self.room.spot_y, self.room.spot_z)

    def _light(self, points: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The light that casts no shadow; the spotlight's strength; and the cosine at which it meets the surface."""
        room, to_spot = self.room, _unit(self._spot - points)
        lamp = room.ambient + room.lamp * _dot(normals, self.backward).clip(0)
        axis = _unit(self._spot - _vector(room.aim_x, 0, room.aim_z))
        return lamp, _dot(to_spot, axis).clip(0) ** room.focus, _dot(normals, to_spot)


def _layers(parts: np.ndarray | int, shade: np.ndarray, gloss: np.ndarray | np.float32) -> np.ndarray:
    """(8, rays), from what each ray meets, the light there, and the white that is added to it."""
    sky, *surfaces = (np.broadcast_to(parts == part, shade.shape) for part in range(4))
    excess = (shade + gloss - 1).clip(0)
    return np.vstack([sky, gloss * surfaces[2], surfaces * shade, surfaces * excess])


def layer_weights(colors: np.ndarray) -> np.ndarray:
    """(..., 3, 3) colours of floor, wall and object -> (..., 3, 8) each channel's weights for a view's layers.

    A channel saturates before the picture is reduced. So where it is full, the light beyond white is taken off again.
    """
    levels = colors.swapaxes(-1, -2)
    fixed = np.broadcast_to(np.column_stack([_SKY_COLOR, np.ones(3)]), (*levels.shape[:-1], 2))
    return np.concatenate([fixed, levels, -1.0 * (levels == 1)], axis=-1, dtype=np.float32)


class _Solid:
    """Each shape is `radius` wide, around an upright axis that reaches `half` above and below its centre."""

    def __init__(self, room: Room, shape: str, scale: float) -> None:
        radius, half, centre = {
            "cube": (0.5, 0.5, room.cube_centre),
            "cylinder": (room.cylinder_radius, room.cylinder_centre, room.cylinder_centre),
            "sphere": (room.sphere_radius, 0.0, room.sphere_centre),
            "capsule": (room.capsule_radius, room.capsule_radius, room.capsule_centre),
        }[shape]
        self.shape, self.radius, self.half, self.centre = shape, radius * scale, half * scale, centre * scale * _UP

    def distance(self, starts: np.ndarray, rays: np.ndarray) -> np.ndarray:
        """To where each ray enters the solid, in units of the ray's length. A miss is infinitely far."""
        starts = starts - self.centre
        with np.errstate(divide="ignore", invalid="ignore"):  # a miss gives NaN
            if self.shape == "cube":
                return _entry(*(_slab(start, ray, self.radius) for start, ray in zip(starts, rays, strict=True)))
            tube = _entry(_ball(starts[_LEVEL], rays[_LEVEL], self.radius), _slab(starts[1], rays[1], self.half))
            if self.shape == "cylinder":
                return tube
            top, bottom = (_entry(_ball(starts + end * _UP, rays, self.radius)) for end in (-self.half, self.half))
            return np.minimum(tube, np.minimum(top, bottom))

    def normals(self, points: np.ndarray) -> np.ndarray:
        points = points - self.centre
        if self.shape == "cube":
            return np.sign(points) * (np.abs(points).argmax(axis=0) == np.arange(3)[:, None])
        outward = (points - _UP * points[1].clip(-self.half, self.half)) / self.radius
        return np.where(points[1] > self.half - 1e-5, _UP, outward) if self.shape == "cylinder" else outward


class _Rays:
    def __init__(self, starts: np.ndarray, directions: np.ndarray) -> None:
        self.starts, self.directions = np.broadcast_to(starts, directions.shape).copy(), directions
        (x, z), (dx, dz) = starts[_LEVEL], directions[_LEVEL]
        self.clearance = np.abs(x * dz - z * dx) / np.hypot(dx, dz)  # from the object's axis

    def hitting(self, solid: _Solid) -> tuple[np.ndarray, np.ndarray]:
        """Which rays hit the solid, and at which points."""
        near = np.flatnonzero(self.clearance < solid.radius * (math.sqrt(2) if solid.shape == "cube" else 1))
        starts, directions = self.starts.take(near, axis=1), self.directions.take(near, axis=1)
        distances = solid.distance(starts, directions)
        hit = distances < np.inf
        return near[hit], (starts + distances * directions).compress(hit, axis=1)


def _slab(starts: np.ndarray, rays: np.ndarray, half: float) -> tuple[np.ndarray, np.ndarray]:
    """Where rays enter and leave −half to half, along one axis."""
    middle, reach = -starts / rays, half / np.abs(rays)
    return middle - reach, middle + reach


def _ball(starts: np.ndarray, rays: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Where rays enter and leave a ball around the origin, or with two axes a disc."""
    squares = _dot(rays, rays)
    middle = -_dot(starts, rays) / squares
    reach = np.sqrt(middle**2 - (_dot(starts, starts) - radius**2) / squares)
    return middle - reach, middle + reach


def _entry(*spans: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Where rays are first inside all the spans at once."""
    entries, exits = zip(*spans, strict=True)
    enter, leave = reduce(np.maximum, entries), reduce(np.minimum, exits)
    return np.where(enter < leave, enter, np.inf)


@cache
def _reduction() -> np.ndarray:
    """(pixels, rays) weights of a Lanczos filter. The published frames' edges ring as it makes them."""
    offsets = (np.arange(_RAYS) + 0.5) * SIDE / _RAYS - (np.arange(SIDE) + 0.5)[:, None]
    weights = np.sinc(offsets) * np.sinc(offsets / 3) * (np.abs(offsets) < 3)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _vector(x: float, y: float, z: float) -> np.ndarray:
    return np.array([[x], [y], [z]], np.float32)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray((a * b).sum(axis=0))


def _unit(a: np.ndarray) -> np.ndarray:
    return a / np.sqrt(_dot(a, a))
