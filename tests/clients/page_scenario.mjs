// What the page's tests share: one browser, a workspace, and a person's steps.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launchBrowser, Stage } from "./page_stage.mjs";

export const MARKUP = "<script>window.hit=1</script><img src=x onerror=window.hit=1>";
export const MANIFEST = String.raw`
[op.find]
description = "Search the notes ${MARKUP}"
run = ["grep", "-m", "{most}", "--", "{word}", "{file}"]
args.word = "What to look for ${MARKUP}"
args.most = { type = "integer", default = 5, max = 9 }
args.file = { type = "path", default = "notes.txt" }
exit = { 1 = "empty" }

[op.show]
description = "Print each value"
run = ["printf", "[%s]", "{big}", "{colour}", "{loud}", "{words}"]
args.big = { type = "integer" }
args.colour = { choices = ["red", "green"] }
args.loud = { type = "boolean", flag = "--loud" }
args.words = { list = true }

[op.note]
description = "Add a line"
run = ["sh", "-c", "echo \"$1\" >> notes.txt", "sh", "{line}"]
args.line = "The line"
effect = "write"

[op.wipe]
description = "Remove a file"
run = ["rm", "--", "{file}"]
args.file = { type = "path" }
effect = "destructive"

[op.linger]
description = "Speak, then wait"
run = ["sh", "-c", "echo begun; sleep 300"]

[op.has-tea]
description = "The notes mention tea"
run = ["grep", "-q", "tea", "notes.txt"]
check = true
`;
export const FILES = { "opkit.toml": MANIFEST, "notes.txt": `green tea\n${MARKUP}\n`, "a.txt": "", "b.txt": "" };

const browser = await launchBrowser();
after(() => browser.close());

/** What a person does and sees. Each step waits until it can be done. */
export function person(page) {
  return {
    page,
    go: (place) => page.evaluate((hash) => (globalThis.location.hash = hash), `#/${place}`),
    press: (name, within = page) => within.getByRole("button", { name, exact: true }).click(),
    type: (label, text) => page.getByLabel(label, { exact: true }).fill(text),
    see: (selector, hasText) => page.locator(selector, { hasText }).first().waitFor(),
    text: (selector) => page.locator(selector).first().textContent(),
    count: (selector) => page.locator(selector).count(),
  };
}

/** A test in which `body` gets a served workspace of `files`, and a way to open its page. */
export function scenario(name, body, files = FILES) {
  test(name, async () => {
    const stage = new Stage(files);
    try {
      await stage.serve();
      await body(stage, async (settings) => person(await stage.open(browser, settings)));
      assert.deepEqual(stage.faults, []);
    } finally {
      await stage.close();
    }
  });
}
