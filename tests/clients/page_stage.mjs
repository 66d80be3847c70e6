// A scratch workspace with `opkit serve`, and a browser to look at it.
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { chromium } from "playwright-core";

const OPKIT = process.env.OPKIT_BIN;

export function launchBrowser() {
  const executablePath = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find(existsSync);
  if (!executablePath) throw new Error("chromium is not on PATH; scripts/setup test installs it");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", "--disable-lcd-text"] });
}

export class Stage {
  #endings = [];
  /** Uncaught errors, and all that the content security policy refused. */
  faults = [];

  constructor(files) {
    const root = mkdtempSync(join(tmpdir(), "opkit-page-"));
    // A job's supervisor may still be writing there.
    this.defer(() => rmSync(root, { recursive: true, force: true, maxRetries: 10 }));
    this.path = join(root, "work");
    this.state = join(root, "state");
    const env = { PATH: "/usr/local/bin:/usr/bin:/bin", HOME: join(root, "home"), OPKIT_STATE_DIR: this.state };
    this.options = { cwd: this.path, env };
    for (const folder of [this.path, env.HOME]) mkdirSync(folder);
    for (const [name, text] of Object.entries(files)) this.write(name, text);
  }

  defer(ending) {
    this.#endings.unshift(ending);
  }

  async close() {
    for (const ending of this.#endings) await ending();
  }

  write(name, text) {
    writeFileSync(join(this.path, name), text);
  }

  has(name) {
    return existsSync(join(this.path, name));
  }

  commit() {
    const git = (...words) => execFileSync("git", words, this.options).toString().trim();
    git("init", "-q", "-b", "main");
    git("add", "-A");
    git("-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "-q", "-m", "First");
    return git("rev-parse", "HEAD");
  }

  /** The result object of a command. */
  async opkit(command, ...words) {
    const argv = [...command.split(" "), "--json", ...words];
    return JSON.parse(await new Promise((resolve) => execFile(OPKIT, argv, this.options, (_, out, err) => resolve(out || err))));
  }

  /** What a line of the agent's shell prints. `wrapper` is a command that starts opkit. */
  shell(line, wrapper = []) {
    const [program, ...words] = [...wrapper, OPKIT, "shell", "-c", line];
    return new Promise((resolve) => execFile(program, words, this.options, (_, out) => resolve(out)).stdin.end());
  }

  async serve(port = 0) {
    const server = spawn(OPKIT, ["serve", "--port", port, "--json"], { ...this.options, stdio: ["ignore", "pipe", "inherit"] });
    const ended = once(server, "exit");
    this.stopServer = () => (server.kill(), ended);
    this.defer(this.stopServer);
    this.ready = JSON.parse(await once(createInterface(server.stdout), "line"));
    return this.ready;
  }

  /** A client that cannot ask its user. */
  async agent(transport) {
    const client = new Client({ name: "tests", version: "1" });
    const requestInit = { headers: { Authorization: `Bearer ${this.ready.token}` } };
    await client.connect(
      transport === "stdio"
        ? new StdioClientTransport({ command: OPKIT, args: ["mcp"], ...this.options })
        : new StreamableHTTPClientTransport(new URL(this.ready.data.mcp_url), { requestInit }),
    );
    this.defer(() => client.close());
    return async (name, values = {}) => (await client.callTool({ name, arguments: values })).structuredContent;
  }

  /** A new browser profile at `url`, by default signed in. */
  async open(browser, { url = this.ready.url, ...settings } = {}) {
    const context = await browser.newContext({ locale: "en-GB", ...settings });
    this.defer(() => context.close());
    context.setDefaultTimeout(60_000);
    context.on("weberror", (fault) => this.faults.push(fault.error().message));
    context.on("console", (line) => /Content Security|Trusted/.test(line.text()) && this.faults.push(line.text()));
    const page = await context.newPage();
    await page.goto(url);
    if (url.includes("#")) await page.locator("#connection.live").waitFor();
    return page;
  }
}
