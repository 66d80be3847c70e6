// The views Activity and Sandbox in a real browser.
import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { scenario } from "./page_scenario.mjs";

const MARKUP = "<img src=x onerror=window.hit=1>";
const MANIFEST = `
[op.note]
description = "Add a line"
run = ["sh", "-c", "echo ++ more >> src/a.sql"]
effect = "write"

[op.wipe]
description = "Remove the sources"
run = ["rm", "-r", "src"]
effect = "destructive"
`;
const SQL = `-- a comment\n${MARKUP}\n`;
const LEVELS = { full: [], basic: ["bwrap", "--unshare-user", "--dev-bind", "/", "/", "--disable-userns"] };
const awaiting = (file) => `until test -e ${file}; do sleep 0.02; done`;

const withSources = (name, body) =>
  scenario(
    name,
    (stage, open) => {
      mkdirSync(join(stage.path, "src"));
      stage.write("src/a.sql", SQL);
      return body(stage, open, () => readFileSync(join(stage.path, "src/a.sql"), "utf8"));
    },
    { "opkit.toml": MANIFEST },
  );

withSources("at both levels a deletion is read and undone, and a refused host is allowed", async (stage, open, source) => {
  const { page, go, press, see, count } = await open();
  for (const [level, wrapper] of Object.entries(LEVELS)) {
    await go("activity");
    await stage.shell("rm -rf src", wrapper);
    await page.locator(".rows a:first-child", { hasText: /ok\s*rm -rf src\s*1 change/ }).click();
    await see("dd", new RegExp(`^${level}$`));
    await see(".diff .deleted", "--- a comment");
    await see(".diff .deleted", MARKUP);
    await press("Undo…");
    await see(".undo li", /restore\s*src\/a\.sql/);
    assert.ok(!stage.has("src"));
    await press("Undo 1 change");
    await see(".undo", "undid call");
    assert.equal(source(), SQL);

    const server = createServer((_, response) => response.end("reached"));
    await once(server.listen(0, "127.0.0.1"), "listening");
    stage.defer(() => server.close());
    const host = `127.0.0.1:${server.address().port}`;
    const fetch = () => stage.shell(`curl -s http://${host}/ | cat`, wrapper);
    assert.equal(await fetch(), "");
    await page.locator(".rows a:first-child", { hasText: /refused\s*pipe failed/ }).click();
    await see(".mishaps", new RegExp(`A pipe hid that curl.* code 7.*refused to connect to ${host}`));
    await page.getByRole("link", { name: "Allow it under Sandbox" }).click();
    await press(`Allow ${host}`);
    await see('[aria-label="Standing grants"] li', `Connect to ${host}`);
    assert.equal(await fetch(), "reached");
  }
  assert.equal(await count("main img"), 0);

  await go("activity");
  await see(".rows a", "curl");
  await page.setViewportSize({ width: 360, height: 700 });
  const clipped = await page.locator(".rows :is(time, .number)").evaluateAll((times) => {
    globalThis.document.documentElement.style.fontSize = "200%";
    return times.filter((time) => time.scrollWidth > time.clientWidth || time.getBoundingClientRect().right > 360).length;
  });
  assert.equal(clipped, 0);
});

withSources("an undo and a grant do what was shown, or nothing", async (stage, open, source) => {
  const { page, go, press, type, see, count } = await open();
  await go(`activity/${(await stage.opkit("run", "note", "--preview")).id}`);
  await see(".diff .added", "+++ more");
  await go(`activity/${(await stage.opkit("run", "note")).id}`);
  await press("Undo all since…");
  await see(".undo li", "src/a.sql");
  await stage.shell("mkdir many && cd many && seq 120 | split -l 1 -da 3");
  await press("Undo 1 change");
  await see(".undo", /stale.*something else than was shown/);
  assert.notEqual(source(), SQL);

  await page.locator(".rows a", { hasText: "split -l" }).click();
  await press("Next files");
  await see(".files .bar", "51–100 of 120");
  assert.equal(await count(".changed-file"), 50);
  await page.getByText("many/x050").click();
  await see(".diff .added", "+51");
  await type("Find a file", "MANY/x077");
  await see(".changed-file:only-child .diff", "+78");
  await page.locator(".rows a", { hasText: /note.*1 change/ }).click();
  await press("Undo all since…");
  await press("Undo 121 changes");
  await see(".undo", "and 1 later call");
  assert.deepEqual([source(), stage.has("many")], [SQL, false]);

  const [data, other] = ["data", "other"].map((name) => join(stage.options.env.HOME, name));
  for (const folder of [data, other]) mkdirSync(folder);
  await stage.opkit("exec", "--explain", "--", "ls", data);
  await go("sandbox");
  await see('[aria-label="Refused lately"] li', `Read ${data}`);
  // The link is made once the click is on its way.
  await page.route("**/api/_allow", (route) => {
    if (route.request().postDataJSON().read) {
      rmSync(data, { recursive: true });
      symlinkSync(other, data);
    }
    return route.continue();
  });
  await press(`Allow ${data}`);
  await see("#notice", "so nothing was allowed");
  assert.deepEqual((await stage.opkit("allow")).data.grants, []);

  await stage.shell(`python3 -m http.server 8123 >/dev/null 2>&1 &`);
  await press("Publish port 8123");
  await see('[aria-label="Processes"] a', "localhost:8123");
  await press("Remove 8123");
  await see(".none:visible", "There are none");
  await page.getByRole("button", { name: /^Stop call/ }).click();
  await see(".none:visible", "No process runs");
});

withSources("calls are followed while they run, and their output is kept, searched and paged", async (stage, open) => {
  const failed = await stage.opkit("exec", "--", "sh", "-c", "echo the cause; exit 3");
  const quiet = await stage.opkit("exec", "--", "echo", "fine");
  const ended = stage.shell(`seq -f 'Line %g' 300; ${awaiting("a")}; seq -f 'Line %g' 301 600; ${awaiting("b")}; echo Line 7 again >&2; seq -f 'Line %g' 601 9000`);
  const { page, go, press, type, see } = await open();
  await go(`activity/${failed.id}`);
  await see(".stdout pre", "the cause");
  await go(`activity/${quiet.id}`);
  await see(".output", "it succeeded while no page was open");

  const wiping = (await stage.agent("stdio"))("wipe");
  await see(".rows a", /waiting\s*wipe/);
  await page.getByLabel("Outcome").selectOption("running");
  await page.locator(".rows a:only-child", { hasText: "seq -f" }).click();
  await see(".stdout pre", "Line 300");
  const scrolled = (top) => page.locator(".stdout pre").evaluate((text, to) => (text.scrollTop = to ?? text.scrollTop), top);
  await scrolled(90);
  stage.write("a", "");
  await see(".stdout pre", "Line 600");
  assert.equal(await scrolled(), 90);

  await type("Search the output", "^line 7(000| again)?$");
  await page.keyboard.press("Enter");
  await see(".stdout .match:only-child", "7:Line 7");
  stage.write("b", "");
  await ended;
  await see(".verdict", "ok");
  await see(".stderr .match", "Line 7 again");
  await press("7000:Line 7000");
  await see(".stdout pre", /^Line 6980\n/);
  await see(".stdout mark", "Line 7000");
  await type("Go to a line of stdout", "4242");
  await page.keyboard.press("Enter");
  await see(".stdout mark", "Line 4242");
  await see(".stdout .bar", /lines 4,222–[\d,]+ of 9,000/);
  await page.getByLabel("Match case").check();
  await see(".stdout pre", "No line matches");
  await page.getByLabel("Search the output").press("Escape");
  await see(".stdout pre", /^Line 1\n/);

  await page.getByLabel("Outcome").selectOption("");
  await type("Search calls", "CAUSE exe");
  await see(".rows a:only-child", "echo the cause");
  await page.keyboard.press("Escape");
  await page.locator(".rows a", { hasText: "waiting" }).click();
  await press("Reject");
  assert.equal((await wiping).outcome, "denied");
});
