"""Home Assistant's own core, MQTT integration and automations, for the tests. It runs in Home Assistant's environment.

    build/home-assistant/bin/python scripts/home_assistant_host.py FOLDER BROKER_PORT PASSWORD

FOLDER holds its storage and configuration.yaml. Each change of state and each notification is printed as a JSON line.
Its usual start would add a web server, analytics and the discovery of devices, so only the parts above are set up. It
listens on no port, installs nothing, and is refused every address but 127.0.0.1.
"""

import asyncio
import base64
import json
import logging
import signal
import socket
import sys
from pathlib import Path
from types import MappingProxyType, SimpleNamespace
from typing import Any

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.components.image import async_get_image
from homeassistant.setup import async_setup_component
from homeassistant.util.yaml import load_yaml_dict


def keep_to_this_machine(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("socket.connect", "socket.bind", "socket.sendto") and arguments[0].family != socket.AF_UNIX:
        host = arguments[1][0]
    elif event == "socket.getaddrinfo":
        host = arguments[0]
    else:
        return
    if host not in ("127.0.0.1", ""):  # the empty one is a client's own end, before it connects
        say(refused=str(host))
        raise PermissionError(f"{host} is not this machine")


def say(**what: object) -> None:
    print(json.dumps(what, default=str), flush=True)


async def start(folder: Path, broker: dict[str, object]) -> core.HomeAssistant:
    hass = core.HomeAssistant(str(folder))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    config = load_yaml_dict(folder / "configuration.yaml")
    hass.config_entries = config_entries.ConfigEntries(hass, config)
    await bootstrap.async_load_base_functionality(hass)
    hass.config.components.update(("http", "file_upload", "websocket_api"))
    hass.http = SimpleNamespace(register_view=lambda _: None)

    @core.callback
    def print_change(event: core.Event) -> None:
        state = event.data["new_state"]
        say(entity=event.data["entity_id"], state=state and state.state, attributes=state and dict(state.attributes))

    async def notify_phone(call: core.ServiceCall) -> None:
        """Fetch the picture, as the phone's app would."""
        image = await async_get_image(hass, call.data["data"]["image"].removeprefix("/api/image_proxy/"))
        say(notification=dict(call.data), picture=base64.b64encode(image.content).decode())

    hass.bus.async_listen("state_changed", print_change)
    hass.services.async_register("notify", "mobile_app_my_phone", notify_phone)
    for domain in ("homeassistant", "mqtt"):
        assert await async_setup_component(hass, domain, config)
    if not hass.config_entries.async_entries("mqtt"):
        entry = config_entries.ConfigEntry(
            domain="mqtt",
            title="Broker",
            data=broker,
            options={},
            source="user",
            version=2,
            minor_version=1,
            unique_id=None,
            discovery_keys=MappingProxyType({}),
            subentries_data=(),
        )
        await hass.config_entries.async_add(entry)
    assert await async_setup_component(hass, "automation", config)
    await hass.async_start()
    return hass


async def main() -> None:
    folder, port, password = sys.argv[1:]
    broker = {"broker": "127.0.0.1", "port": int(port), "username": "vadkit", "password": password, "protocol": "5"}
    hass, ended = await start(Path(folder), broker), asyncio.Event()
    hass.loop.add_signal_handler(signal.SIGTERM, ended.set)
    await ended.wait()
    await hass.async_stop()


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)
    sys.addaudithook(keep_to_this_machine)
    asyncio.run(main())
