// Holds the function definitions on standard input to the OpenAI SDK's strict-schema check.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { toStrictJsonSchema } from "openai/lib/transform";

for (const tool of JSON.parse(readFileSync(0, "utf8"))) {
  const { name, parameters, strict } = tool.function ?? tool;
  assert.match(name, /^[A-Za-z0-9_-]{1,64}$/);
  assert.equal(strict, true);
  // The check repairs what it can, so a schema passes only if it comes back unchanged.
  assert.deepEqual(toStrictJsonSchema(structuredClone(parameters)), parameters);
  for (const property of Object.values(parameters.properties)) {
    RegExp((property.items ?? property).pattern ?? "", "u");
  }
}
