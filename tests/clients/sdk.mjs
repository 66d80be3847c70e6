// The official SDK's client in one of its flavours: v1, v2, v2-auto or v2-stateless.
const negotiations = {
  "v2-auto": { versionNegotiation: { mode: "auto" } },
  "v2-stateless": { versionNegotiation: { mode: { pin: "2026-07-28" } } },
};

export async function makeClient(flavour, [command, ...args], options = {}) {
  const modules =
    flavour === "v1"
      ? ["@modelcontextprotocol/sdk/client/index.js", "@modelcontextprotocol/sdk/client/stdio.js"]
      : ["@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio"];
  const [{ Client }, { StdioClientTransport }] = await Promise.all(modules.map((name) => import(name)));
  const errors = [];
  const client = new Client({ name: "opkit-tests", version: "1" }, { ...negotiations[flavour], ...options });
  client.onerror = (error) => errors.push(error.message);
  const connect = () => client.connect(new StdioClientTransport({ command, args, env: process.env }));
  return { client, errors, connect };
}
