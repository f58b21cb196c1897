"""The CI file that `init --ci` writes. It sets up tools and credentials, and leaves all else to `ci-run`."""

import re
from collections.abc import Iterator
from pathlib import Path
from string import Template

from pulumi_pipeline.ci.hosts.host import ARTIFACT_NAME, ARTIFACTS_FOLDER
from pulumi_pipeline.ci.toolchain import Toolchain
from pulumi_pipeline.model.wording import natural, quoted


class _Template(Template):
    delimiter = "%"


_GITHUB_ACCOUNT = _Template(
    "      # - {if: github.secret_source == 'Actions', uses: aws-actions/configure-aws-credentials@v6.2.3, "
    'with: {aws-profile: %profile, role-to-assume: "${{ vars.%role }}", '
    'aws-region: "${{ vars.AWS_REGION }}"}}'
)
_GITHUB_RUNTIMES = {
    "nodejs": "actions/setup-node@v4, with: {node-version: %s}",
    "go": "actions/setup-go@v5, with: {go-version: %s, cache: false}",
    "dotnet": "actions/setup-dotnet@v4, with: {dotnet-version: %s}",
    "java": "actions/setup-java@v4, with: {java-version: %s, distribution: temurin}",
}
_COREPACK = "npm install --global --force corepack && corepack enable"
# GitLab's image has all of these.
_PACKAGE_MANAGERS = {
    "pnpm": _COREPACK,
    "yarn": _COREPACK,
    "bun": "npm install --global bun",
    "uv": "pipx install uv",
    "poetry": "pipx install poetry",
}

# The first image that has pyenv and fnm.
_OLDEST_IMAGE = "3.132.0"


def _template(system: str) -> Template:
    return _Template(Path(__file__).with_name(f"{system}.yml.in").read_text(encoding="utf-8"))


def github_file(tools: Toolchain, branch: str, command: str) -> str:
    """`command` is `inv` or `pulumi-pipeline`."""
    actions = [
        f"actions/setup-python@v5, with: {{python-version: {quoted(tools.python)}}}",
        *(_GITHUB_RUNTIMES[name] % quoted(version) for name, version in tools.runtimes.items()),
        f"pulumi/actions@v6, with: {{pulumi-version: {quoted(tools.pulumi)}}}",
    ]
    managers = dict.fromkeys(
        line for name, line in _PACKAGE_MANAGERS.items() if name in tools.package_managers
    )
    # An empty passphrase is a passphrase too, so the variable is set only where one is in use.
    secrets = ["PULUMI_ACCESS_TOKEN", *["PULUMI_CONFIG_PASSPHRASE"] * tools.has_passphrase]
    return _template("github").substitute(
        branch=quoted(re.sub(r"[!+]", r"\\\g<0>", branch)),
        setup="\n".join(f"      - {{uses: {action}}}" for action in actions),
        install=" && ".join([*managers, *_installing(tools, "github", command)]),
        accounts="\n".join(
            _GITHUB_ACCOUNT.substitute(profile=name, role=f"{name.upper()}_ROLE") for name in ("dev", "prod")
        ),
        secrets="\n".join(f"          {name}: ${{{{ secrets.{name} }}}}" for name in secrets),
        command=command,
        artifact=ARTIFACT_NAME,
        folder=ARTIFACTS_FOLDER,
    )


def gitlab_file(tools: Toolchain, command: str) -> str:
    """The image's tag pins Pulumi, .NET and Java. Go fetches the toolchain that a `go.mod` asks for."""
    node = tools.runtimes.get("nodejs")
    setup = [f"fnm install {node} && fnm alias {node} default", _COREPACK] if node else []
    # Installing runs the packages' own scripts, which must not see the token.
    install = " && ".join([*setup, *_installing(tools, "gitlab", command)])
    return _template("gitlab").substitute(
        pulumi=max(tools.pulumi, _OLDEST_IMAGE, key=natural),
        python=tools.python,
        install=f"(unset PULUMI_PIPELINE_TOKEN && {install})",
        command=command,
        folder=ARTIFACTS_FOLDER,
    )


def _installing(tools: Toolchain, extra: str, command: str) -> Iterator[str]:
    if tools.has_requirements:
        yield "python3 -m pip install --quiet --requirement requirements.txt"
    yield f'python3 -m pip install --quiet "pulumi-pipeline[{extra}]{tools.source}"'
    yield f"{command} install"
