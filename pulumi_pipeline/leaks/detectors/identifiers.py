"""The rules for what is no credential, but says whose estate this is: account ids, hosts and paths."""

import re

from pulumi_pipeline.leaks.rule import WORD_START, Rule
from pulumi_pipeline.leaks.text import Text, compiled, words_of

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
_ACCOUNT_NAME = (
    r"(?<!billing_)(?<!service_)(?:account|acct|aws|owner|principal|registry)s?(?:_(?:ids?|num|number))?$"
)
_OTHER_NAME = (
    r"(?:^|_)(?:size|bytes|mem|memory|storage|disk|limit|quota|capacity|count|total|max|min|time|timestamp|ms"
    r"|serial|version|seed|phone|project|folder|org|organization|uprn)s?(?:_num|_number)?$|^(?:mem|memory|max|min)_|_id$"
)
_PART_OF_ANOTHER_ID = r"(?:https?://(?!\S*(?:aws|amazon))\S*/|xox\w-[\d-]*)$"
# Google Cloud's projects have twelve digits, and among numbers of other lengths some have twelve.
_OTHER_NUMBERS = r"(?i)google|gcp|gke|gcloud|gserviceaccount|(?<![\w.])(?:\d{9,11}|\d{13})(?![\w.])"
# Not the end of "laws" or "draws".
_SIGN_OF_AWS = r"(?<![a-z])aws|A(?i:ws)|(?i:amazon)"
_KEY = r"""[\w-]["']?\]?(?: ?[:=] ?|>)["'\[]{0,2}$"""
_DRAWINGS = (".svg", ".drawio", ".excalidraw")
_TABLES = (".csv", ".tsv")
_EITHER_OR = r"secret/(?:key|token|password|credential|config(?:[Mm]ap)?|value|variable|env|private)s?"
_SOURCE_FILE = r"\.(?:py|[jt]s|go|cs|java|sh|md|tf|ya?ml|json|pem|crt|key|txt|conf)$|/Pulumi\.[^/]+$"
_TWELVE_DIGITS = r"\d{12}"
_LABEL = r"[a-z0-9][a-z0-9-]{0,62}+"
_SEGMENT = r"[\w-][\w.@-]{0,127}+"


def is_real_account(digits: str) -> bool:
    is_pattern = all(len(set(digits[at : at + 4])) == 1 for at in (0, 4, 8))
    return not (
        is_pattern
        or digits.startswith(("12345678", "01234567"))
        or digits in _EXAMPLE_ACCOUNTS
        or digits in _PUBLISHER_ACCOUNTS
    )


def is_bare_account(digits: str) -> bool:
    """Say whether twelve digits by themselves are more likely an account than a size or a time."""
    number = int(digits)
    is_round = number % 100_000 == 0 or number % 2**20 == 0
    return is_real_account(digits) and not is_round and not re.fullmatch(_TIMESTAMP, digits)


def is_aws_context(text: Text, start: int, end: int) -> bool:
    """Say whether twelve digits may be an account, by the text around them. Other ids have twelve too."""
    line = text.content[max(start - 120, 0) : start].rpartition("\n")[2]
    # After a hyphen they end a name, as a bucket's often does.
    given_to = compiled(r"([A-Za-z][\w-]*)\W{1,8}(?<!-)$").search(line)
    name = words_of(given_to[1]) if given_to else ""
    if compiled(_ACCOUNT_NAME).search(name):
        return True
    if compiled(_OTHER_NAME).search(name) or compiled(_PART_OF_ANOTHER_ID).search(line):
        return False
    around = f"{text.path} {text.content[max(start - 2000, 0) : end + 2000]}"
    if compiled(_SIGN_OF_AWS).search(around):
        return not text.path.endswith(_DRAWINGS)
    # A key says what its value is, unless it stands under one such as `accounts`.
    before = text.content[max(start - 500, 0) : start]
    if compiled(_KEY).search(line) and not compiled(r"(?i)account|acct").search(f"{text.path} {before}"):
        return False
    return not text.path.endswith(_DRAWINGS + _TABLES) and not compiled(_OTHER_NUMBERS).search(around)


def is_store_path(path: str) -> bool:
    """Say whether a path is neither prose, as in "the secret/token pair", nor a program's file."""
    path = path.rstrip(".")
    is_public = ":/aws/service/" in path
    return not (is_public or re.fullmatch(_EITHER_OR, path) or re.search(_SOURCE_FILE, path))


def is_in_store(text: Text, start: int, end: int) -> bool:
    """Say whether a path is in a secret store, by the text around it.

    kubectl writes a Secret as `secret/name` too, and pods mount theirs under /secrets.
    """
    before = text.content[max(start - 120, 0) : start].rpartition("\n")[2]
    is_elsewhere = compiled(r"\b(?:kubectl|oc) |(?i:mount_?path|file|dir)\W{1,4}$").search(before)
    return not is_elsewhere and not text.content.startswith((" created", " configured", " deleted"), end)


def is_real_service(host: str) -> bool:
    return not compiled(r"(?:^|\.)(?:(?:my|your)?-?(?:namespace|ns)|s)\.svc").search(host)


RULES = (
    Rule(
        "aws-arn",
        "an ARN with a literal account",
        r"arn:(?:aws[a-z-]{0,16}|\*|\$?\{[\w:.]{1,40}\}):[^:\s]{1,64}:(?:\$\{AWS::Region\}|[^:\s]{0,64}):"
        r"(?P<value>\d{12})(?!\d)(?::[\w+=,.@/:*-]{0,256})?",
        is_real=is_real_account,
        shape=_TWELVE_DIGITS,
        is_credential=False,
    ),
    Rule(
        "ecr-host",
        "an ECR registry host",
        r"(?<!\d)(?P<value>\d{12})\.dkr[.-]ecr[\w.-]{0,80}",
        is_real=is_real_account,
        shape=_TWELVE_DIGITS,
        is_credential=False,
    ),
    Rule(
        "aws-account-id",
        "an AWS account id",
        # Not in a hash, a decimal, a UUID, a Go pseudo-version, a phone number or one of Google's ids.
        rf"(?=\d{{12}}){WORD_START}(?<!\d\.)(?<![ =(:-]\.)"
        rf"(?<![0-9a-fA-F]{{4}}[-_][0-9a-fA-F]{{4}}[-_])(?<!\d{{14}}-)"
        r"(?<![^\n]\+)(?<!projects/)(?<!project number )(?<!project_number=.)"
        r"(?P<value>\d{12})(?![A-Za-z0-9]|\.\d|-[a-z0-9]{32}|-[a-z0-9]{1,32}(?:\u2026|\.\.\.)|-compute@)",
        is_real=is_bare_account,
        shape=_TWELVE_DIGITS,
        fits=is_aws_context,
        is_credential=False,
    ),
    Rule(
        "cluster-dns",
        "an in-cluster DNS name",
        rf"(?<![\w-])(?<![${{])(?!kubernetes\.default\.)(?P<value>(?:{_LABEL}\.){{2}}svc"
        rf"(?:\.cluster\.local|(?![\w(-]|\.\w))|(?<!kubernetes\.){_LABEL}\.svc\.cluster\.local)",
        (".svc",),
        is_real_service,
        is_credential=False,
    ),
    Rule(
        "secret-store-path",
        "a path in a secret store",
        r"(?P<value>"
        rf"(?:(?<![\w./@}}-])|(?<=/v1/))secret(?:-[\w-]{{1,40}}+)?/(?!data/[^\w-]){_SEGMENT}"
        rf"(?:/{_SEGMENT}){{0,12}}"
        rf"|(?<![\w./~}})\]>*-])/secrets?/{_SEGMENT}(?:/{_SEGMENT}){{1,12}}"
        rf"|\bprojects/{_SEGMENT}/secrets/{_SEGMENT}"
        rf"|(?<![\w-]){_LABEL}\.vault\.azure\.net/secrets/{_SEGMENT}"
        rf"|\bop://{_SEGMENT}(?:/{_SEGMENT}){{1,3}}"
        rf"|\b(?:ssm(?:-secure)?:/{{1,3}}|resolve:(?:ssm|ssm-secure|secretsmanager):(?!arn:))"
        rf"{_SEGMENT}(?:/{_SEGMENT}){{0,12}})",
        ("secret/", "secrets/", "secret-", "op://", "ssm:", "ssm-secure:", "secretsmanager:"),
        is_store_path,
        fits=is_in_store,
        # A project may well be in projects/shop/secrets/.
        in_names=False,
        is_credential=False,
    ),
)
