"""Rows that sum up other rows, and so are not units."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from empbayes._support.faults import RowError
from empbayes.data.buffers import from_texts

_COLUMNS_SEARCHED = 3
_WORDS = "totals?|overall|(?-i:All)|gesamt|insgesamt|summe|totale|totaal|合计|合計"
_NEVER_A_CATEGORY = "(?:grand|sub)[- ]?totals?|total général|gesamtergebnis"
_LABEL = rf"^\s*(?:{_WORDS}|{_NEVER_A_CATEGORY})\s*(?:[:*]|\(.*\)|,? all\b.*)?\s*$"


class Totals:
    """Finds them in one file, by their labels. A plain `total` that recurs is a category."""

    def __init__(self, label_columns: Sequence[int], *, drop: bool) -> None:
        self._seen = {at: Counter[str]() for at in label_columns[:_COLUMNS_SEARCHED]}
        self._drop = drop

    def without(self, piece: pa.Table) -> pa.Table:
        """The next piece of the file without its totals, which are an error unless dropped."""
        for at, seen in self._seen.items():
            column = piece.column(at)
            found = _matching(column, _LABEL)
            if not found:
                continue
            seen.update(found)
            labels = [label for label in found if seen[label] == 1]
            if beyond_doubt := _matching(column, rf"^\s*(?:{_NEVER_A_CATEGORY})\b"):
                labels += [*beyond_doubt, *_matching(column, r"\stotal\s*$")]  # Excel's subtotals
            flags = pc.is_in(column, from_texts(labels))
            if labels and not self._drop:
                row = pc.indices_nonzero(flags)[0].as_py()
                rule = (
                    "has a total, which would be taken for a unit (pass --totals drop to leave "
                    "such rows out, or --totals keep if it is one)"
                )
                raise RowError(f"column {piece.field(at).name!r}", rule, row, column[row].as_py())
            piece = piece.filter(pc.invert(flags))
        return piece


def _matching(column: pa.ChunkedArray, pattern: str) -> list[str]:
    return list(
        column.filter(pc.match_substring_regex(column, pattern, ignore_case=True)).to_pylist()
    )
