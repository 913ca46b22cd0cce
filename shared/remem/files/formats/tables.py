"""From a file's bytes to its tables. The format is told by content, so a wrong extension does no harm."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from remem.binary_tables import COLUMNAR_STARTS, WORKBOOK_STARTS
from remem.errors import UserError
from remem.files.columns.forms import HEADLINES, Form
from remem.files.columns.given import with_columns
from remem.files.columns.layout import NoTable
from remem.files.columns.table import Table, without_filler
from remem.files.findings import Findings
from remem.files.formats.binary import read_binary
from remem.files.formats.delimited import read_delimited
from remem.files.formats.json_tables import LOOKS_LIKE_JSON, read_json
from remem.files.formats.sources import Source, is_binary
from remem.files.limits import SPLIT_IT
from remem.files.options import ReadOptions
from remem.text import decode


def tables_in(
    sources: Iterable[Source], form: Form, options: ReadOptions, findings: Findings
) -> Iterator[tuple[Source, Table]]:
    form = with_columns(form, options.columns)
    for source in sources:
        try:
            for table in _tables(source, form, options, findings):
                table = without_filler(table, findings)
                if table.frame.is_empty():
                    raise NoTable(f"{table.name} has a header and no rows. Export or fetch it again.")
                yield replace(source, content=b""), table
        except NoTable:
            if source.asked_for:
                raise
            findings.notes.append(f"{source.path} holds no {form.what}, skipped.")
        except MemoryError:
            raise UserError(f"{source.path} does not fit in memory. {SPLIT_IT}") from None


def is_delimited(content: bytes) -> bool:
    return not (content.startswith(COLUMNAR_STARTS + WORKBOOK_STARTS) or LOOKS_LIKE_JSON.match(content))


def _tables(source: Source, form: Form, options: ReadOptions, findings: Findings) -> list[Table]:
    name, content = str(source.path), source.content
    if content.startswith(COLUMNAR_STARTS + WORKBOOK_STARTS):
        return read_binary(name, content, source.size_on_disk, form)
    content = _as_utf8(source, form, options, findings)
    return [(read_json if LOOKS_LIKE_JSON.match(content) else read_delimited)(name, content, form)]


def _as_utf8(source: Source, form: Form, options: ReadOptions, findings: Findings) -> bytes:
    text, encoding = decode(source.content, options.encoding or None)
    if is_binary(text):
        raise NoTable(
            f"{source.path} holds NUL bytes, so it is damaged or not in a known format. "
            "Save it as CSV, JSON, Parquet, Feather or Excel."
        )
    is_a_guess = not (options.encoding or encoding.lower().startswith(("utf", "ascii")))
    if is_a_guess and form.what == HEADLINES.what:
        findings.notes.append(
            f"{source.path} is not UTF-8, and was read as {encoding}. If that garbles it, give --encoding."
        )
    return text.encode(errors="replace")
