"""`revert`: deploys stacks as they were at an earlier good apply, from a temporary work tree."""
