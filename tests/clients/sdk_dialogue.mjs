// Usage: node sdk_dialogue.mjs v1|v2|v2-stateless COMMAND...|URL
// Calls the op `remove` twice, declining and then approving; then adds an op, and prints what it saw.
import { appendFileSync, writeFileSync } from "node:fs";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { makeClient } from "./sdk.mjs";

const [flavour, ...command] = process.argv.slice(2);
let onChanged;
const changed = new Promise((resolve) => (onChanged = (_error, tools) => resolve(tools)));
const { client, errors, connect } = await makeClient(flavour, command, {
  capabilities: { elicitation: { form: {} } },
  listChanged: { tools: { onChanged, debounceMs: 0 } },
});

const questions = [];
client.setRequestHandler(flavour === "v1" ? ElicitRequestSchema : "elicitation/create", ({ params }) =>
  questions.push(params.message) === 1 ? { action: "decline" } : { action: "accept", content: { approve: true } },
);
await connect();
await client.listTools(); // From here on the SDK checks results against their schema.

const progress = [];
function onprogress({ message }) {
  progress.push(message);
  if (message === "removed") writeFileSync("seen", "");
}
const call = () => client.callTool({ name: "remove" }, ...(flavour === "v1" ? [undefined] : []), { onprogress });
const results = [await call(), await call()];

appendFileSync("opkit.toml", '\n[op.added]\ndescription = "New"\nrun = ["true"]\n');
const tools = (await changed).map(({ name }) => name);
console.log(JSON.stringify({ questions, progress, results, tools, errors }));
await client.close();
