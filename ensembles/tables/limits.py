"""How much input is accepted."""

from dataclasses import dataclass

from ensembles.errors import InputError, TooLargeError

MIB = 1 << 20


@dataclass(frozen=True)
class Limits:
    bytes: int = 4096 * MIB
    """Of a file, as sent and once decompressed."""
    document_bytes: int = 512 * MIB
    """Of JSON and of an unpacked workbook, which are parsed whole and take several times their size."""
    line_bytes: int = 16 * MIB
    expansion: int = 200
    """How many times its own size a compressed file may grow, once it has passed `free_bytes`."""
    free_bytes: int = 128 * MIB
    rows: int = 100_000_000
    columns: int = 20_000
    cells: int = 500_000_000
    classes: int = 1_000
    nesting: int = 100
    """Of arrays and objects in JSON."""

    def check_bytes(self, size: int, whole: bool = False) -> None:
        """`whole` is for a document that cannot be read piece by piece."""
        limit = min(self.bytes, self.document_bytes) if whole else self.bytes
        if size > limit:
            advice = "Send it as CSV or Parquet, or send fewer rows." if whole else "Send fewer rows."
            raise TooLargeError("too_large", f"The content is over the limit of {limit:,} bytes. {advice}")

    def check_unpacked(self, size: int, packed: int) -> None:
        self.check_bytes(size)
        if size > max(self.free_bytes, self.expansion * packed):
            raise TooLargeError(
                "too_large",
                f"The file unpacks to more than the limit of {self.expansion} times its size. "
                "Send it uncompressed.",
            )

    def check_shape(self, rows: int, columns: int) -> None:
        for noun, count, limit in [
            ("columns", columns, self.columns),
            ("rows", rows, self.rows),
            ("cells", rows * columns, self.cells),
        ]:
            if count > limit:
                raise InputError(
                    f"too_many_{noun}",
                    f"The table has at least {count:,} {noun}, over the limit of {limit:,}. Send a part.",
                )


LIMITS = Limits()
