package main

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func tag(_ context.Context, args *pulumi.ResourceTransformArgs) *pulumi.ResourceTransformResult {
	args.Props["team"] = pulumi.String("web")
	return &pulumi.ResourceTransformResult{Props: args.Props, Opts: args.Opts}
}

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		item := func(name string, inputs pulumi.Map, options ...pulumi.ResourceOption) pulumi.CustomResource {
			var made pulumi.CustomResourceState
			must(ctx.RegisterResource("folder:index:Item", name, inputs, &made, options...))
			return &made
		}
		var spec map[string]any
		config.RequireObject(ctx, "spec", &spec)
		var north pulumi.ProviderResourceState
		must(ctx.RegisterResource("pulumi:providers:folder", "north", pulumi.Map{"region": pulumi.String("north")}, &north))
		var site pulumi.ResourceState
		must(ctx.RegisterComponentResource("acme:index:Site", "site", &site,
			pulumi.Protect(true), pulumi.Aliases([]pulumi.Alias{{Name: pulumi.String("shop")}})))
		disk := item("site-disk", pulumi.Map{"spec": pulumi.ToMap(spec)}, pulumi.Parent(&site), pulumi.Provider(&north))
		item("copy", pulumi.Map{"of": disk.ID().ApplyT(func(id pulumi.ID) bool { return id != "" })},
			pulumi.Parent(disk), pulumi.Protect(false), pulumi.IgnoreChanges([]string{"of"}))
		item("db", pulumi.Map{"password": config.RequireSecret(ctx, "word")},
			pulumi.RetainOnDelete(true), pulumi.DeleteBeforeReplace(true))
		item("tagged", pulumi.Map{}, pulumi.Transforms([]pulumi.ResourceTransform{tag}))
		network, err := pulumi.NewStackReference(ctx, "organization/network/dev", nil)
		must(err)
		network.GetStringOutput(pulumi.String("zone")).ApplyT(func(zone string) string {
			item("in-"+zone, pulumi.Map{})
			return zone
		})
		if config.Get(ctx, "ami") != "" {
			var image struct {
				Architecture string `pulumi:"architecture"`
			}
			must(ctx.Invoke("aws:ec2/getAmi:getAmi", nil, &image))
			ctx.Export("image", pulumi.String(image.Architecture))
		}
		item("logs", pulumi.Map{})
		return nil
	})
}
