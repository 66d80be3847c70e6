// The page in a real browser. tests/acceptance/surfaces/test_page.py runs this.
import assert from "node:assert/strict";
import { once } from "node:events";
import { appendFileSync, readdirSync, readFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import "./page_activity_tests.mjs";
import "./page_form_tests.mjs";
import { MANIFEST, MARKUP, person, scenario } from "./page_scenario.mjs";

async function listening(stage, server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  stage.defer(() => server.close());
  return server.address().port;
}

scenario("calls from elsewhere appear live, and markup in them stays text", async (stage, open) => {
  const head = stage.commit();
  const { page, go, see, count } = await open();
  await go("ops/find");
  await see(".description", MARKUP);
  await see("#field-word-help", MARKUP);
  await go("activity");

  await (await stage.agent("stdio"))("find", { word: "coffee" });
  await see(".rows a:has(.badge.quiet)", new RegExp(`empty.*mcp${head.slice(0, 7)}\\d`));
  const { id } = await stage.opkit("run", "find", MARKUP);
  await page.locator(`a[href$="${id}"]`).click();
  await see(".stdout pre", MARKUP);
  await see("dd code", MARKUP);
  assert.equal(await count("main script, main img"), 0);
  assert.equal(await page.evaluate(() => globalThis.hit), undefined);
});

scenario("a run and a job show their output live, and can be cancelled", async (stage, open) => {
  const { page, go, press, see } = await open();
  await go("ops/linger");
  await press("Run");
  await see(".stdout pre", "begun");
  await page.reload();
  await see(".stdout pre", "begun");
  await press("Cancel");
  await see(".verdict", "cancelled");
  await see(".result:focus-within");

  await go("ops/linger");
  await press("Start as job");
  await see(".jobs .stdout pre", "begun");
  await see(".rows .number", /^[1-9]\d* s$/);
  await press("Cancel job");
  await see(".detail h1", "cancelled");
  await see(".detail:focus-within");
  await see(".rows a", "cancelled");
  assert.equal((await stage.opkit("job status", page.url().split("/").at(-1))).outcome, "cancelled");
});

scenario("one decision releases one call, from any process or from the page", async (stage, open) => {
  const { page, go, press, type, see } = await open();
  const card = (file) => page.locator(".approval", { has: page.locator("code", { hasText: file }) });
  for (const transport of ["stdio", "http"]) {
    stage.write("a.txt", "");
    await go("jobs");
    const call = await stage.agent(transport);
    const [first, second] = [call("wipe", { file: "a.txt" }), call("wipe", { file: "b.txt" })];
    await page.getByRole("link", { name: "2 calls wait" }).click();
    await card("a.txt").waitFor();
    assert.deepEqual(await card("a.txt").locator("dd").nth(1).locator("code").allTextContents(), ["rm", "--", "a.txt"]);
    assert.ok(stage.has("a.txt"));
    await press("Approve once", card("a.txt"));
    assert.equal((await first).outcome, "ok");
    await press("Reject", card("b.txt"));
    assert.match((await second).message, /the user rejected it/);
    await see(".approval", "You rejected it.");
    assert.deepEqual([stage.has("a.txt"), stage.has("b.txt")], [false, true]);
    await see(".empty", "Nothing waits");
  }

  await go("ops/wipe");
  await type("file", "txt.\u202eb");
  await press("Run…");
  await see(".approval code", String.raw`txt.\u{202e}b`);
  await press("Reject");
  await see(".verdict", "denied");
  await type("file", "b.txt");
  await press("Run…");
  await card("b.txt").waitFor();
  await page.reload();
  await card("b.txt").waitFor();
  await type("file", "notes.txt");
  assert.equal(await page.getByRole("button", { name: "Approve once" }).count(), 0);
  await see(".verdict", "cancelled");
  await press("Run…");
  await card("notes.txt").waitFor();
  await page.reload();
  await press("Approve once");
  await see(".verdict", "ok");
  assert.deepEqual([stage.has("b.txt"), stage.has("notes.txt")], [true, false]);
});

scenario("a press decides only the call that it began on, and a dead call cannot be decided", async (stage, open) => {
  const { page, go, see, count } = await open();
  await page.clock.setSystemTime(Date.now() + 3_600_000);
  const card = (file) => page.locator(".approval", { has: page.locator("code", { hasText: file }) });
  const reject = (file) => card(file).getByRole("button", { name: "Reject" });
  const call = await stage.agent("http");
  await go("approvals");
  const first = call("wipe", { file: "a.txt" });
  await see(".approval .bar", /denied in [1-4]\d s/);
  await card("a.txt").getByRole("button", { name: "Approve once", disabled: false }).focus();
  call("wipe", { file: "b.txt" }).catch(() => {});
  await card("b.txt").getByRole("button", { name: "Approve once", disabled: false }).waitFor();
  assert.equal(await card("a.txt").locator("button.danger:focus").count(), 1);
  const { x, y } = await reject("a.txt").boundingBox();
  await page.mouse.click(x + 5, y + 5);
  await first;
  await see(".count", /^1$/);
  for (const clickCount of [2, 1]) await page.mouse.click(x + 5, y + 5, { clickCount });
  await page.keyboard.press("Enter");
  await reject("b.txt").click({ trial: true });
  assert.equal((await stage.opkit("log")).data.records.length, 1);

  await stage.stopServer();
  await card("b.txt").getByText("out of reach").waitFor();
  assert.equal(await count(".approval button:visible"), 0);
});

scenario("a gate goes from never run to passed, stale and failed", async (stage, open) => {
  const { page, go, press, see, text } = await open();
  await go("evidence");
  await see(".gates .badge", "never run");
  await press("Run all gates");
  await see(".gates .badge", "passed");
  stage.write("notes.txt", "water\n");
  await see(".gates li", /stale.*notes\.txt/);
  await press("Run has-tea");
  await see(".gates .badge", "failed");
  await see(".gates button:focus");
  await see(".result", "did not pass");
  stage.write("opkit.toml", `${MANIFEST}needs = ["build"]\n[op.build]\ndescription = "Fail"\nrun = ["sh", "-c", "echo no compiler; exit 3"]\n`);
  await see(".gates .badge", "stale");
  assert.equal(await text(".result"), "");
  await press("Run all gates");
  await see(".gates li", /not run.*needs build/);
  await page.getByRole("link", { name: "output of build" }).click();
  await see(".stdout pre", "no compiler");
  await go("evidence");
  stage.write("opkit.toml", MANIFEST.replace("check = true", ""));
  await see(".empty", "No evidence");
  stage.write("opkit.toml", "[op.broken");
  await see(".banner:visible", "The manifest is broken");
});

scenario("only the link signs in, and another origin runs nothing", async (stage, open) => {
  const { origin, hash } = new URL(stage.ready.url);
  const stranger = await open({ url: origin });
  await stranger.see(".empty", "Not signed in");

  const { page, see } = await open();
  assert.equal(page.url(), `${origin}/#/ops`);
  const [session, ...more] = await page.evaluate(() => Object.values(globalThis.localStorage));
  assert.deepEqual([session === hash.slice(1), more, await page.context().cookies()], [false, [], []]);
  await page.reload();
  await see(".rows a", "find");

  const port = await listening(stage, createHttpServer((_, response) => response.end("elsewhere")));
  await page.goto(`http://127.0.0.1:${port}/`);
  const tries = await page.evaluate(
    async ([url, key]) => {
      const request = { method: "POST", body: JSON.stringify({ op: "note", mode: "run", arguments: { line: "x" } }) };
      const ways = [{ mode: "no-cors" }, { headers: { Authorization: `Bearer ${key}` } }];
      return Promise.all(ways.map((way) => fetch(url, { ...request, ...way }).then(({ ok }) => ok, () => false)));
    },
    [`${origin}/api/call`, session],
  );
  assert.deepEqual(tries, [false, false]);
  assert.equal((await stage.opkit("log")).outcome, "empty");
});

scenario("a lost connection shows and recovers, in any number of tabs", async (stage, open) => {
  const link = new URL(stage.ready.url);
  const serverPort = link.port;
  const sockets = new Set();
  let cut = false;
  const tunnel = createServer((near) => {
    if (cut) return near.destroy();
    const far = connect(serverPort, "127.0.0.1");
    for (const [from, to] of [[near, far], [far, near]]) {
      sockets.add(from.on("error", () => {}).on("close", () => to.destroy()));
      from.pipe(to);
    }
  });
  link.port = await listening(stage, tunnel);
  const first = await open({ url: link.href });
  let last;
  for (let tab = 0; tab < 6; ++tab) {
    last = person(await first.page.context().newPage());
    await last.page.goto(`${link.origin}/#/activity`);
  }
  await last.see(".empty", "No calls yet");
  await first.page.close();

  cut = true;
  for (const socket of sockets) socket.destroy();
  await last.see(".banner:visible", "is lost");
  await stage.opkit("run", "find", "tea");
  cut = false;
  await last.see(".rows a", "find");
  await last.see("#connection.live");

  await stage.stopServer();
  const { hash } = new URL((await stage.serve(serverPort)).url);
  await last.see(".empty", "Not signed in");
  await last.page.goto(link.origin + "/" + hash);
  await last.see(".rows a", "linger");
});

const MANY_OPS = Array.from({ length: 499 }, (_, n) => `[op.op-${n}]\ndescription = "Number ${n}"\nrun = ["true"]\n`);
const FLOOD = `[op.flood]\ndescription = "Print 50 MB"\nrun = ["sh", "-c", "yes $(printf %099d 0) | head -n 500000; echo the end; sleep 300"]\n`;

scenario(
  "500 ops, 100,000 records and 50 MB of output keep the page and its answers small",
  async (stage, open) => {
    await stage.opkit("run", "op-0");
    const log = join(stage.state, "workspaces", readdirSync(join(stage.state, "workspaces"))[0], "log.jsonl");
    const record = JSON.parse(readFileSync(log, "utf8"));
    const copy = (_, n) => `${JSON.stringify({ ...record, id: `r${n}`, op: "op-1" })}\n`;
    appendFileSync(log, Array.from({ length: 100_000 }, copy).join(""));

    const { page, go, press, type, see, count, text } = await open();
    const sizes = [];
    page.on("response", (response) => sizes.push(Number(response.headers()["content-length"] ?? 0)));
    const staysSmall = async () => {
      assert.ok((await count("*")) < 2000);
      assert.ok((await text("body")).length < 60_000);
    };
    await see(".below", "300 more");
    await staysSmall();
    await type("Search ops", "number 498");
    await see(".rows a:only-child", "op-498");

    await go("activity");
    await see('.rows a:first-child[href$="/r99999"]');
    await stage.opkit("run", "op-2");
    await see(".rows a:first-child", "op-2");
    await press("Older");
    await see('.rows a:first-child[href$="/r99900"]');
    await staysSmall();
    await type("Search calls", "op-0");
    await see(".rows a:only-child", "op-0");

    await go("ops/flood");
    await press("Start as job");
    await see(".stdout pre", "the end");
    await staysSmall();
    await press("Start");
    await see(".stdout .bar", "lines 1–327 of 500,001 · 47.7 MiB");
    await press("Next");
    await see(".stdout .bar", "lines 328–654");
    await press("Previous");
    await see(".stdout .bar", "lines 1–327");
    await type("Search the output", "the e.d");
    await page.keyboard.press("Enter");
    await see(".stdout pre", /^500001:the end\s*$/);
    await press("Cancel job");
    await see(".detail h1", "cancelled");
    assert.ok(Math.max(...sizes) > 30_000 && Math.max(...sizes) < 100_000);
  },
  { "opkit.toml": MANY_OPS.join("") + FLOOD },
);
