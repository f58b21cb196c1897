import * as pulumi from "@pulumi/pulumi";

class Item extends pulumi.CustomResource {
    constructor(name: string, inputs: pulumi.Inputs, options?: pulumi.CustomResourceOptions) {
        super("folder:index:Item", name, inputs, options);
    }
}

class Provider extends pulumi.ProviderResource {}

const tag: pulumi.ResourceTransform = ({ props, opts }) => ({ props: { ...props, team: "web" }, opts });

const config = new pulumi.Config();
const north = new Provider("folder", "north", { region: "north" });
const site = new pulumi.ComponentResource("acme:index:Site", "site", {}, {
    protect: true,
    aliases: [{ name: "shop" }],
});
const disk = new Item("site-disk", { spec: config.requireObject("spec") }, { parent: site, provider: north });
new Item("copy", { of: disk.id.apply(Boolean) }, { parent: disk, protect: false, ignoreChanges: ["of"] });
new Item("db", { password: config.requireSecret("word") }, { retainOnDelete: true, deleteBeforeReplace: true });
new Item("tagged", {}, { transforms: [tag] });
const network = new pulumi.StackReference("organization/network/dev");
network.requireOutput("zone").apply((zone) => new Item(`in-${zone}`, {}));
export const image = config.get("ami")
    ? pulumi.runtime.invoke("aws:ec2/getAmi:getAmi", {}).then((found) => found.architecture)
    : undefined;
new Item("logs", {});
