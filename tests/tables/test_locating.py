"""Paths, patterns, standard input and URLs."""

import gzip
import io
import os
import threading
import zipfile
import zlib
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from linbayes.core.errors import DataError
from linbayes.tables.open import open_table
from tests.tables.support import read

TEXT, XY = b"x,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}


ANSWERS = {
    "/my%20data.csv": (200, {}, TEXT),
    "/a.gz": (200, {}, gzip.compress(TEXT)),
    "/moved": (302, {"Location": "/a.gz"}, b""),
    "/twice.gz": (200, {"Content-Encoding": "gzip"}, gzip.compress(gzip.compress(TEXT))),
    "/deflated": (200, {"Content-Encoding": "Deflate"}, zlib.compress(TEXT)),
    "/all": (206, {"Content-Range": "bytes 0-11/12"}, TEXT),
    "/some": (206, {"Content-Range": "bytes 0-7/12"}, TEXT[:8]),
    "/brotli": (200, {"Content-Encoding": "br"}, TEXT),
    "/page": (200, {}, b"<html>Sign in"),
    "/cut": (200, {"Content-Length": 99}, TEXT),
    "/cut-deflated": (200, {"Content-Encoding": "deflate"}, zlib.compress(TEXT)[:-6]),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, headers, body = ANSWERS.get(self.path.partition("?")[0], (404, {}, b""))
        self.send_response(status)
        for header in ({"Content-Length": len(body)} | headers).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


@pytest.mark.parametrize("name", ["my data.csv?raw=true", "a.gz", "moved", "twice.gz", "deflated", "all"])
def test_a_url(server, name):
    assert read(f"{server}/{name}") == XY


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("none", "answered 404"),
        ("page", "a web page"),
        ("cut", "cut off"),
        ("some", "only part of the file"),
        ("brotli", "compressed it with br"),
        ("cut-deflated", "truncated"),
    ],
)
def test_a_failed_download_says_why_and_keeps_the_query_private(server, name, message):
    with pytest.raises(DataError, match=message) as refusal:
        read(f"{server}/{name}?token=secret")
    assert "secret" not in str(refusal.value)


def test_a_path_object_is_only_ever_a_file(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_bytes(TEXT)
    assert read("*.csv") == XY
    for name in ("*.csv", "-", f"{server}/a.gz"):
        with pytest.raises(DataError, match="There is no file"):
            open_table(Path(name))


def test_a_name_that_looks_like_a_pattern_is_first_a_name(tmp_path):
    (path := tmp_path / "data [1].csv").write_bytes(TEXT)
    assert read(str(path)) == XY
    assert open_table(str(path)).paths == (path,)


def test_standard_input_can_be_read_twice(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(TEXT)))
    table = open_table("-")
    assert table.title == "standard input"
    assert [table.select([name]).estimated_rows for name in "xy"] == [2, 2]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    threading.Thread(target=path.write_bytes, args=(TEXT,), daemon=True).start()
    assert read(path) == XY


def archive(*members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as zipped:
        for member in members:
            zipped.writestr(member, "")
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "what"),
    [
        (b"\x89PNG\r\n\x1a\n" + bytes(40), "an image"),
        (b"\xff\xd8\xff\xe0\0\x10JFIF", "an image"),
        (archive("[Content_Types].xml", "word/document.xml"), "a Word document"),
        (b"\xd0\xcf\x11\xe0" + "WordDocument".encode("utf-16-le"), "a Word document"),
        (
            (Path(__file__).parent.parent / "storage/version_1/exact.linbayes").read_bytes(),
            "a saved linbayes fit",
        ),
        (archive("data.csv"), "a zip archive"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_table_is_named_as_what_it_is(content, what):
    with pytest.raises(DataError, match=f"is {what}"):
        read(content)


def test_an_open_text_file():
    assert read(io.StringIO(TEXT.decode())) == XY


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("palyers.csv", "Did you mean 'players.csv'"),
        ("*.parquet", "No file matches"),
        ("empty", "has no .csv"),
        ("", "is empty"),
        ("a\0b", "There is no file"),
        ("x" * 5000, "There is no file"),
        ("s3://bucket/a.csv", "only http and https"),
    ],
)
def test_what_cannot_be_found(name, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("players.csv").write_bytes(TEXT)
    Path("empty").mkdir()
    with pytest.raises(DataError, match=message):
        open_table(name)
