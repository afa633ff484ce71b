"""The guard and the uploads, by requests to the app's own loopback port."""

import bz2
import gzip
import http.client
import json
import lzma
import signal
import socket
from contextlib import closing, contextmanager
from urllib.parse import quote, urlsplit

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from linbayes.web.uploads import file_name
from tests.support.web import running_app, wait_until


def ask(server, path="/", body=None, **headers):
    with closing(http.client.HTTPConnection(urlsplit(server.address).netloc, timeout=60)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        response.text = response.read().decode()
        return response


def websocket(server, host=None, origin=None):
    """The socket always goes to the app. `host` only sets the header."""
    own = urlsplit(server.address)
    line = socket.create_connection((own.hostname, own.port))
    return connect(f"ws://{host or own.netloc}/websocket/", sock=line, origin=origin, open_timeout=60)


@contextmanager
def visit(server):
    """Gives the address for uploads, and the websocket."""
    with websocket(server) as line:
        line.send(json.dumps({"method": "init", "data": {}}))
        messages = (json.loads(text).get("custom", {}) for text in line)
        yield "/" + next(message["uploads"]["address"] for message in messages if "uploads" in message), line


def test_it_listens_on_loopback_and_forbids_outside_content(server):
    assert urlsplit(server.address).hostname == "127.0.0.1"
    assert ask(server).headers["Content-Security-Policy"].startswith("default-src 'self';")


@pytest.mark.parametrize(
    ("host", "origin", "allowed"),
    [
        ("localhost:8000", None, True),
        ("[::1]:8000", "http://[::1]:8000", True),
        ("lab.test", "https://lab.test", True),
        ("foreign.test", None, False),
        ("foreign.test", "http://foreign.test", False),
        ("localhost.foreign.test:8000", None, False),
        ("localhost:8000", "http://foreign.test", False),
        ("localhost:8000", "http://localhost:8001", False),
        ("localhost:8000", "null", False),
    ],
)
def test_a_foreign_host_or_origin_is_refused(server, host, origin, allowed):
    headers = {"Host": host} | ({"Origin": origin} if origin else {})
    assert ask(server, **headers).status == (200 if allowed else 403)
    assert ask(server, "/upload/none/data", b"", **headers).status == (404 if allowed else 403)
    if allowed:
        with websocket(server, host, origin) as line:
            assert "config" in json.loads(line.recv())
    else:
        with pytest.raises(InvalidStatus, match="403"):
            websocket(server, host, origin)


def test_uploads_stay_apart_and_are_deleted(server):
    with visit(server) as (first, _), visit(server) as (second, _):
        for address, content in (first, b"old"), (first, b"one"), (second, b"two"):
            assert ask(server, f"{address}/data?name={quote('../../apart.csv')}", content).status == 204
        files = server.files("apart.csv")
        assert sorted(path.read_bytes() for path in files) == [b"one", b"two"]
        folders = {path.parents[1] for path in files}
        assert [(folder.parent, folder.stat().st_mode & 0o777) for folder in folders] == [
            (server.folder, 0o700)
        ] * 2
    wait_until(lambda: not any(folder.exists() for folder in folders))
    assert ask(server, f"{first}/data?name=late.csv", b"late").status == 404


def test_an_upload_past_the_limit_is_refused_however_it_comes(server):
    with visit(server) as (address, _):
        path = f"{address}/data?name=large.csv"
        assert ask(server, path, b"", **{"Content-Length": "2000001"}).status == 413
        assert ask(server, path, iter([b"x" * 2_000_000, b"x"])).status == 413
        for packed in (
            gzip.compress(big := b"x" * 20_000_001),
            bz2.compress(big),
            lzma.compress(big, preset=0),
        ):
            assert "unpacks" in ask(server, path, packed).text
        assert server.files("large.csv") == []
        assert ask(server, path, b"x" * 2_000_000).status == 204


def test_shinys_own_upload_is_closed(server):
    with visit(server) as (_, line):
        line.send(
            json.dumps(
                {"method": "uploadInit", "tag": 1, "args": [[{"name": "a.csv", "size": 1, "type": ""}]]}
            )
        )
        answer = next(message["response"] for message in map(json.loads, line) if "response" in message)
        assert ask(server, "/" + answer["value"]["uploadUrl"], b"x").status == 404


def test_an_input_cannot_name_a_file(server, tmp_path):
    (path := tmp_path / "private.csv").write_text("confidential,b\n1,2\n3,5\n")
    with visit(server) as (_, line):
        in_view = {".clientdata_output_data_preview_hidden": False}
        for value in str(path), [{"name": "a.csv", "datapath": str(path)}]:
            line.send(json.dumps({"method": "update", "data": in_view | {"uploaded_data": value}}))
        line.send(json.dumps({"method": "update", "data": {"example": 1}}))
        assert "simulated.csv" in next(text for text in line if "<table" in text or "confidential" in text)


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("Größe (2).csv.gz", "Größe (2).csv.gz"),
        ("C:\\data\\a.xlsx", "a.xlsx"),
        ("..", "data"),
        ("a\0\n*.csv", "a___.csv"),
        ("é" * 300 + ".dta", "é" * 98 + ".dta"),
    ],
    ids=range(5),
)
def test_file_names(given, kept):
    assert file_name(given) == kept


def test_a_port_in_use_is_an_error(server, command):
    outcome = command("app", "--no-browser", "--port", urlsplit(server.address).port)
    assert outcome.status == 2
    assert "Choose another --port" in outcome.err


def test_closing_the_terminal_deletes_the_uploads(tmp_path):
    with running_app(tmp_path) as own, visit(own) as (address, _):
        assert ask(own, f"{address}/data?name=a.csv", b"y\n1\n").status == 204
        assert own.files("a.csv")
        own.process.send_signal(signal.SIGHUP)
        assert own.process.wait(60) == 0
    assert own.files("a.csv") == []
    assert own.log.read_text() == ""
