"""The review workbook: a sheet of pairs that `read_reviews` reads back, and a sheet of instructions."""

from pathlib import Path
from typing import Any, NamedTuple

from xlsxwriter import Workbook

from builder.release.review.interface import load_interface_strings
from builder.release.review.sampling import ReviewSample
from builder.release.stored import Row
from builder.reviews.reading import INSTRUCTIONS_HEADER
from builder.reviews.review import SKIPPED, VERDICTS, compute_pair_checksum, normalize_review_text

# Excel's limit. A longer pair is omitted, since a truncated text would not match its checksum.
_MAX_CELL_LENGTH = 32_767
# The format "@" keeps what the reviewer types as text, even if it starts with "=" or looks like a date.
_TEXT_FORMAT = {"num_format": "@", "text_wrap": True, "valign": "top", "border": 4}
_Strings = dict[str, Any]


class _SheetColumn(NamedTuple):
    name: str
    # In characters.
    width: int
    # The key of the prompt that a selected cell shows. None unless the reviewer fills in the column.
    prompt: str | None = None


def write_review_workbook(path: Path, sample: ReviewSample) -> None:
    strings_by_locale = load_interface_strings()
    locale = next(code for code in (*sample.manifest.codes, "en") if code in strings_by_locale)
    strings = strings_by_locale[locale]
    if sample.purpose == "templates":
        strings |= strings["template_page"]
    with path.open("wb") as file, Workbook(file, {"in_memory": True}) as workbook:
        _write_pairs_sheet(workbook, sample, strings)
        _write_instructions_sheet(workbook, sample, strings)


def _list_columns(sample: ReviewSample) -> list[_SheetColumn]:
    codes = sample.manifest.codes
    columns = [_SheetColumn("position", 8)]
    columns += [_SheetColumn(f"{code}_shown", 48) for code in codes]
    columns.append(_SheetColumn("verdict", 20, "workbook_verdict"))
    if sample.purpose != "templates":
        columns += [_SheetColumn(code, 36, "workbook_correction") for code in codes]
    if sample.purpose != "random":
        columns.append(_SheetColumn("note", 90 if sample.purpose == "templates" else 40))
    columns.append(_SheetColumn("public_name", 18, "workbook_name"))
    return [*columns, _SheetColumn("id", 20), _SheetColumn("checksum", 14), _SheetColumn("sample", 42)]


def _write_pairs_sheet(workbook: Workbook, sample: ReviewSample, strings: _Strings) -> None:
    sheet = workbook.add_worksheet(strings["title"])
    sheet.freeze_panes(1, 0)
    sheet.ignore_errors({"number_stored_as_text": "A1:Z1048576"})
    header_format = workbook.add_format({"bold": True})
    text_format = workbook.add_format(_TEXT_FORMAT)
    input_format = workbook.add_format(_TEXT_FORMAT | {"bg_color": "#FFF8DC"})
    records = [_create_record(row, index + 1, sample, strings) for index, row in enumerate(sample.rows)]
    records = [record for record in records if max(map(len, record.values())) < _MAX_CELL_LENGTH]
    verdict_menu = [f"{verdict} ({strings[verdict]})" for verdict in (*VERDICTS, SKIPPED)]
    for column_index, column in enumerate(_list_columns(sample)):
        sheet.set_column(column_index, column_index, column.width)
        sheet.write_string(0, column_index, column.name, header_format)
        cell_format = input_format if column.prompt else text_format
        for row_index, record in enumerate(records, 1):
            if text := record.get(column.name):
                # XlsxWriter takes a string within "<r>" and "</r>" for XML. The reader strips the space.
                sheet.write_string(
                    row_index, column_index, f"{text} " if text.endswith("</r>") else text, cell_format
                )
            else:
                sheet.write_blank(row_index, column_index, None, cell_format)
        if column.prompt:
            validation = {"validate": "any", "input_message": strings[column.prompt]}
            if column.name == "verdict":
                validation |= {"validate": "list", "source": verdict_menu}
            sheet.data_validation(1, column_index, len(records), column_index, validation)


def _create_record(row: Row, position: int, sample: ReviewSample, strings: _Strings) -> dict[str, str]:
    source_code, target_code = sample.manifest.codes
    return {
        "position": str(position),
        f"{source_code}_shown": normalize_review_text(row["source"]),
        f"{target_code}_shown": normalize_review_text(row["target"]),
        "note": _format_note(row, strings),
        "id": row["id"],
        "checksum": compute_pair_checksum((row["source"], row["target"])),
        "sample": sample.name,
    }


def _format_note(row: Row, strings: _Strings) -> str:
    if "examples" in row:
        examples = ["\n".join(map(normalize_review_text, pair)) for pair in row["examples"]]
        return "\n\n".join([strings["size"].format_map(row), *examples])
    if row.get("rule"):
        return str(strings["reason"].format(reason=strings["rules"].get(row["rule"], strings["other_rule"])))
    return ""


def _write_instructions_sheet(workbook: Workbook, sample: ReviewSample, strings: _Strings) -> None:
    sheet = workbook.add_worksheet(strings["help"])
    text_format = workbook.add_format(_TEXT_FORMAT)
    sheet.set_column(0, 0, 16, text_format)
    sheet.set_column(1, 1, 100, text_format)
    keys = [f"{sample.purpose}_kind", "translation", "workbook_saving", "published", "model_written"]
    if sample.manifest.sample:
        keys.append("model_written_pairs")
    rows = [(INSTRUCTIONS_HEADER, strings["title"])]
    rows += [(strings[verdict], strings[f"{verdict}_means"]) for verdict in VERDICTS]
    rows += [("", strings[key]) for key in keys]
    for row_index, cells in enumerate(rows):
        sheet.write_row(row_index, 0, cells)
