// Usage: node sdk_client.mjs v1|v2|v2-auto|v2-stateless CALLS COMMAND...|URL
// Lists a server's tools with an official SDK, makes the JSON array of CALLS, and prints what it saw.
import { makeClient } from "./sdk.mjs";

const [flavour, calls, ...command] = process.argv.slice(2);
const { client, errors, connect } = await makeClient(flavour, command);
await connect();

const { tools } = await client.listTools();
const results = await Promise.all(
  JSON.parse(calls).map((call) => client.callTool(call).catch(({ code, message }) => ({ code, message }))),
);
const revision = client.getNegotiatedProtocolVersion?.() ?? null;
console.log(JSON.stringify({ server: client.getServerVersion(), revision, tools, results, errors }));
await client.close();
