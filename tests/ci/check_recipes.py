"""Lints the documented GitHub workflows, and deploys the demo estate with the documented GitLab pipeline.

Run it with `inv check-recipes`, which fetches the tools.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import yaml

from pulumi_pipeline.demo.estate import create

RECIPES = Path(__file__).parents[2] / "docs/recipes"
STACKS = ("dev", "prod")
# The demo declares none of these, and has no state to show them.
PRODUCERS = {"network": [], "database": ["network"], "cluster": ["network"], "app": ["database", "cluster"]}
# A deploy's exit code, the gates that refused it, and whether its job should go on.
ENDINGS = [
    (0, [], True),
    (1, [], False),
    (2, [], True),
    (3, ["approved", "destructive"], True),
    (3, ["settled"], False),
    (3, ["approved", "rollback"], False),
]
STEPS = {f"{scope}/{stack}" for scope in (*PRODUCERS, "smoke") for stack in STACKS}


def check(holds, problem):
    if not holds:
        sys.exit(f"check-recipes: {problem}")


def run(*command, **options):
    print("$", *command, flush=True)
    done = subprocess.run(command, stdin=subprocess.DEVNULL, text=True, timeout=1800, **options)
    check(done.returncode == 0, f"{command[0]} exited with {done.returncode}\n{done.stdout or ''}")
    return done.stdout


def lint_github(folder):
    shutil.copytree(RECIPES / "github", folder / ".github")
    (folder / ".git").mkdir()
    workflows = sorted(str(file.relative_to(folder)) for file in folder.glob(".github/workflows/*.yml"))
    check(workflows, "there are no GitHub workflows")
    # GitHub has had `queue` since May 2026, which is after this release of actionlint.
    run("actionlint", "-ignore", 'unexpected key "queue" for "concurrency"', *workflows, cwd=folder)
    for name in workflows:
        workflow = yaml.safe_load((folder / name).read_text())
        for holder in (workflow, *workflow["jobs"].values()):
            if "apply" in name and "concurrency" in holder:
                check(holder["concurrency"] == {"group": "apply", "queue": "max"}, f"{name} may drop a merge")


def stop_without_an_approval():
    jobs = yaml.safe_load((RECIPES / "github/workflows/apply-approved.yml").read_text())["jobs"]
    check(jobs["apply-after-review"]["needs"] == "review", "the second apply doesn't wait for its review")
    environment = jobs["review"]["environment"]
    answers = [
        ([{"state": state, "environments": [{"name": name}]}], (state, name) == ("approved", environment))
        for state, name in product(("approved", "rejected"), (environment, "another"))
    ]
    cases = [(f"echo '{json.dumps(answer)}'", goes_on) for answer, goes_on in (*answers, ([], False))]
    for gh, goes_on in (*cases, ("return 1", False)):
        script = f"gh() {{ {gh}; }}\n{jobs['review']['steps'][0]['run']}"
        done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], capture_output=True)
        check((done.returncode == 0) == goes_on, f"the review job mistakes this answer: {gh}")


def tell_a_stale_plan_from_other_refusals(folder):
    """A `settled` refusal leaves nothing pending, so a job that went on would end green."""
    github, gitlab = (
        yaml.safe_load((RECIPES / system / "apply-approved.yml").read_text())
        for system in ("github/workflows", "gitlab")
    )
    lines = [*(step.get("run", "") for step in github["jobs"]["apply"]["steps"]), *gitlab["apply"]["script"]]
    scripts = [line for line in lines if "--approved plan.json" in line]
    check(len(scripts) == 2, "each apply-approved recipe must apply the plan once")
    for script, (code, refusing, goes_on) in product(scripts, ENDINGS):
        gates = [{"name": name, "verdict": "refused"} for name in refusing]
        report = {"gates": [{"name": "checkout", "verdict": "warned"}], "steps": [{"gates": gates}]}
        (folder / "report.json").write_text(json.dumps(report))
        stand_ins = f"fetch_plan() {{ :; }}; inv() {{ return {code}; }}\n"
        done = subprocess.run(["bash", "-ec", stand_ins + script], cwd=folder, capture_output=True)
        check((done.returncode == 0) == goes_on, f"exit {code} with {refusing} is mistaken by:\n{script}")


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

    def use(self, apply):
        files = [f"ci/{name}.yml" for name in ("setup", "preview", apply, "drift", "sandbox")]
        (self.root / ".gitlab-ci.yml").write_text(yaml.safe_dump({"include": files}))
        self.estate.git("add", "--all")
        self.estate.git("commit", "--quiet", f"--message=Use {apply}")
        self.estate.git("push", "--quiet")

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


def main():
    for tool in ("actionlint", "gitlab-ci-local", "jq", "pulumi", "rsync"):
        check(shutil.which(tool), f"{tool} is not on PATH. Run: inv check-recipes")
    with tempfile.TemporaryDirectory(prefix="recipes-") as scratch:
        lint_github(Path(scratch, "github"))
        tell_a_stale_plan_from_other_refusals(Path(scratch))
        stop_without_an_approval()
        keep_logs_only_of_a_failure(Path(scratch))
        gitlab = GitLab(Path(scratch, "gitlab"))
        # Listing a pipeline checks it against GitLab's schema.
        for apply in ("apply-pending", "apply-approved", "apply-many"):
            gitlab.use(apply)
            gitlab.run("--list-all")
        deploy_from_nothing(gitlab)
        find_nothing_pending(gitlab)
    print(f"The workflows pass actionlint, and the GitLab pipeline deployed {len(STEPS)} steps in order.")


if __name__ == "__main__":
    main()
