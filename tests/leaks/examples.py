"""An example of each kind of credential, and a near miss that must pass.

Values are made at run time, so that this repository passes its own canary: `<W40>` stands for 40 random
letters and digits, and `<<text>>` for the text in base64.
"""

import base64
import random
import re
import string
import textwrap

_WORD = string.ascii_letters + string.digits
_ALPHABETS = {
    "W": _WORD,
    "U": _WORD + "-_",
    "B": _WORD + "+/",
    "H": "0123456789abcdef",
    "D": "123456789",
    "L": string.ascii_lowercase + string.digits,
    "C": string.ascii_uppercase + "234567",
    "P": _WORD + "!^*-+",
}
_NAMED = {
    "<UUID>": "<H8>-<H4>-<H4>-<H4>-<H12>",
    "<PEM>": "-----BEGIN RSA PRIV" + "ATE KEY-----\nMIIE<B60>\n<B64>\n<B64>\n-----END RSA PRIVATE KEY-----\n",
    "<CERT>": "-----BEGIN CERTIFICATE-----\nMIID<B60>\n<B64>\n-----END CERTIFICATE-----\n",
    "<WEAK>": "Winter" + "2031!",
    "<PHRASE>": "correct-horse-" + "battery-staple",
}


def fill(template, seed=0):
    chance = random.Random(f"{seed}{template}")
    text = re.sub("|".join(_NAMED), lambda name: _NAMED[name[0]], template)
    text = re.sub(
        r"<([A-Z])(\d+)>", lambda run: "".join(chance.choices(_ALPHABETS[run[1]], k=int(run[2]))), text
    )
    while "<<" in text:
        text = re.sub(r"(?s)<<(wrapped )?((?:(?!<<).)*?)>>", _encoded, text)
    return text


def _encoded(found):
    encoded = base64.b64encode(found[2].encode()).decode()
    return "\n  ".join(textwrap.wrap(encoded, 76)) if found[1] else encoded


# A table reads best with one row on a line.
# ruff: noqa: E501
# fmt: off

# A rule, a token, and a near miss.
TOKENS = [
    ("aws-access-key", "AKIA<C16>", "AKIA<C12>"),
    ("aws-bedrock-key", "ABSK<B128>", "ABSK<B40>"),
    ("github-token", "ghp_<W36>", "ghp_<W20>"),
    ("github-token", "github_pat_<W22>_<W59>", "github_pat_for_releases"),
    ("gitlab-token", "glpat-<U20>", "glpat-<U8>"),
    ("slack-token", "xoxb-<D12>-<D12>-<W24>", "xoxb-your-bot-token"),
    ("pulumi-token", "pul-<H40>", "pul-<H12>"),
    ("gcp-api-key", "AIza<U35>", "AIzaSyYOUR_API_KEY_GOES_HERE_PLEASE_NOW"),
    ("gcp-oauth-secret", "GOCSPX-<U28>", "GOCSPX-" + "x" * 28),
    ("gcp-oauth-token", "ya29.<U120>", "ya29.<U10>..."),
    ("gcp-oauth-token", "1//0<U90>", "1//0"),
    ("azure-client-secret", "<W3>8Q~<W34>", "<W3>8Q~<W12>"),
    ("azure-key", "<W52>JQQJ99<W26>", "<W84>"),
    ("azure-key", "<B76>+ASt<B5>A==", "sha512-<B86>=="),
    ("signed-url", "https://a.blob.core.windows.net/b?sv=2024-11-04&sig=<W43>%3D", "?sv=2024-11-04&sig=REDACTED"),
    ("alibaba-access-key", "LTAI<W20>", "LTAI<W40>"),
    ("tencent-secret-id", "AKID<W32>", "AKID" + "EXAMPLE0" * 4),
    ("yandex-key", "AQVN<W36>", "AQVN<W12>"),
    ("digitalocean-token", "dop_v1_<H64>", "dop_v1_" + "0" * 64),
    ("cloudflare-token", "cfut_<W48>", "cfut_<W8>"),
    ("cloudflare-origin-key", "v1.0-<H24>-<H146>", "v1.0-<H24>"),
    ("akamai-token", "akab-<L16>-<L16>", "akab-<L16>-<L16>.luna.akamaiapis.net"),
    ("heroku-token", "HRKU-AA<U58>", "HRKU-<W8>"),
    ("fly-token", "fm2_<B120>", "fm2_radio"),
    ("vercel-token", "vcp_<W56>", "vcp_productionDeploymentSettings"),
    ("netlify-token", "nfp_<W36>", "nfp_<W20>"),
    ("render-key", "rnd_<W28>", "rnd_generatedSuffixForBucketNames"),
    ("scalingo-token", "tk-us-<W48>", "tk-us-east-1"),
    ("clickhouse-secret", "4b1d<W38>", "4b1d<H38>"),
    ("1password-token", "A3-<C6>-<C11>-<C5>-<C5>-<C5>", "A3-<C6>"),
    ("gitlab-token", "GR1348941<W20>", "GR1348941"),
    ("adobe-secret", "p8e-<W32>", "p8e-<W8>"),
    ("meta-token", "EAAG<W150>", "EAAG<W150>+<B20>"),
    ("slack-token", "https://hooks.slack.com/triggers/T<C9>/<D13>/<H32>", "https://hooks.slack.com/triggers/"),
    ("tailscale-key", "tskey-auth-<W12>-<W32>", "tskey-auth-xxxx"),
    ("openshift-token", "sha256~<U43>", "sha256:<H64>"),
    ("rancher-token", "token-<L5>:<L54>", "token-<L5>"),
    ("terraform-token", "<W14>.atlasv1.<W67>", "xxxxxx.atlasv1.zzzzzzzzzzzzz"),
    ("aiven-password", "AVNS_<U19>", "AVNS_PASSWORD_GOES_HERE_"),
    ("cockroach-key", "CCDB1_<W22>_<W40>", "CCDB1_<W22>"),
    ("confluent-secret", "cflt<B60>", "cflt<B20>"),
    ("databricks-token", "dapi<H32>", "cloudapi<H32>"),
    ("mongodb-atlas-secret", "mdb_sa_sk_<W40>", "mdb_sa_id_<H24>"),
    ("neon-key", "napi_<L64>", "napi_create_function"),
    ("pinecone-key", "pcsk_<W6>_<W63>", "pcsk_<W6>"),
    ("planetscale-token", "pscale_pw_<W43>", "pscale_pw_" + "x" * 43),
    ("supabase-token", "sbp_<H40>", "sb_publishable_<W31>"),
    ("vault-token", "hvs.<U95>", "hvs.read_the_secret_from_the_store"),
    ("doppler-token", "dp.st.prd.<W43>", "dp.st.prd.xxxx"),
    ("1password-token", "ops_eyJ<W300>", "ops_team"),
    ("age-key", "AGE-SECRET-KEY-1<C58>", "age1<L58>"),
    ("artifactory-token", "AKCp<W69>", "AKCp<W9>"),
    ("atlassian-token", "ATATT3<U177>=<H8>", "ATATT3..."),
    ("buildkite-token", "bkua_<H40>", "bkua_<H7>"),
    ("circleci-token", "CCIPAT_<W22>_<H40>", "CCIPAT_<W22>"),
    ("docker-token", "dckr_pat_<U27>", "dckr_pat_your_access_token_goes_here"),
    ("harness-token", "pat.<W22>.<H24>.<W20>", "pat.match(line)"),
    ("infracost-key", "ico-<W32>", "calico-<H32>"),
    ("npm-token", "npm_<W36>", "npm_config_registry"),
    ("nuget-key", "oy2<L43>", "deploy2<L43>"),
    ("octopus-key", "API-<C26>", "API-GATEWAY"),
    ("postman-key", "PMAK-<H24>-<H34>", "PMAK-<H24>"),
    ("prefect-key", "pnu_<W36>", "pnu_<W6>"),
    ("pypi-token", "pypi-AgEIcHlwaS5vcmc<U120>", "pypi-publish"),
    ("rubygems-key", "rubygems_<H48>", "rubygems_version"),
    ("sonar-token", "squ_<H40>", "squ_<H8>"),
    ("sourcegraph-token", "sgp_<H16>_<H40>", "sgp_region"),
    ("dynatrace-token", "dt0c01.<C24>.<C64>", "dt0c01.<C24>"),
    ("grafana-token", "glsa_<W32>_<H8>", "glsa_" + "x" * 32),
    ("honeycomb-key", "hcaik_<L58>", "hcaik_<L26>"),
    ("new-relic-key", "NRAK-<C27>", "NRJS-<H19>"),
    ("sentry-token", "sntryu_<H64>", "sntrys_YOUR_TOKEN"),
    ("brevo-key", "xkeysib-<H64>-<W16>", "xkeysib-<H8>"),
    ("launchdarkly-key", "sdk-<UUID>", "mob-<UUID>"),
    ("linear-key", "lin_api_<W40>", "lin_api_key"),
    ("mailchimp-key", "<H32>-us14", "<H32>-us-east-1"),
    ("mailgun-key", "key-<H32>", "pubkey-<H32>"),
    ("mapbox-token", "sk.eyJ<W70>.<W22>", "pk.eyJ<W70>.<W22>"),
    ("notion-token", "ntn_<D11><W35>", "ntn_<D11>"),
    ("sendgrid-key", "SG.<U22>.<U43>", "SG.<U22>"),
    ("shopify-token", "shpat_<H32>", "shpat_" + "0" * 32),
    ("square-token", "sq0csp-<U43>", "sq0idp-<U22>"),
    ("stripe-key", "sk_live_<W24>", "pk_live_<W24>"),
    ("twilio-key", "SK<H32>", "TASK<H32>"),
    ("webhook-secret", "whsec_<W32>", "whsec_..."),
    ("telegram-token", "<D10>:AA<U33>", "<D10>:AA"),
    ("chat-webhook", "https://discord.com/api/webhooks/<D18>/<W68>", "https://discord.com/api/webhooks/ID/TOKEN"),
    (
        "chat-webhook",
        "https://a.webhook.office.com/webhookb2/<UUID>@<UUID>/IncomingWebhook/<H32>/<UUID>",
        "https://a.webhook.office.com/webhookb2/",
    ),
    ("jwt", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJkZXBsb3kifQ.<U43>", "eyJhbGciOiJub25lIn0.eyJzdWIiOiJkZXBsb3kifQ."),
    ("anthropic-key", "sk-ant-api03-<U93>AA", "sk-ant-api03-..."),
    ("openai-key", "sk-proj-<U74>T3BlbkFJ<U74>", "sk-proj-put-the-key-of-the-project-in-this-place-first"),
    ("openai-key", "sk-<W20>T3BlbkFJ<W20>", "disk-<W48>"),
    ("groq-key", "gsk_<W52>", "gsk_<W12>"),
    ("huggingface-token", "hf_<W34>", "hf_downloadTheModelFromTheHubWithCache"),
    ("perplexity-key", "pplx-<W48>", "pplx-70b-online"),
    ("replicate-token", "r8_<W37>", "r8_large"),
]

_SECRET = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: shop\n"
_PROJECT = "name: shop\nruntime: nodejs\nconfig:\n"
_K8S, _LITERAL, _COMMAND = "kubernetes-secret", "hardcoded-secret", "command-password"

# A rule, a path, its content with one blank, what leaks there, and what passes there.
FILES = [
    ("private-key", "id_rsa", "@@", "<PEM>", "<CERT>"),
    ("private-key", "kubeconfig", "users:\n- user:\n    client-key-data: @@\n", "<<<PEM>>>", "<<<CERT>>>"),
    ("private-key", "tls.yaml", "file: |\n  @@\n", "<<wrapped <CERT><PEM>>>", "<<wrapped <CERT>>>"),
    ("private-key", "a.yaml", _SECRET + "data:\n  config: <<client-key-data: @@>>\n", "<<<PEM>>>", "REDACTED"),
    ("private-key", "a.ppk", "Private-Lines: 1\n@@\n", "AAAA<B44>", "..."),
    ("gcp-service-account-key", "ci.env", "GOOGLE=<<{@@}>>", '"private_key": "<PEM>"', '"project_id": "shop-prod"'),
    ("github-token", "main.tf", 'user_data = "<<#!/bin/sh\nlogin @@\n>>"', "ghp_<W36>", "$TOKEN"),
    ("aws-secret-key", "credentials", "aws_secret_access_key = @@\n", "a<B38>Z", "${AWS_SECRET}"),
    ("azure-storage-key", "a.json", '"AccountName=shop;AccountKey=@@;"', "<B86>==", "{0}"),
    ("url-password", "a.py", 'URL = "postgres://app:@@@db/shop"', "<W16>", "{password}"),
    ("url-password", "main.go", 'sql.Open("mysql", "app:@@@tcp(db)/shop")', "<W16>", "%s"),
    ("pulumi-passphrase", "ci.sh", "export PULUMI_CONFIG_" + "PASSPHRASE=@@\n", "<PHRASE>", "$1"),
    ("terraform-state", "a.tfstate", '{\n  "terraform_version": "1.9.0",\n  "@@": 7\n}', "serial", "platform"),
    ("plaintext-secret", "Pulumi.prod.yaml", "config:\n  shop:dbPassword: @@\n", "<WEAK>", "{secure: v1:<B40>}"),
    ("plaintext-secret", "Pulumi.yaml", _PROJECT + "  dbPassword: @@\n", "swordfish", "{type: string}"),
    ("plaintext-secret", "Pulumi.yaml", _PROJECT + "  apiToken:\n    secret: true\n    @@\n", "default: <H32>", "type: string"),
    ("plaintext-secret", "Pulumi.yaml", _PROJECT + "  shop:dbPassword:\n    value: @@\n", "<WEAK>", "changeme"),
    (_K8S, "a.yaml", _SECRET + "data:\n  user: <<shop>>\n  password: @@\n", "<<swordfish>>", "<<changeme>>"),
    (_K8S, "a.yaml", _SECRET + "stringData:\n  token: @@\n", "<W32>", "ENC[AES256_GCM,data:<B40>,type:str]"),
    (_K8S, "a.yaml", "data:\n  STRIPE: <<<W32>>>\nkind: @@\n", "Secret", "ConfigMap"),
    (_K8S, "a.yaml", "items:\n- data:\n    pass: <<swordfish>>\n@@ kind: Secret\n", " ", "-"),
    (_K8S, "a.yaml", _SECRET + "@@data:\n  pass: <<swordfish>>\n", "", "---\n"),
    (_K8S, "a.json", '{"data": {"token": "@@"}, "kind": "Secret"}', "<<<W20>>>", "{{ .Values.token }}"),
    (_LITERAL, "sealed.yaml", "kind: SealedSecret\nspec:\n  encryptedData:\n    password: @@\n", "<W20>", "AgB<B700>"),
    (_LITERAL, "config.json", '{"auths": {"ghcr.io": {"auth": "<<@@>>"}}}', "ci:<W20>", "username:password"),
    (_LITERAL, "a.yaml", _SECRET + 'data:\n  .dockerconfigjson: <<{"auths":{"a":{"auth":"<<ci:@@>>"}}}>>\n', "<WEAK>", "xxxx"),
    (_LITERAL, ".npmrc", "//npm.example.com/:_authToken=@@\n", "<UUID>", "${NPM_TOKEN}"),
    (_LITERAL, "kubeconfig", "users:\n- user:\n    token: @@\n", "<L6>.<L16>", "REDACTED"),
    (_LITERAL, ".env", "DB_PASSWORD=@@\n", "<WEAK>", "changeme"),
    (_LITERAL, ".env", "export DB_PASSWORD='@@'\r\n", "a<P19>", "op-read-password"),
    (_LITERAL, ".env", "SMTP_PASS=@@ # mail\n", "<PHRASE>", "your-password"),
    (_LITERAL, ".env", "SECRET_KEY='@@'\n", "django-<L12>(<L9>$<L9>)#<L14>", "$(openssl rand)"),
    (_LITERAL, ".env", "DB_PASSWORD=@@\n", "<W3>(<W4>;<W3>]<W6>", "$(cat /run/db)"),
    (_LITERAL, ".env.example", "DB_PASSWORD=@@\n", "<W24>", "<WEAK>"),
    (_LITERAL, "tests/test_db.py", 'connect(password="@@")', "<W24>", "s3cr3t-" + "passw0rd"),
    (_LITERAL, ".env", "DD_@@=<H32>\n", "API_KEY", "API_KEY_ID"),
    (_LITERAL, ".env", "@@=<W40>\n", "CLOUDFLARE_API_TOKEN", "RECAPTCHA_SITE_KEY"),
    (_LITERAL, ".env", "@@=<H64>\n", "LINODE_TOKEN_PROD", "TOKEN_SHA256"),
    (_LITERAL, "a.json", '{"Db": "Server=db;User Id=sa;Password=@@;"}', "<WEAK>", "{0}"),
    (_LITERAL, "a.cs", 'var db = "Server=db;Uid=sa;Pwd=@@;";', "<WEAK>", '" + secret + "'),
    (_LITERAL, "a.java", '"jdbc:postgresql://db/shop?user=app&password=@@&ssl=true"', "<WEAK>", "%s"),
    (_LITERAL, "a.py", 'connect("host=db user=app password=@@")', "<WEAK>", "{password}"),
    (_LITERAL, "__main__.py", "rds.Instance('db', password=@@)", "'<WEAK>'", "db2_password"),
    (_LITERAL, "a.py", "API_TOKEN: str = @@", "'<H32>'", "os.environ['API_TOKEN_V2']"),
    (_LITERAL, "a.py", "os.getenv('DB_PASSWORD', @@)", "'<W16>'", "'unset'"),
    (_LITERAL, "index.ts", "masterPassword: @@,", 'pulumi.secret("<WEAK>")', 'config.requireSecret("db2Pass")'),
    (_LITERAL, "index.ts", 'const pw = config.get("dbPassword") ?? "@@";', "<WEAK>", "password"),
    (_LITERAL, "index.ts", "const apiKey = `@@`;", "<W32>", "${prefix}<W32>"),
    (_LITERAL, "main.go", "Password: pulumi.String(@@),", '"<WEAK>"', "password"),
    (_LITERAL, "App.java", "builder().clientSecret(@@)", '"<W32>"', '"client-secret-v2"'),
    (_LITERAL, "Pulumi.yaml", "variables:\n  db:\n    fn::secret: @@\n", "<WEAK>", "${db.result}"),
    (_LITERAL, "a.tf", 'variable "db_password" {\n  type = string\n  default = @@\n}', '"<WEAK>"', "null"),
    (_LITERAL, "a.tfvars", 'hcloud_token = "@@"', "<W64>", "x" * 64),
    (_LITERAL, "a.bicep", "param adminPassword string = @@", "'<WEAK>'", "newGuid()"),
    (_LITERAL, "a.yaml", "- name: DB_PASSWORD\n  @@\n", "value: <WEAK>", "valueFrom: {}"),
    (_LITERAL, "a.yaml", "api_key: >-\n  @@\n", "<W40>", "!vault"),
    (_LITERAL, "a.yaml", "@@: <W24>\n", "clientSecret", "existingSecret"),
    (_LITERAL, "a.yaml", "password: @@\n", "<W16>", "$2b$12$<W53>"),
    (_LITERAL, "compose.yaml", "- PASSWORD=${PASSWORD:-@@}\n", "<WEAK>", "postgres"),
    (_LITERAL, "settings.xml", "<password>@@</password>", "<WEAK>", "${env.PASSWORD}"),
    (_LITERAL, "nuget.config", '<add key="ClearTextPassword" value="@@" />', "<W24>", "%PASSWORD%"),
    (_LITERAL, "a.properties", "spring.datasource.password = @@\n", "<WEAK>", "ENC(<B40>)"),
    (_LITERAL, "wg0.conf", "@@ = <B43>=\n", "PrivateKey", "PublicKey"),
    (_LITERAL, "Dockerfile", "ENV DB_PASSWORD @@\n", "<WEAK>", "$DB_PASSWORD"),
    (_LITERAL, ".netrc", "machine a.example.com login ci password @@\n", "<WEAK>", "PASSWORD"),
    (_LITERAL, ".pgpass", "db:5432:shop:app:@@\n", "<WEAK>", "password"),
    (_LITERAL, "a.sql", "CREATE ROLE app WITH PASSWORD '@@';", "<WEAK>", "${password}"),
    (_LITERAL, "a.sh", 'curl -H "Authorization: Bearer @@" $URL', "<W40>", "$TOKEN"),
    (_LITERAL, "a.sh", "az login --password @@", "<WEAK>", "--verbose2"),
    (_LITERAL, "a.sh", "pulumi config set --secret dbPassword @@", "<W20>", "$PASSWORD"),
    (_LITERAL, ".env", "DB_PASSWORD=@@\n", "swordfish", "postgres"),
    (_LITERAL, ".env", "CLUSTER_TOKEN=@@\n", "<WEAK>", "k8s_events"),
    (_LITERAL, "a.py", 'ZONE_PAT = "@@"', "<H40>", "(?:%25|%)[a-f0-9]+"),
    (_LITERAL, "README.md", "pulumi config set dbPassword @@", "<W24>", "<W12>"),
    (_LITERAL, "index.ts", 'const @@ = "<UUID>";', "STORAGE_ACCOUNT_KEY", "STORAGE_ACCOUNT_KEY_OPERATOR"),
    (_LITERAL, "prod.env", "JWT_SECRET=@@\n", "<PHRASE>", "change-me"),
    (_LITERAL, ".env", "@@=<H40>\n", "GITHUB_PAT", "GITHUB_PATH"),
    (_LITERAL, ".env", "@@=<UUID>\n", "VAULT_SECRET_ID", "VAULT_ROLE_ID"),
    (_LITERAL, "index.ts", 'const dbPassword = "@@";', "hunter2", "hidden"),
    (_LITERAL, "index.ts", 'type: "@@",\n  value: "<W24>",', "SecureString", "String"),
    (_LITERAL, "a.py", 'PASSWORD = (\n    "@@"\n)', "<W30>", "{password}"),
    (_LITERAL, "a.toml", 'password = """@@"""', "<W20>", "example"),
    (_LITERAL, "a.yaml", "@@:\n  - <B44>\n", "unseal_keys", "public_keys"),
    (_LITERAL, "a.yaml", 'api_keys: ["@@"]', "<W32>", "billing-reader"),
    (_LITERAL, "consul.hcl", '@@ = "<B43>="', "encrypt", "encrypted"),
    (_LITERAL, "redis.conf", "requirepass @@\n", "<WEAK>", "foobared"),
    (_LITERAL, "db/password.txt", "@@\n", "<W16>", "changeme"),
    (_LITERAL, "config/master.key", "@@\n", "<H32>", "Ask for it."),
    ("private-key", "jwk.json", '{"kty": "RSA", "@@": "<U300>"}', "d", "n"),
    ("url-password", "a.sh", "git clone https://@@@github.com/a/b", "<H40>", "$TOKEN"),
    ("signed-url", "a.sh", "curl https://a.azurewebsites.net/api/b?code=@@", "<U54>==", "$KEY"),
    (_COMMAND, "a.ps1", 'ConvertTo-SecureString "@@" -AsPlainText', "<WEAK>", "$plain"),
    (_COMMAND, "a.sh", 'echo "root:@@" | chpasswd', "<WEAK>", "$PASSWORD"),
    (_COMMAND, "a.sh", "echo @@ | docker login --password-stdin", "<W20>", "$TOKEN"),
    (_COMMAND, "a.sh", "curl -s -u ci:@@ $URL", "<W20>", "$PASSWORD"),
    (_COMMAND, "a.sh", "mysql -u root -p@@ shop", "<WEAK>", "password"),
    (_COMMAND, "a.sh", "docker login -u ci -p @@", "<W20>", "$TOKEN"),
    (_COMMAND, "a.sql", "CREATE USER app IDENTIFIED BY '@@';", "<WEAK>", "secret"),
]
# fmt: on


def cases(seed=0):
    """For each example: its rule, a path, the content that leaks, and the content that passes."""
    for rule, token, near_miss in TOKENS:
        yield (
            rule,
            "notes.txt",
            fill(f"use {token} for now\n", seed),
            fill(f"use {near_miss} for now\n", seed),
        )
    for rule, path, content, *blanks in FILES:
        yield rule, path, *(fill(content.replace("@@", blank, 1), seed) for blank in blanks)
