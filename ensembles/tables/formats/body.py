"""The rows below a text file's header, gathered block by block into columns that take little memory."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import TextIO

import polars as pl

from ensembles.tables.formats.blocks import Block, Splitter, lines_of
from ensembles.tables.formats.layout import HEAD_ROWS, count_notes
from ensembles.tables.notation.plain import Style, cast_plain, guess_styles
from ensembles.tables.options import DecimalMark

# A first block of this many cells is the start of a file that is worth packing.
_MANY_CELLS = 400_000


@dataclass
class Body:
    text: TextIO
    splitter: Splitter
    first_line: int
    presumed_mark: DecimalMark | None

    def read(
        self, castable: set[int], warnings: list[str]
    ) -> tuple[list[pl.Series], pl.Series, dict[int, Style]]:
        """The columns, each row's line, and the style of those `castable` columns that were plain numbers."""
        width = self.splitter.width
        columns = [_Pieces(packed=False) for _ in range(width)]
        lines = pl.Series(dtype=pl.UInt32)
        styles: dict[int, Style] = {}
        surprises: set[int] = set()
        for block in _one_ahead(self.blocks(warnings)):
            if lines.is_empty() and castable:
                guessed = guess_styles(block.text, self.presumed_mark)
                styles = {position: guessed[position] for position in guessed.keys() & castable}
                columns = [
                    _Pieces(packed=_is_large(block) and position in castable) for position in range(width)
                ]
            numbers = cast_plain(block.text, styles)
            if not lines.is_empty():
                surprises |= styles.keys() - numbers.keys()
            styles = {position: styles[position] for position in numbers}
            for position, text in enumerate(block.text):
                if position not in surprises:
                    columns[position].add(numbers.get(position, text))
            lines.append(block.lines)
            self.splitter.limits.check_shape(len(lines), width)
        if surprises:
            # These were plain numbers at first, and so their text was not kept.
            for position in surprises:
                columns[position] = _Pieces(packed=True)
            for block in self.blocks([]):
                for position in surprises:
                    columns[position].add(block.text.to_series(position))
        return [column.joined() for column in columns], lines, styles

    def blocks(self, warnings: list[str]) -> Iterator[Block]:
        """The table's rows, without the notes at its foot."""
        self.text.seek(0)
        self.splitter.empty_rows.clear()
        for _ in islice(lines_of(self.text, self.splitter.limits), self.first_line - 1):
            pass
        last, whole = None, True
        for block in self.splitter.blocks(self.text, self.first_line):
            if last is not None and len(block.lines) < HEAD_ROWS:
                block = Block(
                    last.text.vstack(block.text), last.lines.append(block.lines), last.short | block.short
                )
            elif last is not None:
                whole = False
                yield self._checked(last, len(last.lines))
            last = block
        if last is not None and len(last.lines):
            notes = count_notes(last.text, last.lines, warnings, whole, last.short.keys())
            yield self._checked(last, len(last.lines) - notes)

    def _checked(self, block: Block, n_rows: int) -> Block:
        for line, record in block.short.items():
            if line <= block.lines[n_rows - 1]:
                raise self.splitter.ragged(record)
        return Block(block.text.head(n_rows), block.lines.head(n_rows), {})


def _is_large(block: Block) -> bool:
    return block.text.width * block.text.height > _MANY_CELLS


def _one_ahead(blocks: Iterator[Block]) -> Iterator[Block]:
    """While a large block is cast, the next is decoded and split, which keeps just one core busy."""
    with ThreadPoolExecutor(1) as pool:
        block = next(blocks, None)
        while block is not None:
            following = pool.submit(next, blocks, None) if _is_large(block) else None
            yield block
            block = following.result() if following else next(blocks, None)


class _Pieces:
    """One column. Packed, whole numbers take the narrowest type, and text that repeats becomes codes."""

    def __init__(self, packed: bool) -> None:
        self._packed = packed
        self._pieces: list[pl.Series] = []

    def add(self, piece: pl.Series) -> None:
        if self._packed and piece.dtype.is_integer():
            piece = piece.shrink_dtype()
        elif self._packed and piece.dtype == pl.String:
            if self._pieces:
                piece = piece.cast(self._pieces[0].dtype)
            elif 4 * piece.n_unique() < len(piece):
                piece = piece.cast(pl.Categorical(pl.Categories.random()))
        self._pieces.append(piece)

    def joined(self) -> pl.Series:
        if not self._pieces:
            return pl.Series(dtype=pl.String)
        dtypes = {piece.dtype for piece in self._pieces}
        widest = next((dtype for dtype in (pl.Int64(), pl.Int32(), pl.Int16()) if dtype in dtypes), None)
        return pl.concat([piece.cast(widest) for piece in self._pieces] if widest else self._pieces)
