"""What git ignores, asked from inside a folder."""

from pathlib import Path

from pulumi_pipeline.repository.git import LOCAL_VARIABLES, Git


def ignored_paths(directory: Path) -> list[str]:
    """From `directory`. A folder that is wholly ignored stands once, with a final slash."""
    flags = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
    # A hook's GIT_DIR would make git take `directory` for the top of the work tree.
    return Git(directory).fields("ls-files", *flags, unset=LOCAL_VARIABLES)
