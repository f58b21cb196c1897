"""An estate's programs as data, and the random edits that people make to them."""

from dataclasses import dataclass, replace

SCOPES = "abcd"


@dataclass(frozen=True)
class Use:
    item: str
    # The cloud refuses to delete under a "hard" use, and lets a "soft" one through. A "hidden" one is soft,
    # and has the id written backwards, so that no search of the state finds it.
    how: str
    # A stack between the two that passes the id on.
    via: str | None = None


@dataclass(frozen=True)
class Item:
    scope: str
    uses: tuple[Use, ...] = ()
    zone: int = 0
    size: int = 0
    # Creating an object of a fixed name takes over any that has it, as with a queue.
    fixed_name: str | None = None
    # It is replaced when what it uses is.
    follows: bool = False


def scopes_of(size):
    return SCOPES[:size]


def first_programs(dice, size):
    """Items by name. Each uses only earlier ones, of its own stack or one before it."""
    items = {}
    for scope in scopes_of(size):
        for _ in range(dice.randint(1, 2)):
            items[f"i{len(items)}"] = _new_item(dice, items, scope, f"i{len(items)}")
    return items


def _new_item(dice, items, scope, name):
    uses = _some_uses(dice, items, scope)
    if dice.random() < 0.2:
        return Item(scope, uses, fixed_name=f"{name}-queue")
    return Item(scope, uses, follows=dice.random() < 0.5)


def _some_uses(dice, earlier, scope):
    offered = [name for name, item in earlier.items() if item.scope <= scope]
    uses = []
    for name in dice.sample(offered, min(len(offered), dice.choice((1, 1, 2)))):
        between = [each for each in SCOPES if earlier[name].scope < each < scope]
        via = dice.choice(between) if between and dice.random() < 0.6 else None
        uses.append(Use(name, dice.choice(("hard", "soft", "soft", "hidden")), via))
    return tuple(uses)


def edited(dice, items, size, number):
    """Return the programs after one edit. `number` is new each time, and makes names and values unique."""
    items, name = dict(items), dice.choice(list(items))
    used = [use.item for item in items.values() for use in item.uses if items[use.item].scope != item.scope]
    kind = dice.choice(("replace", "replace", "replace", "remove", "add", "repoint", "resize"))
    if kind == "replace":
        name = dice.choice(used or [name])
        change = {"fixed_name": f"{name}-queue-v{number}"} if items[name].fixed_name else {"zone": number}
        items[name] = replace(items[name], **change)
    elif kind == "remove" and len(items) > 2:
        del items[name]
        for other, item in items.items():
            items[other] = replace(item, uses=tuple(use for use in item.uses if use.item != name))
    elif kind == "add":
        items[f"n{number}"] = _new_item(dice, items, dice.choice(scopes_of(size)), f"n{number}")
    elif kind == "repoint":
        earlier = dict(list(items.items())[: list(items).index(name)])
        items[name] = replace(items[name], uses=_some_uses(dice, earlier, items[name].scope))
    else:
        items[name] = replace(items[name], size=number)
    return items


def moved(dice, items, size):
    """Return the programs with one item's code in another stack, if the order of stacks allows any."""
    options = [
        (name, scope)
        for name, item in items.items()
        for scope in scopes_of(size)
        if scope != item.scope
        and all(items[use.item].scope <= scope for use in item.uses)
        and all(scope <= other.scope for other in items.values() for use in other.uses if use.item == name)
    ]
    if not options:
        return items
    name, scope = dice.choice(options)
    return items | {name: replace(items[name], scope=scope)}


def source_of(items, user, use):
    """Return the stack that an item gets a used id from."""
    owner = items[use.item].scope
    return use.via if use.via and owner < use.via < user.scope else owner


def program_of(items, scope):
    """Return a stack's items, each with where it reads its uses, and the ids that the stack passes on."""
    own = tuple(
        (name, item, tuple((source_of(items, item, use), use.item, use.how) for use in item.uses))
        for name, item in items.items()
        if item.scope == scope
    )
    passed_on = {
        (items[use.item].scope, use.item)
        for item in items.values()
        for use in item.uses
        if items[use.item].scope != scope and source_of(items, item, use) == scope
    }
    return own, tuple(sorted(passed_on))


def stacks_read(program, scope):
    own, passed_on = program
    return sorted(({at for _, _, uses in own for at, _, _ in uses} | {at for at, _ in passed_on}) - {scope})


def inputs_of(name, item, values):
    """Return an item's inputs, given the id of each thing that it uses."""
    by_how = list(zip((use.how for use in item.uses), values, strict=True))
    return {
        "label": name,
        "zone": item.zone,
        "size": item.size,
        "uses": [value for how, value in by_how if how == "hard"],
        "mentions": [value for how, value in by_how if how != "hard"],
        "replace_on": ["uses", "mentions"] if item.follows else [],
    } | ({"name": item.fixed_name, "takes_over": True} if item.fixed_name else {})


def as_a_fresh_deploy(items):
    def described(name, item):
        uses = [f"{use.item} backwards" if use.how == "hidden" else use.item for use in item.uses]
        return inputs_of(name, item, uses)

    return [described(name, item) for name, item in sorted(items.items())]


def as_it_is(objects):
    """Describe the cloud's objects as `as_a_fresh_deploy` describes the programs."""
    labels = {id: each["label"] for each in objects for id in (each["name"], each["uid"])}
    labels |= {id[::-1]: f"{label} backwards" for id, label in labels.items()}

    def described(each):
        keys = (
            "label",
            "zone",
            "size",
            "replace_on",
            *(("name", "takes_over") if each.get("takes_over") else ()),
        )
        uses = {
            key: [labels.get(id, f"the missing {id}") for id in each[key]] for key in ("uses", "mentions")
        }
        return {key: each[key] for key in keys} | uses

    return [described(each) for each in sorted(objects, key=lambda each: each["label"])]
