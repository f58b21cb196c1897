"""The tokens that their issuers mark with a prefix."""

from typing import NamedTuple


class Token(NamedTuple):
    rule: str
    summary: str
    prefixes: str  # literals, split by spaces
    body: str  # an expression for the rest


_WORD, _HEX, _URL64, _BASE64 = "[A-Za-z0-9]", "[0-9a-f]", r"[\w-]", "[A-Za-z0-9+/=]"
_UUID = f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}"

# fmt: off
TOKENS = (
    # Clouds and hosting
    Token("aws-bedrock-key", "an Amazon Bedrock key", "ABSK bedrock-api-key-", _BASE64 + "{100,2000}"),
    Token("gcp-api-key", "a Google API key", "AIza", _URL64 + "{35}"),
    Token("gcp-oauth-secret", "a Google OAuth client secret", "GOCSPX-", _URL64 + "{28}"),
    Token("gcp-oauth-token", "a Google OAuth token", "ya29. 1//0", r"[\w.-]{40,2000}"),
    Token("alibaba-access-key", "an Alibaba Cloud access key id", "LTAI", _WORD + "{16,20}"),
    Token("tencent-secret-id", "a Tencent Cloud secret id", "AKID", _WORD + "{32}"),
    Token("yandex-key", "a Yandex Cloud API key", "AQVN", _URL64 + "{35,38}"),
    Token("digitalocean-token", "a DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", _HEX + "{64}"),
    Token("cloudflare-token", "a Cloudflare token", "cfut_ cfat_ cfk_", _WORD + "{40,48}"),
    Token("cloudflare-origin-key", "a Cloudflare Origin CA key", "v1.0-", f"{_HEX}{{24}}-{_HEX}{{146}}"),
    Token("akamai-token", "an Akamai token", "akab-", "[a-z0-9]{16}-[a-z0-9]{16}(?!\\.luna)"),
    Token("heroku-token", "a Heroku token", "HRKU-", _URL64 + "{36,80}"),
    Token("fly-token", "a Fly.io token", "fo1_ fm1a_ fm1r_ fm2_", r"[\w+/=-]{43,2000}"),
    Token("vercel-token", "a Vercel token", "vcp_ vci_ vca_ vcr_ vck_", _WORD + "{24,80}"),
    Token("netlify-token", "a Netlify token", "nfp_ nfc_ nfo_ nfu_ nfb_", _WORD + "{36}"),
    Token("render-key", "a Render API key", "rnd_", _WORD + "{28,32}"),
    Token("scalingo-token", "a Scalingo token", "tk-us-", _URL64 + "{48}"),
    Token("tailscale-key", "a Tailscale key", "tskey-", f"[a-z]{{3,8}}-{_WORD}{{8,24}}-{_WORD}{{20,64}}"),
    Token("openshift-token", "an OpenShift token", "sha256~", _URL64 + "{43}"),
    Token("rancher-token", "a Rancher token", "token-", "[a-z0-9]{5}:[a-z0-9]{54}"),
    # Data
    Token("aiven-password", "an Aiven password", "AVNS_", _URL64 + "{19}"),
    Token("clickhouse-secret", "a ClickHouse Cloud secret", "4b1d", f"(?!{_HEX}{{38}}){_WORD}{{38}}"),
    Token("cockroach-key", "a CockroachDB Cloud key", "CCDB1_", f"{_WORD}{{22}}_{_WORD}{{40}}"),
    Token("confluent-secret", "a Confluent API secret", "cflt", _BASE64 + "{60}"),
    Token("databricks-token", "a Databricks token", "dapi dose", _HEX + "{32}"),
    Token("mongodb-atlas-secret", "a MongoDB Atlas secret", "mdb_sa_sk_", _URL64 + "{32,64}"),
    Token("neon-key", "a Neon API key", "napi_", "[a-z0-9]{64}"),
    Token("pinecone-key", "a Pinecone API key", "pcsk_", r"\w{60,80}"),
    Token("planetscale-token", "a PlanetScale token", "pscale_", r"(?:tkn|pw|oauth)_[\w.-]{32,64}"),
    Token("supabase-token", "a Supabase token", "sbp_ sb_secret_", _URL64 + "{31,48}"),
    # Secret stores
    Token("vault-token", "a Vault token", "hvs. hvb. hvr.", _URL64 + "{24,2000}"),
    Token("doppler-token", "a Doppler token", "dp.pt. dp.st. dp.sa. dp.ct.", r"[\w.-]{40,80}"),
    Token("1password-token", "a 1Password service account token", "ops_", "eyJ" + _BASE64 + "{100,2000}"),
    Token("1password-token", "a 1Password Secret Key", "A3-", "[A-Z0-9]{6}-[A-Z0-9-]{29,30}"),
    Token("age-key", "an age private key", "AGE-SECRET-KEY-", "1[A-Z0-9]{58}"),
    # Code, builds and packages
    Token("artifactory-token", "an Artifactory token", "AKCp cmVmdGtu", _WORD + "{56,70}"),
    Token("atlassian-token", "an Atlassian token", "ATATT ATCTT ATBB", r"[\w=-]{32,400}"),
    Token("buildkite-token", "a Buildkite token", "bkua_ bkct_ bkar_", r"[\w.-]{40,120}"),
    Token("circleci-token", "a CircleCI token", "CCIPAT_ CCIPRJ_", f"{_WORD}{{20,24}}_{_HEX}{{40}}"),
    Token("docker-token", "a Docker Hub token", "dckr_pat_ dckr_oat_", _URL64 + "{27,32}"),
    Token("gitlab-token", "a GitLab runner's registration token", "GR1348941", _URL64 + "{20}"),
    Token("harness-token", "a Harness token", "pat. sat.", rf"{_URL64}{{22}}\.{_HEX}{{24}}\.{_WORD}{{20}}"),
    Token("infracost-key", "an Infracost API key", "ico-", _WORD + "{32}"),
    Token("npm-token", "an npm token", "npm_", _WORD + "{36}"),
    Token("nuget-key", "a NuGet API key", "oy2", "[a-z0-9]{43}"),
    Token("octopus-key", "an Octopus Deploy API key", "API-", "[A-Z0-9]{26,32}"),
    Token("postman-key", "a Postman API key", "PMAK-", f"{_HEX}{{24}}-{_HEX}{{34}}"),
    Token("prefect-key", "a Prefect API key", "pnu_ pnb_", _WORD + "{36}"),
    Token("pypi-token", "a PyPI token", "pypi-", "AgE" + _URL64 + "{50,1000}"),
    Token("rubygems-key", "a RubyGems API key", "rubygems_", _HEX + "{48}"),
    Token("sonar-token", "a SonarQube token", "squ_ sqp_ sqa_", _HEX + "{40}"),
    Token("sourcegraph-token", "a Sourcegraph token", "sgp_", r"\w{40,57}"),
    # Monitoring
    Token("dynatrace-token", "a Dynatrace token", "dt0c dt0s", rf"\d\d\.{_WORD}{{8,24}}\.{_WORD}{{64}}"),
    Token("grafana-token", "a Grafana token", "glsa_ glc_ eyJrIjoi", r"[\w+/=]{32,400}"),
    Token("honeycomb-key", "a Honeycomb key", "hcaik_ hcxik_", "[a-z0-9]{58}"),
    Token("new-relic-key", "a New Relic key", "NRAK- NRAA- NRII- NRIQ-", _URL64 + "{27,32}"),
    Token("sentry-token", "a Sentry token", "sntrys_ sntryu_", r"[\w+/=]{64,400}"),
    # Mail, payments and other services
    Token("adobe-secret", "an Adobe client secret", "p8e-", _URL64 + "{32}"),
    Token("brevo-key", "a Brevo key", "xkeysib- xsmtpsib-", f"{_HEX}{{64}}-{_WORD}{{16}}"),
    Token("launchdarkly-key", "a LaunchDarkly SDK key", "sdk-", _UUID),
    Token("linear-key", "a Linear API key", "lin_api_", _WORD + "{40}"),
    Token("mailgun-key", "a Mailgun API key", "key-", _HEX + "{32}"),
    Token("mapbox-token", "a secret Mapbox token", "sk.", rf"eyJ{_URL64}{{40,400}}\.{_URL64}{{22}}"),
    Token("meta-token", "a Meta access token", "EAAC EAAM EAAG", _WORD + "{100,400}(?![+/=])"),
    Token("notion-token", "a Notion token", "ntn_", _WORD + "{46}"),
    Token("sendgrid-key", "a SendGrid API key", "SG.", rf"{_URL64}{{22}}\.{_URL64}{{43}}"),
    Token("shopify-token", "a Shopify token", "shpat_ shpca_ shppa_ shpss_", "[0-9a-fA-F]{32}"),
    Token("square-token", "a Square token", "sq0atp- sq0csp-", _URL64 + "{22,43}"),
    Token("stripe-key", "a secret Stripe key", "sk_live_ rk_live_ sk_test_ rk_test_", _WORD + "{24,247}"),
    Token("twilio-key", "a Twilio API key", "SK", _HEX + "{32}"),
    Token("webhook-secret", "a webhook's signing secret", "whsec_", _BASE64 + "{32,88}"),
    # Models
    Token("anthropic-key", "an Anthropic API key", "sk-ant-", _URL64 + "{80,200}"),
    Token("openai-key", "an OpenAI API key", "sk-proj- sk-svcacct- sk-admin-", _URL64 + "{40,250}"),
    Token("openai-key", "an OpenAI API key", "sk-", f"{_WORD}{{20}}T3BlbkFJ{_WORD}{{20}}"),
    Token("groq-key", "a Groq API key", "gsk_", _WORD + "{52}"),
    Token("huggingface-token", "a Hugging Face token", "hf_ api_org_", _WORD + "{34,40}"),
    Token("perplexity-key", "a Perplexity API key", "pplx-", _WORD + "{48}"),
    Token("replicate-token", "a Replicate token", "r8_", _WORD + "{37}"),
)
# fmt: on
