// The servers that a test starts, all on free loopback ports.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";

/** @param {import("node:http").RequestListener} handler */
export async function serve(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}

/** One call to the model. The test writes the reply piece by piece, so nothing rests on timing. */
class Call {
  /** @param {import("node:http").ServerResponse} response */
  constructor(response) {
    this.response = response.setHeader("Content-Type", "text/event-stream");
  }

  #frame(choice) {
    this.response.write(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`);
  }

  say(content) {
    this.#frame({ delta: { content } });
  }

  finish(content, reason = "stop") {
    this.say(content);
    this.#frame({ delta: {}, finish_reason: reason });
    this.response.end("data: [DONE]\n\n");
  }

  refuse(message, status = 400, headers = {}) {
    this.response.writeHead(status, { "Content-Type": "application/json", ...headers });
    this.response.end(JSON.stringify({ error: { message } }));
  }
}

/** An OpenAI-compatible model. */
export async function startModel() {
  const calls = [];
  let handle = (call) => calls.push(call);
  let wake = () => {};
  const server = await serve((request, response) => {
    request.resume().on("end", () => {
      handle(new Call(response));
      wake();
    });
  });
  return {
    ...server,
    /** @returns {Promise<Call>} */
    async nextCall() {
      while (calls.length === 0) await new Promise((resolve) => (wake = resolve));
      return calls.shift();
    },
    /** @param {(call: Call) => void} handler Takes every later call. */
    always(handler) {
      handle = handler;
    },
  };
}

/** The real binary. */
export async function startReviewServer({ db, modelUrl, port = "0" }) {
  const child = spawn(process.env.REVIEW_SERVER, ["--port", port, "--db", db], {
    // Nothing is inherited, so that no key or proxy of the user's takes part.
    env: { LLM_BASE_URL: `${modelUrl}/v1`, LLM_MODEL: "mock" },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exit = once(child, "exit");
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), exit]);
  const url = /^listening on (\S+)$/.exec(line)?.[1];
  const kill = () => (child.kill("SIGKILL"), exit);
  if (url) return { url, kill };
  await kill();
  throw new Error(`the server did not start: ${line}`);
}
