"""Keeps secrets and terminal control codes out of text that is shown or stored.

Mask a text before it is cut or wrapped, since a part of a secret is no longer recognised. Never decide
anything from masked text: what is masked grows as the process learns of more secrets.
"""

import base64
import json
import os
import re
import threading
from collections.abc import Iterable, Iterator
from functools import cache
from urllib.parse import quote, quote_plus

SECRET = "[secret]"

# Masking a shorter value, such as "true" or "5432", would garble text and give the value away.
_SHORTEST_SECRET = 6
# Pulumi and providers cut a long value short, and end it with one of these.
_ELLIPSES = ("...", "…")
_SHORTEST_CUT_SECRET = 12
# With more secrets than this, one pass over a text is quicker than a search for each.
_MOST_SEARCHED = 200
_URL_USER = re.compile(r"(?<=://)[^/\s'\"]{1,4096}@")
_URL_QUERY = re.compile(
    r"([?&][\w.-]{0,40}(?:password|secret|token|sig|key|credential)[\w.-]{0,40}=)[^&\s'\"]+", re.IGNORECASE
)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

# Each spelling of each secret, under its first characters.
_known_secrets: dict[str, frozenset[str]] = {}
_public_names: set[str] = set()
_lock = threading.Lock()


def remember_secret(value: str) -> None:
    """Mask this value, and each line of it, in all later text of this process."""
    # A message that is put on one line has each run of white space as one space.
    respaced = "\n".join(" ".join(line.split()) for line in value.splitlines())
    spellings = spellings_of(value) | _in_base64(value.strip())
    spellings |= spellings_of(respaced) if respaced != value else set()
    with _lock:
        for spelling in spellings:
            start = spelling[:_SHORTEST_SECRET]
            if spelling not in SECRET and spelling not in _known_secrets.get(start, ()):
                _known_secrets[start] = _known_secrets.get(start, frozenset()) | {spelling}


def never_mask(names: Iterable[str]) -> None:
    """Leave these names whole, even where a secret is part of one.

    A reader knows what a step is called, so a mask inside its name would tell them the secret.
    """
    _public_names.update(names)
    _public_names_with.cache_clear()


def spellings_of(secret: str) -> set[str]:
    """Return the texts that give away a secret, or a line of it."""
    parts = {part.strip() for part in (secret, *secret.splitlines())}
    return {spelling for part in parts if len(part) >= _SHORTEST_SECRET for spelling in _spellings(part)}


def _spellings(text: str) -> set[str]:
    """Return the text as it is, and as JSON, Go's JSON, Python's `repr` and URLs quote it."""
    in_json = json.dumps(text, ensure_ascii=False)[1:-1]
    in_go = re.sub("[<>&\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", in_json)
    raw = text.encode(errors="replace")
    in_urls = {quote_plus(raw), *(quote(raw, safe) for safe in ("/", "", "!'()*"))}
    return {text, in_json, in_go, json.dumps(text)[1:-1], repr(text)[1:-1], repr(f'"{text}')[2:-1], *in_urls}


def _in_base64(secret: str) -> set[str]:
    """Return the characters that the secret alone decides in a base64 text, at each offset that it can have.

    Programs encode user data this way, and providers a Basic authorization header.
    """
    raw, found = secret.encode(errors="replace"), set[str]()
    for offset in range(3) if len(secret) >= _SHORTEST_SECRET else ():
        first, end = (0, 2, 3)[offset], (offset + len(raw)) * 4 // 3
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            found.add(encode(bytes(offset) + raw)[first:end].decode())
    return found


def without_known_secrets(text: str) -> str:
    """Replace each secret that this process has seen with a mask. Secrets that overlap get one mask."""
    pieces: list[str] = []
    done = 0
    for start, end in sorted(_secret_spans(text)):
        if start >= done:
            pieces += text[done:start], SECRET
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _secret_spans(text: str) -> Iterator[tuple[int, int]]:
    has_cuts = any(ellipsis in text for ellipsis in _ELLIPSES)
    for at in _possible_starts(text):
        for secret in _known_secrets[text[at : at + _SHORTEST_SECRET]]:
            if text.startswith(secret, at):
                if not _is_in_public_name(secret, text, at):
                    yield at, at + len(secret)
            elif has_cuts:
                shared = os.path.commonprefix([secret, text[at : at + len(secret)]])  # noqa: RUF071
                end = at + len(shared.rstrip("."))
                if end - at >= _SHORTEST_CUT_SECRET and text.startswith(_ELLIPSES, end):
                    yield at, end


def _possible_starts(text: str) -> Iterator[int]:
    """Yield each position at which the text has the first characters of a secret."""
    if len(_known_secrets) > _MOST_SEARCHED:
        yield from (at for at in range(len(text)) if text[at : at + _SHORTEST_SECRET] in _known_secrets)
        return
    for start in list(_known_secrets):
        at = -1
        while (at := text.find(start, at + 1)) >= 0:
            yield at


def _is_in_public_name(secret: str, text: str, at: int) -> bool:
    return any(
        offset <= at and text.startswith(name, at - offset) for name, offset in _public_names_with(secret)
    )


@cache
def _public_names_with(secret: str) -> list[tuple[str, int]]:
    """Return the public names that contain the secret, each with where in the name it starts."""
    names = (name for name in list(_public_names) if secret in name)
    return [(name, at) for name in names for at in range(len(name)) if name.startswith(secret, at)]


def redact(text: str) -> str:
    """Mask each secret that this process has seen, and each credential in a URL."""
    return without_url_credentials(without_known_secrets(text))


def without_url_credentials(text: str) -> str:
    """Mask each credential in a URL. Unlike `redact`, this gives the same result all through a run."""
    if "://" not in text:
        return text
    return _URL_QUERY.sub(rf"\1{SECRET}", _URL_USER.sub(f"{SECRET}@", text))


def url_credentials(text: str) -> set[str]:
    """Return the parts of URLs that `redact` masks."""
    patterns = (_URL_USER, _URL_QUERY) if "://" in text else ()
    return {found[0] for pattern in patterns for found in pattern.finditer(text)}


def printable(text: str) -> str:
    """Spell out the text's control codes, so that a terminal shows them and doesn't obey them."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
