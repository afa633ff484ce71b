"""The app in a process of its own, and a visitor who works it through Chromium. The benchmarks use these too."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


@dataclass
class Server:
    address: str
    process: subprocess.Popen
    folder: Path
    """Where it keeps temporary files."""
    log: Path

    def files(self, name="*"):
        return [path for path in self.folder.rglob(name) if path.is_file()]

    def is_idle(self):
        """Whether it uses next to no processor time for half a second."""
        before = self._cpu_seconds()
        time.sleep(0.5)
        return self._cpu_seconds() - before < 0.035

    def _cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def running_app(scratch, *options):
    folder, log = scratch / "temporary", scratch / "log.txt"
    folder.mkdir()
    command = [sys.executable, "-m", "linbayes", "app", "--no-browser", "--port=0", *options]
    environment = os.environ | {"TMPDIR": str(folder)}
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=errors, text=True, env=environment
        ) as process,
    ):
        try:
            address = re.search(r"http://\S+", process.stdout.readline())
            assert address, log.read_text()
            yield Server(address[0], process, folder, log)
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(20)
            finally:
                process.kill()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


class Visitor:
    """`trouble` collects script errors, dialogs and requests to anywhere but the app."""

    def __init__(self, browser, server):
        self.page = page = browser.new_page(viewport={"width": 1280, "height": 720})
        self.trouble = []
        own = server.address, server.address.replace("http", "ws"), "data:"

        def check(request):
            if not request.url.startswith(own):
                self.trouble.append(request.url)

        page.on("request", check)
        page.on("websocket", check)
        page.on("pageerror", self.trouble.append)
        page.on("dialog", lambda dialog: (self.trouble.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: line.type == "error" and self.trouble.append(line.text))
        page.set_default_timeout(PATIENCE_MS)
        page.goto(server.address)
        page.locator("body.is-connected").wait_for()

    def __getitem__(self, id):
        return self.page.locator(f"#{id}")

    def open(self, *tabs):
        for name in tabs:
            self.page.get_by_role("tab", name=name, exact=True).click()

    def choose(self, group, label):
        self[group].get_by_label(label, exact=True).check()

    def send(self, file, content=None, slot="data"):
        given = file if content is None else {"name": file, "mimeType": "text/csv", "buffer": content}
        self.page.set_input_files(f"[data-slot={slot}]", given)

    def upload(self, file, content=None):
        self.open("Data")
        self.send(file, content)
        expect(self["data_preview"].locator("h2")).to_contain_text(Path(file).name)

    def open_example(self):
        self["example"].click()
        expect(self["formula"]).to_have_value(re.compile("wage"))

    def go(self):
        """Press Go!, and give the summary once it is new."""
        self.page.evaluate("document.querySelector('#summary').replaceChildren()")
        self["go"].click()
        expect(self["summary"].locator("table").first).to_be_attached()
        return self.table("summary")

    def table(self, id):
        """The first table in an output, as {row: {column: text}}."""
        table = self[id].locator("table").first
        head, *rows = table.evaluate("t => [...t.rows].map(r => [...r.cells].map(c => c.textContent.trim()))")
        return {row[0]: dict(zip(head[1:], row[1:], strict=True)) for row in rows}

    def download(self, label):
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name=label).click()
        return Path(download.value.path())

    def lines(self):
        """The Python and the command that repeat the run."""
        self.open("Downloads")
        expect(self["code"].locator("pre")).to_have_count(2)
        expect(self["code"]).not_to_have_class(re.compile("recalculating"))
        return self["code"].locator("pre").all_text_contents()


def repeated(visitor, command):
    """Run both sets of lines from the Downloads step, and give the Python result and the command's JSON."""
    python, line = visitor.lines()
    found = {}
    exec(python, found)  # noqa: S102
    program, *arguments = shlex.split(line.replace("\\\n", ""))
    assert program == "linbayes"
    command("--version")  # This takes what the Python lines printed.
    return found["fit"], command(*arguments, "--json").json


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)
