"""Recognize the format of a document by its content or its suffix, and read its lines."""

import re
from collections.abc import Callable

from builder.readers.docx_text import read_docx
from builder.readers.input_file import InputFile, check_document_size
from builder.readers.markup_text import read_epub, read_fb2, read_html, read_markdown, read_odt
from builder.readers.pdf_text import read_pdf_lines
from builder.readers.rtf_text import read_rtf
from builder.readers.styled_text import TextCollector
from builder.readers.subtitles import read_subtitle_lines
from builder.support.errors import BuilderError

# The formats whose tables `filter` reads.
WORD_PROCESSOR_READERS = {".docx": read_docx, ".odt": read_odt}
_STYLED_READERS: dict[str, Callable[[InputFile], TextCollector]] = {
    **WORD_PROCESSOR_READERS,
    **dict.fromkeys((".html", ".htm", ".xhtml"), read_html),
    **dict.fromkeys((".md", ".markdown"), read_markdown),
    ".epub": read_epub,
    ".fb2": read_fb2,
    ".rtf": read_rtf,
}
_LINE_READERS = {
    ".pdf": read_pdf_lines,
    **dict.fromkeys((".srt", ".vtt", ".ass", ".ssa"), read_subtitle_lines),
}
# A .doc file is often RTF or HTML. A binary one is refused.
DOCUMENT_SUFFIXES = ("", ".txt", ".text", ".doc", *_STYLED_READERS, *_LINE_READERS)

# The first bytes of the formats that are recognized under any suffix.
_SIGNATURES = {
    ".pdf": re.compile(rb"%PDF"),
    ".rtf": re.compile(rb"\{\\rtf"),
    ".fb2": re.compile(rb"<\?xml[^>]*>\s*<FictionBook"),
    ".html": re.compile(rb"(?:<(?:\?xml|!--)[^>]*>\s*)*<(?:!doctype html|html)", re.IGNORECASE),
    ".srt": re.compile(rb"WEBVTT|\d+\s+\d+:\d\d:\d\d[,.]\d+ *-->"),
}
_BINARY_OFFICE_SIGNATURE = b"\xd0\xcf\x11\xe0"
# The first bytes of a zip archive and of XML.
_UNSUPPORTED_SIGNATURE = re.compile(rb"PK\x03\x04|<[!?]")


def read_document_lines(file: InputFile) -> list[str]:
    """Return the lines of `file`, without markup. See TextCollector for those that start with BREAK."""
    # Without NUL bytes, ASCII in UTF-16 matches too.
    prefix = next(file.read_bytes(), b"").replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    suffix = next((suffix for suffix, start in _SIGNATURES.items() if start.match(prefix)), file.suffix)
    if suffix in _STYLED_READERS:
        return _STYLED_READERS[suffix](file).lines
    if suffix in _LINE_READERS:
        return _LINE_READERS[suffix](file)
    if prefix.startswith(_BINARY_OFFICE_SIGNATURE):
        raise BuilderError(
            f"{file} is not plain text, but the binary format of Word 97–2003 (.doc), which is not read. "
            "Save it as .docx in Word, or run: soffice --convert-to docx FILE"
        )
    if _UNSUPPORTED_SIGNATURE.match(prefix):
        raise BuilderError(f"{file} is not plain text. Save it as .txt in UTF-8, or as .docx.")
    lines = []
    length = 0
    for line in file.read_lines():
        lines.append(line)
        length += len(line)
        check_document_size(file, length, len(lines))
    return lines
