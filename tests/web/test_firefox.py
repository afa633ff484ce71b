"""The main path in Firefox, which restores forms after a reload. It is driven by WebDriver BiDi."""

import itertools
import json
import re
import shutil
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest
from websockets.sync.client import connect

import linbayes as lb
from tests.support.web import agrees, wait_until

# With no name resolution, updates or telemetry, Firefox speaks to the app alone.
_PREFERENCES = {
    "network.proxy.type": 0,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.trr.mode": 5,
    "app.update.disabledForTesting": True,
    "app.normandy.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "toolkit.telemetry.enabled": False,
    "dom.push.connection.enabled": False,
    "browser.region.network.url": "",
    "browser.newtabpage.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


class Tab:
    def __init__(self, line):
        self._line, self._numbers, self.context = line, itertools.count(), None
        self.call("session.new", capabilities={})
        self.context = self.call("browsingContext.getTree")["contexts"][0]["context"]

    def call(self, method, **parameters):
        self._line.send(
            json.dumps({"id": (number := next(self._numbers)), "method": method, "params": parameters})
        )
        while (answer := json.loads(self._line.recv(60))).get("id") != number:
            pass
        assert answer["type"] == "success", answer
        return answer["result"]

    def act(self, method, **parameters):
        self.call(method, context=self.context, **parameters)

    def wait_for(self, expression):
        """Its value, once that is true and the page shows every edit."""
        script, found = f"/idle|working/.test(document.body?.dataset.state) && ({expression})", {}

        def holds():
            answer = self.call(
                "script.evaluate", expression=script, target={"context": self.context}, awaitPromise=False
            )
            found.update(answer.get("result", {}))
            return found.get("value")

        wait_until(holds)
        return found

    def find(self, selector):
        return {"sharedId": self.wait_for(f"document.querySelector({json.dumps(selector)})")["sharedId"]}

    def click(self, selector):
        move = {
            "type": "pointerMove",
            "x": 0,
            "y": 0,
            "origin": {"type": "element", "element": self.find(selector)},
        }
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self.act(
            "input.performActions", actions=[{"type": "pointer", "id": "mouse", "actions": [move, *presses]}]
        )

    def type(self, text):
        keys = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        self.act("input.performActions", actions=[{"type": "key", "id": "keys", "actions": keys}])


@contextmanager
def firefox(profile):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not installed")
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [
        program,
        "--headless",
        "--no-remote",
        "--profile",
        profile,
        "--remote-debugging-port=0",
        "about:blank",
    ]
    log = profile / "log.txt"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            wait_until(lambda: re.search(r"ws://\S+\n", log.read_text()))
            with connect(
                re.search(r"ws://\S+", log.read_text())[0] + "/session", proxy=None, open_timeout=60
            ) as line:
                yield Tab(line)
        finally:
            process.terminate()


def test_the_main_path_with_reload_back_and_forward(server, tmp_path):
    (data := lb.example_data().select("wage", "education", "hours")).write_csv(path := tmp_path / "wages.csv")
    slope = "document.querySelector('.results:not([data-dimmed]) #estimates tbody tr:nth-child(2) td')?.textContent"
    with firefox(tmp_path) as tab:
        tab.act("browsingContext.setViewport", viewport={"width": 1280, "height": 900})
        tab.act("browsingContext.navigate", url=server.address, wait="complete")
        tab.act("input.setFiles", element=tab.find("[data-slot]"), files=[str(path)])
        tab.click("#data_preview .onward")
        tab.click("[aria-label='Include hours']")
        tab.click("#step_Sampling")
        tab.click("#seed")
        tab.type("42")
        tab.click("#go")
        shown = tab.wait_for(slope)["value"]
        assert agrees(shown, np.polyfit(data["education"], data["wage"], 1)[0])

        tab.act("browsingContext.reload", wait="complete")
        assert tab.wait_for(slope)["value"] == shown
        tab.act("browsingContext.traverseHistory", delta=-1)
        tab.wait_for("document.querySelector('#seed')?.value === '42'")
        tab.act("browsingContext.traverseHistory", delta=-1)
        tab.find("#formula")
        tab.act("browsingContext.reload", wait="complete")
        tab.wait_for("document.querySelector('#formula')?.value === 'wage ~ education'")
        tab.find("#standardize:not(:checked)")
        tab.act("browsingContext.traverseHistory", delta=2)
        assert tab.wait_for(slope)["value"] == shown
        tab.wait_for("document.querySelector('#level').value === '0.95' && !document.querySelector('#stale')")
