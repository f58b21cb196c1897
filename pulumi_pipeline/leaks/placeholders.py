"""Tells a real value from one that only shows where a real value goes."""

import re

from pulumi_pipeline.leaks.randomness import is_counting, is_disguised_words, looks_random, reads_as_words
from pulumi_pipeline.leaks.text import Text, compiled

_TEMPLATE = (
    r"^[<\[{]|^\(\(|^\$\$?[\w.:]+$|^([%@_#]).*\1$|^!\w+$|^%(?:\[\d\])?[sv]$|^%\(|^ENC[\[(]"
    r"|\$[{(]|\{\{|\{\w*\}|<[\w -]+>|\.\.\.|\u2026|\*\*\*|&lt;|\{$"
)
_STAND_IN = (
    r"(?i)example|placeholder|change[-_ ]?(?:me|it|this)|replace|redacted|dummy|xxxx|\btodo\b|^your|[-_]here$"
    r"|^(?:some|my)[-_]?(?:new|random|long|secret)"
    r"|^(?:(?:my|the|a|some|db|test|fake|user|admin|super|top|access|api|app|client|secure|strong)[-_ ]?)"
    r"{0,3}(?:pass(?:word|wd|phrase)?|pwd?|secret|token|key|value|test|fake)$"
)
_VARIABLE_NAME = r"[A-Z]+(?:_[A-Z]+)+"
SECRET_KEY = (
    r"(?i:password|passwd|passphrase|token|(?:api|secret|private|access|signing|encryption|master|shared)[-_]?key"
    # In Kubernetes these three name a Secret.
    r"|secret(?<!existingsecret)(?<!pullsecret)(?<!tlssecret))"
)
# What is encrypted, hashed, public or a regular expression, or says where the secret is.
_NOT_PLAINTEXT = (
    r"^(?:\$|!|//|-----|ssh-|age1|sha\d+[-:]|pbkdf2|SCRAM-|md5[0-9a-f]{32}|AQ[IE][CD]AH|Ag[A-D][\w+/]{300}|CiQA|AAAB|AAAA"
    r"|LS0tLS1CRUdJTi|MII|pk[._]|6L[\w-]{38}$|0x[0-9a-fA-F]{40}$|ocid1\.|urn:|projects/|alias/|(?:kms|env|file|ssm):)"
    r"|^[\w.-]+@[\w-]+\.[a-z.]+$|^[\w./-]+\.(?:pem|key|crt|json|ya?ml|txt|zip|js|p12|pfx|pub|tfstate)$"
    r"|\(\?[:=!P]|\[\^?(?:a-[fz]|A-[FZ]|0-9)"
)
_MADE_UP = (
    r"(?i)fake|sample|insecure|not[-_]?(?:a[-_]?)?(?:real|secret|used|for)|foobar"
    r"|(?<![a-z])(?:test|mock|demo|stub|local-?dev)"
)
_ABOUT_SECRETS = (
    r"(?i)pass|pwd|secret|token|key|cred|auth|user|admin|default|random|generate|value|string|empty"
)
_DEFAULTS = (
    r"postgres|mysql|maria|mongo|redis|rabbit|elastic|grafana|minio|wordpress|docker|vagrant|ubuntu|root|guest"
    r"|local|develop|hidden|masked|unset|unused|unknown|missing|invalid|ignore|prompt|sha\d|base64|crypt|argon"
)
# How Pulumi marks a secret on the wire and in state.
_PULUMI_MARKS = ("4dabf18193072939515e22adb298388d", "1b47061264138c4ac30d75fd1eb44270")
_ELIDED = r"(?i)\.\.\.|\u2026|x{8}|\b(?:your|here|redacted|snip|insert|paste|contents?)\b"
_UUID = r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def is_real_token(token: str) -> bool:
    return "EXAMPLE" not in token and not re.fullmatch(r".*?[xX*]{12}|.*?0{16}", token)


def is_real_password(value: str) -> bool:
    return not (
        re.search(_TEMPLATE, value) or re.search(_STAND_IN, value) or re.fullmatch(_VARIABLE_NAME, value)
    )


def is_plain_secret(value: str) -> bool:
    """Say whether the value of a key such as `password` is the secret itself, not a switch or a pointer."""
    points_elsewhere = re.match(r"(?i)arn:|\.{0,2}/\w[\w.-]*/|~/|\./|[a-z][\w+]*://|vault:|ref\+|v1:", value)
    # One key in 64 starts with a slash.
    if points_elsewhere and re.fullmatch(r"[A-Za-z0-9+/]{32,}=*", value) and looks_random(value):
        return True
    is_switch = re.fullmatch(
        r"(?i)true|false|null|none|(?:en|dis)abled|required|optional|auto|\d{1,5}", value
    )
    # PostHog's and Stripe's keys for browsers are public by design.
    is_public = value.startswith(("phc_", "pk_live_", "pk_test_"))
    return not (points_elsewhere or is_switch or is_public) and is_real_password(value)


def is_issued_token(body: str) -> bool:
    """Say whether what follows a vendor's prefix is neither a placeholder nor the rest of a name."""
    is_stand_in = compiled(r"(?i)example|x{8}|^your").search(body)
    return is_real_token(body) and not is_stand_in and not reads_as_words(body, 0.7) and not is_counting(body)


def is_generated(value: str, shortest: int) -> bool:
    """Say whether a value looks like a secret that a machine generated."""
    if len(value) < shortest or not looks_random(value):
        return False
    is_words = len(value) < 32 and (
        is_disguised_words(value) or compiled("(?i)secret|password|token").search(value)
    )
    return is_literal(value) and not is_words and value not in _PULUMI_MARKS


def is_generated_key(value: str) -> bool:
    """Say whether a value looks generated, and is neither an id, a commit nor a fingerprint."""
    is_key = compiled(r"(?![0-9A-Fa-f]{40}$)(?=.*\d)[\w+/-]+=*").fullmatch(value)
    return bool(is_key) and is_generated(value, 24) and not compiled(_UUID).search(value)


def is_password(value: str, must_be_generated: bool = False) -> bool:
    """Say whether a value is a password, even a weak one, and not a name or a placeholder."""
    if is_generated(value, 8):
        return True
    if must_be_generated or len(value) < 8 or not is_literal(value) or compiled(_MADE_UP).search(value):
        return False
    words = compiled(r"[-_.]?(?:\d|12|123|1234|12345|123456)?!?$").sub("", value, 1)
    if compiled(r"(?:k8s|ec2|s3|[A-Za-z_./:-])*+").fullmatch(words):
        is_phrase = len(words) >= 16 and not compiled(r"[_./:]").search(words)
        return (is_phrase or words != value) and not compiled(_ABOUT_SECRETS).search(words)
    # A dotted name is a reference, as in `var.db2_password`.
    return not compiled(
        r"[\d.:-]+|[A-Za-z_][\w-]*(?:[./:]+[A-Za-z_][\w-]*)+|[A-Z\d]+(?:_[A-Z\d]+)+"
    ).fullmatch(value)


def is_weak_password(value: str) -> bool:
    """Say whether a short word or number is a password that someone chose, not a service's default."""
    return bool(
        compiled(r"[a-z]{6,15}|[A-Za-z]{4,}\d{1,3}|\d{6,}").fullmatch(value)
        and not compiled(f"{_ABOUT_SECRETS}|{_DEFAULTS}").search(value)
        and not is_counting(value)
        and is_chosen(value)
    )


def is_chosen(value: str) -> bool:
    """Say whether a value in a secret's place is a real one, however weak, and not a placeholder."""
    return is_literal(value) and (looks_random(value) or not compiled(_MADE_UP).search(value))


def is_url_password(text: Text, start: int, end: int) -> bool:
    """Say whether a URL's password is real. In a test or a manual, a plain word like `postgres` is not."""
    return not text.is_sample or is_password(text.content[start:end])


def is_whole_key(text: Text, start: int, end: int) -> bool:
    """Say whether a private key's header is followed by a real key, and not an abridged one."""
    following = text.content[start : start + 400].partition("PRIVATE KEY")[2]
    body = following.partition("-----END")[0]
    return len(compiled(r"[A-Za-z0-9+/]{60,}").findall(body)) > 1 or not compiled(_ELIDED).search(body)


def is_literal(value: str) -> bool:
    return value.isascii() and not compiled(_NOT_PLAINTEXT).search(value) and is_plain_secret(value)
