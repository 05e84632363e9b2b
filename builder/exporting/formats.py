"""Serializes pairs in the file formats that MT toolkits and trainers read."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from html import escape
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from builder import __version__
from builder.exporting.selection import RowMask
from builder.release.manifest import Manifest
from builder.support.errors import BuilderError

DEFAULT_PROMPT = "Translate from {source_language} into {target_language}.\n\n{text}"
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
# Characters that some readers treat as a line or column delimiter, or that are invalid in XML.
_CONTROL_CHARACTERS = r"[\x00-\x1f\x7f-\x9f\x{2028}\x{2029}\x{fffe}\x{ffff}]+"
# JSON allows these unescaped, but some line-based readers split at them.
_UNESCAPED_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")


@dataclass(frozen=True)
class FileFormat:
    suffix: str
    format_batch: Callable[[pa.Table], str]
    header: str = ""
    footer: str = ""


def create_file_formats(
    name: str, manifest: Manifest, direction: str | None, prompt: str | None
) -> list[FileFormat]:
    """Return the format of each file that one split is written to."""
    if name == "chat":
        return _create_chat_formats(
            manifest, direction or "both", DEFAULT_PROMPT if prompt is None else prompt
        )
    factories = {
        "moses": _create_moses_formats,
        "tsv": _create_tsv_formats,
        "tmx": _create_tmx_formats,
        "jsonl": _create_jsonl_formats,
        "translation": _create_translation_formats,
    }
    if name not in factories:
        raise BuilderError(
            f"{name!r} is not a known format. Give --format one of: {', '.join(factories)}, chat, glossary."
        )
    return factories[name](manifest)


def write_pairs(batches: Iterable[pa.Table], files: Sequence[tuple[Path, FileFormat, RowMask]]) -> None:
    """Write all `files` in one pass over `batches`. Each gets the rows that its mask selects."""
    with ExitStack() as stack:
        outputs = [
            (stack.enter_context(path.open("w", encoding="utf-8", newline="\n")), file_format, row_mask)
            for path, file_format, row_mask in files
        ]
        for file, file_format, _ in outputs:
            file.write(file_format.header)
        start = 0
        for table in batches:
            for file, file_format, row_mask in outputs:
                batch = table.filter(row_mask[start : start + len(table)])
                file.write(file_format.format_batch(batch))
            start += len(table)
        for file, file_format, _ in outputs:
            file.write(file_format.footer)


def format_tsv(columns: Iterable[Sequence[str] | pa.ChunkedArray]) -> str:
    def escape_cell(text: str) -> str:
        # After a space, a CSV reader sees no opening quote and a spreadsheet no formula.
        return f" {text}" if text.startswith(('"', "=", "+", "-", "@")) else text

    cells = (map(escape_cell, _replace_control_characters(column)) for column in columns)
    return "".join("\t".join(row) + "\n" for row in zip(*cells, strict=True))


def _replace_control_characters(texts: Sequence[str] | pa.ChunkedArray) -> list[str]:
    lines: list[str] = pc.replace_substring_regex(texts, _CONTROL_CHARACTERS, " ").to_pylist()
    return lines


def _create_moses_formats(manifest: Manifest) -> list[FileFormat]:
    def create_format(code: str, column: str) -> FileFormat:
        return FileFormat(
            code, lambda pairs: "".join(f"{line}\n" for line in _replace_control_characters(pairs[column]))
        )

    return list(map(create_format, manifest.codes, manifest.text_columns))


def _create_tsv_formats(manifest: Manifest) -> list[FileFormat]:
    return [FileFormat("tsv", lambda pairs: format_tsv(pairs.select(manifest.text_columns).columns))]


def _create_tmx_formats(manifest: Manifest) -> list[FileFormat]:
    codes = manifest.codes
    origin_columns = manifest.title_columns or ["source"]
    unit_template = (
        "<tu>"
        + "".join(f'<prop type="x-{column}">{{}}</prop>' for column in origin_columns)
        + "".join(f'<tuv xml:lang="{code}"><seg>{{}}</seg></tuv>' for code in codes)
        + "</tu>\n"
    )

    def format_batch(pairs: pa.Table) -> str:
        columns = (
            _replace_control_characters(pairs[column]) for column in origin_columns + manifest.text_columns
        )
        escaped_columns = [[escape(text, quote=False) for text in column] for column in columns]
        return "".join(map(unit_template.format, *escaped_columns))

    header = (
        '<?xml version="1.0" encoding="UTF-8"?>\n<tmx version="1.4">\n'
        f'<header creationtool="bashkir-wikipedia-parallel" creationtoolversion="{__version__}" '
        f'segtype="sentence" o-tmf="parquet" adminlang="en" srclang="{codes[0]}" datatype="plaintext"/>\n'
        "<body>\n"
    )
    return [FileFormat("tmx", format_batch, header, "</body>\n</tmx>\n")]


def _create_jsonl_formats(_: Manifest) -> list[FileFormat]:
    def widen_float32(column: pa.ChunkedArray) -> pa.ChunkedArray:
        """Convert float32 through its shortest decimal form, to give 0.9, not 0.8999999761581421."""
        return column.cast(pa.string()).cast(pa.float64()) if column.type == pa.float32() else column

    def format_batch(pairs: pa.Table) -> str:
        columns = [widen_float32(column) for column in pairs.columns]
        return _format_json_lines(pa.table(columns, pairs.column_names).to_pylist())

    return [FileFormat("jsonl", format_batch)]


def _create_translation_formats(manifest: Manifest) -> list[FileFormat]:
    def format_batch(pairs: pa.Table) -> str:
        records = pairs.select(manifest.text_columns).rename_columns(manifest.codes).to_pylist()
        return _format_json_lines({"translation": row} for row in records)

    return [FileFormat("jsonl", format_batch)]


def _create_chat_formats(manifest: Manifest, direction: str, prompt: str) -> list[FileFormat]:
    source, target = manifest.codes
    directions = {f"{source}-{target}": [0], f"{target}-{source}": [1], "both": [0, 1]}
    if direction not in directions:
        raise BuilderError(
            f"{direction!r} is not a known direction. Give --direction one of: {', '.join(directions)}."
        )
    if unknown_placeholders := set(_PLACEHOLDER.findall(prompt)) - set(_PLACEHOLDER.findall(DEFAULT_PROMPT)):
        raise BuilderError(
            f"--prompt cannot fill in {{{min(unknown_placeholders)}}}. "
            "Use {source_language}, {target_language} and {text}."
        )
    if "{text}" not in prompt:
        prompt = f"{prompt}\n\n{{text}}".lstrip()
    language_names = [language.name for language in manifest.languages]

    def create_messages(pair: tuple[str, ...], source_index: int) -> list[dict[str, str]]:
        target_index = 1 - source_index
        values = {
            "source_language": language_names[source_index],
            "target_language": language_names[target_index],
            "text": pair[source_index],
        }
        request = _PLACEHOLDER.sub(lambda match: values[match[1]], prompt)
        return [{"role": "user", "content": request}, {"role": "assistant", "content": pair[target_index]}]

    def format_batch(pairs: pa.Table) -> str:
        texts = zip(*(pairs[column].to_pylist() for column in manifest.text_columns), strict=True)
        return _format_json_lines(
            {"messages": create_messages(pair, source_index)}
            for pair in texts
            for source_index in directions[direction]
        )

    return [FileFormat("jsonl", format_batch)]


def _format_json_lines(records: Iterable[object]) -> str:
    lines = msgspec.json.Encoder().encode_lines(records).decode()
    return _UNESCAPED_LINE_BREAKS.sub(lambda match: f"\\u{ord(match[0]):04x}", lines)
