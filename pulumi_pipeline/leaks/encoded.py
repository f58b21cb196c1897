"""Finds the text that a file holds in base64."""

import binascii
from collections.abc import Iterator

from pulumi_pipeline.leaks.text import compiled

# Searching for a literal in a translated copy is ten times as quick as searching for a class.
_AS_ZEROS = bytes(ord("0" if bytes([byte]).isalnum() or byte in b"+/" else " ") for byte in range(256))
_SHORTEST = b"0" * 24
# Four characters that decode to three of ASCII. Hashes, keys and images don't start with six of these.
_ASCII_QUAD = "[C-Za-f][A-HQ-Xg-nw-z0-3][ABEFIJMNQRUVYZcdghklopstwx014589][A-Za-z0-9+/]"
# `base64` and PEM wrap their lines at 60 columns or more.
_NEXT_LINE = r"(?<=[A-Za-z0-9+/]{60})\r?\n[ \t]{0,80}+[A-Za-z0-9+/]++(?==|[\"']?\r?$)"
_BLOB = rf"(?:{_ASCII_QUAD}){{6}}[A-Za-z0-9+/]*+(?:{_NEXT_LINE})*+"


def base64_texts(content: str) -> Iterator[tuple[int, str]]:
    """Where each starts, and what it says."""
    zeros, at = content.encode("ascii", "replace").translate(_AS_ZEROS) + b" ", 0
    match = compiled(_BLOB).match
    while (at := zeros.find(_SHORTEST, at)) >= 0:
        blob = match(content, at)
        if blob and (plain := decode_base64("".join(blob[0].split()))):
            yield at, plain
        at = blob.end() if blob else zeros.find(b" ", at)


def decode_base64(value: str) -> str | None:
    """None unless it is base64 of text."""
    try:
        bare = value.rstrip("=")
        return binascii.a2b_base64(bare + "=" * (-len(bare) % 4), strict_mode=True).decode()
    except ValueError:
        return None
