"""Content-based pair ids, which are stable across dumps."""

import hashlib


def compute_pair_id(source: str, target: str) -> str:
    """Hash the two sentences as mined. The prefix "p" stops spreadsheets from parsing the id as a number."""
    return "p" + hashlib.sha256(f"{source}\n{target}".encode()).hexdigest()[:15]
