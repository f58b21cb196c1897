"""Follows docs/tutorial.md in one shell, and compares the output that it shows."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

from tests.support.sandbox import shortcuts
from tests.support.vault import SECRETS_PROVIDER, vault_environment

CHECKOUT = Path(__file__).parents[2]
PAGE = (CHECKOUT / "docs/tutorial.md").read_text()
MARK = "=== next ===\n"
# The page's `pulumi stack init` needs its passphrase, but a key is slow to derive from one.
QUICK_KEYS = f"""
pulumi() {{ printenv PULUMI_CONFIG_PASSPHRASE && command pulumi "$@" --secrets-provider={SECRETS_PROVIDER}; }}
"""


def commands():
    """Each with the output that the page shows for it, or None."""
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```$", PAGE, re.DOTALL | re.MULTILINE):
        if language == "sh":
            yield block, None
        elif language == "python":
            yield f"cat > {block.split()[1]} <<'END'\n{block}END", None
        else:
            yield from (each.split("\n", 1) for each in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:])


def timeless(text):
    """The text without its times, and without the random part of an id."""
    return re.sub(r"\bin (\d+m)?\d+s\b|(?<=-)[0-9a-f]{6}(?=\))", "VARIES", text)


def shows(shown, printed):
    """A line of three dots stands for any lines."""
    parts = re.split(r"^\.\.\.\n", timeless(shown), flags=re.MULTILINE)
    return re.fullmatch(r"(?:.*\n)*?".join(map(re.escape, parts)), timeless(printed))


@pytest.mark.slow
def test_the_commands_print_what_the_page_shows(tmp_path):
    (tmp_path / ".gitconfig").write_text("[user]\nname = Reader\nemail = reader@example.com\n")
    env = {
        "HOME": str(tmp_path),
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
        "PULUMI_HOME": str(tmp_path / ".pulumi"),
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "LANG": os.environ.get("LANG", ""),
        **shortcuts(),
        **vault_environment(),
    }
    steps = list(commands())
    script = QUICK_KEYS + "".join(f"{{ {command}\n}} 2>&1 || exit\necho {MARK}" for command, _ in steps)

    done = subprocess.run(
        ["bash", "-c", script], cwd=tmp_path, env=env, input="", capture_output=True, text=True, timeout=900
    )

    print(done.stdout)
    assert done.returncode == 0, done.stderr
    for (command, shown), printed in zip(steps, done.stdout.split(MARK)[:-1], strict=True):
        assert shown is None or shows(shown, printed), f"$ {command}\n{printed}"
    subnet, database = (next(tmp_path.glob(f"*/cloud/dev-{name}-*")) for name in ("network", "database"))
    assert len(list(subnet.parent.iterdir())) == 2
    assert '"west"' in subnet.read_text()
    assert subnet.stem in database.read_text() and "10.0.0.0/20" in database.read_text()
