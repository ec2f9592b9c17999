"""Excel workbooks."""

import io
import zipfile
from collections.abc import Sequence
from typing import BinaryIO

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ensembles.errors import InputError
from ensembles.tables.cells import Cells, Reading
from ensembles.tables.formats.detection import ZIP_DAMAGE
from ensembles.tables.formats.layout import HEAD_ROWS, Record, count_notes, find_header, named_frame
from ensembles.tables.formats.memory import cells_of, column_of
from ensembles.tables.limits import Limits
from ensembles.tables.messages import listed, quoted
from ensembles.tables.notation.words import as_text, column_as_text
from ensembles.tables.options import ReadOptions

_FILLED_CELL = r"""\sr=["'][A-Za-z]+[0-9]+["'][^>/]*>"""

_Rows = Sequence[Sequence[object]]


def read_workbook(file: BinaryIO, options: ReadOptions, limits: Limits) -> Cells:
    warnings: list[str] = []
    try:
        _check_size(file, limits)
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as workbook:
            name, first_line, rows = _pick_sheet(workbook, options.sheet, limits, warnings)
    except InputError:
        raise
    except (CalamineError, *ZIP_DAMAGE) as error:
        raise InputError(
            "invalid_file", f"This workbook cannot be opened ({error}). Save it again as xlsx."
        ) from error
    head = [
        Record(line, [as_text(cell) or "" for cell in row])
        for line, row in enumerate(rows[: HEAD_ROWS + (options.header_line or 0)], first_line)
    ]
    header = find_header(head, options.header_line, warnings)
    numbered = enumerate(rows[header.body :], first_line + header.body)
    body = {line: row for line, row in numbered if row.count("") < len(row)}
    lines = pl.Series(list(body), dtype=pl.UInt32)
    columns = [_column([row[at] for row in body.values()]) for at in range(len(header.names))]
    frame = cells_of(list(map(str, range(len(columns)))), columns).frame
    foot = pl.DataFrame([column_as_text(column) for column in frame.tail(10 * HEAD_ROWS)])
    if notes := count_notes(foot, lines, warnings, whole=foot.height == frame.height):
        # Without its notes, a column of numbers is no longer a mixture.
        kept = list(body.values())[:-notes]
        frame = cells_of(
            frame.columns, [_column([row[at] for row in kept]) for at in range(frame.width)]
        ).frame
    frame = named_frame(header.names, frame.get_columns(), warnings)
    reading = Reading(format="xlsx", sheet=name, header_line=header.line)
    return Cells(frame, reading, warnings, lines=lines.head(frame.height))


def _column(cells: list[object]) -> pl.Series:
    return column_of([None if cell == "" else cell for cell in cells])


def _pick_sheet(
    workbook: CalamineWorkbook, wanted: str | None, limits: Limits, warnings: list[str]
) -> tuple[str, int, _Rows]:
    """The sheet's name, the number of its first row in use, and its rows."""
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if wanted is not None and wanted not in names:
        raise InputError("unknown_sheet", f"There is no sheet {quoted(wanted)}, only {listed(names, 20)}.")
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    chosen = None
    for name in visible if wanted is None else [wanted]:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        # A cover sheet has a column of remarks at most.
        if sheet.height and (chosen is None or min(sheet.height, sheet.width) > 1):
            chosen = sheet
            if min(sheet.height, sheet.width) > 1:
                break
    if chosen is None or chosen.start is None:
        raise InputError("empty_table", "The sheet holds no values.")
    if wanted is None and len(visible) > 1:
        others = [name for name in visible if name != chosen.name]
        warnings.append(f"Read the sheet {quoted(chosen.name)}. For {listed(others)}, give `sheet`.")
    limits.check_shape(chosen.height, chosen.width)
    return chosen.name, chosen.start[0] + 1, chosen.to_python()


def _check_size(file: BinaryIO, limits: Limits) -> None:
    size = file.seek(0, io.SEEK_END)
    limits.check_bytes(size, whole=True)
    with zipfile.ZipFile(file) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        limits.check_unpacked(unpacked, size)
        limits.check_bytes(unpacked, whole=True)
        for name in archive.namelist():
            if b"sheetData" in (part := archive.read(name)):
                _check_extent(part, limits)


def _check_extent(sheet: bytes, limits: Limits) -> None:
    """calamine sets aside 32 bytes for every cell up to the furthest one in use, however few are filled."""
    cells = pl.Series([sheet.decode(errors="replace")]).str.extract_all(_FILLED_CELL).item()
    width = max(map(_column_number, cells.str.extract(r"=.([A-Za-z]{1,4})").unique()), default=0)
    height = cells.str.extract(r"([0-9]{1,12})").cast(pl.Int64).max() or 0
    if width * height > max(len(sheet), limits.free_bytes // 32):
        raise InputError(
            "too_many_cells",
            f"A sheet reaches to row {height:,} and column {width:,}, but is nearly empty. "
            "Delete the stray cells far from its table.",
        )


def _column_number(letters: str) -> int:
    return sum(
        (ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters.upper()))
    )
