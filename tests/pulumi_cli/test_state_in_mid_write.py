"""A state that is read while an `up` writes it."""

import shlex
import shutil

from tests.support.estates import two_levels


def test_a_state_that_is_caught_in_mid_write_is_read_again(prepared, tmp_path):
    estate = prepared(two_levels)
    [attributes] = estate.root.parent.rglob("stacks/network/dev.json.attrs")
    whole = shutil.copy(attributes, tmp_path / "whole.attrs")
    # The real CLI, after whose first export the write ends.
    wrapper = tmp_path / "wrapper/pulumi"
    wrapper.parent.mkdir()
    wrapper.write_text(
        f'#!/bin/sh\n{shlex.quote(shutil.which("pulumi"))} "$@"; code=$?\n'
        f'[ "$2" = export ] && cp {shlex.join(map(str, (whole, attributes)))}\nexit $code\n'
    )
    wrapper.chmod(0o755)
    estate.env["PATH"] = f"{wrapper.parent}:{estate.env['PATH']}"
    attributes.write_text("")

    run = estate.cli("network outputs dev --name cidr")

    assert (run.code, run.stdout) == (0, "10.0\n")
