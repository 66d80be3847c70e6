// The benchmarks' peer: an unconfined execFile tool on the official TypeScript SDK.
// Its own arguments, such as bubblewrap's, go before the command.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const run = promisify(execFile);
const [program, ...words] = [...process.argv.slice(2), "/bin/echo"];
const server = new McpServer({ name: "peer", version: "1" });
server.registerTool(
  "echo",
  { description: "Print a word", inputSchema: { word: z.string() } },
  async ({ word }) => ({ content: [{ type: "text", text: (await run(program, [...words, word])).stdout }] }),
);
await server.connect(new StdioServerTransport());
