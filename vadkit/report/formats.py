"""A table of text as Markdown and as LaTeX, in which a user's names stay text."""

import re

import pandas as pd

_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "[": "{[}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "},
    **{"±": r"$\pm$", "×": r"$\times$", "χ": r"$\chi$", "²": "$^2$"},
}


def _rows(table: pd.DataFrame) -> list[list[str]]:
    return [list(table.columns), *table.to_numpy().tolist()]


def markdown(table: pd.DataFrame) -> str:
    header, *rows = (
        [re.sub(r"([\\`*\[\]<>|&]|\b_|_\b)", r"\\\1", " ".join(cell.split())) for cell in row] for row in _rows(table)
    )
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def latex(table: pd.DataFrame) -> str:
    """It needs the package booktabs."""
    header, *rows = (" & ".join(cell.translate(str.maketrans(_LATEX)) for cell in row) + r" \\" for row in _rows(table))
    lines = [rf"\begin{{tabular}}{{{'l' * table.shape[1]}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*lines, "\\end{tabular}\n"])
