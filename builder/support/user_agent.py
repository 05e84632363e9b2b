"""The User-Agent header, with a contact in a form that Wikimedia's servers recognise."""

import re
from urllib.parse import quote

from builder import __version__
from builder.support.errors import BuilderError

PURPOSE = "builds parallel corpora for translation research"
# This limit and the three forms below follow contact_info.lua in Wikimedia's operations-puppet repository.
MAX_USER_AGENT_LENGTH = 512
_EMAIL_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]*[A-Za-z][\w-]*\.[A-Za-z]{2,}", re.ASCII)
_URL = re.compile(r"https?://\w")
_WIKI_USER = re.compile(
    r"\[\[[Uu]ser:[\w .()-]+\]\]|\([A-Za-z0-9]+:[A-Za-z0-9-]+; [Uu]ser:[\w .()-]+\)", re.ASCII
)
# Every other character is percent-encoded, so that no contact can break the header.
_UNQUOTED_CHARACTERS = " @:/?=&+%#,;<>'"


def build_user_agent(contact: str | None) -> str:
    """Return the header value. Raise BuilderError if Wikimedia would not recognise `contact` in it."""
    comment = f"{_quote_contact(contact)}; {PURPOSE}" if contact else PURPOSE
    user_agent = f"bashkir-wikipedia-parallel/{__version__} ({comment})"
    if len(user_agent) > MAX_USER_AGENT_LENGTH:
        raise BuilderError(
            f"contact {contact!r} is too long: Wikimedia ignores it in a User-Agent of more than "
            f"{MAX_USER_AGENT_LENGTH} characters, got {len(user_agent)}. Give --contact a shorter value."
        )
    return user_agent


def _quote_contact(contact: str) -> str:
    # Longer text cannot be sent, and the patterns take quadratic time on it.
    text = contact.strip()[:MAX_USER_AGENT_LENGTH]
    if _EMAIL_ADDRESS.search(text) or _URL.search(text):
        return quote(text, _UNQUOTED_CHARACTERS, errors="backslashreplace")
    # A user name is recognised only inside its brackets, so add them if they are missing.
    for bracketed in (text, f"[[{text}]]", f"({text})"):
        if _WIKI_USER.search(bracketed):
            return quote(bracketed, _UNQUOTED_CHARACTERS + "[]()", errors="backslashreplace")
    raise BuilderError(
        f"contact must be in a form that Wikimedia recognises, got {contact!r}. Give --contact (or the "
        "recipe's contact, or BUILDER_CONTACT) an ASCII e-mail address such as you@example.org, a URL that "
        "starts with https:// or http://, or an ASCII wiki user name such as User:Example. For any other "
        "user name, give the URL of the user page."
    )
