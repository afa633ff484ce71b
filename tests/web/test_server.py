"""The guard and the uploads, by requests to the app's own loopback port."""

import bz2
import gzip
import http.client
import json
import lzma
import signal
from contextlib import closing
from urllib.parse import quote, urlsplit

import pytest

from linbayes.web.app import Visits
from linbayes.web.tasks import Task
from linbayes.web.uploads import file_name
from linbayes.web.visit import IDLE_MINUTES
from tests.support.web import running_app, wait_until


def ask(server, path="/", body=None, **headers):
    with closing(http.client.HTTPConnection(urlsplit(server.address).netloc, timeout=60)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        response.text = response.read().decode()
        return response


def exchange(server, token="", *edits, load="one", done=0):
    """What the page sends, and the answer."""
    message = {"token": token, "load": load, "done": done, "edits": edits, "wait": True}
    response = ask(server, "/view", json.dumps(message))
    return json.loads(response.text) if response.status == 200 else response.status


def visit(server):
    """The address for a new visit's uploads."""
    return f"/upload/{exchange(server)['token']}"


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
    assert ask(server, "/view", b"{}", **headers).status == (400 if allowed else 403)


def test_uploads_stay_apart(server):
    first, second = visit(server), visit(server)
    for address, content in (first, b"old"), (first, b"one"), (second, b"two"):
        assert ask(server, f"{address}/open_file?name={quote('../../apart.csv')}", content).status == 204
    files = server.files("apart.csv")
    assert sorted(path.read_bytes() for path in files) == [b"one", b"two"]
    folders = {path.parents[1] for path in files}
    assert [(folder.parent, folder.stat().st_mode & 0o777) for folder in folders] == [
        (server.folder, 0o700)
    ] * 2
    assert ask(server, f"{first.replace('upload', 'download')}/apart.csv").status == 404


def test_an_idle_visit_stops_its_work_and_then_loses_its_files():
    visits = Visits(1)
    token = json.loads(visits.exchange("", "one", 0, [["open_example"]], False).body)["token"]
    own = visits.by_token[token]
    own.running = Task(lambda progress: wait_until(lambda: progress("Waiting", 0)))
    visits.sweep(own.last_seen + 100)
    assert not own.running.is_stopped
    visits.sweep(own.last_seen + 60 * IDLE_MINUTES - 1)
    own.running.ended.result(60)
    assert own.choices.file.exists()
    visits.sweep(own.last_seen + 60 * IDLE_MINUTES + 1)
    assert not own.choices.file.parents[1].exists()
    assert not visits.by_token


def test_an_edit_that_is_sent_again_is_made_once(server):
    token, edit = exchange(server)["token"], ["enter", "step", "Sampling"]
    exchange(server, token, edit, ["enter", "seed", "1"])
    exchange(server, token, ["enter", "seed", "22"], done=2)
    assert 'value="22"' in exchange(server, token, edit, ["enter", "seed", "1"])["html"]


def test_an_upload_past_the_limit_is_refused_however_it_comes(server):
    path = f"{visit(server)}/open_file?name=large.csv"
    assert ask(server, path, b"", **{"Content-Length": "2000001"}).status == 413
    assert ask(server, path, iter([b"x" * 2_000_000, b"x"])).status == 413
    for packed in gzip.compress(big := b"x" * 20_000_001), bz2.compress(big), lzma.compress(big, preset=0):
        assert "unpacks" in ask(server, path, packed).text
    assert server.files("large.csv") == []
    assert ask(server, path, b"x" * 2_000_000).status == 204
    assert ask(server, "/view", b"", **{"Content-Length": "4000001"}).status == 413


def test_an_edit_cannot_name_a_file(server, tmp_path):
    (path := tmp_path / "private.csv").write_text("confidential,b\n1,2\n3,5\n")
    for edit in ["open_file"], ["enter", "file", str(path)]:
        html = exchange(server, "", edit)["html"]
        assert 'role="alert"' in html
        assert "private.csv" not in html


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


def test_closing_the_terminal_deletes_the_uploads(tmp_path, request):
    # Under nohup the app would inherit the order to ignore this signal.
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    request.addfinalizer(lambda: signal.signal(signal.SIGHUP, before))
    with running_app(tmp_path) as own:
        assert ask(own, f"{visit(own)}/open_file?name=a.csv", b"y\n1\n").status == 204
        assert own.files("a.csv")
        own.process.send_signal(signal.SIGHUP)
        assert own.process.wait(60) == 0
    assert own.files("a.csv") == []
    assert own.log.read_text() == ""
