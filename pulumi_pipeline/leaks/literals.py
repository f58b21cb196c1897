"""The rules for secrets with no shape of their own, which only their place gives away."""

from pulumi_pipeline.leaks import placeholders
from pulumi_pipeline.leaks.detectors import assignments, kubernetes
from pulumi_pipeline.leaks.rule import Rule
from pulumi_pipeline.leaks.text import Text

_ARGUMENTS = r"[^\n|;]{0,300}?"
_ARGUMENT = r"""["']?(?P<value>[^\s"'`\\]{8,256}+)"""
_LITERAL = Rule("hardcoded-secret", "a literal password, token or key", in_names=False, fallback=True)


def _is_password(text: Text, start: int, end: int) -> bool:
    return placeholders.is_password(text.content[start:end], text.is_sample)


def _command(pattern: str, *keywords: str) -> Rule:
    summary = "a password in a command"
    return Rule(
        "command-password", summary, pattern, keywords, fits=_is_password, in_names=False, fallback=True
    )


RULES = (
    Rule(
        "kubernetes-secret",
        "a secret value in a Kubernetes Secret",
        keywords=kubernetes.KEYWORDS,
        find=kubernetes.secret_values,
        in_names=False,
        fallback=True,
    ),
    _command(
        rf"""(?:\bcurl\b{_ARGUMENTS} |^[ \t]{{1,40}})(?:-u|--user)[ =]["']?[\w.@-]{{1,128}}:{_ARGUMENT}""",
        *(" -u", " --user"),
    ),
    _command(rf"\b(?:mysql\w{{0,8}}|mariadb)\b{_ARGUMENTS} -p{_ARGUMENT}", " -p"),
    _command(rf"\b(?:sshpass|login)\b{_ARGUMENTS} -p {_ARGUMENT}", " -p "),
    _command(rf"""IDENTIFIED (?:WITH \w{{1,40}} )?BY (?=['"]){_ARGUMENT}""", "IDENTIFIED "),
    _command(rf"""ConvertTo-SecureString (?:-String )?(?=['"]){_ARGUMENT}""", "ConvertTo-SecureString"),
    _command(rf"""\becho ["']?[\w-]{{1,64}}:{_ARGUMENT}["']? ?\| ?(?:sudo )?chpasswd""", "chpasswd"),
    _command(rf"""\becho {_ARGUMENT}["']? ?\|{_ARGUMENTS} --password-stdin""", "--password-stdin"),
    _LITERAL._replace(keywords=assignments.KEYWORDS, find=assignments.hardcoded_secrets),
    # A parameter in AWS Systems Manager
    _LITERAL._replace(
        pattern=r"""SecureString["']?\)?,?\s{1,80}+[Vv]alue ?[:=] {0,20}+(?:pulumi\.String\()?"""
        rf"""(?=["']){_ARGUMENT}""",
        keywords=("SecureString",),
        fits=_is_password,
        lines=2,
    ),
    # Files that hold nothing else
    _LITERAL._replace(
        pattern=r"\A(?P<value>\S{8,256}+)\s*+\Z",
        fits=_is_password,
        only_in=r"(?i)(?:^|[/._-])(?:pass(?:word|wd|phrase)?|secret|token|master\.key|api[-_]?key)(?:\.txt)?$",
    ),
    _LITERAL._replace(
        pattern=r"^(?:[^:#\s]{1,256}+:){4}(?P<value>\S{1,256})",
        is_real=placeholders.is_real_password,
        only_in=r"(?:^|[/.])pgpass(?:\.conf)?$",
    ),
)
