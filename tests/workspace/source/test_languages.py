"""Each way to write a reference, and each look-alike that must give no edge."""

import pytest


def python(code):
    return "python", f"import pulumi\nfrom pulumi import Config, StackReference as Ref, get_stack\n{code}\n"


def script(code):
    return "nodejs", f'import * as pulumi from "@pulumi/pulumi";\n{code}\n'


def go(code, outside=""):
    body = f"pulumi.Run(func(ctx *pulumi.Context) error {{\n{code}\nreturn nil\n}})"
    return "go", f"package main\n{outside}\nfunc main() {{\n{body}\n}}\n"


def csharp(code):
    return "dotnet", f"using Pulumi;\nreturn await Deployment.RunAsync(() =>\n{{\n{code}\n}});\n"


def yaml(name, more=""):
    resource = f"    type: pulumi:pulumi:StackReference\n    properties:\n      name: {name}\n"
    return "yaml", f"{more}\nresources:\n  base:\n{resource}"


NEW = 'new pulumi.StackReference("acme/net/dev")'
GO_NEW = 'pulumi.NewStackReference(ctx, "acme/net/dev", nil)'

RESOLVED = [
    python('Ref("acme/net/dev")'),
    python('pulumi.StackReference(f"{pulumi.get_organization()}/net/{get_stack()}")'),
    python('stack = get_stack()\nname: str = "acme/net/" + stack\nvpc = Ref(name).get_output("vpc")'),
    python('Ref("{}/net/{stack}".format("acme", stack=get_stack()))'),
    python('Ref("%s/net/%s" % ("acme", get_stack()))'),
    python('Ref("/".join(["acme", "net", get_stack()]))'),
    python('Ref("acme/net/prod", stack_name="acme/net/dev")'),
    python('Ref("label", "acme/net/dev")'),
    python('config = Config()\nRef(config.require("base"))'),
    python('Ref(Config("app").get("base") or "acme/net/prod")'),
    python('Ref(Config().get("absent", "acme/net/dev"))'),
    python('s = get_stack()\ndef f(s):\n    pass\nRef(f"acme/net/{s}")'),
    python("""url = f"{pulumi.StackReference('acme/net/dev').get_output('a')}" """),
    script(NEW),
    script(f"const many = [{'1, ' * 300}];\n{NEW}"),
    script('const { StackReference } = require("@pulumi/pulumi");\nnew StackReference("acme/net/dev");'),
    go(f"if err := f(); err != nil {{\nreturn wrap(err)\n}}\nif x {{\nreturn ErrX\n}}\n{GO_NEW}"),
    script("const stack = pulumi.getStack()\nconst base = new pulumi.StackReference(`acme/net/${stack}`)"),
    script("const name: string =\n  'acme/net/' +\n  pulumi.getStack();\nnew pulumi.StackReference(name);"),
    script('new pulumi.StackReference("acme/net/prod", { name: "acme/net/dev" }, { protect: true });'),
    script('const name = "acme/net/dev";\nnew pulumi.StackReference("label", { name });'),
    script('const c = new pulumi.Config();\nnew pulumi.StackReference(c.get("base") ?? "acme/net/prod");'),
    script('import { getStack } from "@pulumi/pulumi";\nnew pulumi.StackReference(`a/net/${getStack()}`)'),
    script(f"const quote = /[\"'(]/; const half = 1 / 2; const t = `${{f(`'`)}}`;\n{NEW}"),
    script(f"if (x) {{\n  f();\n}}\nfunction g() {{ return 1; }}\nexport = async () => {{\n{NEW};\n}};"),
    go(f"a, err := f()\nif err != nil {{\nreturn err\n}}\nbase, err := {GO_NEW}"),
    go(
        'slug := fmt.Sprintf("acme/%s/%v", net, ctx.Stack())\npulumi.NewStackReference(ctx, slug, nil)',
        'const (\nx = 1\nnet = "net"\n)',
    ),
    go('pulumi.NewStackReference(ctx, "x", &StackReferenceArgs{\nName: pulumi.String(`a/net/dev`),\n})'),
    go('cfg := config.New(ctx, "")\npulumi.NewStackReference(ctx, cfg.Require("base"), nil)'),
    go('pulumi.NewStackReference(ctx, config.Require(ctx, "app:base"), nil)'),
    csharp('var b = new StackReference($"acme/net/{Deployment.Instance.StackName}");'),
    csharp('var s = Deployment.Instance.StackName;\nStackReference b = new(string.Format("a/net/{0}", s));'),
    csharp('new StackReference("acme/net/prod", new StackReferenceArgs\n{\nName = "acme/net/dev"\n});'),
    csharp('var c = new Config();\nvar p = @"C:\\";\nnew StackReference($"{c.Require("base")}");'),
    ("dotnet", 'class App : Stack\n{\npublic App()\n{\nvar b = new StackReference("acme/net/dev");\n}\n}'),
    yaml("${pulumi.organization}/net/${pulumi.stack}"),
    yaml("${base}", "config:\n  base: {type: string}"),
    yaml("${other}", "config:\n  other: {default: acme/net/dev}"),
    yaml("${full}", "variables:\n  full: acme/net/${pulumi.stack}"),
    ("yaml", "variables:\n  vpc:\n    fn::stackReference: [acme/net/dev, vpc]"),
]

UNRESOLVED = [
    python('def main():\n    return Ref("acme/net/dev")\nif __name__ == "__main__":\n    main()'),
    python('class App:\n    def __init__(self):\n        self.base = Ref("acme/net/dev")\nApp()'),
    script(f"async function main(): Promise<void> {{\n{NEW};\n}}\nmain();"),
    ("go", f"func main() {{\npulumi.Run(run)\n}}\nfunc run(ctx *pulumi.Context) error {{\n{GO_NEW}\n}}"),
    python('if get_stack() == "prod":\n    Ref("acme/net/dev")'),
    python('base = Ref("acme/net/dev") if get_stack() == "prod" else None'),
    python('base = get_stack() == "prod" and Ref("acme/net/dev")'),
    python('def f():\n    if get_stack() != "prod":\n        return\n    Ref("acme/net/dev")\nf()'),
    python('def f():\n    Ref("acme/net/dev")\nif get_stack() == "prod":\n    f()'),
    python('def f():\n    Ref("acme/net/dev")\n    f()'),
    python('if get_stack() != "prod":\n    exit(0)\nRef("acme/net/dev")'),
    python('name = "acme/net/dev"\nif x:\n    name = "acme/net/prod"\nRef(name)'),
    python('name = "acme/net/dev"\ndef f(name):\n    Ref(name)\nf(x)'),
    python('Ref("acme/net/dev", stack_name=helper())'),
    python('Ref("acme/net/dev", **more)'),
    python('Ref(f"acme/net/{get_stack().lower()}")'),
    python('Ref(Config().require("absent"))'),
    python('Ref(Config("aws").require("base"))'),
    python('Ref(os.environ.get("base"))'),
    python('make_stack_reference("acme/net/dev")'),
    python("a = b\nb = a\nRef(a)"),
    python('a0 = ""\n' + "".join(f"a{n + 1} = a{n} + a{n}\n" for n in range(60)) + "Ref(a60)"),
    python('Ref("acme/net/dev"'),
    python('a0 = "".join([])\n' + "".join(f"a{n + 1} = a{n} + a{n}\n" for n in range(60)) + "Ref(a60)"),
    python('n = "acme/net/dev"\ndef f():\n    global n\n    n = x\nf()\nRef(n)'),
    python('def f():\n    Ref("acme/net/dev")\n    yield\nf()'),
    python('@only("prod")\ndef f():\n    Ref("acme/net/dev")\nf()'),
    python('Other = pulumi.StackReference\nOther("acme/net/dev")'),
    python("bases = list(map(pulumi.StackReference, names))"),
    python("class Base(pulumi.StackReference, Mixin):\n    pass"),
    python('get_stack_ref("net")'),
    python('from lib import base\nbase.require_output("vpc")'),
    script(f"class Peer\n  extends Base\n{{\n  base = {NEW};\n}}\nif (prod) new Peer();"),
    script(f"class A {{\nconstructor() {{}}\n#prod() {{\n{NEW};\n}}\n}}\nnew A();"),
    script(f"const prod = isProd();\nwhen(isProd(), () => {{\n{NEW};\n}});"),
    script(f"const by = {{ dev: f(), prod: () => {NEW} }};\nf();"),
    script(f"function setup() {{\n{NEW};\n}}\nlogging.setup();\nif (prod) setup();"),
    script(f"function a() {{}} function b() {{ {NEW}; }}\na();"),
    script(f"const {{ base = {NEW} }} = args;"),
    script(f"const url = `${{{NEW}.id}}`;"),
    script(f"{NEW};\n{'return ' * 300}"),
    script('import { StackReference } from "./lib";\nnew StackReference("prod");'),
    script('import { Config } from "./lib";\nnew pulumi.StackReference(new Config().get("base"));'),
    script('const Ref = pulumi.StackReference;\nnew Ref("acme/net/dev");'),
    script('const { StackReference: Ref } = require("@pulumi/pulumi");'),
    script('const base = getStackRef("net");'),
    go('utils.NewStackReference(ctx, "prod")'),
    go('pulumi.NewStackReference(ctx, config.Get(ctx, "base"), nil)', 'import "example.com/x/config"'),
    go(f'if ctx.Stack() != "prod" {{\n_, err := small(ctx)\nreturn err\n}}\n{GO_NEW}'),
    go(
        'a0 := "a"\n'
        + "".join(f"a{n + 1} := fmt.Sprintf(a{n} + a{n})\n" for n in range(60))
        + "pulumi.NewStackReference(ctx, a60, nil)"
    ),
    csharp("class Base : StackReference\n{\n}"),
    csharp('net = new("acme/net/dev");\nnet.GetOutput("vpc");'),
    ("dotnet", 'class A : Stack\n{\nvoid F<T>()\nwhere T : X\n{\nnew StackReference("acme/net/dev");\n}\n}'),
    ("yaml", "components: {a: {resources: {base: {type: 'pulumi:pulumi:StackReference'}}}}"),
    ("yaml", "resources: {prod: {type: 'pulumi:pulumi:StackReference', properties: '${all}'}}"),
    script(f'if (pulumi.getStack() === "prod") {{\n  f();\n  {NEW};\n}}'),
    script(f"if (prod)\n  base = {NEW};"),
    script(f"if (dev) {{\n}}\nelse\n{{\n  {NEW};\n}}"),
    script(f"const base = prod\n  ? {NEW}\n  : undefined;"),
    script(f"switch (s) {{\ncase 'prod':\n  f();\n  {NEW};\n}}"),
    script(f"export = async () => {{\n  if (dev) return;\n  {NEW};\n}};"),
    script(f"function peer() {{\n  {NEW};\n}}\nif (prod) peer();"),
    script(f"f(1);\npeers.map(peer => f(peer) + {NEW});"),
    script(f"class Peer {{\n  constructor() {{\n    {NEW};\n  }}\n}}\nif (prod) new Peer();"),
    script('let n = "acme/net/dev";\nif (prod) { n += "2"; }\nnew pulumi.StackReference(n);'),
    script('const n = "acme/net/dev";\nfunction f(n) {\n  new pulumi.StackReference(n);\n}\nf(x);'),
    script(
        'const n = "a/net/dev";\nfunction f() {\nconst { n } = x;\nnew pulumi.StackReference(n);\n}\nf();'
    ),
    script('function f() { const n = "acme/net/dev"; }\nnew pulumi.StackReference(n);'),
    script('new pulumi.StackReference("acme/net/dev", options);'),
    script('new pulumi.StackReference("acme/net/dev", { ...options });'),
    script("new pulumi.StackReference(`acme/net/${getStack()}`);"),
    script('new pulumi.StackReference("acme/net/dev" + x ? "a" : "b");'),
    script('import { StackReference as Ref } from "@pulumi/pulumi";\nnew Ref("acme/net/dev");'),
    go(f'if s := ctx.Stack(); s == "prod" {{\n{GO_NEW}\n}}'),
    go(f'if ctx.Stack() != "prod" {{\nreturn nil\n}}\n{GO_NEW}'),
    go('n := "acme/net/dev"\nn, err = other()\npulumi.NewStackReference(ctx, n, nil)'),
    go('m, n := "acme/net/dev", "acme/net/prod"\npulumi.NewStackReference(ctx, n, nil)'),
    go('pulumi.NewStackReference(ctx, fmt.Sprintf("acme/net/%.3s", ctx.Stack()), nil)'),
    go("", f"func unused(ctx *pulumi.Context) {{\n{GO_NEW}\n}}"),
    csharp('if (Deployment.Instance.StackName == "prod")\n{\nf();\nnew StackReference("acme/net/dev");\n}'),
    csharp('#if PROD\nf();\nnew StackReference("acme/net/dev");\n#endif'),
    yaml("${other.outputs.name}"),
    yaml("{fn::join: [/, [acme, net, dev]]}"),
    yaml("${a}", "variables: {a: '${b}', b: '${a}'}"),
]

NO_REFERENCE = [
    python('# base.get_output("vpc")\nisinstance(x, pulumi.StackReference)'),
    python('# Ref("acme/net/dev")\n"""\npulumi.StackReference("acme/net/dev")\nmy_stack_reference()\n"""'),
    python("def f(base: pulumi.StackReference):\n    print('StackReference(\"acme/net/dev\")')"),
    script(f"// {NEW}\n/*\n{NEW}\n*/\nconst a = '{NEW}', b = `\n{NEW}`;\nlet c: pulumi.StackReference;"),
    go(f"// {GO_NEW}\ntext := `\n{GO_NEW}`"),
    csharp('var text = """\nnew StackReference("acme/net/dev")\n""";'),
    ("yaml", "# type: pulumi:pulumi:StackReference\ndescription: pulumi:pulumi:StackReference"),
]


@pytest.mark.parametrize(("runtime", "code"), RESOLVED)
def test_resolves(sources, runtime, code):
    sources.program(runtime, code)
    assert sources.of("app/dev") == ["network/dev"]


@pytest.mark.parametrize(("runtime", "code"), UNRESOLVED)
def test_says_unresolved_rather_than_guess(sources, runtime, code):
    sources.program(runtime, code)
    assert sources.of("app/dev") == ["unresolved"]


@pytest.mark.parametrize(("runtime", "code"), NO_REFERENCE)
def test_comments_strings_and_types_are_no_references(sources, runtime, code):
    sources.program(runtime, code)
    assert sources.read() == ([], [])
