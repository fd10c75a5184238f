import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import h5py
import numpy as np
import pytest
import torch

from disent.data import MPI3D, Cars3D, DSpritesFile, Shapes3D, Sprites


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.rpartition("/")[2]
        self.server.requests.append(self.path)
        if name not in self.server.files:
            return self.send_error(404)
        content = self.server.files[name]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: self.server.drop_after])

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="session")
def loopback():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def server(loopback, monkeypatch):
    """Every public address points at a loopback server, so that no test can reach a real one."""
    loopback.files, loopback.requests, loopback.drop_after = {}, [], None
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for dataset in (DSpritesFile, Shapes3D, MPI3D, Cars3D):
        for variant, file in dataset.files.items():
            monkeypatch.setitem(dataset.files, variant, replace(file, url=f"{loopback.url}/{file.url.split('/')[-1]}"))
    return loopback


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DISENT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def everything():
    """All of a user's dataset, in its own order, as (n, channels, height, width) from 0 to 255."""

    def read(dataset):
        images = dataset.images(np.arange(len(dataset)), np.random.default_rng(0), torch.device("cpu"))
        assert images.dtype == torch.float32 and images.shape[1:] == dataset.shape
        return images.mul(255).round().int().numpy()

    return read


@pytest.fixture(scope="session")
def small_sprites():
    """The dataset, and all its classes and images."""
    sprites = Sprites(counts={"scale": 2, "orientation": 4, "x": 3, "y": 3})
    classes = sprites.space.classes(np.arange(sprites.space.count))
    return sprites, classes, sprites.render(torch.from_numpy(classes))[:, 0].byte().numpy()


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


@pytest.fixture
def write_dsprites(small_sprites):
    """Write a small file in the official layout that the path's suffix asks for."""

    def write(path, images=small_sprites[2], order=slice(None)):
        classes = np.pad(small_sprites[1], ((0, 0), (1, 0)))[order]
        if path.suffix == ".npz":
            arrays = {"latents_classes": classes, "latents_values": classes / 2, "metadata": np.array(Trap())}
            np.savez_compressed(path, imgs=images[order], **arrays)
        else:
            with h5py.File(path, "w") as file:
                file.create_dataset("imgs", data=images[order], chunks=(50, 16, 16), compression="gzip")
                file["latents/classes"], file["latents/values"] = classes, classes / 2
        return path

    return write
