// Requests to the inspector. Addresses are relative, so each carries the token.

import { query } from "./address.js";

/** What went wrong, and what to do next. */
export class Problem extends Error {
  constructor({ message, advice }, status) {
    super(message);
    Object.assign(this, { advice, status });
  }

  /** Whether it may pass by itself, unlike a request that is wrong. */
  get isOutage() {
    return this.status === 0 || this.status >= 500;
  }
}

const GONE = {
  message: "the inspector does not answer",
  advice: "Start pocketflow-inspect again, and open the address that it prints. Your runs go on without it.",
};

const RESTARTED = {
  message: "the inspector has been started again, with a new token",
  advice: "Open the address that it printed.",
};

async function send(name, fields, options) {
  let response, text;
  try {
    response = await fetch(`api/${name}?${query(fields ?? {})}`, options);
    text = await response.text();
  } catch {
    throw new Problem(GONE, 0);
  }
  if (response.ok) return text;
  const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
  throw isJson ? new Problem(JSON.parse(text), response.status) : new Problem(RESTARTED, 0);
}

export const getText = (name, fields) => send(name, fields);

export const get = async (name, fields) => JSON.parse(await send(name, fields));

export const act = (name, fields, body = "") => send(name, fields, { method: "POST", body });
