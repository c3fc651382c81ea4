"""Show the backbones, models and data sets, and what each needs installed."""

import argparse
from typing import Any

import vadkit

EXAMPLE = "  vadkit list --json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has only --json, which every command has."""


def run(options: dict[str, Any]) -> dict[str, Any]:
    return vadkit.available()


def describe(result: dict[str, Any]) -> str:
    lines = []
    for kind, entries in result.items():
        lines.append(f"{kind}:")
        for name, entry in entries.items():
            state = "installed" if entry["installed"] else "not installed"
            needs = f" [needs the {entry['extra']} extra: {state}]" if entry["extra"] else ""
            lines.append(f"  {name:14}{entry['description']}{needs}")
    return "\n".join(lines)
