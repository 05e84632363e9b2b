"""A streaming reader of the text of a .docx file. A DOM would need over ten times the size of the XML."""

import posixpath

from builder.readers.input_file import InputFile
from builder.readers.styled_text import TextCollector, TextStyle
from builder.readers.zip_package import ZipPackage, open_package, strip_namespaces
from builder.support.compression import make_corrupt_file_error

# Transitional and Strict Office Open XML.
_WORD_NAMESPACES = {
    "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "http://purl.oclc.org/ooxml/wordprocessingml/main",
}
# Word stores each text box twice, moved text at its old position too, and the formatting before a change.
_SKIPPED_ELEMENTS = {"txbxContent", "moveFrom", "del", "rPrChange", "pPrChange", "tcPrChange", "rt"}
_RUN_CHARACTERS = {"tab": "\t", "ptab": "\t", "noBreakHyphen": "-", "softHyphen": "\xad"}
_ALIGNMENT_STYLES = {"superscript": TextStyle.SUPERSCRIPT, "subscript": TextStyle.SUBSCRIPT}
_FALSE_VALUES = ("0", "false", "off")
_MAX_TABLE_COLUMNS = 63

# The run properties `vanish` and `vertAlign`, each with its value.
_Properties = dict[str, str]


def read_docx(file: InputFile) -> TextCollector:
    """Return the visible text of the document body and its tables, with tracked changes accepted."""
    with open_package(file) as package:
        main_part = "word/document.xml"
        for _, attributes in package.list_elements("_rels/.rels"):
            if attributes.get("Type", "").endswith("/officeDocument"):
                main_part = attributes.get("Target", "").lstrip("./")
        styles = _read_styles(package, posixpath.join(posixpath.dirname(main_part), "styles.xml"))
        body = _BodyHandler(TextCollector(file), styles)
        package.parse_part(main_part, body)
    if not body.has_body:
        raise make_corrupt_file_error(file, "it has no Word document body")
    body.collector.end_nonblank_line()
    return body.collector


def _read_styles(package: ZipPackage, part: str) -> dict[str, _Properties]:
    """Return the properties by style id. A style inherits from a base style that precedes it."""
    styles: dict[str, _Properties] = {}
    properties: _Properties = {}
    for name, attributes in package.list_elements(part) if part in package.part_names else []:
        if name == "style":
            properties = styles.setdefault(attributes.get("styleId", ""), {})
        elif name == "basedOn":
            properties.update(styles.get(attributes.get("val", ""), {}))
        elif name in ("vanish", "vertAlign"):
            properties[name] = attributes.get("val", "1")
    return styles


def _get_text_style(properties: _Properties) -> TextStyle:
    if properties.get("vanish", "0") not in _FALSE_VALUES:
        return TextStyle.HIDDEN
    return _ALIGNMENT_STYLES.get(properties.get("vertAlign", ""), TextStyle.PLAIN)


class _BodyHandler:
    def __init__(self, collector: TextCollector, styles: dict[str, _Properties]) -> None:
        self.collector = collector
        self.has_body = False
        self._styles = styles
        # The local names of the open elements, with "" for those of other namespaces.
        self._open_elements = ["", ""]
        self._skipped_depth = 0
        self._paragraph_properties: _Properties = {}
        self._run_properties: _Properties = {}
        self._has_paragraph_mark = True
        self._column_span = 1

    def start_element(self, name: str, attributes: dict[str, str]) -> None:
        namespace, _, local_name = name.rpartition(" ")
        if namespace not in _WORD_NAMESPACES:
            local_name = ""
        if self._skipped_depth:
            pass
        elif self._open_elements[-1] == "r":
            self._start_run_child(local_name, attributes)
        elif self._open_elements[-1] == "rPr":
            self._set_run_property(local_name, strip_namespaces(attributes).get("val", "1"))
        else:
            self._start_structure(local_name, attributes)
        if local_name in _SKIPPED_ELEMENTS:
            self._skipped_depth += 1
        self._open_elements.append(local_name)

    def _start_run_child(self, name: str, attributes: dict[str, str]) -> None:
        style = _get_text_style(self._run_properties)
        if name in _RUN_CHARACTERS:
            self.collector.add_text(_RUN_CHARACTERS[name], style)
        elif name in ("br", "cr") and style is not TextStyle.HIDDEN:
            is_layout_break = strip_namespaces(attributes).get("type") in ("page", "column")
            if not is_layout_break:
                self.collector.end_line()

    def _set_run_property(self, name: str, value: str) -> None:
        if self._open_elements[-2] == "pPr":
            # These are the properties of the paragraph mark. Without it, the next paragraph continues this.
            if name in ("del", "moveFrom") or (name == "vanish" and value not in _FALSE_VALUES):
                self._has_paragraph_mark = False
        elif name == "rStyle":
            self._run_properties.update(self._styles.get(value, {}))
        elif name in ("vanish", "vertAlign"):
            self._run_properties[name] = value

    def _start_structure(self, name: str, attributes: dict[str, str]) -> None:
        if name == "r":
            self._run_properties = dict(self._paragraph_properties)
        elif name == "p":
            self._paragraph_properties = {}
            self._has_paragraph_mark = True
        elif name == "pStyle":
            self._paragraph_properties = self._styles.get(strip_namespaces(attributes).get("val", ""), {})
        elif name == "numPr":
            self.collector.separate_blocks()
        elif name == "body":
            self.has_body = True
        elif name == "tbl":
            self.collector.start_table()
        elif name == "tc":
            self.collector.start_cell()
        elif name in ("gridSpan", "gridBefore"):
            value = strip_namespaces(attributes).get("val", "")
            column_count = min(int(value[:3]), _MAX_TABLE_COLUMNS) if value.isdecimal() else 1
            if name == "gridSpan":
                self._column_span = column_count
            else:
                self.collector.add_empty_cells(column_count)

    def end_element(self, name: str) -> None:
        local_name = self._open_elements.pop()
        if local_name in _SKIPPED_ELEMENTS:
            self._skipped_depth -= 1
        elif self._skipped_depth:
            pass
        elif local_name == "p" and self._has_paragraph_mark:
            self.collector.end_line()
        elif local_name == "tc":
            self.collector.end_cell()
            self.collector.add_empty_cells(self._column_span - 1)
            self._column_span = 1
        elif local_name == "tr":
            self.collector.end_row()
        elif local_name == "tbl":
            self.collector.end_table()

    def add_text(self, text: str) -> None:
        if self._open_elements[-1] == "t" and not self._skipped_depth:
            self.collector.add_text(text, _get_text_style(self._run_properties))
