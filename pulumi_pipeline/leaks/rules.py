"""The built-in rules.

Every repeat in a pattern is bounded or can't be entered twice, so a scan takes linear time. The group `value`
is what gets masked, and `shown` is a prefix that is the same for everybody.
"""

from collections.abc import Callable
from typing import NamedTuple

from pulumi_pipeline.leaks import placeholders


class Rule(NamedTuple):
    name: str
    summary: str
    pattern: str
    # Cheap expressions, one of which is on any line where a match starts. With none, all is searched.
    hints: tuple[str, ...] = ()
    is_real: Callable[[str], bool] = bool
    lines: int = 1  # how many lines a match may take, from the hinted one
    only_in: str = ""  # an expression for the paths that the rule reads
    in_names: bool = True
    custom: bool = False


# Each hint costs one pass over the text, which is quick only when the hint starts with a literal.
# So rules share hints wherever they have a letter in common, such as the A of PRIVATE KEY.
TWELVE_DIGITS = r"[0-9]{12}"
_A = r"A(?:[KS]IA|ccountKey|CCESS_KEY|ccessKey|TE KEY|SSPHRASE|GE_KEY|WS_SECRET_KEY)"
_G = r"g(?:h[pousr]_|ithub_pat_|l[a-z]{2,5}-)"
_X = r"x(?:ox[a-z]|app)-"
_SECRET = r"secrets?(?:[\w-]{0,40}+/|[-_]access[-_]key|_key|Key|manager:)"
_COLON = r":(?://(?:[^/@:\s]{0,256}+:[^/@\s]{1,256}+@|hooks\.slack|(?<=op://))|(?<=ssm:)|(?<=ssm-secure:))"

# Not inside a word, though an escape such as \n or %20 may come first.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_ASSIGN = r"""\\?["']?\]?[ \t]{0,40}+(?::=|=>|[:=])[ \t]{0,40}+\\?["']?"""
# From a variable's name to its value, where Kubernetes and ECS give each a key.
_TO_VALUE = r"""(?:["']?,?\s{1,80}+["']?[Vv]alue)?"""
_LABEL = r"[a-z0-9][a-z0-9-]{0,62}+"
_SEGMENT = r"[\w-][\w.@-]{0,127}+"
_KEY_HEADER = r"-----BEGIN (?:[A-Z0-9]{2,12} ){0,2}PRIVATE KEY(?: BLOCK)?-----"
_KEY_GAP = r"""(?:\\{1,2}[nr]|[\s"'+,#\\]){0,200}+"""
_KEY_BODY = (
    rf"{_KEY_GAP}(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{1,100}}+{_KEY_GAP}){{0,3}}"
    rf"[A-Za-z0-9+/]{{16,80}}+(?:{_KEY_GAP}[A-Za-z0-9+/]{{16,80}}+){{0,3}}"
)
_STACK_FILE = r"(?:^|/)Pulumi\.[^/]+\.(?:ya?ml|json)$"
_SECRET_KEY = (
    r"(?i:password|passwd|passphrase|token|(?:api|secret|private|access|signing|encryption|master)[-_]?key"
    # In Kubernetes these three name a Secret.
    r"|secret(?<!existingsecret)(?<!pullsecret)(?<!tlssecret))"
)

# Where two rules find the same value, the earlier one names it.
BUILT_IN_RULES = (
    Rule(
        "aws-arn",
        "an ARN with a literal account",
        r"arn:(?:aws[a-z-]{0,16}|\*|\$?\{[\w:.]{1,40}\}):[^:\s]{1,64}:(?:\$\{AWS::Region\}|[^:\s]{0,64}):"
        r"(?P<value>\d{12})(?!\d)(?::[\w+=,.@/:*-]{0,256})?",
        (TWELVE_DIGITS,),
        placeholders.is_real_account,
    ),
    Rule(
        "ecr-host",
        "an ECR registry host",
        r"(?<!\d)(?P<value>\d{12})\.dkr[.-]ecr[\w.-]{0,80}",
        (TWELVE_DIGITS,),
        placeholders.is_real_account,
    ),
    Rule(
        "aws-account-id",
        "an AWS account id",
        # Not in a hash, a decimal, a UUID, a Go pseudo-version, a phone number or one of Google's ids.
        rf"(?=\d{{12}}){_START}(?<!\d\.)(?<![ =(:-]\.)(?<![0-9a-fA-F]{{4}}-[0-9a-fA-F]{{4}}-)(?<!\d{{14}}-)"
        r"(?<![^\n]\+)(?<!projects/)(?<!project number )(?<!project_number=.)"
        r"(?P<value>\d{12})(?![A-Za-z0-9]|\.\d|-[a-z0-9]{32}|-[a-z0-9]{1,32}(?:\u2026|\.\.\.)|-compute@)",
        (TWELVE_DIGITS,),
        placeholders.is_bare_account,
    ),
    Rule(
        "cluster-dns",
        "an in-cluster DNS name",
        rf"(?<![\w-])(?<![${{])(?!kubernetes\.default\.)(?P<value>(?:{_LABEL}\.){{2}}svc"
        rf"(?:\.cluster\.local|(?![\w(-]|\.\w))|(?<!kubernetes\.){_LABEL}\.svc\.cluster\.local)",
        (r"\.svc",),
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
        (_SECRET, _COLON),
        placeholders.is_store_path,
        # A project may well be in projects/shop/secrets/.
        in_names=False,
    ),
    Rule(
        "aws-access-key",
        "an AWS access key id",
        rf"{_START}(?P<value>(?P<shown>A[KS]IA)[A-Z0-9]{{16}})(?![A-Za-z0-9])",
        (_A,),
        placeholders.is_real_token,
    ),
    Rule(
        "aws-secret-key",
        "an AWS secret access key",
        rf"""(?i:secret[-_]?(?:access[-_]?)?key){_TO_VALUE}(?:: str(?:ing)?)?(?:{_ASSIGN}|["']?,? ["']?)"""
        r"(?P<value>[A-Za-z0-9/+]{40})(?![A-Za-z0-9/+=])",
        (_A, _SECRET),
        # Forty characters in one case are a hash.
        lambda key: placeholders.is_real_token(key) and key not in (key.lower(), key.upper()),
        lines=2,
    ),
    Rule(
        "github-token",
        "a GitHub token",
        r"(?P<value>(?P<shown>gh[pousr]_|github_pat_)(?:(?<=pat_)\w{50,255}|[A-Za-z0-9]{36,255}))",
        (_G,),
        placeholders.is_real_token,
    ),
    Rule(
        "gitlab-token",
        "a GitLab token",
        rf"{_START}(?P<value>(?P<shown>gl(?:pat|ptt|rt|dt|cbt|oas|agent)-)[\w-]{{20,300}})",
        (_G,),
        placeholders.is_real_token,
    ),
    Rule(
        "slack-token",
        "a Slack token or webhook",
        r"(?P<value>(?P<shown>xox[abeprs]-|xapp-|hooks\.slack\.com/services/)"
        r"(?:(?<=-)\d[A-Za-z0-9-]{18,255}|T[A-Z0-9]{6,12}/B[A-Z0-9]{6,12}/[A-Za-z0-9]{20,32}))",
        (_X, _COLON),
        placeholders.is_real_token,
    ),
    Rule(
        "pulumi-token",
        "a Pulumi access token",
        r"(?P<value>(?P<shown>pul-)[0-9a-f]{40})",
        ("pul-",),
        placeholders.is_real_token,
    ),
    Rule(
        "gcp-service-account-key",
        "a GCP service-account key",
        rf"""private_key\\?"[ \t]{{0,8}}:[ \t]{{0,8}}\\?"(?P<value>{_KEY_HEADER}{_KEY_BODY})""",
        (_A,),
    ),
    Rule(
        "private-key",
        "a private key",
        # A quoted header with no key after it is code that parses keys. One before a gap is a template.
        rf"(?P<value>{_KEY_HEADER}{_KEY_BODY}"
        rf"|(?<!\S){_KEY_HEADER}(?=\r?$)(?!\s{{0,80}}+(?:[.<$%(\[{{]|-----END)))",
        (_A,),
        lines=10,
    ),
    Rule(
        "azure-storage-key",
        "an Azure storage key",
        rf"(?:AccountKey|SharedAccessKey|(?:STORAGE|ARM)_ACCESS_KEY|AZURE_STORAGE_KEY){_ASSIGN}"
        r"(?P<value>[A-Za-z0-9+/]{43,88}={0,2})",
        (_A,),
        # Azure's emulator has one key, which its documentation publishes.
        lambda key: (
            placeholders.is_real_token(key) and not key.startswith("Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1")
        ),
    ),
    Rule(
        "url-password",
        "a password in a URL",
        r"""://[^/@:\s"'`]{0,256}+:(?P<value>[^/@\s"'`]{1,256}+)@[\w.${\[-]{1,256}""",
        (_COLON,),
        placeholders.is_real_password,
    ),
    Rule(
        "pulumi-passphrase",
        "a literal Pulumi passphrase",
        rf"PULUMI_CONFIG_PASSPHRASE{_TO_VALUE}(?:"
        # Quoted, it is assigned, or is the next argument of a call.
        r"""\\?["']?\]?[ \t]{0,40}+(?::[-=]?|=)[ \t]{0,40}+["']|["'], ?["'](?!PULUMI_|AWS_)"""
        # Unquoted, it is a literal only in a shell, or in YAML, where it ends the line.
        r"""|=|:[-=]|:[ \t]{1,40}+(?!str(?:ing)?;?\s|process\.env)(?=[^\s"']{1,256}+[ \t]{0,40}+(?:#|\r?$))"""
        # A match on ${...} would be no finding, and would swallow the default inside it.
        r""")(?!\$\{)(?P<value>(?<=["'])[^\s"'][^"'\n]{0,255}+(?=["'](?!:))"""
        r"""|(?<=:[-=])[^\s"'}]{1,256}+(?=\})"""
        r"""|(?<!["'])(?<!:[-=])[^\s"'`\\;,()\[]{1,256}+(?![,()\[]))""",
        (_A,),
        placeholders.is_real_password,
        lines=2,
    ),
    Rule(
        "pulumi-state",
        "Pulumi state",
        r'(?P<value>"(?:deployment|latest)"\s{0,8}:\s{0,8}\{\s{0,80}"manifest"\s{0,8}:)',
        (r'\{\s{0,80}+"manifest"',),
        lines=2,
    ),
    Rule(
        "plaintext-secret",
        "a secret in a stack file that isn't `secure:`",
        rf"""{_SECRET_KEY}["']?[ \t]{{0,8}}:(?:[ \t]{{1,40}}+|(?<=":)|(?=\r?\n))"""
        # The value may be on the next line, unless that line is a key such as `secure:`.
        r"""(?:(?:[|>][+-]?)?\r?\n[ \t]{1,80}+(?![^\n]{0,256}?:(?:\s|\Z)|- ))?(?:&[\w-]{1,64} )?["']?"""
        # A map is no value, and its own keys must still be read.
        r"(?![{\[])"
        r"""(?P<value>(?<=")[^"\n]{4,2048}+|(?<=')[^'\n]{4,2048}+|(?<!["'])[^\s"'#|>][^\s,}]{3,2048}+)""",
        (r""":(?:(?<=(?i:ord|swd|ase|ret|ken|key):)|(?<=["' \t]:))""",),
        placeholders.is_plain_secret,
        lines=2,
        only_in=_STACK_FILE,
    ),
)

# Read on a file's path only.
STATE_FOLDER = Rule(
    "pulumi-state",
    "a file of Pulumi's state folder",
    r"(?P<value>\.pulumi/)(?<![^/]\.pulumi/)",
    (r"\.pulumi/",),
)
