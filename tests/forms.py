"""One table, written in every supported form by writers other than our own."""

import csv
import gzip
import io
import json
import zipfile
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq


def delimited(columns, separator=",", spell=None, line_end="\n", quoting=csv.QUOTE_MINIMAL):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\r\n", quoting=quoting)
    lines = []
    for row in [list(columns), *zip(*columns.values(), strict=True)]:
        writer.writerow(map(spell or plain, row))
        lines.append(text.getvalue().removesuffix("\r\n") + line_end)
        text.seek(0)
        text.truncate()
    return "".join(lines)


def plain(value):
    return "" if value is None else value.isoformat() if isinstance(value, datetime) else str(value)


def german(value):
    if isinstance(value, bool):
        return "WAHR" if value else "FALSCH"
    if isinstance(value, datetime):
        return f"{value:%d.%m.%Y %H:%M:%S}"
    return (
        plain(value) if isinstance(value, str | None) else f"{value:,}".translate(str.maketrans(",.", ".,"))
    )


def american(value):
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return f"{value:%b %d, %Y %I:%M:%S %p}"
    return plain(value) if isinstance(value, str | None) else f"{value:,}"


def records(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def parquet(columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


def arrow(columns, writer=pa.ipc.new_stream):
    table, file = pa.table(columns), io.BytesIO()
    with writer(file, table.schema) as open_writer:
        open_writer.write_table(table)
    return file.getvalue()


FORMS = {
    "csv": lambda columns: delimited(columns).encode(),
    "tsv": lambda columns: delimited(columns, "\t").encode(),
    "old_mac": lambda columns: delimited(columns, "|", line_end="\r").encode(),
    "all_quoted": lambda columns: delimited(columns, quoting=csv.QUOTE_ALL).encode(),
    "excel_us": lambda columns: delimited(columns, ",", american, "\r\n").encode("utf-8-sig"),
    "excel_unicode": lambda columns: delimited(columns, "\t", line_end="\r\n").encode("utf-16"),
    "excel_german": lambda columns: ("sep=;\r\n" + delimited(columns, ";", german, "\r\n")).encode(),
    "report": lambda columns: f"Report\n\n{delimited(columns)}\nSource: our own count\n".encode(),
    "gzip": lambda columns: gzip.compress(delimited(columns).encode()),
    "zip": lambda columns: zipped(table=delimited(columns)),
    "json": lambda columns: json.dumps(records(columns), default=plain).encode(),
    "jsonl": lambda columns: "\n".join(json.dumps(row, default=plain) for row in records(columns)).encode(),
    "parquet": parquet,
    "arrow_stream": arrow,
    "arrow_file": lambda columns: arrow(columns, pa.ipc.new_file),
    "xlsx": lambda columns: workbook(data=[list(columns), *zip(*columns.values(), strict=True)]),
}
