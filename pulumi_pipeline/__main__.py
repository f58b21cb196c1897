"""`python -m pulumi_pipeline` is the `pulumi-pipeline` command."""

from pulumi_pipeline.commands.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
