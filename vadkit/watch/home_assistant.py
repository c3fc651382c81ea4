"""Each camera as a device of Home Assistant, by its MQTT discovery.

Home Assistant starts a clean session whenever it connects, so the broker keeps no alert for it. It therefore has an
outbox, a connection and topics of its own: its alerts wait until it listens, and hold up no other subscriber's.
"""

import json
import time
from base64 import b64decode
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from paho.mqtt.client import MQTTMessage

from vadkit import __version__
from vadkit.watch.mqtt import BrokerConnection, json_object, topic_key, try_topics
from vadkit.watch.outbox import Alert, Receiver, Statuses
from vadkit.watch.site import Broker

# How long alerts wait for Home Assistant's birth message, which may have been missed or switched off.
_DISCOVERY_SECONDS = 3.0  # in which it subscribes to a new entity's topics
_RECONNECTION_SECONDS = 30.0  # it tries a lost broker every 10 seconds, and is ready some 5 later
_ABSENCE_SECONDS = 3600.0  # after its last will

_HAS_PROBLEM = "{{ 'ON' if value_json.state in ('behind', 'down', 'failed') else 'OFF' }}"
_IS_OPEN = "{{ 'ON' if value_json.open_incidents else 'OFF' }}"


class HomeAssistantReceiver(Receiver):
    def __init__(self, broker: Broker, cameras: Sequence[str], out: Path) -> None:
        self.name, self.settings = f"Home Assistant at {broker.name}", (broker, cameras)
        self._broker, self._cameras, self._identity = broker, cameras, f"{out} home assistant"
        self._availability = f"{broker.topic}/availability"
        self._connection = BrokerConnection(broker, self._identity, self._availability)
        self._entities = dict(self._describe_entities())
        self._latest: dict[str, Alert] = {}  # by camera, the alert that it was last sent
        self._has_tried = False

    def _topic(self, camera: str, name: str) -> str:
        return f"{self._broker.topic}/{camera}/home-assistant/{name}"

    def _describe_entities(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield each entity's discovery topic and configuration."""
        for camera in self._cameras:
            key, status = topic_key(f"{self._broker.topic}/{camera}"), f"{self._broker.topic}/{camera}/status"
            device = {"identifiers": [key], "name": camera, "manufacturer": "vadkit", "sw_version": __version__}
            state, alert, still = (self._topic(camera, name) for name in ("state", "alert", "still"))
            entities: list[tuple[str, str, dict[str, Any]]] = [
                ("binary_sensor", "Incident", _reading(state, _IS_OPEN) | {"json_attributes_topic": state}),
                (
                    "binary_sensor",
                    "Problem",
                    _reading(status, _HAS_PROBLEM) | {"json_attributes_topic": status, "device_class": "problem"},
                ),
                ("sensor", "Status", _reading(status, "{{ value_json.state }}")),
                ("event", "Alert", {"state_topic": alert, "event_types": ["start", "end"]}),
                ("image", "Still", {"image_topic": still, "content_type": "image/jpeg"}),
            ]
            for component, name, own in entities:
                common = {"name": name, "unique_id": f"{key}_{name.lower()}", "availability_topic": self._availability}
                topic = f"{self._broker.discovery}/{component}/{key}/{name.lower()}/config"
                yield topic, common | own | {"device": device}

    def check(self) -> None:
        """To Home Assistant, an empty configuration removes an entity, and there is none of this name."""
        topic = f"{self._broker.discovery}/sensor/{topic_key(self._broker.topic)}/check/config"
        try_topics(self._broker, self._identity, [topic])

    def tell(self, statuses: Statuses) -> None:
        is_first, self._has_tried = not self._has_tried, True
        if self._connection.ensure_open():
            self._announce(statuses)
            self.ready_at = time.monotonic() + (_DISCOVERY_SECONDS if is_first else _RECONNECTION_SECONDS)
        for message in self._connection.heard():
            if message.topic.endswith("/config"):
                self._remove_if_stale(message)
            elif message.payload == b"online" and not message.retain:
                self.ready_at = 0.0
            elif message.payload == b"offline" and not message.retain:
                self.ready_at = time.monotonic() + _ABSENCE_SECONDS

    def _announce(self, statuses: Statuses) -> None:
        self._connection.subscribe(f"{self._broker.discovery}/status")
        self._connection.subscribe(f"{self._broker.discovery}/+/+/+/config")
        # The states come before `online`, or one that a killed watch left at `on` would show for a moment.
        for camera in self._cameras:
            state = self._latest.get(camera) or {"open_incidents": statuses.get(camera, {}).get("open_incidents", [])}
            self._connection.retain(self._topic(camera, "state"), json.dumps(state))
        for topic, entity in self._entities.items():
            self._connection.retain(topic, json.dumps(entity))
        self._connection.retain(self._availability, "online")

    def _remove_if_stale(self, message: MQTTMessage) -> None:
        """The broker knows which entities this site once had, also those of an earlier start or release."""
        if not message.retain or message.topic in self._entities:
            return
        entity = json_object(message.payload)
        is_ours = entity.get("availability_topic") in (self._availability, f"{self._broker.topic}/status")
        if is_ours and message.topic.split("/")[-3].startswith("vadkit"):
            self._connection.retain(message.topic, "")
            for topic in (entity.get("state_topic"), entity.get("image_topic")):
                if (
                    isinstance(topic, str)
                    and topic.startswith(f"{self._broker.topic}/")
                    and "/home-assistant/" in topic
                ):
                    self._connection.retain(topic, "")

    def send(self, alert: Alert) -> None:
        camera, words = alert["camera"], dict(alert)
        if camera not in self._cameras:  # its device is gone
            return
        if still := words.pop("still_jpeg", None):  # first, so that it is there for whatever the alert sets off
            self._connection.retain(self._topic(camera, "still"), b64decode(still))
        self._connection.retain(self._topic(camera, "state"), json.dumps(words))
        self._latest[camera] = words
        event = words | {"event_type": alert["state"]}
        self._connection.publish(self._topic(camera, "alert"), json.dumps(event), retain=False)

    def close(self) -> None:
        self._connection.close()


def _reading(topic: str, template: str) -> dict[str, Any]:
    return {"state_topic": topic, "value_template": template}
