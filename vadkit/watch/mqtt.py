"""A connection to an MQTT broker, and the alerts and statuses that go over it."""

import hashlib
import json
import logging
import math
import socket
from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from vadkit.watch.outbox import TIMEOUT_SECONDS, Alert, Receiver, Statuses
from vadkit.watch.site import Broker

log = logging.getLogger(__name__)

_KEEPALIVE_SECONDS = 20
_HEADER_BYTES = 16  # of a message, besides its topic


def topic_key(text: str) -> str:
    """Give an id of the few characters that every broker and Home Assistant take."""
    return f"vadkit{hashlib.sha256(text.encode()).hexdigest()[:12]}"


def json_object(payload: bytes | bytearray) -> dict[str, Any]:
    """Read what anyone may have left on a topic. Whatever is no JSON object gives an empty one."""
    try:
        content = json.loads(payload)
    except (ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}


class Denied(OSError):
    """The broker is there, but does not take the message."""


class _WrongVersion(OSError):
    pass


class BrokerConnection:
    """Each `open` makes a new client, so that the outbox alone decides what is sent again, and in what order."""

    def __init__(self, broker: Broker, identity: str, will_topic: str | None = None) -> None:
        self._broker, self._will_topic = broker, will_topic
        # Under the same id, a new connection ends a dead one, whose will could otherwise come after it.
        self._id = topic_key(f"{socket.gethostname()} {identity}")
        self._client: Client | None = None
        self._inbox = SimpleQueue[MQTTMessage]()
        self._acknowledgements: dict[int, ReasonCode] = {}
        self._most_bytes = math.inf
        self._warnings: set[str] = set()

    def ensure_open(self) -> bool:
        """Tell whether it had to connect. A connection that was lost raises once."""
        if self._client:
            if not self._client.is_connected():
                raise self._drop("the connection was lost")
            return False
        try:
            self._connect(MQTTProtocolVersion.MQTTv5)  # only this version says that it has denied a message
        except _WrongVersion:
            self._connect(MQTTProtocolVersion.MQTTv311)
            self._warn("has no MQTT 5, so it will not say if its access list denies the alerts. Check that they arrive")
        return True

    def _connect(self, version: MQTTProtocolVersion) -> None:
        parts, answers = urlsplit(self._broker.url), SimpleQueue[tuple[ReasonCode | None, Properties | None]]()
        client = Client(CallbackAPIVersion.VERSION2, self._id, protocol=version, reconnect_on_failure=False)
        client.on_connect = lambda _client, _data, _flags, reason, properties: answers.put((reason, properties))
        client.on_disconnect = lambda *_: answers.put((None, None))
        client.on_message = lambda _client, _data, message: self._inbox.put(message)
        client.on_publish = lambda _client, _data, number, reason, _: self._acknowledgements.update({number: reason})
        if self._broker.login:
            client.username_pw_set(*self._broker.login)
        is_secure = parts.scheme == "mqtts"
        if is_secure:
            client.tls_set()
        if self._will_topic:
            client.will_set(self._will_topic, "offline", qos=1, retain=True)
        try:
            client.connect(parts.hostname or "", parts.port or (8883 if is_secure else 1883), _KEEPALIVE_SECONDS)
            self._client = client
            client.loop_start()
            reason, properties = answers.get(timeout=2 * TIMEOUT_SECONDS)
        except (Empty, UnicodeError):
            raise self._drop("it does not answer as a broker") from None
        if reason is None or reason == "Unsupported protocol version":
            raise _WrongVersion(str(self._drop("it does not answer as a broker")))
        if reason.is_failure:
            raise self._drop(f"it refused the connection: {reason}")
        self._most_bytes = getattr(properties, "MaximumPacketSize", math.inf)

    def _drop(self, cause: str = "") -> OSError:
        if client := self._client:
            self._client = None
            client.disconnect()
            client.loop_stop()
        return OSError(cause)

    def _warn(self, words: str) -> None:
        if words not in self._warnings:
            self._warnings.add(words)
            log.warning("broker %s: %s.", self._broker.name, words)

    def subscribe(self, topic: str) -> None:
        assert self._client
        self._client.subscribe(topic)

    def heard(self) -> Iterator[MQTTMessage]:
        """Yield the messages that have come since the last call."""
        while not self._inbox.empty():
            yield self._inbox.get()

    def publish(self, topic: str, content: str | bytes, *, retain: bool) -> None:
        """Return once the broker has taken it."""
        assert self._client
        if len(content) + len(topic.encode()) + _HEADER_BYTES > self._most_bytes:  # it would hang up on us
            raise Denied(f"it takes no message as large as that for {topic}")
        message = self._client.publish(topic, content, qos=1, retain=retain)
        with suppress(RuntimeError):  # the connection is gone
            message.wait_for_publish(2 * TIMEOUT_SECONDS)
        reason = self._acknowledgements.pop(message.mid, None)
        if reason is None:
            raise self._drop("the connection was lost")
        if reason.is_failure:
            raise Denied(f"it denies the topic {topic}: {reason}")

    def retain(self, topic: str, content: str | bytes) -> None:
        """Publish something that is no alert, and so must hold up none. Empty content removes the topic."""
        try:
            self.publish(topic, content, retain=True)
        except Denied as error:
            self._warn(str(error))

    def close(self) -> None:
        if self._client and self._will_topic:
            with suppress(OSError):
                self.retain(self._will_topic, "offline")  # a clean end cancels the will
        self._drop()


def try_topics(broker: Broker, identity: str, topics: Sequence[str]) -> None:
    """Send each an empty message, which nobody keeps."""
    with closing(BrokerConnection(broker, f"{identity} check")) as connection:
        connection.ensure_open()
        for topic in topics:
            connection.publish(topic, "", retain=False)


class MqttReceiver(Receiver):
    def __init__(self, broker: Broker, cameras: Sequence[str], out: Path) -> None:
        self.name, self.settings = f"broker {broker.name}", (broker, cameras)
        self._broker, self._cameras, self._identity = broker, cameras, str(out)
        self._connection = BrokerConnection(broker, self._identity, f"{broker.topic}/status")
        self._told: Statuses = {}

    def check(self) -> None:
        try_topics(self._broker, self._identity, [f"{self._broker.topic}/{camera}/check" for camera in self._cameras])

    def tell(self, statuses: Statuses) -> None:
        topic = self._broker.topic
        if self._connection.ensure_open():
            self._told = {}
            self._connection.subscribe(f"{topic}/+/status")
            self._connection.retain(f"{topic}/status", "online")
        for message in self._connection.heard():
            self._clear_if_removed(message)
        for camera, status in statuses.items():
            if camera in self._cameras and status != self._told.get(camera):
                self._connection.retain(f"{topic}/{camera}/status", json.dumps(status))
        self._told = statuses

    def _clear_if_removed(self, status: MQTTMessage) -> None:
        """A broker would keep the last picture of a camera that has left the site for ever."""
        camera = status.topic.split("/")[-2]
        if status.retain and camera not in self._cameras and json_object(status.payload).get("camera") == camera:
            for name in ("still", "status"):
                self._connection.retain(f"{self._broker.topic}/{camera}/{name}", "")

    def send(self, alert: Alert) -> None:
        base, words = f"{self._broker.topic}/{alert['camera']}", dict(alert)
        still = words.pop("still_jpeg", None)
        if still and alert["camera"] in self._cameras:  # first, so that it is there for whatever the alert sets off
            self._connection.retain(f"{base}/still", b64decode(still))
        self._connection.publish(f"{base}/incident", json.dumps(words), retain=False)

    def close(self) -> None:
        self._connection.close()
