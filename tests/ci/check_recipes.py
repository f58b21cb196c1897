"""Lints the GitHub workflows, and deploys the demo estate with the GitLab pipelines.

It takes both the recipes for many runners and the files that `init --ci` writes.

Run it with `inv check-recipes`, which fetches the tools.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from pulumi_pipeline.demo.estate import create
from tests.ci.hosts import gitlab as stand_in
from tests.ci.hosts.forge import TOKEN

RECIPES = Path(__file__).parents[2] / "docs/recipes"
STACKS = ("dev", "prod")
# The demo declares none of these, and has no state to show them.
PRODUCERS = {"network": [], "database": ["network"], "cluster": ["network"], "app": ["database", "cluster"]}
STEPS = {f"{scope}/{stack}" for scope in (*PRODUCERS, "announce") for stack in STACKS}


def check(holds, problem):
    if not holds:
        sys.exit(f"check-recipes: {problem}")


def run(*command, **options):
    print("$", *command, flush=True)
    done = subprocess.run(command, stdin=subprocess.DEVNULL, text=True, timeout=1800, **options)
    check(done.returncode == 0, f"{command[0]} exited with {done.returncode}\n{done.stdout or ''}")
    return done.stdout


def lint_github(estate):
    folder = estate.root
    shutil.copytree(RECIPES / "github", folder / ".github")
    for runtime in ("nodejs", "go", "dotnet", "java"):
        (folder / "deploy" / runtime).mkdir()
        (folder / "deploy" / runtime / "Pulumi.yaml").write_text(f"name: {runtime}\nruntime: {runtime}\n")
        (folder / "deploy" / runtime / "Pulumi.dev.yaml").touch()
    run(
        "pulumi-pipeline", "init", "--ci=github", cwd=folder, env=estate.environment(), stdout=subprocess.PIPE
    )
    # Once more as it is when the example of two accounts is put to use.
    written = (folder / ".github/workflows/pulumi-pipeline.yml").read_text()
    (folder / ".github/workflows/with-accounts.yml").write_text(written.replace("# - ", "- "))
    workflows = sorted(str(file.relative_to(folder)) for file in folder.glob(".github/workflows/*.yml"))
    check(workflows, "there are no GitHub workflows")
    # GitHub has had `queue` since May 2026, which is after this release of actionlint.
    run("actionlint", "-ignore", 'unexpected key "queue" for "concurrency"', *workflows, cwd=folder)
    for name in workflows:
        workflow = yaml.safe_load((folder / name).read_text())
        holder = workflow["jobs"].get("apply", workflow)
        if not name.endswith("wave.yml"):
            check(holder["concurrency"]["queue"] == "max", f"{name} may drop a merge")


def keep_logs_only_of_a_failure(folder):
    setup = yaml.safe_load((RECIPES / "gitlab/setup.yml").read_text())["default"]["before_script"][0]
    log = folder / "pulumi-pipeline/runs/one/1-network-dev.log"
    log.parent.mkdir(parents=True)
    log.touch()
    for code in (0, 75):
        script = f"XDG_CACHE_HOME={folder}\n{setup}\nexit {code}"
        done = subprocess.run(["bash", "-ec", script], cwd=folder)
        is_kept = (folder / "pipeline-reports" / log.name).exists()
        check((done.returncode, is_kept) == (code, bool(code)), f"exit {code} is changed, or keeps no log")


class GitLab:
    """The demo estate, with the recipes where the docs say to put them."""

    def __init__(self, folder):
        self.estate = create(folder)
        self.root = self.estate.root
        self.state = self.root / ".gitlab-ci-local"
        self.home = folder / "home"
        self.home.mkdir()
        shutil.copytree(RECIPES / "gitlab", self.root / "ci")
        # The package under test is already installed.
        (self.root / "requirements.txt").write_text("pulumi-pipeline\n")
        with (self.root / ".gitignore").open("a") as ignored:
            ignored.write("/.gitlab-ci-local/\n")
        self.write(".gitlab-ci.yml", "include: [ci/setup.yml, ci/apply-many.yml]\n")
        self.push()

    def git(self, *arguments):
        environment = self.estate.environment()
        return run("git", *arguments, cwd=self.root, env=environment, stdout=subprocess.PIPE).strip()

    def write(self, path, text):
        (self.root / path).write_text(text)

    def push(self):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message=A change")
        self.git("push", "--quiet", "--set-upstream", "origin", "HEAD")
        return self.git("rev-parse", "HEAD")

    def run(self, *flags, **options):
        command = ("gitlab-ci-local", f"--home={self.home}", "--force-shell-executor", "--shell-isolation")
        environment = self.estate.environment() | {"PIP_NO_INDEX": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        return run(*command, "--no-artifacts-to-source", *flags, cwd=self.root, env=environment, **options)

    def artifact(self, job, name):
        file = self.state / "artifacts" / job / name
        check(file.exists(), f"the job {job} left no {name}")
        return file.read_text()


def deploy_from_nothing(gitlab):
    check(not any(gitlab.estate.cloud.iterdir()), "the demo's cloud isn't empty")
    gitlab.run("--concurrency=2", "--variable=DEPLOY_FLAGS=--allow new-stack")
    # gitlab-ci-local doesn't pass on the status of a child pipeline, so the merged report is the proof.
    report = json.loads(gitlab.artifact("report", "pipeline-report.json"))
    applied = {step["id"] for step in report["steps"] if step["status"] == "ok" and step["applied"]}
    check(report["ok"] and applied == STEPS, f"these weren't applied: {sorted(STEPS - applied)}")

    def made(scope, stack):
        times = [file.stat().st_mtime_ns for file in gitlab.estate.cloud.glob(f"{stack}-{scope}-*.json")]
        check(times, f"the cloud has nothing of {scope}/{stack}")
        return times

    pairs = [
        ((first, stack), (then, stack)) for then in PRODUCERS for first in PRODUCERS[then] for stack in STACKS
    ]
    pairs += [((scope, "dev"), (scope, "prod")) for scope in PRODUCERS]
    for first, then in pairs:
        check(max(made(*first)) < min(made(*then)), f"{'/'.join(then)} began before {'/'.join(first)} ended")


def find_nothing_pending(gitlab):
    shutil.rmtree(gitlab.state)
    said = gitlab.run(stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    check("0 steps in 0 jobs" in said, f"steps are still pending:\n{said}")
    check("> No step is selected." in said, f"the empty pipeline didn't run:\n{said}")


def review_and_merge(gitlab):
    """Take a merge request through the file that `init` writes, against the stand-in for GitLab's API."""
    file = gitlab.root / ".gitlab-ci.yml"
    file.unlink()
    environment = gitlab.estate.environment()
    run("pulumi-pipeline", "init", "--ci=gitlab", cwd=gitlab.root, env=environment, stdout=subprocess.PIPE)
    # The package under test is already installed.
    written = re.sub(r'(?<=\[gitlab\])[^"]+', "", file.read_text())
    # Listing a pipeline checks it against GitLab's schema. First with the example of two accounts in use.
    for text in (re.sub(r"(?m)^  # (?=id_|before_|  - )", "  ", written), written):
        file.write_text(text)
        gitlab.run("--list-all", stdout=subprocess.PIPE)
    gitlab.push()
    host, config = stand_in.GitLab(gitlab), "deploy/app/Pulumi.dev.yaml"
    pull = host.open(
        {config: (gitlab.root / config).read_text().replace("shop:1.4", "shop:1.5")}, labels=["other"]
    )

    def job(name, event, commit, pull=None, before=""):
        shutil.rmtree(gitlab.state, ignore_errors=True)
        started = host.start(event, commit, pull)
        given = host.variables(started, before, "") | {"PULUMI_PIPELINE_TOKEN": TOKEN}
        flags = [f"--variable={variable}={value}" for variable, value in given.items()]
        gitlab.git("switch", "--quiet", "--detach", commit)
        gitlab.run(*flags)
        gitlab.git("switch", "--quiet", "main")
        ran = {log.stem for log in gitlab.state.glob("output/*.log")}
        check(ran == {name}, f"the event {event} ran {sorted(ran)}")
        host.end(started, gitlab.state / "artifacts" / name / "pipeline-reports")

    job("preview", "pull_request", pull.head, pull)
    host.approve(pull)
    host.merge(pull)
    job("apply", "push", pull.commits[0], before=pull.before)
    comments = host.ours(pull)
    check(len(comments) == 2 and "Deploy done" in comments[1], f"the merge wasn't applied: {comments}")
    check("1 update" in comments[1], f"the merge changed nothing: {comments[1]}")
    host.stop()


def main():
    for tool in ("actionlint", "gitlab-ci-local", "pulumi", "rsync"):
        check(shutil.which(tool), f"{tool} is not on PATH. Run: inv check-recipes")
    with tempfile.TemporaryDirectory(prefix="recipes-") as scratch:
        lint_github(create(Path(scratch, "github")))
        keep_logs_only_of_a_failure(Path(scratch))
        gitlab = GitLab(Path(scratch, "gitlab"))
        deploy_from_nothing(gitlab)
        find_nothing_pending(gitlab)
        review_and_merge(gitlab)
    print(f"The workflows pass actionlint. On GitLab, {len(STEPS)} steps and a merge were deployed.")


if __name__ == "__main__":
    main()
