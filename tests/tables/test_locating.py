"""Paths, patterns, standard input and URLs."""

import gzip
import io
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from linbayes.core.errors import DataError
from linbayes.tables.open import open_table
from tests.tables.support import read

TEXT, XY = b"x,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.partition("?")[0]
        bodies = {
            "/my%20data.csv": TEXT,
            "/a.gz": gzip.compress(TEXT),
            "/page": b"<html>Sign in",
            "/cut": TEXT,
        }
        body = bodies.get(name, b"")
        self.send_response(302 if name == "/moved" else 200 if body else 404)
        self.send_header("Location", "/a.gz")
        self.send_header("Content-Length", str(len(body) + 9 * (name == "/cut")))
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


@pytest.mark.parametrize("name", ["my data.csv?raw=true", "a.gz", "moved"])
def test_a_url(server, name):
    assert read(f"{server}/{name}") == XY


@pytest.mark.parametrize(
    ("name", "message"), [("none", "answered 404"), ("page", "a web page"), ("cut", "cut off")]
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
