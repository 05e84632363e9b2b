"""Parse template arguments from mwparserfromhell's tokens. Building its tree takes five times as long."""

from mwparserfromhell.parser import tokens
from mwparserfromhell.parser._tokenizer import CTokenizer

from builder.wiki.prose.markup.links import can_parse_in_linear_time
from builder.wiki.prose.markup.styles import strip_styles

# Only a link may keep "|" or "=" from acting as a separator. The characters that start other markup are
# therefore masked for the tokenizer, and restored for the later steps.
_MASK_TABLE = str.maketrans("<&:/\n", "\x0e\x0f\x10\x11\x12")
_UNMASK_TABLE = {masked: original for original, masked in _MASK_TABLE.items()}
_LINK_SYNTAX = {tokens.WikilinkOpen: "[[", tokens.WikilinkSeparator: "|", tokens.WikilinkClose: "]]"}


def parse_arguments(wikitext: str) -> dict[str, str]:
    """Return the non-blank arguments by name, or {} if they cannot be parsed.

    `wikitext` is the part of a template after its first "|", with nested templates already expanded.
    Positional arguments are named "1", "2" and so on. An explicit name overrides a position.
    """
    if not wikitext or not can_parse_in_linear_time(wikitext):
        return {}
    positional: dict[str, str] = {}
    named = {}
    for fields in _split_arguments(wikitext):
        if len(fields) == 1:
            positional[str(len(positional) + 1)] = fields[0]
        else:
            # MediaWiki strips whitespace from named arguments only.
            named[fields[0].strip()] = fields[1].strip()
    arguments = positional | named
    return {name: strip_styles(value) for name, value in arguments.items() if value.strip()}


def _split_arguments(wikitext: str) -> list[list[str]]:
    """Return [value] or [name, value] for each argument, or [] if there is markup other than links."""
    template = "{{_|" + wikitext.translate(_MASK_TABLE) + "}}"
    # The positional parameters are context=0 and skip_style_tags=True.
    template_tokens = CTokenizer().tokenize(template, 0, True)
    if type(template_tokens[0]) is not tokens.TemplateOpen:
        return []
    arguments: list[list[str]] = []
    # Skip "{{", the dummy name and "}}".
    for token in template_tokens[2:-1]:
        token_type = type(token)
        if token_type is tokens.TemplateParamSeparator:
            arguments.append([""])
        elif token_type is tokens.TemplateParamEquals:
            arguments[-1].append("")
        elif token_type is tokens.Text:
            arguments[-1][-1] += token["text"].translate(_UNMASK_TABLE)
        elif token_type in _LINK_SYNTAX:
            arguments[-1][-1] += _LINK_SYNTAX[token_type]
        else:
            return []
    return arguments
