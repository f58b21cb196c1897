"""Keeps secrets and terminal control codes out of text that is shown or stored."""

import json
import re
import threading
from urllib.parse import quote, quote_plus

SECRET = "[secret]"

# Masking a shorter value, such as "true" or "5432", would garble text and give the value away.
_SHORTEST_SECRET = 6
_URL_USER = re.compile(r"(?<=://)[^/\s'\"]{1,4096}@")
_URL_QUERY = re.compile(
    r"([?&][\w.-]{0,40}(?:password|secret|token|sig|key|credential)[\w.-]{0,40}=)[^&\s'\"]+", re.IGNORECASE
)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_known_secrets: tuple[str, ...] = ()
_lock = threading.Lock()


def remember_secret(value: str) -> None:
    """Mask this value, and each line of it, in all later text of this process."""
    global _known_secrets
    spellings = {spelling for spelling in spellings_of(value) if spelling not in SECRET}
    with _lock:
        if not spellings.issubset(_known_secrets):
            _known_secrets = tuple(sorted({*_known_secrets, *spellings}, key=lambda each: (-len(each), each)))


def spellings_of(secret: str) -> set[str]:
    """The texts that give away a secret, or a line of it."""
    parts = {part.strip() for part in (secret, *secret.splitlines())}
    return {spelling for part in parts if len(part) >= _SHORTEST_SECRET for spelling in _spellings(part)}


def _spellings(text: str) -> set[str]:
    """As it is, and as JSON, Go's JSON, Python's `repr` and URLs quote it."""
    in_json = json.dumps(text, ensure_ascii=False)[1:-1]
    in_go = re.sub("[<>&\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", in_json)
    raw = text.encode(errors="replace")
    in_urls = {quote_plus(raw), *(quote(raw, safe) for safe in ("/", "", "!'()*"))}
    return {text, in_json, in_go, json.dumps(text)[1:-1], repr(text)[1:-1], repr(f'"{text}')[2:-1], *in_urls}


def without_known_secrets(text: str) -> str:
    for secret in _known_secrets:
        text = text.replace(secret, SECRET)
    return text


def redact(text: str) -> str:
    """The text without any secret that this process has seen, or any credential in a URL."""
    text = without_known_secrets(text)
    if "://" in text:
        text = _URL_QUERY.sub(rf"\1{SECRET}", _URL_USER.sub(f"{SECRET}@", text))
    return text


def url_credentials(text: str) -> set[str]:
    """The parts of URLs that `redact` masks."""
    patterns = (_URL_USER, _URL_QUERY) if "://" in text else ()
    return {found[0] for pattern in patterns for found in pattern.finditer(text)}


def printable(text: str) -> str:
    """The text with its control codes spelled out, so that a terminal shows them and doesn't obey them."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
