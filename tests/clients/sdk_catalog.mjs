// The benchmarks' peer for examples/catalog: the same function on the official TypeScript SDK.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const recipes = [{ id: "lentils", title: "Lentil soup", minutes: 35 }];
const server = new McpServer({ name: "peer", version: "1" });
server.registerTool(
  "show",
  { description: "Show a recipe by its id", inputSchema: { id: z.string().regex(/^[a-z0-9-]{1,40}$/) } },
  ({ id }) => {
    const recipe = recipes.find((candidate) => candidate.id === id);
    if (!recipe) return { isError: true, content: [{ type: "text", text: `there is no recipe '${id}'` }] };
    return {
      content: [{ type: "text", text: `${id}: ${recipe.title} (${recipe.minutes} minutes)` }],
      structuredContent: { schema_version: 1, ...recipe },
    };
  },
);
await server.connect(new StdioServerTransport());
