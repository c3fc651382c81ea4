"""A table of text as Markdown and as LaTeX, in which a user's names stay text."""

import re
from collections.abc import Callable, Collection

import pandas as pd

_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "[": "{[}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\n": " ",
    "±": r"$\pm$",
    "×": r"$\times$",
    "χ": r"$\chi$",
    "²": "$^2$",
}


Places = Collection[tuple[int, int]]  # rows and columns, counted without the header


def _rows(table: pd.DataFrame, escape: Callable[[str], str], bold: Places, in_bold: str) -> list[list[str]]:
    return [
        [in_bold.format(escape(cell)) if (number, place) in bold else escape(cell) for place, cell in enumerate(row)]
        for number, row in enumerate([list(table.columns), *table.to_numpy().tolist()], -1)
    ]


def _for_markdown(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&]|\b_|_\b)", r"\\\1", " ".join(text.split()))


def _for_latex(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))


def markdown(table: pd.DataFrame, caption: str, bold: Places = ()) -> str:
    header, *rows = _rows(table, _for_markdown, bold, "**{}**")
    lines = (f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])
    return f"{''.join(lines)}\n{_for_markdown(caption)}\n"


def latex(table: pd.DataFrame, caption: str, bold: Places = (), label: str = "") -> str:
    """It needs the package booktabs."""
    header, *rows = (" & ".join(row) + r" \\" for row in _rows(table, _for_latex, bold, r"\textbf{{{}}}"))
    lines = [
        *(r"\begin{table}", r"\centering\small", rf"\caption{{{_for_latex(caption)}}}", rf"\label{{tab:{label}}}"),
        *(rf"\begin{{tabular}}{{{'l' * table.shape[1]}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        *(r"\end{tabular}", r"\end{table}"),
    ]
    return "\n".join(lines) + "\n"
