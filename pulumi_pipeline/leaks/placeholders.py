"""Tells a real value from one that only shows where a real value goes."""

import re

# From AWS's documentation.
_EXAMPLE_ACCOUNTS = frozenset(
    {"123456789012", "012345678901", "210987654321", "987654321098", "123456789101", "123456789123"}
)
# The owners of public images, which every estate names and which say nothing about it.
_PUBLISHER_ACCOUNTS = frozenset(
    {
        "137112412989",  # Amazon Linux
        "591542846629",  # Amazon ECS
        "602401143452",  # Amazon EKS
        "801119661308",  # Amazon's Windows images
        "679593333241",  # AWS Marketplace
        "763104351884",  # AWS Deep Learning Containers
        "099720109477",  # Canonical
        "136693071363",  # Debian
        "309956199498",  # Red Hat
    }
)
_TIMESTAMP = r"20[0-3]\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:[01]\d|2[0-3])[0-5]\d"
_TEMPLATE = (
    r"^[<\[{]|^\$\$?[\w.:]+$|^([%@_#]).*\1$|^!\w+$|^%(?:\[\d\])?[sv]$|^%\(|^ENC\["
    r"|\$[{(]|\{\{|\{\w*\}|<[\w -]+>|\.\.\.|\u2026|\*\*\*"
)
_STAND_IN = (
    r"(?i)example|placeholder|change[-_ ]?(?:me|it|this)|replace|redacted|dummy|xxxx|\btodo\b|^your|[-_]here$"
    r"|^(?:(?:my|the|a|some|db|test|fake|user|admin|super|top|access|api|app|client|secure|strong)[-_ ]?)"
    r"{0,3}(?:pass(?:word|wd|phrase)?|pwd?|secret|token|key|value|test|fake)$"
)
_VARIABLE_NAME = r"[A-Z]+(?:_[A-Z]+)+"
_EITHER_OR = r"secret/(?:key|token|password|credential|config(?:[Mm]ap)?|value|variable|env|private)s?"
_SOURCE_FILE = r"\.(?:py|[jt]s|go|cs|java|sh|md)$|/Pulumi\.[^/]+$"


def is_real_account(digits: str) -> bool:
    is_pattern = all(len(set(digits[at : at + 4])) == 1 for at in (0, 4, 8))
    return not (is_pattern or digits in _EXAMPLE_ACCOUNTS or digits in _PUBLISHER_ACCOUNTS)


def is_bare_account(digits: str) -> bool:
    """Whether twelve digits with nothing around them are more likely an account than a size or a time."""
    number = int(digits)
    is_round = number % 100_000 == 0 or number % 2**20 == 0
    return is_real_account(digits) and not is_round and not re.fullmatch(_TIMESTAMP, digits)


def is_real_token(token: str) -> bool:
    return "EXAMPLE" not in token and not re.fullmatch(r".*?[xX*]{12}|.*?0{16}", token)


def is_store_path(path: str) -> bool:
    """Whether it is neither prose, as in "the secret/token pair", nor a program's file."""
    path = path.rstrip(".")
    return not (re.fullmatch(_EITHER_OR, path) or re.search(_SOURCE_FILE, path))


def is_real_password(value: str) -> bool:
    return not (
        re.search(_TEMPLATE, value) or re.search(_STAND_IN, value) or re.fullmatch(_VARIABLE_NAME, value)
    )


def is_plain_secret(value: str) -> bool:
    """Whether the value of a key such as `password` is the secret itself, not a switch or a pointer to it."""
    points_elsewhere = re.match(r"(?i)arn:|\.{0,2}/\w[\w.-]*/|~/|\./|[a-z][\w+]*://|vault:|ref\+|v1:", value)
    is_switch = re.fullmatch(
        r"(?i)true|false|null|none|(?:en|dis)abled|required|optional|auto|\d{1,5}", value
    )
    # PostHog's and Stripe's keys for browsers are public by design.
    is_public = value.startswith(("phc_", "pk_live_", "pk_test_"))
    return not (points_elsewhere or is_switch or is_public) and is_real_password(value)
