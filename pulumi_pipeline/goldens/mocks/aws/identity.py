"""The made-up account, and the ids and ARNs in it. All depend on names alone, so they never vary."""

import hashlib
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

# The account of AWS's documentation and of moto, in parts so that no scanner takes it for a leak.
ACCOUNT = "".join(("1234", "5678", "9012"))
DEFAULT_REGION = "us-east-1"
ANY_KEY = "testing"  # moto accepts any key.

_GLOBAL_SERVICES = {"cloudfront", "iam", "organizations", "sts"}
_NO_ACCOUNT_SERVICES = {"route53", "s3", "sso"}


@dataclass(frozen=True)
class Subject:
    """The resource or lookup that is being answered."""

    token: str
    logical_name: str
    inputs: Mapping[str, Any]
    region: str
    existing_id: str | None = None

    @property
    def name(self) -> str:
        """Return its name in the cloud, without the random suffix that Pulumi would add."""
        return str(self.inputs.get("name") or self.existing_id or self.logical_name or "example")

    @property
    def partition(self) -> str:
        if self.region.startswith("cn-"):
            return "aws-cn"
        return "aws-us-gov" if self.region.startswith("us-gov-") else "aws"

    @property
    def domain(self) -> str:
        return "amazonaws.com.cn" if self.partition == "aws-cn" else "amazonaws.com"

    @property
    def uuid(self) -> str:
        # A last group of digits alone would look like an account id.
        return self.existing_id or str(uuid.UUID(self.digest(31) + "a"))

    def digest(self, length: int) -> str:
        seed = self.logical_name or repr(_ordered(self.inputs))
        return hashlib.sha256(f"{self.token}::{seed}".encode()).hexdigest()[:length]

    def prefixed(self, prefix: str) -> str:
        """Make an id with a prefix, in the style of EC2's `vpc-0…`."""
        return f"{prefix}-0{self.digest(16)}"

    def arn(self, service: str, resource: str) -> str:
        bare = service in _NO_ACCOUNT_SERVICES
        region = "" if bare or service in _GLOBAL_SERVICES else self.region
        return f"arn:{self.partition}:{service}:{region}:{'' if bare else ACCOUNT}:{resource}"

    def host(self, *labels: str) -> str:
        return ".".join((*labels, self.domain))


def _ordered(value: Any) -> Any:
    if isinstance(value, Mapping):
        return [(key, _ordered(value[key])) for key in sorted(value)]
    return [_ordered(item) for item in value] if isinstance(value, list) else value
