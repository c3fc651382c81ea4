"""The commands. Each module parses its options, calls one library function and prints."""

import argparse
import io
import json
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module
from typing import Any, NoReturn

from vadkit import __version__
from vadkit._io.addresses import without_secrets
from vadkit.errors import VadkitError, missing_package

COMMANDS = {
    "extract": "turn videos into a store of features",
    "train": "learn from video-level labels or a table, and evaluate",
    "detect": "find incidents in new footage or a stream, or rank a table's rows",
    "find": "search footage for what some words describe, with no run",
    "watch": "watch a site's cameras, and send alerts",
    "review": "confirm or reject incidents in a browser",
    "clip": "export one incident as an MP4",
    "forget": "remove videos from a store or from detections",
    "embed": "turn images or texts into a table",
    "eval": "evaluate a run, or another program's scores",
    "release": "import, pack, verify or summarise features",
    "bench": "run a grid of experiments",
    "report": "write the tables and figures of a grid, or of a run",
    "export": "write a run's network as ONNX",
    "doctor": "check this machine, and estimate how long extraction will take",
    "list": "show the backbones, models and data sets",
    "demo": "run the whole path on footage drawn here",
}
_EXAMPLE = """example, in a folder that holds videos/normal/, and videos/abnormal/ if you have any:
  vadkit extract --backbone scene
  vadkit train --out runs/site
  vadkit detect runs/site new-footage/"""


class _Formatter(logging.Formatter):
    def __init__(self, arguments: Sequence[str]) -> None:
        super().__init__()
        self._arguments = arguments

    def format(self, record: logging.LogRecord) -> str:
        message = without_secrets(record.getMessage(), self._arguments)
        return f"warning: {message}" if record.levelno >= logging.WARNING else message


class _Parser(argparse.ArgumentParser):
    """Repeats no password when it quotes a wrong argument."""

    given: Sequence[str] = ()

    def error(self, message: str) -> NoReturn:
        super().error(without_secrets(message, self.given))


def _interrupt_again(lost: Any) -> None:
    """Python drops a Ctrl-C that lands in a finaliser, of which h5py runs thousands."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
    else:
        sys.__unraisablehook__(lost)


def run_command(name: str, argv: Sequence[str] | None = None) -> int:
    """Return the exit status: 0 done, 1 some inputs failed, 2 refused, 130 interrupted."""
    command = import_module(f"{__name__}.{name}")
    parser = _Parser(
        prog=f"vadkit {name}",
        description=command.__doc__,
        epilog=f"example:\n{command.EXAMPLE}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        # An abbreviation that works today would break when a later option shares its start.
        allow_abbrev=False,
    )
    parser.given = argv = sys.argv[1:] if argv is None else argv
    command.add_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object instead of text")
    options = vars(parser.parse_intermixed_args(argv))
    as_json = options.pop("json")

    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(argv))
    logger = logging.getLogger("vadkit")
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    if isinstance(stdout := sys.stdout, io.TextIOWrapper):
        stdout.reconfigure(errors="backslashreplace")  # a file's name need not fit the terminal's encoding
    hook, sys.unraisablehook = sys.unraisablehook, _interrupt_again
    try:
        with redirect_stdout(sys.stderr):  # whatever a dependency prints must not spoil --json
            result = command.run(options)
            if isinstance(result, Iterator):
                for line in result:
                    print(json.dumps(line), file=stdout, flush=True)
                return 0
        wait = result.pop("wait", lambda: None)  # a server prints its address, and goes on
        print(json.dumps(result, default=str) if as_json else command.describe(result), flush=True)
        wait()
        return 1 if result.get("failed") else 0
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), stdout.fileno())
        return 0
    except (VadkitError, OSError) as error:
        print(f"vadkit {name}: {without_secrets(str(error), argv)}", file=sys.stderr)
        return 2
    except ModuleNotFoundError as error:
        print(f"vadkit {name}: {missing_package(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(f"\nvadkit {name}: interrupted. Whatever was finished is kept.", file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(handler)
        sys.unraisablehook = hook


def main(argv: Sequence[str] | None = None) -> int:
    listing = "\n".join(f"  {name:9}{purpose}" for name, purpose in COMMANDS.items())
    parser = _Parser(
        prog="vadkit",
        description=f"Weakly supervised anomaly detection.\n\ncommands:\n{listing}",
        epilog=_EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"vadkit {__version__}")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="each has its own --help")
    parser.given = arguments = sys.argv[1:] if argv is None else [*argv]
    return run_command(parser.parse_args(arguments[:1] or ["--help"]).command, arguments[1:])


bench_main = partial(run_command, "bench")
clip_main = partial(run_command, "clip")
demo_main = partial(run_command, "demo")
detect_main = partial(run_command, "detect")
doctor_main = partial(run_command, "doctor")
embed_main = partial(run_command, "embed")
eval_main = partial(run_command, "eval")
export_main = partial(run_command, "export")
extract_main = partial(run_command, "extract")
find_main = partial(run_command, "find")
forget_main = partial(run_command, "forget")
list_main = partial(run_command, "list")
release_main = partial(run_command, "release")
report_main = partial(run_command, "report")
review_main = partial(run_command, "review")
train_main = partial(run_command, "train")
watch_main = partial(run_command, "watch")
