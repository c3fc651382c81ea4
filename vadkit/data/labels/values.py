"""The values of a label file's cells, as people and spreadsheets spell them.

Each function raises ValueError with the rest of a sentence that starts with the cell.
"""

import re
from decimal import Decimal

UNLABELLED = -1  # of a table's row
LABEL_WORDS = {
    **dict.fromkeys(("0", "normal", "false", "no"), 0),
    **dict.fromkeys(("1", "abnormal", "anomaly", "anomalous", "true", "yes"), 1),
}
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
}
# Four months at 30 frames a second.
MAX_FRAMES = 300_000_000
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_BLANKS = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null"}


def _is_blank(text: str) -> bool:
    """-1 is how the public data sets write "no interval"."""
    return text.casefold() in _BLANKS or bool(re.fullmatch(r"-1([.,]0+)?", text))


def _without_exponent(text: str) -> str:
    """Spell out 1.5E+03, as numpy and narrow spreadsheet columns write numbers."""
    is_scientific = re.fullmatch(r"-?[0-9](\.[0-9]+)?[eE][+-][0-9]{2}", text)
    return f"{Decimal(text).normalize():f}" if is_scientific else text


def parse_label(text: str) -> int:
    word = re.sub(r"[.,]0+$", "", _without_exponent(text).casefold())
    if word not in LABEL_WORDS:
        raise ValueError("is no label. Write 0 or normal, 1 or abnormal")
    return LABEL_WORDS[word]


def parse_name(text: str) -> str:
    if "\n" in text:
        raise ValueError("runs over several lines. Look for an unclosed quote")
    return text.removeprefix("'") if _FORMULA.match(text) else text


def spreadsheet_text(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula. `parse_name` takes it off."""
    return f"'{text}" if _FORMULA.match(text) else text


def escape_bytes(name: str) -> str:
    """Spell the bytes of a file name that are not UTF-8 as in a URL, such as caf%E9."""
    return re.sub(r"[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) - 0xDC00:X}", name)


def parse_split(text: str) -> str | None:
    if text and text.casefold() not in SPLIT_WORDS:
        raise ValueError("is no split. Write train, test or validation")
    return SPLIT_WORDS.get(text.casefold())


def parse_frame(text: str) -> int | None:
    text = _without_exponent(text)
    if _is_blank(text):
        return None
    if re.fullmatch(r"[1-9][0-9]{0,2}[.,]000", text):
        raise ValueError("could be thousands or decimals. Write a whole number without separators")
    if re.fullmatch(r"[1-9][0-9]{0,2}([.,'\s][0-9]{3})+", text):
        text = re.sub(r"\D", "", text)
    match = re.fullmatch(r"([0-9]{1,12})([.,]0*)?", text)
    if not match or int(match[1]) > MAX_FRAMES:
        raise ValueError(f"is no whole number from 0 to {MAX_FRAMES:,}. For times, use the columns start and end")
    return int(match[1])


def parse_seconds(text: str) -> float | None:
    text = _without_exponent(text)
    if _is_blank(text):
        return None
    if re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", text):
        raise ValueError("could be thousands or decimals. Write seconds with a decimal point, such as 83.5")
    if grouped := re.fullmatch(r"([0-9]{1,3})(?:['\s]|,(?=.*\.)|\.(?=.*,))([0-9]{3}(?:[.,][0-9]*)?)", text):
        text = grouped[1] + grouped[2]
    match = re.fullmatch(r"([0-9]{1,9}(?::[0-5]?[0-9]){0,2})([.,][0-9]*)?\s*s?", text)
    if not match:
        raise ValueError("is no time. Write seconds (83.5), minutes (1:23.5) or hours (0:01:23.5)")
    whole = sum(int(part) * 60**place for place, part in enumerate(reversed(match[1].split(":"))))
    return whole + float("0." + (match[2] or ".")[1:])
