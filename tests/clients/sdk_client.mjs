// Usage: node sdk_client.mjs v1|v2|v2-auto|v2-stateless CALLS COMMAND...
// Lists a stdio server's tools with an official SDK, makes the JSON array of CALLS, and prints what it saw.
const [flavour, calls, command, ...args] = process.argv.slice(2);

const options = {
  v1: {},
  v2: {},
  "v2-auto": { versionNegotiation: { mode: "auto" } },
  "v2-stateless": { versionNegotiation: { mode: { pin: "2026-07-28" } } },
}[flavour];
const modules =
  flavour === "v1"
    ? ["@modelcontextprotocol/sdk/client/index.js", "@modelcontextprotocol/sdk/client/stdio.js"]
    : ["@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio"];
const [{ Client }, { StdioClientTransport }] = await Promise.all(modules.map((name) => import(name)));

const errors = [];
const client = new Client({ name: "opkit-tests", version: "1" }, options);
client.onerror = (error) => errors.push(error.message);
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

const { tools } = await client.listTools();
const results = await Promise.all(
  JSON.parse(calls).map((call) => client.callTool(call).catch(({ code, message }) => ({ code, message }))),
);
const revision = client.getNegotiatedProtocolVersion?.() ?? null;
console.log(JSON.stringify({ server: client.getServerVersion(), revision, tools, results, errors }));
await client.close();
