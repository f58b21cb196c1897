"""The built-in rules."""

from pulumi_pipeline.leaks import literals, placeholders
from pulumi_pipeline.leaks.detectors import assignments, identifiers, pulumi_config
from pulumi_pipeline.leaks.detectors.tokens import TOKENS, Token
from pulumi_pipeline.leaks.rule import WORD_START, Rule

_ASSIGN = r"""\\?["']?\]?[ \t]{0,40}+(?::=|=>|[:=])[ \t]{0,40}+\\?["']?"""
# From a variable's name to its value, where Kubernetes and ECS give each a key.
_TO_VALUE = r"""(?:["']?,?\s{1,80}+["']?[Vv]alue)?"""
_GITLAB_KINDS = "pat|ptt|rt|dt|cbt|oas|agent|ft|imt|soat|ffct"
_AWS_SECRET_NAMES = tuple(
    spelling
    for name in ("secret key", "access key")
    for joined in (name.title().replace(" ", gap) for gap in ("", "_", "-"))
    for spelling in (joined[1:], joined[1:].lower(), joined.upper())
)
_KEY_HEADER = r"-----BEGIN (?:[A-Z0-9]{2,12} ){0,2}PRIVATE KEY(?: BLOCK)?-----"
_KEY_GAP = r"""(?:\\{1,2}[nr]|[\s"'+,#\\]){0,200}+"""
_KEY_BODY = (
    rf"{_KEY_GAP}(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{1,100}}+{_KEY_GAP}){{0,3}}"
    rf"[A-Za-z0-9+/]{{16,80}}+(?:{_KEY_GAP}[A-Za-z0-9+/]{{16,80}}+){{0,3}}"
)


def _token_rule(token: Token) -> Rule:
    shown = token.prefixes.replace(" ", "|").replace(".", r"\.")
    return Rule(
        token.rule,
        token.summary,
        # Not inside base64, which has every prefix somewhere.
        rf"{WORD_START}(?<![A-Za-z0-9+/]{{40}}[+/])(?P<value>(?P<shown>{shown})(?P<body>{token.body}))(?![A-Za-z0-9])",
        tuple(token.prefixes.split()),
        placeholders.is_issued_token,
        then=token.body,
    )


# Where two rules find the same value, the earlier one names it.
BUILT_IN_RULES = (
    *identifiers.RULES,
    Rule(
        "aws-access-key",
        "an AWS access key id",
        rf"{WORD_START}(?P<value>(?P<shown>A[KS]IA)[A-Z0-9]{{16}})(?![A-Za-z0-9])",
        ("AKIA", "ASIA"),
        placeholders.is_real_token,
    ),
    Rule(
        "aws-secret-key",
        "an AWS secret access key",
        rf"""(?i:secret[-_]?(?:access[-_]?)?key){_TO_VALUE}(?:: str(?:ing)?)?(?:{_ASSIGN}|["']?,? ["']?)"""
        r"(?P<value>[A-Za-z0-9/+]{40})(?![A-Za-z0-9/+=])",
        _AWS_SECRET_NAMES,
        # Forty characters in one case are a hash.
        lambda key: placeholders.is_real_token(key) and key not in (key.lower(), key.upper()),
        then=r"(?:\W|[Vv]alue|str(?:ing)?){1,200}?[A-Za-z0-9/+]{40}",
        lines=2,
    ),
    Rule(
        "github-token",
        "a GitHub token",
        r"(?P<value>(?P<shown>gh[pousr]_|github_pat_)(?:(?<=pat_)\w{50,255}|[A-Za-z0-9]{36,255}))",
        ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
        placeholders.is_real_token,
    ),
    Rule(
        "gitlab-token",
        "a GitLab token",
        rf"{WORD_START}(?P<value>(?P<shown>gl(?:{_GITLAB_KINDS})-)[\w-]{{20,300}})",
        tuple(f"gl{kind}-" for kind in _GITLAB_KINDS.split("|")),
        placeholders.is_real_token,
    ),
    Rule(
        "slack-token",
        "a Slack token or webhook",
        r"(?P<value>(?P<shown>xox[abeprs]-|xapp-|hooks\.slack\.com/(?:services|workflows|triggers)/)"
        r"(?:(?<=-)\d[A-Za-z0-9-]{18,255}|[TE][A-Z0-9]{6,12}(?:/[A-Z0-9]{7,20}){1,2}/[A-Za-z0-9]{20,32}))",
        ("xoxa-", "xoxb-", "xoxe-", "xoxp-", "xoxr-", "xoxs-", "xapp-", "hooks.slack"),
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
        ("PRIVATE KEY",),
        fits=placeholders.is_whole_key,
        lines=10,
    ),
    Rule(
        "private-key",
        "a private key",
        # A quoted header with no key after it is code that parses keys. One before a gap is a template.
        rf"(?P<value>{_KEY_HEADER}{_KEY_BODY}"
        rf"|(?<!\S){_KEY_HEADER}(?=\r?$)(?!\s{{0,80}}+(?:[.<$%(\[{{]|-----END)))",
        ("PRIVATE KEY",),
        fits=placeholders.is_whole_key,
        lines=10,
    ),
    Rule(
        "azure-storage-key",
        "an Azure storage key",
        rf"(?:AccountKey|SharedAccessKey|(?:STORAGE|ARM)_ACCESS_KEY|AZURE_STORAGE_KEY){_ASSIGN}"
        r"(?P<value>[A-Za-z0-9+/]{43,88}={0,2})",
        ("AccountKey", "SharedAccessKey", "STORAGE_ACCESS_KEY", "ARM_ACCESS_KEY", "AZURE_STORAGE_KEY"),
        # Azure's emulator has one key, which its documentation publishes.
        lambda key: (
            placeholders.is_real_token(key) and not key.startswith("Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1")
        ),
    ),
    *map(_token_rule, TOKENS),
    Rule(
        "azure-client-secret",
        "a Microsoft Entra client secret",
        r"(?<![\w~.-])(?P<value>[\w~.-]{3}\dQ~[\w~.-]{31,34})(?![\w~-])",
        ("Q~",),
        placeholders.is_real_token,
    ),
    Rule(
        "azure-key",
        "a key of an Azure service",
        # Azure signs the keys that it makes, near their end.
        r"(?<![\w+/-])(?P<value>[\w+/-]{52}JQQJ9[9DH][\w+/-]{20,30}+={0,2}"
        r"|[\w+/-]{33,76}(?:AzCa|AzFu|AzSe|ACDb|AIoT|\+A(?:St|Sb|Eh|CR))[\w+/-]{5,6}+(?![\w+/-])={0,2})",
        ("JQQJ9", "AzCa", "AzFu", "AzSe", "ACDb", "AIoT", "+ASt", "+ASb", "+AEh", "+ACR"),
        placeholders.is_issued_token,
    ),
    Rule(
        "signed-url",
        "the signature of an Azure SAS or a signed URL",
        r"(?:[?&;]sig|X-(?:Amz|Goog)-Signature|azurewebsites\.net/\S{1,200}?[?&]code)="
        r"(?P<value>[\w%+/-]{43,600}+)",
        ("sig=", "-Signature=", "azurewebsites"),
        placeholders.is_issued_token,
    ),
    Rule(
        "terraform-token",
        "an HCP Terraform token",
        r"(?<![A-Za-z0-9])(?P<value>[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{60,90})",
        (".atlasv1.",),
        placeholders.is_issued_token,
    ),
    Rule(
        "mailchimp-key",
        "a Mailchimp API key",
        r"(?<![\w-])(?P<value>[0-9a-f]{32}-us\d{1,2})(?![\w-])",
        ("-us",),
        placeholders.is_issued_token,
        then=r"\d",
    ),
    Rule(
        "telegram-token",
        "a Telegram bot token",
        r"(?<!\d)(?P<value>\d{8,10}:AA[\w-]{33})(?![\w-])",
        (":AA",),
        placeholders.is_issued_token,
    ),
    Rule(
        "chat-webhook",
        "a Discord, Teams or Google Chat webhook",
        r"(?:discord(?:app)?\.com/api/webhooks/\d{17,20}/|office\.com/webhook(?:b2)?/[\w@-]{36,80}/IncomingWebhook/"
        r"|chat\.googleapis\.com/v1/spaces/\S{1,120}?token=)(?P<value>[\w%-]{32,100})",
        ("com/api/webhooks", "com/webhook", "com/v1/spaces"),
        placeholders.is_issued_token,
    ),
    Rule(
        "private-key",
        "a private key",
        r"Private-Lines: \d{1,3}\s{1,80}+(?P<value>[A-Za-z0-9+/]{40,64})",
        ("Private-Lines",),
        lines=2,
    ),
    Rule(
        "private-key",
        "a private key",
        # A JSON Web Key is private when it has this member.
        r'"d": ?"(?P<value>[\w-]{43,1400})"',
        ('"d":',),
        placeholders.is_issued_token,
        fits=lambda text, start, end: '"kty"' in text.content[max(start - 4000, 0) : end + 4000],
    ),
    Rule(
        "jwt",
        "a signed JSON Web Token",
        rf"{WORD_START}(?P<value>(?P<shown>eyJ)[\w-]{{12,2000}}+\.eyJ[\w-]{{12,4000}}+\.(?P<body>[\w-]{{40,1400}}))",
        (".eyJ",),
        # The second is the token that every tutorial shows.
        lambda signature: placeholders.is_issued_token(signature) and not signature.startswith("SflKxwRJSM"),
        fallback=True,
    ),
    Rule(
        "url-password",
        "a password in a URL",
        r"""://[^/@:\s"'`]{0,256}+:(?P<value>[^/@\s"'`]{1,256}+)@[\w.${\[-]{1,256}""",
        ("://",),
        placeholders.is_real_password,
        then=r"[^/@:\s]{0,256}+:[^/@\s]{1,256}+@",
        fits=placeholders.is_url_password,
    ),
    Rule(
        "url-password",
        "a password in a URL",
        # Go's MySQL driver has no scheme.
        r"""(?<![\w-])[\w-]{1,64}+:(?P<value>[^@\s"'`]{1,256}+)@tcp\(""",
        ("@tcp(",),
        placeholders.is_password,
    ),
    Rule(
        "url-password",
        "a token in a URL",
        r"https://(?P<value>[A-Za-z0-9]{32,100}+)@(?:github|gitlab|bitbucket|dev\.azure)\.",
        ("@github.", "@gitlab.", "@bitbucket.", "@dev.azure."),
        placeholders.is_issued_token,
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
        ("CONFIG_PASSPHRASE",),
        placeholders.is_real_password,
        lines=2,
        fits_in_config=False,
    ),
    Rule(
        "pulumi-state",
        "Pulumi state",
        r'(?P<value>"(?:deployment|latest)"\s{0,8}:\s{0,8}\{\s{0,80}"manifest"\s{0,8}:)',
        ('"deployment"', '"latest"'),
        fits_in_config=False,
        lines=2,
    ),
    Rule(
        "plaintext-secret",
        "a secret in a stack file that isn't `secure:`",
        rf"""{placeholders.SECRET_KEY}["']?[ \t]{{0,8}}:(?:[ \t]{{1,40}}+|(?<=":)|(?=\r?\n))"""
        # The value may be on the next line, unless that line is a key such as `secure:`.
        r"""(?:(?:[|>][+-]?)?\r?\n[ \t]{1,80}+(?![^\n]{0,256}?:(?:\s|\Z)|- ))?(?:&[\w-]{1,64} )?["']?"""
        # A map is no value, and its own keys must still be read.
        r"(?![{\[])"
        r"""(?P<value>(?<=")[^"\n]{4,2048}+|(?<=')[^'\n]{4,2048}+|(?<!["'])[^\s"'#|>][^\s,}]{3,2048}+)""",
        assignments.KEYWORDS,
        placeholders.is_plain_secret,
        then=r"""["']?[ \t]{0,8}:(?!\s++secure:)""",
        lines=2,
        only_in=pulumi_config.STACK_FILE,
    ),
    Rule(
        "plaintext-secret",
        "a secret in a project file's config",
        keywords=assignments.KEYWORDS,
        find=pulumi_config.project_secrets,
        only_in=pulumi_config.PROJECT_FILE,
    ),
    Rule(
        "terraform-state",
        "Terraform state",
        r'(?P<value>"terraform_version"):\s{0,8}"[^"\n]{1,40}",\s{0,80}"(?:serial|lineage|values|planned_values)"',
        ('"terraform_version"',),
        fits_in_config=False,
        lines=2,
    ),
    *literals.RULES,
)

# Read on a file's path only.
PATH_RULES = (
    Rule(
        "pulumi-state",
        "a file of Pulumi's state folder",
        r"(?P<value>\.pulumi/)(?<![^/]\.pulumi/)",
        (".pulumi/",),
    ),
    Rule("key-store", "a PKCS #12 key store", r"(?P<value>\.(?:p12|pfx))\Z", (".p12", ".pfx")),
)
RULE_NAMES = tuple(dict.fromkeys(rule.name for rule in (*BUILT_IN_RULES, *PATH_RULES)))
