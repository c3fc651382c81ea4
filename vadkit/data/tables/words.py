"""Spellings that a reader would take for one word."""

import re
import unicodedata

BLANKS = ("", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null", "<na>")
_WHOLE_WITH_FRACTION = re.compile(r"-?[0-9]+[.,]0")
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u202a\u202c\u2060\ufeff"))
_TYPESET = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013\u2014\u2212", "''\"\"----")


def column_key(name: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(name)).translate(_INVISIBLE).casefold().split())


def fold(cell: str) -> str:
    """Give a category's one spelling, and a missing one as empty. A gap in its column makes pandas write 7 as 7.0."""
    if cell.isascii():  # which is several times quicker
        word = " ".join(cell.lower().split())
    else:
        word = column_key(unicodedata.normalize("NFKC", cell).translate(_TYPESET))
    if word in BLANKS:
        return ""
    return word[:-2] if _WHOLE_WITH_FRACTION.fullmatch(word) else word
