"""Numbers as spreadsheets and accountants write them: decimal commas, thousands apart, percentages and currencies."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

_SPACES = " '’\u00a0\u202f"  # noqa: RUF001 - all of them set thousands apart somewhere
_UNCLEAR = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_CURRENCY = r"(US|CA|AU|NZ|HK|[ACR])?\$|[€£¥₹₩₽₺₪₫₴฿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD"
PLAIN_FRACTION = re.compile(rf"(?!{_UNCLEAR}$)-?[0-9]+\.[0-9]+")


def _pattern(mark: str) -> str:
    grouped = f"[1-9][0-9]{{0,2}}([{'.' if mark == ',' else ','}{_SPACES}][0-9]{{3}})+"
    if mark == ".":
        grouped += "|[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}"  # as in India
    return f"[+-]?(({grouped}|[0-9]+)([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][+-]?[0-9]+)?"


def _bare(cells: pd.Series) -> pd.Series:
    """Accountants write a negative amount as (5) or 5-, with the currency anywhere, and zero as $ -."""
    signed = cells.str.replace("[\u2212\u2013]", "-", regex=True)
    amounts = signed.str.replace(f"[{_SPACES}]*({_CURRENCY}|%)[{_SPACES}]*", "", regex=True)
    if not amounts.str.endswith((")", "-")).any():
        return amounts
    amounts = amounts.mask((amounts == "-") & (signed != "-"), "0")
    return amounts.str.replace(r"^\( *(.*?) *\)$", r"-\1", regex=True).str.replace(r"^(.+?) *-$", r"-\1", regex=True)


def is_number(cells: pd.Series) -> pd.Series:
    """With either mark. Which of a credit and a debit is negative is unknown, so `parse_numbers` reads neither."""
    return _bare(cells).str.fullmatch(f"({_pattern('.')}|{_pattern(',')})( ?[CD][Rr])?")


def shared_unit(cells: pd.Series) -> str | None:
    """Give the unit that follows the number in every cell, as in 12.5 kg."""
    if cells.empty or not (first := re.fullmatch(r"[+-]?[0-9][0-9.,]*\s*([^0-9]{1,12})", cells.iloc[0])):
        return None
    is_alike = cells.str.endswith(first[1]).all() and is_number(without_unit(cells, first[1])).all()
    return first[1] if is_alike else None


def without_unit(cells: pd.Series, unit: str) -> pd.Series:
    return cells.mask(cells.str.len() > len(unit), cells.str.removesuffix(unit).str.rstrip())


def decimal_marks(cells: pd.Series) -> set[str]:
    """Give the marks that some cell can only be read with. 1,234 could have either."""
    bare = _bare(cells.drop_duplicates())
    fits = {mark: bare.str.fullmatch(_pattern(mark)) for mark in ".,"}
    return {mark for mark, other in (".,", ",.") if (fits[mark] & ~fits[other]).any()}


def is_unclear(cells: pd.Series, marks: str = ".,") -> pd.Series:
    marked = cells[cells.str.contains(f"[{marks}][0-9]{{3}}")]
    return _bare(marked).str.fullmatch(_UNCLEAR).reindex(cells.index, fill_value=False)


def looks_grouped(cells: pd.Series) -> bool:
    """950 beside 1.200: a program that wrote decimals would have written 950.000, or else 1.2."""
    bare = _bare(cells)
    return bare.str.fullmatch("[+-]?[1-9][0-9]{0,2}").any() and bare[is_unclear(cells)].str.endswith("0").any()


def plain_numbers(cells: pd.Series) -> np.ndarray | None:
    """Give the values if every cell is empty or as a program writes a number, which is the usual, quick case."""
    with suppress(ValueError):
        return cells.mask(cells == "", "nan").astype(float).to_numpy()
    return None


def parse_numbers(cells: pd.Series, mark: str) -> np.ndarray:
    """Give NaN for a cell that is no number."""
    bare = _bare(cells)
    digits = bare.str.replace(f"[{'.' if mark == ',' else ','}{_SPACES}]", "", regex=True).str.replace(",", ".")
    values = digits.where(bare.str.fullmatch(_pattern(mark)), "nan").astype(float).to_numpy()
    return np.where(cells.str.contains("%", regex=False), values / 100, values)
