"""Finds a literal that is given to a name for a secret, in any language or config format."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import repeat
from typing import Literal, NamedTuple

from pulumi_pipeline.leaks import placeholders
from pulumi_pipeline.leaks.detectors.encoded import decode_base64
from pulumi_pipeline.leaks.text import Found, Text, compiled, words_of

Kind = Literal["password", "secret", "key"]

_WORDS = "key token secret cred credential pass password passwd passphrase pw psk auth authorization"
KEYWORDS = tuple(spelling for word in _WORDS.split() for spelling in (word, word.title(), word.upper()))
KEYWORDS += ("_PAT", "_pat", "encrypt")

_CODE = (
    r"\.(?:pyi?|[cm]?[jt]sx?|go|cs|fs|vb|java|kt|scala|groovy|rb|php|rs|c|h|cpp|swift|lua|tf|hcl|bicep"
    r"|jsonnet|libsonnet|cue|nix|html|vue)$"
)
_PROGRAM = r"\.(?:py|[cm]?[jt]s|go|cs|fs|java|tf|tfvars)$"
_ENV_FILE = r"(?:^|[/.])env(?:rc|\.[\w-]+)?$"
# How much of a value is judged. In a query string, each name's value may run to the end.
_JUDGED = 320
# How far a value may stand below `encryptedData`. Each one between takes over 700 characters.
_SEALED_REACH = 64 * 1024
_GAP = r"[ \t]{0,40}+"
_QUOTE = r"""\\?["'`]"""
_TYPE = r"(?::[ \t]?[A-Za-z&][\w.\[\]<>| ]{1,40}?| string)"
# Calls that only wrap their argument, unlike `config.requireSecret("name")`.
_WRAPPER = (
    r"(?:(?:\w{1,20}\.){0,3}(?:secret|(?:Create|To|of)Secret|String(?:Ptr)?|of|output|sensitive|SecretStr"
    r"|unsafePlainText|unsafe_plain_text|base64encode|btoa)\(\s{0,40}+){0,2}"
)
# Not the colons of an ARN, or of base64's `v1:a:b`.
_COLON = rf":(?=\s|{_QUOTE}|[^\s:{{}}]{{1,256}}+\}})"
# What stands between the name and its value.
_GIVEN = (
    # password = x, password: x, password: str = x, ${PASSWORD:-x}, and a value on the next line
    rf"(?:{_QUOTE}\]?)?(?:{_TYPE}(?= ?= ))?{_GAP}(?::[=-]|=>|\?=|=(?!=)|{_COLON}){_GAP}"
    r"(?:(?:[|>][+-]?)?\r?\n[ \t]{1,80}+(?:- )?(?=\S{1,2048}+\r?$)(?![^\n]*:\r?$))?(?:&[\w-]{1,64} )?",
    # {name: PASSWORD, value: x}, <add key="Password" value="x"/>
    rf"""(?:{_QUOTE})?,?\s{{1,80}}+["']?(?:[Vv]alue|ParameterValue)["']?{_GAP}[:=]{_GAP}""",
    # A variable's default, in Terraform, CloudFormation or Pulumi
    rf"""["']?(?::| ?\{{|: \{{)\s{{1,80}}+(?:["']?(?i:type|description|sensitive|secret|noecho)\b"""
    rf"""[^\n]{{0,300}}+\s{{1,80}}+){{0,4}}["']?(?i:default(?:Value)?|value)["']?{_GAP}[:=]{_GAP}""",
    # config.get("password") || x, process.env.PASSWORD ?? x
    rf"(?:{_QUOTE}[)\]])? (?:\|\||\?\?|or) (?={_QUOTE})",
    # <password>x</password>
    r">(?=[^<\s]{1,2048}+</)",
)
# These also stand between words that have nothing to do with each other.
_BESIDE = (
    # setenv("PASSWORD", x), .password(x), --password x, ENV PASSWORD x
    rf"{_QUOTE}, ?(?=[\w.(]{{0,40}}+{_QUOTE}(?![\w-]++{_QUOTE}:))",
    r"""\((?=["'])""",
    r"[ \t]{1,40}+(?!-)",
)
_SCHEME = r"(?:(?i:bearer|basic|token|ssws|apikey) )?"
_VALUE = (
    rf"""(?:(?:[(\[]\s{{0,40}}+)?{_WRAPPER}[b@]?(?:\"\"|'')?(?P<quote>{_QUOTE})"""
    rf"""{_SCHEME}(?P<quoted>[^\s"'`\\]{{6,2048}}+)(?P=quote)"""
    rf"""|{_SCHEME}(?P<bare>[^\s"'`\\;,<>(){{}}\[\]]{{6,2048}}+)(?![(\[{{])"""
    # A generated password may hold any sign.
    r"""|(?P<rest_of_line>[^\s"'`$]{12,128}+)(?<![,;)\]}])(?=\r?$))"""
)
# From the end of a keyword. Most are in prose or end an argument, and the look-ahead is quick to see that.
_ASSIGNMENT = (
    r"""[sd]?+(?![a-z])[\w-]{0,32}+"""
    r"""(?=[\\"'`>(:=?\r\n\t]| (?:[^a-z]|string|or |[a-z]*+[^a-z\s.,:]))(?P<named>)"""
    rf"(?:{'|'.join(_GIVEN)}|(?P<beside>{'|'.join(_BESIDE)})){_VALUE}"
)
# What kubeseal writes starts with its key's length, in base64. Manuals and tests cut it short.
_SEALED = r"A[Qg][A-D][A-Za-z0-9+/]*+={0,2}(?:\.\.\.+|\u2026)?"
_EXPRESSION = r"^[a-z_][\w.]{3,}[(\[{<]|\\[a-z]|\[\w-\w|[(\[][a-z_]{3,}[.,)\]]"

# Names are judged as lower-case words joined by `_`.
_NOT_THE_SECRET = (
    r"(?:^|_)(?:public|pub|publishable|site|existing|next|page|continuation|idempotency|csrf|xsrf|gtm)_"
    r"|(?:^|_)(?:(?<!vault_secret_)ids?|names?|arn|path|file|dir|url|uri|endpoint|ref|version|type|hash|sha\d*|checksum|digest"
    r"|fingerprint|thumbprint|prefix|suffix|regex|pattern|policy|format|field|header|label|length|chars|characters"
    r"|algorithm|method|mode|role|user|username|template|selector|env|var|param|parameter|command|cert"
    r"|certificate|salt|ciphertext|encrypted|expiry|audience|issuer|provider|store|vault|ring|pair"
    r"|operator|officer|reader|contributor|owner)(?:_\d+)?$"
    r"|(?:^|_)(?:encrypted|hashed|sealed)_|password_data|type_token"
)
_STAGE = r"(?:_(?:prod|production|dev|staging|qa|live|old|new|value|wo|\d+))?"
_KINDS: tuple[tuple[Kind, str], ...] = (
    ("password", rf"(?:password|passwd|passphrase|(?:^|_)pwd|_pass|_pw|requirepass|masterauth){_STAGE}$"),
    (
        "secret",
        r"(?:password|passwd|secret|token|credentials?|(?:^|_)(?:creds?|auth|authorization|pass|psk))(?:_|$)"
        r"(?<!auth_)|(?:api|app|application|auth|access|account|admin|client|private|priv|master|signing|encryption"
        r"|license|shared|subscription|integration|routing|service|write|session|hmac|jwt|fernet|unseal)_?keys?(?:_|$)"
        r"|_pat$|^encrypt$",
    ),
    ("key", rf"(?:^|_)(?<!ssh_)(?<!host_)(?<!gpg_)(?<!kms_)(?<!s3_)(?<!cache_)(?<!object_)key{_STAGE}$"),
)


class Assignment(NamedTuple):
    name_start: int
    start: int
    value: str
    kind: Kind
    is_certain: bool  # that the value is a literal, and is this name's


def hardcoded_secrets(text: Text, keyword_ends: list[int]) -> Iterator[Found]:
    found_to = 0
    for name_start, start, value, kind, is_certain in _assignments(text, keyword_ends):
        if start < found_to or _is_sealed(text, start, value):
            continue
        # A manual shows a short made-up password where it could have shown `<password>`.
        if text.is_manual and len(value) < 16:
            continue
        is_real = is_certain and not text.is_sample
        is_env = compiled(_ENV_FILE).search(text.path)
        if is_env and kind == "secret" and text.content.endswith(("SECRET=", "TOKEN="), 0, start):
            kind = "password"
        # Elsewhere, a plain word is as often a label or the name of something.
        may_be_a_word = is_env or compiled(_PROGRAM).search(text.path)
        is_word = is_real and may_be_a_word and kind == "password" and placeholders.is_weak_password(value)
        if is_word or _is_secret(value[:_JUDGED], kind, not is_real):
            found_to = start + len(value)
            yield name_start, start, found_to


def _is_sealed(text: Text, start: int, value: str) -> bool:
    """Say whether a value is the ciphertext of a Kubernetes SealedSecret."""
    if not compiled(_SEALED).fullmatch(value):
        return False
    return text.content.rfind("encryptedData", max(start - _SEALED_REACH, 0), start) >= 0


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Kind | None:
    """Return the kind of secret that a name suggests, if any.

    "key" is the weakest, since maps have keys too.
    """
    words = words_of(name)
    if compiled(_NOT_THE_SECRET).search(words):
        return None
    return next((kind for kind, pattern in _KINDS if compiled(pattern).search(words)), None)


def _is_secret(value: str, kind: Kind, must_be_generated: bool) -> bool:
    plain = (decode_base64(value) or "").removesuffix("\n")
    # Docker's and npm's `auth`, and HTTP's Basic, are a user and a password.
    if login := compiled(r"[\w.@$-]{1,128}:([!-~]+)").fullmatch(plain):
        value, kind = login[1], "password"
    elif compiled(r"[\w@!#.-]+").fullmatch(plain):
        value = plain
    if kind == "password":
        return placeholders.is_password(value, must_be_generated)
    return placeholders.is_generated(value, 12) if kind == "secret" else placeholders.is_generated_key(value)


def _assignments(text: Text, keyword_ends: list[int]) -> Iterator[Assignment]:
    if text.is_lock_file:
        return
    content, match = text.content, compiled(_ASSIGNMENT).match
    is_code = compiled(_CODE).search(text.path)
    by_name = {each.end("named"): each for each in filter(None, map(match, repeat(content), keyword_ends))}
    for end, found in by_name.items():
        before = compiled(r"[\w-]*").match(content[max(end - 80, 0) : end][::-1])
        assert before
        name = before[0][::-1]
        if content.endswith(("ublic ", "UBLIC "), 0, end - len(name)):
            continue
        kind = "password" if content.endswith("fn::secret", 0, end) else kind_of(name)
        if not kind:
            continue
        name_start, group = end - len(name), found.lastgroup or ""
        start, value = found.start(group), found[group]
        if group == "bare" and content[name_start - 1 : name_start] in ("?", "&"):
            value = value.partition("&")[0]
        is_literal = group == "quoted" or not is_code or _is_in_string(content, name_start)
        is_given = not found["beside"] or _is_command(content, name_start, found["beside"])
        if group == "rest_of_line":
            if is_literal and not found["beside"] and not compiled(_EXPRESSION).search(value):
                yield Assignment(name_start, start, value, kind, is_certain=False)
            continue
        # In code, a bare word is a variable, unless this is `NAME=value` in a script or a comment.
        if is_literal or content[end:start] in ("=", ": "):
            yield Assignment(name_start, start, value, kind, is_literal and is_given)


def _is_in_string(content: str, name_start: int) -> bool:
    """Say whether the name is in a connection string, as in `Server=db;Password=`."""
    before = content[max(name_start - 80, 0) : name_start]
    return bool(compiled(r"(?:\S[;?&]|\w; |\w=[\w.-]{1,64} )\Z").search(before))


def _is_command(content: str, name_start: int, between: str) -> bool:
    """Say whether a space assigns the value here, as after a flag or in a Dockerfile, SQL or `.netrc`."""
    before = content[max(name_start - 80, 0) : name_start + 2]
    command = r"(?:--|(?:ENV|WITH|with|login \S+)\s+\w\w)\Z"
    is_redis = content.startswith(("requirepass", "masterauth"), name_start)
    return between.isspace() and (is_redis or bool(compiled(command).search(before)))
