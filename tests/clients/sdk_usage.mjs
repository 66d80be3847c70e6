// The benchmarks' peer for examples/usage: the same tool on the official TypeScript SDK.
import { Buffer } from "node:buffer";
import { readdirSync, realpathSync, statSync } from "node:fs";
import { join, sep } from "node:path";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

// A GIF with a bar of up to 120 pixels for each amount. Each row is a block that resets the compression.
function bars({ amounts, largest }) {
  const size = `x\0${String.fromCharCode(amounts.length * 12)}\0`;
  let gif = `GIF87a${size}\x80\0\0\xff\xff\xff\x20\x60\xc0,\0\0\0\0${size}\0\x07`;
  for (const amount of amounts) {
    const row = "\x01".repeat((amount * 120) / Math.max(largest, 1)).padEnd(120, "\0");
    for (let y = 0; y < 12; ++y) gif += `y\x80${y < 9 ? row : "\0".repeat(120)}`;
  }
  return Buffer.from(`${gif}\x01\x81\0;`, "latin1");
}

async function compare({ groups, unit }, { _meta, sendNotification }) {
  if (groups.length > 20) throw new Error("the chart holds at most 20 groups");
  const usage = { amounts: [], largest: 0 };
  for (const { folder, suffix } of groups) {
    if (!(realpathSync(folder) + sep).startsWith(process.cwd() + sep))
      throw new Error(`${folder} leads out of the workspace`);
    if (_meta?.progressToken !== undefined) {
      const params = { progressToken: _meta.progressToken, progress: usage.amounts.length, total: groups.length };
      await sendNotification({ method: "notifications/progress", params });
    }
    let amount = 0;
    for (const file of readdirSync(folder, { recursive: true, withFileTypes: true })) {
      if (file.isFile() && file.name.endsWith(suffix))
        amount += unit === "bytes" ? statSync(join(file.parentPath, file.name)).size : 1;
    }
    usage.amounts.push(amount);
    usage.largest = Math.max(usage.largest, amount);
  }
  return {
    content: [
      { type: "text", text: JSON.stringify(usage) },
      { type: "image", mimeType: "image/gif", data: bars(usage).toString("base64") },
    ],
    structuredContent: usage,
  };
}

const group = z.strictObject({ folder: z.string(), suffix: z.string().default("").describe("Such as .md") });
const server = new McpServer({ name: "usage", version: "1" }, { instructions: "Disk usage" });
server.registerTool(
  "compare",
  {
    description: "Measure groups of files, and draw a bar for each",
    inputSchema: {
      groups: z.array(group).min(1).describe("In the chart's order"),
      unit: z.enum(["bytes", "files"]).default("bytes").describe("What to count"),
    },
    outputSchema: { amounts: z.array(z.int()), largest: z.int() },
    annotations: { readOnlyHint: true },
  },
  compare,
);
await server.connect(new StdioServerTransport());
