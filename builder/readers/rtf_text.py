"""The text of an RTF document. striprtf decodes it, after the changes of text style have been marked."""

import re

from striprtf.striprtf import remove_pict_groups, rtf_to_text

from builder.readers.input_file import InputFile, check_document_size
from builder.readers.styled_text import TextCollector, TextStyle
from builder.support.compression import make_corrupt_file_error

# Control characters, which RTF text cannot contain. striprtf copies them to its output.
_MARKER_BY_STYLE = dict(zip(TextStyle, "\x10\x11\x12\x13", strict=True))
_STYLE_BY_MARKER = {marker: style for style, marker in _MARKER_BY_STYLE.items()}
_CELL_MARKER = "\x14"
_MARKER = re.compile("([\n\x10-\x14])")
_STYLE_TOKEN = re.compile(
    r"\\[\\{}]|[{}]|\\(v|deleted|listtext|pntext|super|sub|nosupersub|plain|cell|nestcell)(?![a-z])(\d*) ?"
)
_SCRIPT_STYLES = {"super": TextStyle.SUPERSCRIPT, "sub": TextStyle.SUBSCRIPT}


def read_rtf(file: InputFile) -> TextCollector:
    content = bytearray()
    for chunk in file.read_bytes():
        content += chunk
        check_document_size(file, len(content))
    # striprtf would append the address of each hyperlink to its text.
    source = content.decode("latin-1").replace("HYPERLINK", "")
    # Binary image data may hold braces.
    source = remove_pict_groups(source)  # type: ignore[no-untyped-call]
    # Some programs write the bytes of the code page unescaped.
    source = re.sub("[\x80-\xff]", lambda match: f"\\'{ord(match[0]):x}", source)
    try:
        text = rtf_to_text(_mark_styles(file, source), errors="replace")
    except (LookupError, ValueError) as error:
        raise make_corrupt_file_error(file, str(error)) from error
    collector = TextCollector(file)
    style = TextStyle.PLAIN
    for part in _MARKER.split(text):
        if part in _STYLE_BY_MARKER:
            style = _STYLE_BY_MARKER[part]
        elif part == _CELL_MARKER:
            collector.separate_blocks()
        elif part != "\n":
            collector.add_text(part, style)
        elif style is not TextStyle.HIDDEN:
            collector.end_line()
    collector.end_nonblank_line()
    return collector


def _mark_styles(file: InputFile, source: str) -> str:
    """Insert a marker wherever the text style changes. A group restores the style when it ends."""
    # For each open group: whether it is hidden, and its vertical alignment.
    groups = [(False, TextStyle.PLAIN)]

    def mark_token(match: re.Match[str]) -> str:
        word, argument = match.groups()
        previous_state = groups[-1]
        is_hidden, alignment = previous_state
        if match[0] == "{":
            groups.append(previous_state)
        elif match[0] == "}" and len(groups) > 1:
            groups.pop()
        elif word in ("cell", "nestcell"):
            return _CELL_MARKER
        elif word == "plain":
            groups[-1] = (False, TextStyle.PLAIN)
        elif word in ("super", "sub", "nosupersub"):
            groups[-1] = (is_hidden, _SCRIPT_STYLES.get(word, TextStyle.PLAIN))
        elif word in ("listtext", "pntext"):
            # An automatic list number. striprtf skips a group that starts with \*.
            return rf"\*{match[0]}"
        elif word:
            groups[-1] = (argument != "0", alignment)
        if groups[-1] == previous_state:
            return match[0]
        is_hidden, alignment = groups[-1]
        return match[0] + _MARKER_BY_STYLE[TextStyle.HIDDEN if is_hidden else alignment]

    marked_source = _STYLE_TOKEN.sub(mark_token, source)
    if len(groups) > 1:
        raise make_corrupt_file_error(file, "an RTF group is not closed")
    return marked_source
