// Asks the worker, and holds the token.

import { byId, capital } from "./dom.js";

const PATIENCE_SECONDS = 20;

async function ask(path, patienceSeconds) {
  const token = sessionStorage.getItem("token");
  let response, text;
  try {
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    response = await fetch(`api/${path}`, { headers, signal: AbortSignal.timeout(1000 * patienceSeconds) });
    text = await response.text();
  } catch {
    throw new Error("the worker does not answer");
  }
  if (response.status === 401) {
    if (token === sessionStorage.getItem("token")) askForToken(token !== null);
    throw new Error("this needs the token");
  }
  const body = parsed(text);
  if (body && response.ok) return body;
  throw new Error(body?.error ?? `the worker cannot be reached: a proxy answered in its place, with status ${response.status}`);
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

// Asks again and again while the page is in view. `path` gives what to ask for, or null while nothing is needed.
export class Poll {
  #turn = 0;
  #timer;

  constructor({ path, seconds, draw, fail, patienceSeconds = PATIENCE_SECONDS }) {
    Object.assign(this, { path, seconds, draw, fail, patienceSeconds, askedAt: null });
  }

  // Asks at once. An answer that is still on its way is dropped.
  async restart() {
    const turn = ++this.#turn, path = document.hidden ? null : this.path();
    clearTimeout(this.#timer);
    this.askedAt = path && Date.now();
    if (!path) return;
    const [answer] = await Promise.allSettled([ask(path, this.patienceSeconds)]);
    if (turn !== this.#turn) return;
    this.askedAt = null;
    this.#timer = setTimeout(() => this.restart(), 1000 * this.seconds);
    if (answer.reason) this.fail(`${capital(answer.reason.message)}.`);
    else this.draw(answer.value);
  }
}

function askForToken(wasRefused) {
  sessionStorage.removeItem("token");
  byId("unlock").hidden = false;
  byId("sign-out").hidden = true;
  if (wasRefused) byId("refused").hidden = false;
}

// Calls `changed` after each sign-in and sign-out.
export function followToken(changed) {
  byId("sign-out").hidden = !sessionStorage.getItem("token");
  byId("sign-out").addEventListener("click", () => {
    askForToken(false);
    changed();
  });
  byId("unlock").addEventListener("submit", (event) => {
    event.preventDefault();
    sessionStorage.setItem("token", byId("token").value.trim());
    byId("token").value = "";
    byId("unlock").hidden = byId("refused").hidden = true;
    byId("sign-out").hidden = false;
    changed();
  });
}
