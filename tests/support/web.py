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
# Chromium would draw its own toolbars as web pages, and emulate a GPU. That doubles the cost of a tab and of a click.
_UNUSED_FEATURES = (
    "InitialWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,WebUIReloadButton,"
    "PreloadTopChromeWebUI,SpareRendererForSitePerProcess,RenderDocument,PaintHolding,"
    "Translate,OptimizationHints,MediaRouter"
)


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
        flags = ["--disable-gpu", f"--disable-features={_UNUSED_FEATURES}"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        yield browser.new_context(viewport={"width": 1280, "height": 720})


class Visitor:
    """`trouble` collects script errors, dialogs and requests to anywhere but the app."""

    def __init__(self, context, server):
        self.page = page = context.new_page()
        self.server, self.trouble = server, []
        page.on(
            "request", lambda r: r.url.startswith((server.address, "data:")) or self.trouble.append(r.url)
        )
        page.on("pageerror", self.trouble.append)
        page.on("dialog", lambda dialog: (self.trouble.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: line.type == "error" and self.trouble.append(line.text))
        page.set_default_timeout(PATIENCE_MS)
        page.goto(server.address)
        self.heard()

    def __getitem__(self, id):
        return self.page.locator(f"#{id}")

    def reload(self):
        self.page.reload()
        self.heard()

    def heard(self):
        """Wait until the page shows the server's answer to every edit."""
        self.page.evaluate(_REACHES, [["idle", "working"], PATIENCE_MS])

    def settle(self):
        """Wait until all that is on the page has been worked out."""
        self.page.evaluate(_REACHES, [["idle"], PATIENCE_MS])

    def _until(self, selector):
        self.page.wait_for_function("selector => document.querySelector(selector)", arg=selector, polling=10)

    def label(self, text):
        return self.page.get_by_label(text, exact=True)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()
        self.heard()

    def open(self, *tabs):
        for name in tabs:
            self.page.get_by_role("tab", name=name, exact=True).click()
            self.heard()

    def unfold(self, title):
        self.page.locator("details:not([open]) > summary", has_text=title).click()

    def choose(self, group, label):
        self[group].get_by_label(label, exact=True).check()
        self.heard()

    def fill(self, **boxes):
        """Type in boxes, or choose from menus, by their ids."""
        for id, value in boxes.items():
            is_menu = self[id].evaluate("box => box.matches('select')")
            self[id].select_option(value) if is_menu else self[id].fill(value)
            self.heard()

    def enter(self, **boxes):
        """Set boxes in one stroke, in whichever step they are."""
        self.page.evaluate("boxes => Object.entries(boxes).forEach((box) => edit(['enter', ...box]))", boxes)
        self.heard()

    def paste(self, label, text):
        self.label(label).evaluate(_PASTE, text)
        self.heard()

    def send(self, file, content=None, slot="open_file"):
        given = file if content is None else {"name": file, "mimeType": "text/csv", "buffer": content}
        self.page.set_input_files(f"[data-slot={slot}]", given)

    def upload(self, file, content=None):
        self.open("Data")
        with self.page.expect_request(
            lambda request: '["open_file"]' in (request.post_data_buffer or b"").decode("latin1")
        ):
            self.send(file, content)
        self.settle()
        expect(self["data_preview"].locator("h2")).to_contain_text(Path(file).name)

    def open_example(self, formula=None):
        self["example"].click()
        self.settle()
        expect(self["data_preview"]).to_contain_text("400 rows")
        if formula:
            self.open("Model")
            self.fill(formula=formula)

    def go(self):
        """Press Go!, and give the summary once it is new."""
        self.press("Go!")
        return self.estimates()

    def estimates(self):
        self._until("#run_status .problem, .results:not([data-dimmed])")
        assert self["run_status"].inner_text() == ""
        if not self["summary"].count():
            self.open("Summary")
        return self.table("summary:not([aria-busy]) #estimates")

    def table(self, id):
        """The first table in a part of the page, as {row: {column: text}}."""
        self.heard()
        self._until(f"#{id}:not([aria-busy]) table")
        table = self[f"{id}:not([aria-busy])"].locator("table").first
        head, *rows = table.evaluate("t => [...t.rows].map(r => [...r.cells].map(c => c.textContent.trim()))")
        return {row[0]: dict(zip(head[1:], row[1:], strict=False)) for row in rows}

    def download(self, label):
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name=label).click()
        return Path(download.value.path())

    def lines(self):
        """The Python and the commands that repeat the run."""
        self.open("Downloads")
        self.settle()
        return self["code"].locator("pre").all_text_contents()


# Playwright's own waits look at growing intervals, and so end up to half a second late.
_REACHES = """([states, patience]) => new Promise((done, fail) => {
    const look = () => states.includes(document.body.dataset.state) && done(watcher.disconnect());
    const watcher = new MutationObserver(look);
    watcher.observe(document.body, { attributes: true });
    setTimeout(fail, patience, new Error(`The page never became ${states}.`));
    // Typing is sent without its usual pause.
    if (edits.length > sent) schedule(0);
    look();
})"""
_PASTE = """(cell, text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text", text);
    cell.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
}"""


def repeated(visitor, command):
    """Run all the lines from the Downloads step, and give the Python result and the first command's JSON."""
    python, lines = visitor.lines()
    found = {}
    exec(python, found)  # noqa: S102
    visitor.printed = command("--version").out  # This takes what the Python lines printed.
    commands = [shlex.split(line) for line in lines.replace("\\\n", "").splitlines()]
    assert {program for program, *_ in commands} == {"linbayes"}
    printed = [command(*arguments, "--json").json for _, *arguments in commands]
    return found["fit"], printed[0]


def agrees(shown, value):
    """Whether a printed number is the value, rounded."""
    return abs(float(shown.replace(",", "")) - value) <= 0.5001 * 10.0 ** -len(shown.partition(".")[2])


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)
