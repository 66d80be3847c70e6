// Lets the MCP packages, which ask for a newer Node.js, run on Debian 12's. Use it as `--loader` and `--import`.
import { File } from "node:buffer";
import { webcrypto } from "node:crypto";

globalThis.File ??= File;
globalThis.crypto ??= webcrypto;
if (![].toReversed) {
  Object.defineProperty(Array.prototype, "toReversed", {
    value() {
      return [...this].reverse();
    },
  });
}

// The conformance suite imports globSync, but its server scenarios do not call it.
const FS = 'data:text/javascript,export * from "node:fs"; export { default } from "node:fs"; export let globSync;';

export function resolve(specifier, context, next) {
  return specifier === "fs" ? { url: FS, shortCircuit: true } : next(specifier, context);
}
