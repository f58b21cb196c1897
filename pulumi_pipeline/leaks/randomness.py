"""Tells generated text from words. Entropy can't: a long name has as much as a short key."""

from itertools import pairwise

from pulumi_pipeline.leaks.text import compiled

# The letters that commonly follow each letter, in English and in code.
_FOLLOWERS = {
    "a": "bcdfgiklmnprstuvwxyz",
    "b": "aeijlorsuy",
    "c": "acehiklorstuy",
    "d": "abdegilmorsuy",
    "e": "abcdefgilmnopqrstuvwxy",
    "f": "aefilortuy",
    "g": "aeghilnorsu",
    "h": "aeiortu",
    "i": "abcdefgklmnoprstvxz",
    "j": "aeosu",
    "k": "aeisu",
    "l": "adeilostuy",
    "m": "abeilmopsuy",
    "n": "acdefgiknostuvy",
    "o": "abcdfgiklmnoprstuvwxy",
    "p": "aehiloprstuy",
    "q": "lu",
    "r": "acdegiklmnoprstuvy",
    "s": "acehiklopqstuwy",
    "t": "acehiloprstuwy",
    "u": "abcdegilmnprst",
    "v": "aeio",
    "w": "aehinors",
    "x": "aceipt",
    "y": "eimnopst",
    "z": "aeio",
}
_PIECE = r"[A-Z]?[a-z]{2,}|[A-Z]{3,}(?![a-z])"
_DIGITS_FOR_LETTERS = str.maketrans("013457@$", "oieastas")
_COUNTING = r"(?i)123456|654321|abcdefg|abcd1234|1234abcd|a1b2c3d4|qwerty|uvwxyz|deadbeef|([^A])\1{6}"
_NAME_OR_NUMBER = r"\d+|[A-Z]?[a-z]+\W?\d+\W?|[a-z]+\d{0,2}(?:[-_./:]+(?:[a-z]+\d{0,2}|\d{1,4}))+"
_HEX = r"(?=.*\d)(?=.*[a-fA-F])(?:[0-9a-f-]+|[0-9A-F-]+)"


def looks_random(value: str) -> bool:
    """Say whether text reads as neither words, nor counting, nor short codes such as `k8s-tls-v2`."""
    is_long = compiled(r"[^\s_./:,-]{8}").search(value)
    return bool(is_long) and not is_counting(value) and not reads_as_words(value)


def is_counting(value: str) -> bool:
    return len(set(value)) < min(8, len(value) * 2 // 3) or bool(compiled(_COUNTING).search(value))


def reads_as_words(value: str, share: float = 0.55) -> bool:
    if compiled(_NAME_OR_NUMBER).fullmatch(value):
        return True
    return not compiled(_HEX).fullmatch(value) and _share_of_words(value) >= share


def is_disguised_words(value: str) -> bool:
    """Say whether text is words with digits for letters, such as `s3cr3t-v4lue`."""
    if compiled(r"[2689]\d*[a-zA-Z]").search(value):
        return False
    return _share_of_words(value.translate(_DIGITS_FOR_LETTERS)) >= 0.65


def _share_of_words(value: str) -> float:
    letters = sum(len(piece) for piece in compiled(_PIECE).findall(value) if _is_word(piece.lower()))
    return letters / max(len(value) - sum(map(value.count, "-_./:")), 1)


def _is_word(piece: str) -> bool:
    rare_pairs = sum(second not in _FOLLOWERS[first] for first, second in pairwise(piece))
    return rare_pairs <= len(piece) // 5
