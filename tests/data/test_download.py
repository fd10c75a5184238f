import hashlib
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from disent.cli import main
from disent.data import MPI3D, DSpritesFile
from disent.data.files import public
from disent.errors import DisentError

NAME = "dsprites_ndarray_co1sh3sc6or40x32y32_64x64.npz"


@pytest.fixture
def published(tmp_path, server, monkeypatch, write_dsprites):
    """Serve a small file as the official dSprites, with its checksum."""
    content = server.files[NAME] = write_dsprites(tmp_path / "d.npz").read_bytes()
    checksum = f"md5:{hashlib.md5(content).hexdigest()}"
    monkeypatch.setitem(DSpritesFile.files, "npz", replace(DSpritesFile.files["npz"], checksum=checksum))
    return content


def kept(cache):
    return [path.name for path in (cache / "downloads").iterdir() if path.suffix != ".lock"]


def test_fetch_downloads_and_converts_once(server, published, cache, capsys):
    assert main(["data", "fetch", "dsprites", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["images"] == 216
    assert DSpritesFile().path.read_bytes() == published
    assert len(server.requests) == 1 and capsys.readouterr().err == ""

    assert main(["data", "check", str(cache / "downloads" / NAME), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["official"] is True


def test_datasets_built_together_share_one_download_and_one_conversion(server, published, capsys):
    with ThreadPoolExecutor(4) as pool:
        datasets = list(pool.map(lambda _: DSpritesFile(), range(4)))
    assert {dataset.space.count for dataset in datasets} == {216}
    assert len(server.requests) == capsys.readouterr().err.count("Converting") == 1


def test_a_mirror_serves_the_same_file(server, published):
    assert main(["data", "fetch", "dsprites", "--url", f"{server.url}/mirror/{NAME}"]) == 0
    assert server.requests == [f"/mirror/{NAME}"]


def test_a_wrong_checksum_keeps_nothing(server, published, cache):
    server.files[NAME] = published[:100] + b"?" + published[101:]
    with pytest.raises(DisentError, match="does not have the checksum md5:"):
        DSpritesFile()
    assert kept(cache) == []


def test_a_dropped_connection_keeps_nothing(server, published, cache):
    server.drop_after = 1000
    with pytest.raises(DisentError, match="Connection broken"):
        DSpritesFile()
    assert kept(cache) == []
    server.drop_after = None
    assert DSpritesFile().space.count == 216


def test_a_login_page_is_not_kept_where_no_checksum_is_known(server, cache):
    server.files["mpi3d_real.npz"] = b"<html>Sign in</html>"
    with pytest.raises(DisentError, match="not an npz file"):
        MPI3D(variant="real")
    assert kept(cache) == []


@pytest.mark.parametrize("silent", [False, True])
def test_offline_the_error_says_where_to_put_the_file(published, cache, monkeypatch, silent):
    monkeypatch.setattr(public, "_TIMEOUT", 0.1)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if silent:
            port.listen()
        url = f"http://127.0.0.1:{port.getsockname()[1]}/{NAME}"
        with pytest.raises(DisentError) as caught:
            DSpritesFile(url=url)
        assert url in str(caught.value) and str(cache / "downloads" / NAME) in str(caught.value)
        (cache / "downloads" / NAME).write_bytes(published)
        assert DSpritesFile(url=url).space.count == 216


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fetch", "shapes3d"], "3dshapes.h5: 404 Client Error"),
        (["fetch", "mpi3d"], "mpi3d_toy"),
        (["fetch", "dsprites", "--url", "/tmp/d.npz"], "use data.path"),
        (["check", "absent.npz"], "there is no file"),
    ],
)
def test_the_command_names_what_is_wrong(capsys, arguments, message):
    assert main(["data", *arguments]) == 1
    assert message in capsys.readouterr().err
