// Runs one Node.js program against the mocks, through the entry point that Pulumi's language host uses.
// The first argument lists the loopback ports that it may reach, or is "any". The rest are the SDK's.
const net = require("node:net");
const util = require("node:util");

const ports = process.argv.splice(2, 1)[0].split(",");
const { connect } = net.Socket.prototype;
const { listen } = net.Server.prototype;

// The SDK serves a program's transforms, and calls that server itself.
net.Server.prototype.listen = function (...given) {
  this.once("listening", () => ports.push(`${this.address().port}`));
  return listen.apply(this, given);
};

net.Socket.prototype.connect = function (...given) {
  const [first, second] = given.flat();
  const { host, port, path } = typeof first === "object" ? first : { port: first, host: second };
  if (ports[0] !== "any" && !(host === "127.0.0.1" && ports.includes(`${port}`))) {
    const address = port ? `${typeof host === "string" ? host : "localhost"}:${port}` : path;
    throw new Error(`The program tried to reach ${address}. To let it, pass Answers(allow_network=True).`);
  }
  return connect.apply(this, given);
};

// The SDK colours a crash's stack. Node.js 20.20 spends a minute on that, and then fails.
const apply = (inspect, _, given) => inspect(...(given[1]?.colors ? given.slice(0, 1) : given));
util.inspect = new Proxy(util.inspect, { apply });

require("node:module").createRequire(`${process.cwd()}/`)("@pulumi/pulumi/cmd/run");
