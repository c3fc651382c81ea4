"""What a column holds, as far as its name and its training rows tell.

Keeping a useless column costs little, and dropping the one that matters costs everything. So numbers are left out only
where the name calls them ids or dates in so many words, and the values agree.
"""

import re

import numpy as np
import pandas as pd

from vadkit.data.tables.words import fold

NUMBER, CATEGORY, IGNORE = KINDS = ("number", "category", "ignore")
IDS, DATES, TEXT, EMPTY = "ids", "dates or times", "ids or free text", "empty"
MOST_CATEGORIES = 50

_DAY, _MONTH, _YEAR = "(0?[1-9]|[12][0-9]|3[01])", "(0?[1-9]|1[0-2])", "(19|20)[0-9]{2}"
_NAMED = (
    r"(jan(uary?)?|feb(ruary?)?|m[aä]r(ch|z)?|mrz|apr(il)?|ma[iy]|ju[nl][eiy]?|aug(ust)?|sep(t|tember)?|o[ck]t(ober)?|"
    r"nov(ember)?|de[cz](ember)?)\.?"
)
_CLOCK = r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2}([.,][0-9]+)?)?( ?[ap]\.?m\.?)?( ?(z|[a-z]{3,4})? ?([+-][0-9:]{2,5})?)"
_DATES = (
    *(f"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}", f"{_DAY}[-/.] ?{_DAY}[-/.] ?{_YEAR}", f"{_DAY}[-/]{_DAY}[-/][0-9]{{2}}"),
    *(r"[0-3][0-9]\.[01][0-9]\.([0-9]{2})?", f"{_YEAR}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])(t?[0-9]{{6}}z?)?"),
    *(f"{_YEAR}[-/]{_MONTH}", f"{_MONTH}[-/.]{_YEAR}", f"{_YEAR}[- ]?(q[1-4]|w[0-9]{{2}})", f"q[1-4][-/ ]{_YEAR}"),
    *(f"{_YEAR} ?年 ?{_MONTH} ?月( ?{_DAY} ?日)?", f"{_DAY}(st|nd|rd|th|\\.)?[- ]?{_NAMED}(,?[- ]?[0-9]{{2,4}})?"),
    f"{_NAMED}[- ][0-9]{{1,4}}(st|nd|rd|th)?(,?[- ]{_YEAR})?",
    rf"{_DAY}\.? (de )?[^\W\d]{{3,10}}\.? (de )?{_YEAR}",
)
_DATE = re.compile(rf"([^\W\d]{{2,10}}\.?,? )?({'|'.join(_DATES)})(,?[ t]{_CLOCK})?|{_CLOCK}")
_ID_NAME = re.compile(r"(.* )?(id|uid|uuid|guid|identifier)|id [^0-9]+")
_SERIAL_NAME = re.compile(r".*(id|#|nummer)|(.* )?(index|idx|row|key|no|nr|number|serial|ref|reference)|unnamed [01]")
_CODE_NAME = re.compile(r"(.* )?(zip|(zip|post|postal) ?code|plz|sku|mcc|version)")
_DATE_NAME = re.compile(r"(?!to )(\w+ )?(date|datetime|timestamp)|\w*datum|fecha|dob|(created|updated) (at|on)")
# A spreadsheet's days from 1920 to 2060, digits such as 20260301, and Unix time from seconds to nanoseconds.
_DATE_RANGES = (7306, 58_806), (19_000_101, 20_991_231), *((6e8 * unit, 2.5e9 * unit) for unit in (1, 1e3, 1e6, 1e9))


def _words(name: str) -> str:
    """Turn TransactionID and transaction_id into `transaction id`."""
    return " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name))).casefold()


def is_id_name(name: str) -> bool:
    """Whether people would look a row up by it, whatever it holds."""
    return any(pattern.fullmatch(_words(name)) for pattern in (_ID_NAME, _SERIAL_NAME))


def holds_dates(cells: pd.Series) -> bool:
    sample = [word for cell in cells.iloc[:: len(cells) // 40 + 1].tolist() if (word := fold(cell))]
    return sum(bool(_DATE.fullmatch(word)) for word in sample) > 0.8 * len(sample)


def holds_codes(cells: pd.Series) -> bool:
    """Digits that would lose something as a number: 007, 07 beside 7, or more than a float holds. An hour may be 07."""
    if cells.head(20 * MOST_CATEGORIES).nunique() > MOST_CATEGORIES:
        return False
    spellings = cells.drop_duplicates()
    odd = spellings[spellings.str.fullmatch("0[0-9]+|[0-9]{16,}")]
    if odd.empty or not are_few(len(spellings), len(cells)) or spellings.str.contains("[.,]").any():
        return False
    return odd.str.len().max() > 2 or spellings.isin(odd.str[1:]).any()


def kind_of_numbers(name: str, values: np.ndarray, rows: np.ndarray) -> str:
    """Take the values that are not missing, and their places in the table. Give a kind, or why it is left out."""
    words = _words(name)
    if _DATE_NAME.fullmatch(words) and any(low <= values.min() <= values.max() <= high for low, high in _DATE_RANGES):
        return DATES
    if _SERIAL_NAME.fullmatch(words) and len(values) > 2 and not np.ptp(values - rows):  # it only counts the rows
        return IDS
    if not (_ID_NAME.fullmatch(words) or _CODE_NAME.fullmatch(words)):
        return NUMBER
    if (values % 1).any() and not words.endswith("version"):
        return NUMBER
    distinct = len(np.unique(values))
    if _ID_NAME.fullmatch(words) and distinct == len(values):
        return IDS
    return CATEGORY if are_few(distinct, len(values)) else NUMBER


def are_few(distinct: int, rows: int) -> bool:
    """Whether each value can have a column of its own. As categories, more would be lost; as numbers, they are not."""
    return distinct <= min(MOST_CATEGORIES, rows / 2)
