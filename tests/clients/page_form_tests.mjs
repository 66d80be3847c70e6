// An op's form and its result, in a real browser.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { FILES, MANIFEST, MARKUP, scenario } from "./page_scenario.mjs";

const DOT = Buffer.from("R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAUwAOw==", "base64");
scenario(
  "an image is shown, also in the call's record",
  async (stage, open) => {
    const { page, go, press, see } = await open();
    const width = () => page.locator("img.picture").evaluate((image) => image.decode().then(() => image.naturalWidth));
    await go("ops/dot");
    await press("Run");
    assert.equal(await width(), 1);
    await go(`activity/${(await stage.opkit("run", "dot")).id}`);
    await see("dd", "cli");
    assert.equal(await width(), 1);
  },
  { "opkit.toml": 'op.dot = { description = "A dot", run = ["cat", "dot"], output = "image" }', dot: DOT },
);

scenario("an op runs from its form, by keyboard, and faults stand beside their fields", async (stage, open) => {
  const { page, go, press, type, see, text } = await open();
  await see(".rows a", "linger");
  await page.keyboard.press("/");
  await page.keyboard.type("search notes\n");
  await see("#field-word:focus");
  await page.keyboard.type("tea\n");
  await see(".verdict", "ok");
  await see(".stdout pre", "green tea");
  await see(".command code", /^opkit run find --word tea$/);

  await type("word", "");
  await type("most", "10");
  await type("file", "../outside");
  await press("Run");
  await see(".verdict", "invalid");
  await see("#field-word-error", "is missing");
  await see("#field-most-error", "at most 9");
  await see("#field-file-error", "leads out of the workspace");
  await type("most", "");
  await see('#field-most[aria-invalid="false"]');
  await see("#field-file-error", "leads out of the workspace");

  await go("ops/show");
  await type("big", "9007199254740993");
  await page.getByLabel("colour").selectOption("green");
  await page.getByLabel("loud").check();
  await type("words", "a b\n007");
  await press("Run");
  await see(".stdout pre", "[9007199254740993][green][--loud][a b][007]");

  await go("ops/note");
  await type("line", "mint");
  await press("Dry run");
  await see(".plan code", /^mint$/);
  await press("Preview");
  await see(".diff .added", "+mint");
  assert.match(await text(".changes li"), /modified.*notes\.txt/);
  assert.equal(readFileSync(join(stage.path, "notes.txt"), "utf8"), FILES["notes.txt"]);
});

const OBJECTS = String.raw`
[op.edit]
description = "Print the edits"
run = ["cat"]
stdin = "{edits} {labels}"
args.edits = { type = "object", list = true, fields.old = "What ${MARKUP}", fields.line = { type = "integer", min = 1, default = 1 }, fields.in = { type = "object", optional = true, fields.file.type = "path" } }
args.labels = { map = true, type = "integer", optional = true }
`;

scenario("objects are fields of their own, and a fault stands at its place", async (stage, open) => {
  const { page, go, press, see, text, count } = await open();
  const type = (place, value) => page.locator(`[id="field-${place}"]`).fill(value);
  await go("ops/edit");
  await press("Add to edits");
  await page.getByRole("button", { name: "Remove" }).first().dblclick();
  assert.equal(await count('textarea[id$=".old"]'), 1);
  await type("edits[0].old", "gone");
  await press("Add to edits");
  await see('[id="field-edits[1].old"]:focus');
  await page.keyboard.type("a 'b'");
  await type("edits[1].line", "0");
  await see('[id="field-edits[1].line-error"]', /^must be at least 1/);
  await page.getByRole("button", { name: "Remove" }).first().click();
  await see('[id="field-edits[0].line-error"]', "at least 1");
  assert.equal(await count('[id^="field-edits[1]"]'), 0);

  await type("edits[0].in.file", "../outside");
  await see('[id="field-edits[0].in.file-error"]', "leads out of the workspace");
  await see('[id="field-edits[0].line-error"]', "at least 1");
  await type("edits[0].line", "9007199254740993");
  await type("edits[0].in.file", "");
  await type("labels", '{"x": "many"}');
  await see("#field-labels-error", 'labels["x"]');
  await type("labels", '{"x": 2}');
  await press("Run");
  await see(".stdout pre", "9007199254740993");
  assert.equal((await text(".stdout pre")).trim(), `{"old":"a 'b'","line":9007199254740993} {"x":2}`);

  await go("jobs");
  await go("ops/edit");
  assert.equal(await page.locator('[id="field-edits[0].old"]').inputValue(), "a 'b'");
}, { "opkit.toml": OBJECTS });

scenario("a call's changes are shown and undone", async (stage, open) => {
  const { go, type, press, see, text } = await open();
  const notes = () => readFileSync(join(stage.path, "notes.txt"), "utf8");
  await go("ops/note");
  await type("line", "mint");
  await press("Run");
  await see(".diff .added", "+mint");
  assert.doesNotMatch(await text(".verdict"), /preview/);
  assert.match(notes(), /mint/);
  await press("Undo…");
  await press("Undo 1 change");
  await see(".changes .remarks", "undid call");
  assert.equal(notes(), FILES["notes.txt"]);
});

scenario("the keyboard keeps its place", async (stage, open) => {
  await stage.opkit("run", "find", "tea");
  const { page, go, see } = await open();
  await see(".rows a", "linger");
  await page.keyboard.press("2");
  await see(".activity .rows a", "find");
  await page.keyboard.press("ArrowDown");
  await see(".rows a:focus", "find");

  await go("ops/find");
  await see("#field-word:focus");
  await page.keyboard.type("te");
  stage.write("opkit.toml", `[op.added]\ndescription = "New"\nrun = ["true"]\n${MANIFEST}`);
  await see(".rows a", "added");
  await page.keyboard.type("a\n");
  await see(".stdout pre", "green tea");
});

const settings = (more = "", loud = true) => `
[op.set]
description = "Store the settings ${more.length}"
run = ["sh", "-c", 'echo "$@" | tee settings', "sh", "{version}", "{rates}", "{colours}", "{loud}", "{sizes}"]
effect = "write"
${more}
args.version = { type = "number", default = 0.00002 }
args.rates = { type = "number", list = true, optional = true }
args.colours = { list = true, choices = ["red", "green", "blue"], default = ["red", "blue"] }
args.loud = { type = "boolean", flag = "--loud", default = ${loud} }
args.sizes = { list = true, default = ["s", "m"] }

[op.pair]
description = "Two words"
run = ["echo", "{one}:{two}", "{two}"]
args = { one = "First", two = "Second" }

[op.slow]
description = "Write, but too late"
run = ["sh", "-c", "sleep 300; touch late"]
effect = "write"
timeout = "300ms"
`;

scenario(
  "a form sends what it shows, and no redraw moves its focus or changes a value",
  async (stage, open) => {
    const { page, go, press, type, see, text } = await open({ permissions: ["clipboard-read", "clipboard-write"] });
    const redefine = async (more, loud) => {
      stage.write("opkit.toml", settings(more, loud));
      await see(".description", `settings ${more.length}`);
    };
    await go("ops/set");
    await see("#field-colours option:checked", "blue");
    assert.equal(await page.getByLabel("sizes").inputValue(), "s\nm");
    await page.getByRole("button", { name: "Preview" }).focus();
    await redefine("timeout = 100");
    await page.keyboard.press("Enter");
    await see(".diff .added", "+0.00002 red blue --loud s m");
    assert.ok(!stage.has("settings"));

    await type("rates", "0.00001\n.5");
    await page.keyboard.press("ArrowLeft");
    await page.keyboard.press("ArrowLeft");
    await redefine('args.first = { optional = true }\nstdin = "{first}"', false);
    await page.keyboard.type("2");
    await page.getByLabel("colours").selectOption([]);
    await type("sizes", "l");
    await type("version", "1.10");
    await page.getByRole("button", { name: "Copy" }).dispatchEvent("click");
    await see(".command button", "Copied");
    assert.match(await page.evaluate(() => navigator.clipboard.readText()), /1\.10/);
    await page.reload();
    await press("Run");
    await see(".stdout pre", /^1\.10 0\.00001 2\.5 --loud l\s*$/);

    await go("ops/pair");
    await type("one", "-a");
    await type("two", "-b");
    for (const name of ["one", "two"]) await see(`#field-${name}-error`, "read as an option");

    await go("ops/slow");
    await press("Preview");
    await see(".verdict", "timeout");
    assert.match(await text(".result"), /did not finish/);
    assert.doesNotMatch(await text(".result"), /would change nothing/);

    await page.route("**/api/call", (request) => request.abort(), { times: 1 });
    await press("Dry run");
    await see("#notice", "did not answer");
    assert.equal(await text(".result"), "");
    await press("Dry run");
    await see(".plan");
    assert.equal(await text("#notice"), "");
    await page.route("**/api/call", (request) => request.fetch().then(() => request.abort()), { times: 1 });
    await press("Preview");
    await see(".verdict", "timeout");
  },
  { "opkit.toml": settings() },
);
