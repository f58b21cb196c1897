def test_the_list_of_a_large_estate_is_one_screen_and_every_task_still_runs(estate):
    for number in range(84):
        estate.write(f"deploy/apps/app{number}/Pulumi.yaml", f"name: app{number}\nruntime: python\n")
        estate.write(f"deploy/apps/app{number}/Pulumi.dev.yaml", "config: {}\n")

    lines = estate.inv("--list").stdout.splitlines()

    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert "84 scopes" in " ".join(lines) and "`inv --list apps.app0`" in " ".join(lines)
    assert ".dev.deploy" in estate.inv("--list apps.app0").stdout
    assert list(estate.inv("apps.app83.list --json").steps) == ["apps/app83/dev"]
