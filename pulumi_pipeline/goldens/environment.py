"""The environment of a program under test: the test's own, with no way to a backend or to AWS."""

import os
from collections.abc import Mapping

# PULUMI_CONFIG* would leak config into the program, and the others hold logins.
_WITHHELD = ("PULUMI_", "AWS_", "BOTO_")
# moto accepts any key.
ANY_KEY = "testing"


def program_environment(
    settings: Mapping[str, str], supplied: Mapping[str, str], region: str, aws_endpoint: str | None
) -> dict[str, str]:
    env = {
        name: value for name, value in {**os.environ, **settings}.items() if not name.startswith(_WITHHELD)
    }
    env |= {"AWS_REGION": region, "AWS_DEFAULT_REGION": region, "PYTHONHASHSEED": "0", **supplied}
    direct = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1"]))
    env |= {
        "no_proxy": direct,
        "NO_PROXY": direct,
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONIOENCODING": "utf-8",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "BOTO_CONFIG": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_MAX_ATTEMPTS": "1",
    }
    if aws_endpoint:
        env |= {
            "AWS_ENDPOINT_URL": aws_endpoint,
            "AWS_ACCESS_KEY_ID": ANY_KEY,
            "AWS_SECRET_ACCESS_KEY": ANY_KEY,
            "AWS_DISABLE_HOST_PREFIX_INJECTION": "true",
        }
    return env
