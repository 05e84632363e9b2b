"""Minimal writers of the document formats, for the readers' tests and benchmark."""

import io
import textwrap
import zipfile
from collections.abc import Callable, Mapping, Sequence
from html import escape

# The baseline and the font size in points, and the text.
PdfLine = tuple[int, int, str]

_LINE_LENGTH = 70
_LINES_PER_PAGE = 36


def build_zip(content_by_name: Mapping[str, str | bytes], method: int = zipfile.ZIP_DEFLATED) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in content_by_name.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def build_docx(body_xml: str, styles_xml: str = "") -> bytes:
    namespace = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    return build_zip(
        {
            "_rels/.rels": "<Relationships/>",
            "word/document.xml": f"<w:document {namespace}><w:body>{body_xml}</w:body></w:document>",
            "word/styles.xml": f"<w:styles {namespace}>{styles_xml}</w:styles>",
        }
    )


def build_odt(body_xml: str, styles_xml: str = "") -> bytes:
    """The prefix `t` stands for every OpenDocument namespace."""
    content = f"<t:automatic-styles>{styles_xml}</t:automatic-styles><t:body>{body_xml}</t:body>"
    return build_zip({"content.xml": f'<t:document-content xmlns:t="odf">{content}</t:document-content>'})


def build_epub(chapters: Sequence[str], stylesheet: str = "") -> bytes:
    """The archive holds the chapters in the reverse of their reading order."""
    indices = range(len(chapters))
    items = "".join(f'<item id="c{index}" href="text/part%20{index}.xhtml"/>' for index in indices)
    spine = "".join(f'<itemref idref="c{index}"/>' for index in indices)
    return build_zip(
        {
            "META-INF/container.xml": '<container><rootfile full-path="book/a.opf"/></container>',
            "book/a.opf": f"<package><manifest>{items}</manifest><spine>{spine}</spine></package>",
            "book/a.css": stylesheet,
            **{f"book/text/part {index}.xhtml": chapters[index] for index in reversed(indices)},
        }
    )


def build_pdf(pages: Sequence[Sequence[PdfLine]]) -> bytes:
    """Return a PDF in Courier, for text in Windows-1252. Readers rebuild its cross-reference table."""
    page_references = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{page_references}]>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Courier/Encoding/WinAnsiEncoding>>",
    ]
    for page in pages:
        content = "\n".join(
            f"BT /F {size} Tf 40 {baseline} Td <{text.encode('cp1252', 'replace').hex()}> Tj ET"
            for baseline, size, text in page
        )
        objects.append(
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Resources<</Font<</F 3 0 R>>>>"
            f"/Contents {len(objects) + 2} 0 R>>"
        )
        objects.append(f"<</Length {len(content)}>>stream\n{content}\nendstream")
    body = "".join(f"{number} 0 obj\n{content}\nendobj\n" for number, content in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF\n".encode()


def paginate_paragraphs(paragraphs: Sequence[str]) -> list[list[str]]:
    """Return pages of hard-wrapped lines, each with a running head and a page number."""
    lines = [line for text in paragraphs for line in textwrap.wrap(text, _LINE_LENGTH, initial_indent="   ")]
    return [
        ["Collected works", *lines[start : start + _LINES_PER_PAGE], f"- {number} -"]
        for number, start in enumerate(range(0, len(lines), _LINES_PER_PAGE), 1)
    ]


def _wrap_in_tags(paragraphs: Sequence[str], template: str = "<p>{}</p>") -> str:
    return "\n".join(template.format(escape(text)) for text in paragraphs)


def _write_pdf(paragraphs: Sequence[str]) -> bytes:
    pages = paginate_paragraphs(paragraphs)
    return build_pdf([[(800 - 14 * index, 12, line) for index, line in enumerate(page)] for page in pages])


def _write_rtf(paragraphs: Sequence[str]) -> str:
    text = "\\par\n".join(paragraphs)
    escaped = "".join(letter if letter.isascii() else f"\\u{ord(letter)}?" for letter in text)
    return f"{{\\rtf1\\ansi {escaped}}}"


def _write_srt(paragraphs: Sequence[str]) -> str:
    lines = [
        line for text in paragraphs for line in textwrap.wrap(text, _LINE_LENGTH, break_on_hyphens=False)
    ]
    times = [f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}" for second in range(len(lines))]
    return "".join(
        f"{number}\n{time},000 --> {time},900\n{line}\n\n"
        for number, (time, line) in enumerate(zip(times, lines, strict=True), 1)
    )


# By suffix, a function from paragraphs to the content of a file.
DOCUMENT_WRITERS: dict[str, Callable[[Sequence[str]], str | bytes]] = {
    ".txt": lambda paragraphs: "\n\f".join(map("\n".join, paginate_paragraphs(paragraphs))),
    ".docx": lambda paragraphs: build_docx(_wrap_in_tags(paragraphs, "<w:p><w:r><w:t>{}</w:t></w:r></w:p>")),
    ".odt": lambda paragraphs: build_odt(_wrap_in_tags(paragraphs, "<t:p>{}</t:p>")),
    ".rtf": _write_rtf,
    ".html": _wrap_in_tags,
    ".md": "\n\n".join,
    ".epub": lambda paragraphs: build_epub(
        [_wrap_in_tags(paragraphs[start : start + 50]) for start in range(0, len(paragraphs), 50)]
    ),
    ".fb2": lambda paragraphs: f"<FictionBook><body>{_wrap_in_tags(paragraphs)}</body></FictionBook>",
    ".srt": _write_srt,
    ".pdf": _write_pdf,
}
