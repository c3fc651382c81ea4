import json
import re
import subprocess
import threading
import time
from base64 import b64decode
from contextlib import closing
from pathlib import Path

import pytest

from scripts.servers import PASSWORD
from tests.helpers import wait_until
from tests.watch.rig import THRESHOLD, retained, watching, write_site
from vadkit.watch.alerts import Alerts
from vadkit.watch.site import read_site

ROOT = Path(__file__).parents[2]
PYTHON = ROOT / "build/home-assistant/bin/python"
INCIDENT = "binary_sensor.front_door_incident"


def test_its_alerts_wait_while_it_is_away_and_a_removed_camera_leaves_nothing_on_the_broker(broker, heard, tmp_path):
    def site(*cameras):
        return read_site(write_site(tmp_path, dict.fromkeys(cameras, "rtsp://127.0.0.1/unused"), mqtt=broker.address()))

    def send(camera, incident, state):
        alerts.send({"id": f"{camera}/{incident}/{state}", "camera": camera, "state": state}, b"still")

    with closing(Alerts(site("gate", "yard"))) as alerts:
        alerts.tell({"yard": {"camera": "yard", "state": "watching"}})
        wait_until(lambda: heard.raw("vadkit/availability"))
        heard.publish("homeassistant/status", "offline")
        wait_until(lambda: alerts._outboxes["home-assistant"].receiver.ready_at > time.monotonic() + 60)
        send("yard", 0, "start"), send("gate", 1, "start"), send("gate", 2, "start"), send("gate", 1, "end")
        wait_until(lambda: len(heard.raw("vadkit/gate/incident")) == 3)
        assert not heard.raw("vadkit/gate/home-assistant/alert")
        heard.publish("homeassistant/status", "online")
        wait_until(lambda: len(heard.raw("vadkit/gate/home-assistant/alert")) == 3)
        held = retained(broker.port)
        assert json.loads(held["vadkit/gate/home-assistant/state"])["open_incidents"] == ["gate/2"]
        assert sum("yard" in topic or b"yard" in payload for topic, payload in held.items()) == 9

        alerts.use_receivers(site("gate"))
        wait_until(lambda: "yard" not in str(retained(broker.port)))
    assert sum(topic.endswith("/config") for topic in retained(broker.port)) == 5


class HomeAssistant:
    """It runs the automation of the docs. It can be closed and started again."""

    def __init__(self, folder, broker):
        folder.mkdir()
        blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/watch.md").read_text(), re.DOTALL)
        (folder / "automation.yaml").write_text(next(block for block in blocks if block.startswith("alias")))
        (folder / "configuration.yaml").write_text("automation: !include automation.yaml")
        self._command = [PYTHON, "-I", ROOT / "scripts/home_assistant_host.py", folder, str(broker.port), PASSWORD]
        self.start()

    def start(self):
        self.said, self._process = [], subprocess.Popen(self._command, stdout=subprocess.PIPE)
        self._reader = threading.Thread(target=self.said.extend, args=(map(json.loads, self._process.stdout),))
        self._reader.start()

    def states(self, entity):
        return [each["state"] for each in list(self.said) if each.get("entity") == entity]

    def notifications(self):
        return [each for each in list(self.said) if "notification" in each]

    def until(self, condition):
        wait_until(lambda: condition() or self._process.poll() is not None, 400)
        assert condition()

    def reaches(self, entity, state):
        self.until(lambda: self.states(entity)[-1:] == [state])

    def close(self):
        self._process.terminate()
        self._reader.join()
        self._process.communicate()
        print(*self.said, sep="\n")
        assert not any("refused" in each for each in self.said)


@pytest.mark.slow
@pytest.mark.skipif(not PYTHON.exists(), reason="run scripts/install_home_assistant.sh")
def test_home_assistant_itself_through_its_restarts_a_kill_and_a_lost_broker(
    hall_run, covered_video, rtsp, broker, heard, tmp_path
):
    def site(*cameras):
        sources = dict.fromkeys(cameras, rtsp.address("door"))
        return write_site(
            tmp_path, sources, run=hall_run, threshold=THRESHOLD, down_seconds=3600, mqtt=broker.address()
        )

    def have_an_incident():
        with rtsp.camera("door", covered_video):
            start = watch.next_alert(state="start")
        watch.until(lambda: watch.alerts(incident=start["incident"], state="end"))

    with closing(HomeAssistant(tmp_path / "home", broker)) as home:
        home.until(lambda: heard.raw("homeassistant/status") == [b"online"])
        with rtsp.camera("door", covered_video), watching(site("Front door", "yard")) as watch:
            home.reaches(INCIDENT, "on")
            home.until(lambda: len(home.notifications()) == 2)
            (sent,) = (each for each in home.notifications() if each["notification"]["title"] == "Front door")
            start = watch.alerts(camera="Front door")[0]
            assert sent["notification"]["message"] == start["reason"]
            assert b64decode(sent["picture"]) == Path(start["still"]).read_bytes()
            home.close(), home.start()
            home.reaches(INCIDENT, "on")  # after its own start, with no new alert
            home.until(lambda: heard.raw("homeassistant/status").count(b"online") == 2)
            assert not home.notifications()
            watch.process.kill()
        home.reaches(INCIDENT, "unavailable")

        since_kill = len(home.states(INCIDENT))
        with watching(site("Front door")) as watch:
            home.until(
                lambda: any(each.get("attributes", {}).get("interrupted") for each in home.said if each.get("state"))
            )
            home.reaches("binary_sensor.yard_incident", None)
            assert set(home.states(INCIDENT)[since_kill:]) == {"off"}

            broker.close()
            have_an_incident()
            broker.start()
            home.until(lambda: len(home.notifications()) == 1 and home.states(INCIDENT)[-2:] == ["on", "off"])

            home.close()
            have_an_incident()
            home.start()
            home.until(lambda: len(home.notifications()) == 1 and home.states(INCIDENT)[-2:] == ["on", "off"])
            assert not any("yard" in each.get("entity", "") for each in home.said)
