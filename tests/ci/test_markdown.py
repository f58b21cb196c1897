from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from pulumi_pipeline.model.report import Cause, Drift, GateResult, OutputChanges
from pulumi_pipeline.render.markdown.comment import markdown
from tests.ci.support import change, report, step

GITHUB_LIMIT = 65_536
AWKWARD = [
    "a|b",
    "a\\|b",
    "ends\\",
    "`one` and ```three```",
    "</details><img src=x>",
    "<!-- open",
    "[link](https://example.com)",
    "**bold** _it_ ~~gone~~",
    "@someone #12 :tada: $x$",
    "www.example.com &amp;",
    " padded ",
    "名前",
]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.code, self.outside_code, self._inside = [], [], "", False
        self.feed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        if tag == "code":
            self._inside = True
            self.code.append("")

    def handle_endtag(self, tag):
        self._inside &= tag != "code"

    def handle_data(self, data):
        if self._inside:
            self.code[-1] += data
        else:
            self.outside_code += data


def everywhere(name):
    gate = GateResult("destructive", "waived", (f"{name} would be deleted.",))
    resources = change("delete", name, name), change("update", name, values={name: name})
    return report(
        step(f"{name}/dev", *resources, gates=(gate,), outputs=OutputChanges(added=(name,))),
        step("app/dev", status="failed", error=f"{name}\n{name}", needs=(f"{name}/dev",)),
        step("web/dev", status="deferred", reason=name),
        notes=(name,),
    )


@pytest.mark.parametrize("name", AWKWARD)
def test_a_name_stays_text(name):
    page, plain = Page(markdown(everywhere(name))), Page(markdown(everywhere("plain")))

    assert [tag for tag in page.tags if tag != "code"] == [tag for tag in plain.tags if tag != "code"]
    assert name in page.code
    assert not any(sign in page.outside_code for sign in ("@", "#", ":tada:", "$", "www.", "https"))


def test_a_line_break_in_a_name_starts_no_line():
    text = markdown(everywhere("one\n/merge\r# two"))

    assert not [line for line in text.splitlines() if line.startswith(("/merge", "# two"))]


def test_the_gravest_comes_first_and_the_graph_is_folded():
    waiver = GateResult("hold", "waived", ("It is held.",))
    text = markdown(
        report(
            step("a/dev", change("create", "bucket", values={"size": 3}), gates=(waiver,)),
            step("quiet/dev"),
            step("z/dev", change("replace", "db"), needs=("a/dev",), because=(Cause("a/dev", ("vpc_id",)),)),
        )
    )
    unfolded = text.partition("<details>")[0]

    assert text.startswith("<!-- pulumi-pipeline report -->\n")
    assert "**1 replace**, 1 create in 2 of 3 steps. **Waived:** `hold`." in unfolded
    assert unfolded.index("`db`") < unfolded.index("| `z/dev` | ok") < unfolded.index("| `a/dev` | ok")
    assert "because a/dev changes `vpc_id`" in unfolded
    assert unfolded.index("REPLACE db") < unfolded.index("create  bucket") < unfolded.index("size: 3")
    assert "mermaid" not in unfolded
    assert "```mermaid" in text and "n0 --> n1" in text and "quiet/dev (" not in text
    assert "left out" not in text


def test_only_a_whole_plan_says_no_changes():
    assert "No changes." in markdown(report(step()))
    assert "No changes." not in markdown(report(step(), step("b/dev", status="deferred", previewed=False)))


def test_drift_names_its_resources():
    drift = Drift((change("update", "edited", properties=("size",)),), (change("delete", "gone"),))
    text = markdown(report(step(drift=drift), action="drift", ok=False))

    assert "deleted outside Pulumi  gone" in text and "changed outside Pulumi  edited" in text


def large(steps, deletes):
    def creates(at):
        return (change("create", f"new-{n}", values={"policy": f"{at}-{n}" * 60}) for n in range(10))

    gates = (GateResult("destructive", "warned", ("A reason that is long. " * 20,)),)
    return report(
        *(
            step(
                f"s{at}/dev",
                *creates(at),
                *(change("delete", f"old-{at}-{n}.") for n in range(deletes)),
                gates=gates,
            )
            for at in range(steps)
        )
    )


@pytest.mark.parametrize(("steps", "deletes"), [(30, 1), (1000, 1), (10, 450)])
def test_detail_is_dropped_to_fit_and_no_delete_is(steps, deletes):
    text = markdown(large(steps, deletes))

    assert len(text) <= GITHUB_LIMIT
    assert all(f"old-{at}-{number}." in text for at in range(steps) for number in range(deletes))
    assert "Detail was left out" in text and "CAUTION" not in text


def test_deletes_that_alone_pass_the_limit_are_counted_at_the_top():
    text = markdown(large(200, 50))

    assert len(text) <= GITHUB_LIMIT
    assert (
        f"**{10_000 - text.count(' old-'):,} of the 10,000 deletes and replaces are not named" in text[:300]
    )
    assert text.count(" old-") > 4000


def test_one_huge_text_of_each_kind_still_fits():
    huge = "word " * 100_000
    refusal = GateResult("hold", "refused", (huge,))
    broken = step("a/dev", change("update", huge), change("delete", "db"), error=huge, gates=(refusal,))
    text = markdown(report(broken, notes=(huge,)))

    assert len(text) <= GITHUB_LIMIT and "`db`" in text


def test_a_step_that_was_set_aside_keeps_its_reason():
    text = markdown(report(step(status="skipped", reason="It waits for a held step."), action="deploy"))

    assert "It waits for a held step." in text
    assert "with no changes" not in text
