// The official SDK's client in one of its flavours: v1, v2, v2-auto or v2-stateless.
import "./node18.mjs";

const negotiations = {
  "v2-auto": { versionNegotiation: { mode: "auto" } },
  "v2-stateless": { versionNegotiation: { mode: { pin: "2026-07-28" } } },
};

async function makeTransport(old, [command, ...args]) {
  if (command.startsWith("http://")) {
    const http = await import(old ? "@modelcontextprotocol/sdk/client/streamableHttp.js" : "@modelcontextprotocol/client");
    const headers = { Authorization: `Bearer ${process.env.OPKIT_TOKEN}` };
    return new http.StreamableHTTPClientTransport(new URL(command), { requestInit: { headers } });
  }
  const stdio = await import(old ? "@modelcontextprotocol/sdk/client/stdio.js" : "@modelcontextprotocol/client/stdio");
  return new stdio.StdioClientTransport({ command, args, env: process.env });
}

// `server` is a command line, or a URL whose token is in OPKIT_TOKEN.
export async function makeClient(flavour, server, options = {}) {
  const old = flavour === "v1";
  const { Client } = await import(old ? "@modelcontextprotocol/sdk/client/index.js" : "@modelcontextprotocol/client");
  const errors = [];
  const client = new Client({ name: "opkit-tests", version: "1" }, { ...negotiations[flavour], ...options });
  client.onerror = (error) => errors.push(error.message);
  const connect = async () => client.connect(await makeTransport(old, server));
  return { client, errors, connect };
}
