"""The SDK of the `folder` provider plugin. Other languages register the type `folder:index:Item`."""

import pulumi


class Item(pulumi.CustomResource):
    """An object in the folder. It takes any inputs, nested ones too, and gives each back as an output.

    - `name` is its id: the resource's name and a suffix from the seed, unless given. Two can't share one.
    - A change of `name`, `zone`, or an input listed in `replace_on`, replaces it. The old one is deleted
      first under `delete_first`, or where a given `name` stays.
    - `uses` is the id or `uid` of another, or a list. That one must exist, and can't be deleted meanwhile.
    - `mentions` is a list of soft uses, as written or backwards. Their delete goes through, and is noted.
    - `takes_over` makes a create of a name that exists take that object, as with a queue.
    - `password` is always a secret. `with_token` adds the secret output `token`.
    - `id` and `uid` are unknown until it is created, and `revision` until each update.
    - `vanishes` is a create that doesn't take; `kept_as` holds values that the cloud rewrites.
    """

    def __init__(self, resource_name, opts=None, **inputs):
        outputs = dict.fromkeys(("name", "uid", "revision", "region", "token"))
        super().__init__("folder:index:Item", resource_name, outputs | inputs, opts)

    @classmethod
    def get(cls, resource_name, id, *outputs):
        return cls(resource_name, pulumi.ResourceOptions(id=id), **dict.fromkeys(outputs))


class Package(pulumi.ComponentResource):
    """A packaged component: the plugin itself registers the item `<name>-inner`, with these inputs."""

    def __init__(self, resource_name, **inputs):
        super().__init__("folder:index:Package", resource_name, inputs, remote=True)


class Provider(pulumi.ProviderResource):
    """A change of `region` replaces it and all its items. So does one of the config `folder:region`."""

    def __init__(self, resource_name, opts=None, **config):
        super().__init__("folder", resource_name, config, opts)


def lookup(name):
    """What the cloud holds under that name now, or nothing."""
    return pulumi.runtime.invoke("folder:index:lookup", {"name": name}).value or {}
