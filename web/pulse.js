// The server's stream of changes. A browser has six connections to a server for all its tabs, so one tab
// listens and tells the others.
import { post } from "./api.js";
import { pause } from "./dom.js";

/** @typedef {{link: "connecting" | "live" | "lost" | "signed out", pulse?: Pulse}} Standing */

const LONGEST_SILENCE_MS = 15000;
const otherTabs = new BroadcastChannel("pulse");
const changes = new EventTarget();
/** @type {Standing} */
let standing = { link: "connecting" };

/** @param {Standing} next */
function accept(next) {
  if (JSON.stringify(next) === JSON.stringify(standing)) return;
  standing = next;
  changes.dispatchEvent(new Event("change"));
}

/** @param {Standing} next */
function announce(next) {
  accept(next);
  otherTabs.postMessage(next);
}

/** @returns {Promise<"lost" | "signed out">} */
async function listen() {
  const silence = new AbortController();
  const watch = () => setTimeout(() => silence.abort(), LONGEST_SILENCE_MS);
  let watchdog = watch();
  try {
    const response = await post("pulse", {}, silence.signal);
    if (response.status === 401) return "signed out";
    if (!response.ok || !response.body) return "lost";
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
      clearTimeout(watchdog);
      watchdog = watch();
      const lines = (rest + piece.value).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) announce({ link: "live", pulse: JSON.parse(line) });
    }
    return "lost";
  } catch {
    return "lost";
  } finally {
    clearTimeout(watchdog);
    silence.abort();
  }
}

export function connect() {
  otherTabs.addEventListener("message", ({ data }) => data && accept(data));
  otherTabs.postMessage(null);
  navigator.locks.request("pulse", async () => {
    otherTabs.addEventListener("message", ({ data }) => data || otherTabs.postMessage(standing));
    for (;;) {
      announce({ link: await listen() });
      await pause(1000);
    }
  });
}

/** Calls `listener` now and at each change. @param {(standing: Standing) => void} listener @param {AbortSignal} [signal] */
export function onStanding(listener, signal) {
  changes.addEventListener("change", () => listener(standing), { signal });
  listener(standing);
}

/**
 * Runs `load`, one at a time: now, after a lost connection, when the pulse's `part` changes, and `every` so
 * many milliseconds while the tab shows. Gives a function that runs it once more, and waits for that.
 * @param {AbortSignal} signal @param {{part: keyof Pulse, every?: number}} when @param {() => Promise<void>} load
 */
export function keepFresh(signal, { part, every }, load) {
  let queue = Promise.resolve();
  let queued = false;
  const refresh = () => {
    if (queued) return queue;
    queued = true;
    queue = queue.then(() => {
      queued = false;
      return signal.aborted ? undefined : load().catch((error) => void Promise.reject(error));
    });
    return queue;
  };
  /** @type {string | undefined} */
  let seen;
  onStanding(({ pulse }) => {
    const now = JSON.stringify(pulse?.[part]);
    if (pulse && now !== seen) refresh();
    seen = now;
  }, signal);
  if (every) {
    const timer = setInterval(() => document.hidden || refresh(), every);
    signal.addEventListener("abort", () => clearInterval(timer));
  }
  return refresh;
}
