import json

import pytest

from pulumi_pipeline.leaks.matching import Matcher
from pulumi_pipeline.leaks.policy import Policy
from pulumi_pipeline.leaks.rules import RULE_NAMES
from tests.leaks.examples import cases, fill
from tests.leaks.samples import ACCOUNT, KEY_HEADER, KEY_LINE, PASSPHRASE, PASSWORD, TOKEN

SVC = "." + "svc"
SECRET = "sec" + "ret"
STACK_FILE = "network/Pulumi.prod.yaml"
STATE = {"manifest": {"time": "2024"}, "resources": []}

LEAKS = {
    "aws-arn": [
        *(f"arn:{part}:iam::{ACCOUNT}:role/ci" for part in ("aws", "aws-cn", "aws-us-gov", "aws-iso-b")),
        f"arn:${{AWS::Partition}}:sqs:${{AWS::Region}}:{ACCOUNT}:jobs",
    ],
    "ecr-host": [f"image: {ACCOUNT}.dkr.ecr.eu-west-1.amazonaws.com/web"],
    "aws-account-id": [
        ACCOUNT,
        f'account = "{ACCOUNT}"',
        f"logs-{ACCOUNT}-eu",
        f"bucket: docs-storage-{ACCOUNT}",
        f"1,{ACCOUNT}",
        f"账号{ACCOUNT}。",
    ],
    "cluster-dns": [
        f"http://api.shop{SVC}.cluster.local:80",
        f"db.shop{SVC}:5432",
        f"{{a}}.shop{SVC}.cluster.local",
    ],
    "secret-store-path": [
        f'path = "{SECRET}/data/shop/db"',
        f"vault kv get {SECRET}-shop/db",
        f"name: /{SECRET}s/shop/db",
        f"projects/shop/{SECRET}s/db",
        f"https://shop.vault.azure.net/{SECRET}s/db",
        "op:" + "//shop/db/password",
        "{{resolve:ssm" + ":/shop/db}}",
        f"{{{{resolve:{SECRET}smanager:shop/db}}}}",
    ],
    "aws-access-key": ["AKIA" + "Q7RT2WXZ" * 2, "id=ASIA" + "Q7RT2WXZ" * 2],
    "aws-secret-key": [
        f"{key}{'wJ4lr/XUt9' * 4}"
        for key in (
            "aws_secret_access_key = ",
            "AWS_SECRET_ACCESS_KEY=",
            '"SecretAccessKey": "',
            "aws-secret-access-key: ",
            'aws.Provider("main", secret_key="',
            'secretKey: "',
            'AWS_SECRET_KEY: str = "',
            'os.Setenv("AWS_SECRET_ACCESS_KEY", "',
            "- name: AWS_SECRET_ACCESS_KEY\n  value: ",
        )
    ],
    "github-token": [
        TOKEN,
        f"github_pat_{'A1b2_' * 16}",
        f"令牌{TOKEN}令牌",
        f"https://x:{TOKEN}@github.com",
    ],
    "gitlab-token": ["glpat-" + "aB3dE6gH9-" * 2],
    "slack-token": [
        "xoxb-" + "2718281828-aB3dE6gH9k",
        "https://hooks.slack.com/services/T0A1B2C3/B0A1B2C3/" + "aB3" * 8,
    ],
    "pulumi-token": ["pul-" + "0a1b2c3d4e" * 4],
    "gcp-service-account-key": [json.dumps({"private_key": f"{KEY_HEADER}\n{KEY_LINE}\n"})],
    "private-key": [
        f"{KEY_HEADER}\n{KEY_LINE}\n",
        f"key: |\r\n  {KEY_HEADER.replace('BEGIN', 'BEGIN OPENSSH')}\r\n  {KEY_LINE}\r\n",
        f'KEY = "{KEY_HEADER}\\n{KEY_LINE}"',
        f"{KEY_HEADER}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A\n\n{KEY_LINE}\n",
    ],
    "azure-storage-key": [
        f"{key}={'aB3+' * 21}aB==;" for key in ("AccountName=shop;AccountKey", "AZURE_STORAGE_KEY")
    ],
    "url-password": [f"postgres://app:{PASSWORD}@db/shop", f"redis://:{PASSWORD}@cache"],
    "pulumi-passphrase": [
        f"export {PASSPHRASE}={PASSWORD}",
        f'{PASSPHRASE}="correct horse"',
        f"  {PASSPHRASE}: {PASSWORD}\r\n",
        f'os.environ["{PASSPHRASE}"] = "{PASSWORD}"',
        f't.Setenv("{PASSPHRASE}", "{PASSWORD}")',
        f"{PASSPHRASE}=${{{PASSPHRASE}:-{PASSWORD}}}",
        f"- name: {PASSPHRASE}\n  value: {PASSWORD}\n",
        json.dumps({"name": PASSPHRASE, "value": PASSWORD}),
    ],
    "pulumi-state": [
        json.dumps({"version": 3, "deployment": STATE}, indent=4),
        json.dumps({"version": 3, "checkpoint": {"latest": STATE}}, separators=(",", ":")),
    ],
    "plaintext-secret": [
        f"config:\n  shop:dbPassword: {PASSWORD}\n",
        f"config:\n  shop:api_key: '{PASSWORD}'\n",
        f"config:\n  shop:db:\n    token: >-\n      {PASSWORD}\n",
        f'{{"config":{{"shop:clientSecret":"{PASSWORD}"}}}}',
        f"config:\n  shop:secret: {{password: {PASSWORD}}}\n",
        f"config:\n  shop:dbSecret: '{json.dumps({'password': PASSWORD})}'\n",
    ],
}

NOT_LEAKS = [
    f"550e8400-e29b-41d4-a716-{ACCOUNT}",
    f"550e8400_e29b_41d4_a716_{ACCOUNT}",
    f"sha256:ab{ACCOUNT}cd",
    f"0.{ACCOUNT} {ACCOUNT}.5 {ACCOUNT}7 x = .{ACCOUNT}",
    f"golang.org/x/sys v0.0.0-20200523222454-{ACCOUNT}/go.mod",
    f"tel:+{ACCOUNT}",
    "bytes: 107374182400, built: 202401311259",
    'owners = ["099720109477"]',
    "arn:aws:iam::${ACCOUNT_ID}:role/ci",
    "arn:aws:iam::aws:policy/ReadOnlyAccess",
    "arn:aws:iam::123456789012:role/ci arn:aws:iam::111122223333:root",
    "AKIAIOSFODNN7EXAMPLE",
    "{{resolve:ssm" + ":/aws/service/ami-amazon-linux-latest}}",
    "ghp_" + "x" * 36,
    f"https://kubernetes.default{SVC} kubernetes.default{SVC}.cluster.local",
    f"{{name}}.{{namespace}}{SVC}.cluster.local self.app{SVC}.name",
    f"/var/run/{SECRET}s/kubernetes.io/token src/{SECRET}s/a/b https://example.com/docs/{SECRET}s/a/b",
    "postgres://user:password@db postgres://u:${PASSWORD}@db https://u:{token}@host http://host:80/a@b",
    f'if text.startswith("{KEY_HEADER}"):',
    f"{KEY_HEADER}\n...\n",
    f'{PASSPHRASE}="" {PASSPHRASE}=$SECRET {PASSPHRASE}_FILE=/run/phrase {PASSPHRASE}=<yours>',
    f"{PASSPHRASE}: ${{{{ secrets.PHRASE }}}}",
    f"dict({PASSPHRASE}=phrase_of_stack)",
    f"${{{PASSPHRASE}:-}} ${{{PASSPHRASE}:-$OTHER}} {PASSPHRASE}=$$PHRASE",
    json.dumps({"name": PASSPHRASE, "valueFrom": "shop"}),
    f"- name: {PASSPHRASE}\n  valueFrom:\n",
    f"secret_key = {'0a1b2c3d4e' * 4}",
    f"Rotate the {SECRET}/token pair. Mend {SECRET}/configmap.",
    f"See projects/shop/{SECRET}s/__main__.py and {SECRET}-rotation/Pulumi.dev.yaml",
    "encryptionsalt: v1:Zm9vYmFyYmE=:v1:c2FsdHNhbHRzYWx0:c2FsdHNhbHQ=\n",
    "config:\n  a:password:\n    secure: v1:abc:def\n",
    "config:\n  a:password: {secure: AAABAKx9}\n  a:token:\n  a:region: eu-west-1\n",
    "config:\n  a:useToken: true\n  a:secretName: shop-db\n  a:existingSecret: shop-db\n",
    "config:\n  a:token: ${shop.token}\n",
    f"{TOKEN}  # leak-canary: allow",
]


def rules_found(text, path=STACK_FILE):
    return [match.rule.name for match in Matcher(Policy()).in_text([text], path)]


@pytest.mark.parametrize("rule", LEAKS)
def test_each_rule_finds_its_kind_once(rule):
    assert {text: rules_found(text) for text in LEAKS[rule]} == {text: [rule] for text in LEAKS[rule]}


def test_lookalikes_and_placeholders_pass():
    assert {text: rules_found(text) for text in NOT_LEAKS if rules_found(text)} == {}


def test_each_example_is_found_once_and_its_near_miss_passes():
    found = [(leak, rules_found(leak, path), rules_found(miss, path)) for _, path, leak, miss in cases()]

    assert found == [(leak, [rule], []) for rule, _, leak, _ in cases()]


def test_every_rule_has_an_example():
    assert {*LEAKS, *(rule for rule, *_ in cases()), "key-store"} == set(RULE_NAMES)
    assert [match.rule.name for match in Matcher(Policy()).in_name("ci/signing.p12")] == ["key-store"]


@pytest.mark.parametrize("value", ["<W32>", "<H32>", "<U43>", "<UUID>", "/<B42>=", "<L32>"])
def test_a_generated_value_is_seldom_taken_for_words(value):
    lines = [fill(f"API_TOKEN={value}\n", seed) for seed in range(200)]

    assert len(rules_found("".join(lines), ".env")) >= 196


def test_only_a_stack_file_must_encrypt_a_plain_word():
    assert rules_found("password: swordfish") == ["plaintext-secret"]
    assert rules_found("password: swordfish", "compose.yaml") == []


def test_twelve_digits_are_no_account_where_their_place_says_otherwise():
    others = [f"{name}: {ACCOUNT}" for name in ("mem_limit", "maxBytes", "deal_id", "project_number")]
    others += [f"gcloud builds list {ACCOUNT}", f"[68719476001, {ACCOUNT}]"]

    assert [text for text in others if rules_found(text, "values.yaml")] == []
    assert rules_found(f"{ACCOUNT},3", "searches.csv") == []
    assert rules_found(f"AWS account,cost\n{ACCOUNT},3", "bill.csv") == ["aws-account-id"]
    assert rules_found(f"gcp: true\nawsAccountId: {ACCOUNT}", "values.yaml") == ["aws-account-id"]


@pytest.mark.parametrize(
    "line", ['uprn: "{}",', '"parcel": "{}"', "<Title>{}</Title>", "ref={}&by=laws", "order = ['{}']"]
)
def test_twelve_digits_under_a_key_are_an_account_only_near_a_sign_of_one(line):
    line = line.format(ACCOUNT)

    assert rules_found(line, "a.ts") == []
    if "uprn" not in line:
        assert rules_found(f"accounts:\n  {line}", "a.ts") == ["aws-account-id"]
        assert rules_found(f"{line}\nnew aws.Provider()", "a.ts") == ["aws-account-id"]


@pytest.mark.parametrize("key", ["password", "api-token"])
@pytest.mark.parametrize("end", ["", "==", "..."])
def test_a_sealed_value_passes_however_short(key, end):
    entry = f"    {key}: Ag" + f"By7k2PQxTM+Rv9ZcWd4Ln8{end}\n"

    assert rules_found(f"kind: SealedSecret\nspec:\n  encryptedData:\n{entry}", "a.yaml") == []
    assert end == "..." or rules_found(f"spec:\n  values:\n{entry}", "a.yaml") == ["hardcoded-secret"]


@pytest.mark.parametrize("comment", ["gitleaks:allow", "pragma: allowlist secret"])
def test_another_scanners_comment_exempts_only_credentials(comment):
    assert rules_found(f"{TOKEN} {ACCOUNT}  # {comment}") == ["aws-account-id"]


def test_a_type_or_an_expression_is_no_passphrase():
    assert rules_found(f"{PASSPHRASE}: string;\n{PASSPHRASE}: process.env.PHRASE\n", "index.ts") == []


def test_an_allow_comment_covers_only_its_own_line():
    assert rules_found(f"# leak-canary: allow\n{TOKEN}\n# leak-canary: allow") == ["github-token"]


def test_an_allow_comment_does_not_cover_a_whole_minified_file():
    assert rules_found(f"{TOKEN}{' ' * 5000}leak-canary: allow") == ["github-token"]


@pytest.mark.parametrize("filler", [" ", "\n"])
def test_a_value_is_found_once_wherever_the_blocks_are_cut(filler):
    for length in [*range(31_790, 31_812, 3), *range(39_955, 40_005, 7)]:
        text = f"{filler * length}{TOKEN}{filler * 50_000}"
        blocks = [text[at : at + 40_000] for at in range(0, len(text), 40_000)]

        places = [(match.line, match.column) for match in Matcher(Policy()).in_text(blocks, "a")]

        assert places == [(1, length + 1) if filler == " " else (length + 1, 1)]
