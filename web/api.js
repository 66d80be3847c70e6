import { pause } from "./dom.js";

// Not a cookie, which every other port of this machine would be sent too.
const SESSION = "opkit-session";
const RETRY_MS = 1000;

let serverTimeAtLoad = performance.timeOrigin;

/** Now by the server's clock, in milliseconds. The browser's may be another machine's. */
export const serverTime = () => serverTimeAtLoad + performance.now();

/** The server has answered, and said no. */
export class Refusal extends Error {
  /** @param {{outcome: string, message: string, hint?: string}} result */
  constructor({ outcome, message, hint }) {
    super(hint ? `${message}; ${hint}` : message);
    this.outcome = outcome;
  }
}

/** @param {string} name @param {object} body @param {AbortSignal} [signal] */
export function post(name, body, signal, key = localStorage.getItem(SESSION)) {
  const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
  return fetch(`/api/${name}`, { method: "POST", headers, body: JSON.stringify(body), signal });
}

/** @param {Response} response */
async function answerOf(response) {
  const stamp = response.headers.get("Opkit-Time");
  if (stamp) serverTimeAtLoad = Date.parse(stamp) - performance.now();
  if (response.ok) return response.json();
  if (response.headers.get("Content-Type") === "application/json") throw new Refusal(await response.json());
  throw new Refusal({ outcome: "denied", message: await response.text() });
}

/**
 * Something that changes things. It is sent once, since a second try could do it twice.
 * @template {keyof Answers} Name
 * @param {Name} name @param {object} body @param {AbortSignal} [signal] Ends the wait, not what was sent.
 * @returns {Promise<Answers[Name]>}
 */
export async function act(name, body, signal) {
  const response = await post(name, body, signal).catch(() => {
    signal?.throwIfAborted();
    throw new Error("the server did not answer; Activity will show whether anything ran");
  });
  return answerOf(response);
}

/**
 * A question. While the connection is lost it is asked again, until `signal` ends.
 * @template {keyof Answers} Name
 * @param {Name} name @param {object} body @param {AbortSignal} signal
 * @returns {Promise<Answers[Name]>}
 */
export async function ask(name, body, signal) {
  for (;;) {
    try {
      const response = await post(name, body, signal);
      if (response.status !== 401) {
        const answer = await answerOf(response);
        signal.throwIfAborted();
        return answer;
      }
    } catch (error) {
      if (!(error instanceof TypeError)) throw error;
    }
    await pause(RETRY_MS, signal);
  }
}

/** For `catch`: nothing where the thing asked about does not exist. @param {unknown} error */
export function unlessMissing(error) {
  if (error instanceof Refusal && error.outcome === "not_found") return undefined;
  throw error;
}

/** Takes the secret of a sign-in link out of the address, and exchanges it for a session. */
export async function signIn() {
  const secret = /^#(\w+)$/.exec(location.hash)?.[1];
  if (!secret) return;
  history.replaceState(null, "", "#/ops");
  for (;;) {
    const response = await post("session", {}, undefined, secret).catch(() => undefined);
    if (response?.ok) localStorage.setItem(SESSION, (await response.json()).session);
    if (response?.ok || response?.status === 401) return;
    await pause(RETRY_MS);
  }
}
