"""A path together with how to read it."""

import os
from dataclasses import KW_ONLY, dataclass

Path = str | os.PathLike[str]


@dataclass(frozen=True)
class File:
    """A path to use as `X`, for a file that does not show all of how it is to be read.

    `format` is `"csv"`, `"tsv"`, `"parquet"`, `"libsvm"` or `"xlsx"`. `decimal` is `"point"` or
    `"comma"`, and `date_order` is `"dmy"` or `"mdy"`. `encoding` is a name such as
    `"windows-1252"`, and `sheet` that of a workbook's sheet.
    """

    path: Path
    _: KW_ONLY
    format: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def options(path: object) -> list[tuple[str, str]]:
    """The options that were given with a path."""
    given = vars(path).items() if isinstance(path, File) else ()
    return [(name, str(value)) for name, value in given if name != "path" and value is not None]
