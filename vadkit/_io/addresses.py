"""Addresses: a repository's on the Hugging Face Hub, and a camera's without the password that may be in it."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

# A `Path` has only one of the two slashes left.
_ADDRESS = re.compile(r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]+):/{1,2}(?P<rest>.*)", re.S)
HUB_ADDRESS = re.compile(
    r"hf:/{1,2}(?P<datasets>datasets/)?+(?P<repository>[\w.-]+/[\w.-]+)(?:@(?P<revision>[\w.-]+))?"
    r"(?P<folder>(?:/\w[\w .+-]*)*/?)"
)
# Nothing marks a password in a path, so only the words that cameras and recorders themselves use are shown.
_WORDS = (
    "api|av|axis|bin|cam|camera|cgi|ch|channels?|feed|flv|h26[45]|hls|index|live|m3u8|main|media|mjpe?g|mkv|mp4|"
    "onvif|playlist|preview|profile|realmonitor|sdp|stream|streaming|sub|ts|video|amp"
)
_HARMLESS = re.compile(rf"(?:{_WORDS}|[-_.]|(?<!\d)\d{{1,3}}(?!\d))*", re.I)
_HIDDEN = "***"


def is_address(text: object) -> bool:
    return _ADDRESS.match(str(text)) is not None


def is_hub_address(text: object) -> bool:
    return str(text).startswith("hf:/")


def safe_address(text: object) -> str:
    """Leave out the user, the query and whatever in the path could be a secret. Anything else stays as it is."""
    if not (found := _ADDRESS.match(str(text))):
        return str(text)
    if HUB_ADDRESS.fullmatch(found[0]):  # which has no room for a secret
        return f"hf://{found['rest']}"
    user, _, place = found["rest"].rpartition("@")
    if re.search(r"[/?#]", user):  # the @ may as well be inside a password that comes after the host
        return f"{found['scheme']}://{_HIDDEN}"
    host, *folders = re.split(r"[?#&;]", place)[0].split("/")
    host = host if re.fullmatch(r"([\w.-]*|\[[\w:.%]+\])(:\d+)?", host) else _HIDDEN
    shown = (part if len(part) < 40 and _HARMLESS.fullmatch(part) else _HIDDEN for part in folders)
    return f"{found['scheme']}://{'/'.join([host, *shown])}"


def without_secrets(message: str, given: Iterable[object]) -> str:
    """Make safe each address that the user gave, also where it follows `--option=` or has been taken for a path."""
    for each in given:
        if found := _ADDRESS.search(str(each)):
            for spelling in (found[0], str(PurePosixPath(found[0])), repr(found[0])[1:-1]):
                message = message.replace(spelling, safe_address(found[0]))
    return message
