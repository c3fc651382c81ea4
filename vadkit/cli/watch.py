"""Watch a site's cameras: print each alert as a JSON line, send it by MQTT or to a webhook, and keep the evidence."""

import argparse
import json
import logging
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Any

EXAMPLE = """  vadkit watch site.toml --check
  vadkit watch site.toml

where site.toml holds:
  [[camera]]
  name = "gate"
  source = "rtsp://viewer:${GATE_PASSWORD}@camera3/stream"
  learn_minutes = 30"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("site", metavar="SITE.toml", help="names the cameras and the receivers")
    add("--check", action="store_true", help="validate the file, try each of them, and end")
    add("--device", default="auto", help="auto, cpu, cuda or cuda:1 (auto)")
    add("--engine", default="auto", choices=("auto", "torch", "openvino"), help="what runs the networks (auto)")


def run(options: dict[str, Any]) -> dict[str, Any] | Iterator[dict[str, Any]]:
    if options["check"]:
        from vadkit.watch.watching import watch_site

        return watch_site(**options)
    _watch_until_terminated(options)
    return iter(())  # every line has been printed


def _watch_until_terminated(options: dict[str, Any]) -> None:
    stop = threading.Event()
    with ExitStack() as stack:
        before = signal.signal(signal.SIGTERM, lambda *_: stop.set())  # ahead of the imports, which take seconds
        stack.callback(signal.signal, signal.SIGTERM, before)
        from vadkit.watch.printing import Printer
        from vadkit.watch.watching import watch_site

        errors, output = Printer(sys.__stderr__, "standard error"), Printer(sys.__stdout__, "standard output")
        stack.callback(errors.close, stop)
        for handler in logging.getLogger("vadkit").handlers:
            if type(handler) is logging.StreamHandler:
                stack.callback(setattr, handler, "stream", handler.setStream(errors))
        stack.callback(output.close, stop)
        alerts = watch_site(**options, stop=stop)
        assert not isinstance(alerts, dict)
        with closing(alerts):
            for alert in alerts:
                output.write(f"{json.dumps(alert)}\n")


def describe(result: dict[str, Any]) -> str:
    lines = [f"ok      {name}: {words}" for name, words in result["passed"].items()]
    lines += [f"warning {name}: {words}" for name, words in result["warnings"].items()]
    lines += [f"failed  {cause}" for cause in result["failed"].values()]
    return "\n".join(lines)
