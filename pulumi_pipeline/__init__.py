"""Preview and apply a repository of Pulumi stacks in order, side by side, behind gates."""
