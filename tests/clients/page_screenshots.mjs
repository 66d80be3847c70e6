// Usage: OPKIT_BIN=... node page_screenshots.mjs FOLDER
// Pictures of every view: light and dark, wide and narrow. docs/page.png is activity-light.png, with fewer colours.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { launchBrowser, Stage } from "./page_stage.mjs";

const MANIFEST = String.raw`
name = "venues"

[op.search]
description = "Search the venue notes for a word"
run = ["grep", "-i", "--", "{query}", "venues.txt"]
args.query = "Word to look for"
exit = { 1 = "empty" }

[op.history]
description = "Recent commits"
run = ["git", "log", "-n", "{count}", "--format={format}", "{merges}", "--", "{paths}"]
args.count = { type = "integer", description = "How many", default = 10, min = 1, max = 200 }
args.format = { choices = ["oneline", "short", "full"], default = "oneline" }
args.merges = { type = "boolean", description = "Only merges", flag = "--merges" }
args.paths = { type = "path", description = "Only commits that touch these", list = true, optional = true }

[op.add]
description = "Add a line to the notes"
run = ["sh", "-c", "echo \"$1\" >> venues.txt", "sh", "{line}"]
args.line = "The new venue"
effect = "write"

[op.remove]
description = "Delete a file of notes"
run = ["rm", "--", "{file}"]
args.file = { type = "path" }
effect = "destructive"

[op.weather]
description = "Fetch the forecast"
run = ["curl", "-fsS", "https://weather.example.org"]
network = ["weather.example.org"]

[op.index]
description = "Index the notes, slowly"
run = ["sh", "-c", "seq -f 'indexed entry %g' 20000; echo 'waiting for more' >&2; sleep 300"]

[op.not-empty]
description = "The notes are not empty"
run = ["test", "-s", "venues.txt"]
check = true

[op.sorted]
description = "The notes are in order"
run = ["sort", "--check", "--reverse", "venues.txt"]
check = true

[op.spelling]
description = "No doubled spaces"
run = ["grep", "-vq", "  ", "venues.txt"]
check = true

[op.tabs]
description = "No tabs"
run = ["grep", "-vqP", '\t', "venues.txt"]
check = true
`;
const LOOKS = {
  light: [1280, 600, "light"],
  dark: [1100, 720, "dark"],
  narrow: [360, 760, "light"],
  "narrow-dark": [360, 760, "dark"],
};

const notes = readFileSync(new URL("../../examples/venues/venues.txt", import.meta.url));
const stage = new Stage({ "opkit.toml": MANIFEST, "venues.txt": notes });
const browser = await launchBrowser();
try {
  stage.commit();
  await stage.serve();
  const page = await stage.open(browser);
  const press = (name) => page.getByRole("button", { name, exact: true }).click();
  const go = (place) => page.goto(new URL(`#/${place}`, page.url()).href);
  const choose = (hasText) => page.locator(".rows a", { hasText }).first().click();
  const shoot = async (name, awaited) => {
    await page.locator(awaited).first().waitFor();
    await page.mouse.move(0, 0);
    for (const [look, [width, height, colorScheme]] of Object.entries(LOOKS)) {
      await page.setViewportSize({ width, height });
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: join(process.argv[2], `${name}-${look}.png`) });
    }
    await page.setViewportSize({ width: 1100, height: 720 });
  };

  await shoot("ops", ".rows a");
  await go("jobs");
  await shoot("no-jobs", ".empty");
  await go("ops/history");
  await page.getByLabel("count").fill("500");
  await press("Run");
  await shoot("form", ".badge.warn");
  await stage.opkit("check", "spelling");
  await go("ops/add");
  await page.getByLabel("line").fill("The Bow Bar: no food");
  await press("Preview");
  await shoot("preview", ".diff");
  await press("Run");
  await page.locator(".diff").waitFor({ state: "detached" });
  await go("ops/index");
  await press("Start as job");
  await shoot("job", ".stderr:not([hidden])");
  await press("Cancel job");
  await stage.opkit("check", "not-empty", "sorted");
  await go("evidence");
  await shoot("evidence", ".gates .bad");

  const call = await stage.agent("stdio");
  const removal = call("remove", { file: "venues.txt" });
  await go("approvals");
  await shoot("approval", "button.danger[aria-disabled=false]");
  await go("ops/weather");
  await press("Dry run");
  await shoot("dry-run", ".plan");
  await go("approvals");
  await press("Reject");
  await removal;
  await call("history", { count: 3 });
  await call("search", { query: "helipad" });
  await call("search", { query: "vegan" });
  await stage.shell("python3 -m http.server 8000 >/dev/null 2>&1 &");
  await stage.shell("curl -s https://weather.example.invalid/ | head");
  await go("activity");
  await choose("curl -s");
  await shoot("refused", ".mishaps");
  await stage.shell("sed -i 's/capacity 180/capacity 210/' venues.txt");
  await stage.shell("git status --short");
  stage.shell("seq -f 'checked venue %g' 5000; sleep 300");
  await choose("sed -i");
  await page.locator(".rows .busy").waitFor();
  await shoot("activity", ".changed-file");
  await press("Undo…");
  await shoot("undo", ".undo .danger:enabled");
  await choose("checked venue");
  await page.getByLabel("Search the output").fill("VENUE 42");
  await page.keyboard.press("Enter");
  await shoot("matches", ".match");
  await press("425:checked venue 425");
  await shoot("running", "mark");
  await stage.opkit("allow", "--host", "docs.example.invalid");
  await stage.shell("echo 'echo hello' > .git/hooks/pre-commit");
  await go("sandbox");
  await shoot("sandbox", '.items button[aria-disabled="false"]');
  await stage.opkit("sandbox stop");
  await go("activity");
  await shoot("calls", ".rows a");
  await go("activity");
  await stage.stopServer();
  await shoot("lost", ".banner:not([hidden])");
} finally {
  await stage.close();
  await browser.close();
}
