// The programs that tests and measurements start: the inspector, the examples and PostgreSQL.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { chown, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

// Nothing is inherited, so that no `PG*` variable of the user's takes part.
const env = {};
const run = (program, words, options) => promisify(execFile)(program, words, { env, ...options });
const built = (name) => join(process.env.BUILT, name);

export const tickets = async (...words) => (await run(built("tickets"), words)).stdout;
export const showcase = (...words) => run(built("examples/showcase"), words.map(String));

function start(program, words, options) {
  const child = spawn(program, words, { env, stdio: ["ignore", "pipe", "pipe"], ...options });
  const exit = once(child, "exit");
  const lines = { stdout: createInterface(child.stdout), stderr: createInterface(child.stderr) };
  const said = [];
  for (const stream of Object.values(lines)) stream.on("line", (line) => said.push(line));
  return {
    kill: (signal = "SIGKILL") => (child.kill(signal), exit),
    /** Gives the first line that matches, and fails if the program ends first. */
    says: (pattern) =>
      new Promise((resolve, reject) => {
        const look = () => said.some((line) => pattern.test(line) && (resolve(line), true));
        for (const stream of Object.values(lines)) stream.on("line", look);
        once(child, "close").then(() => reject(new Error(`${program} has ended: ${said.join("\n")}`)));
        look();
      }),
  };
}

export const startWorker = (store) => start(built("tickets"), [store, "work"]);

export async function startInspector(store, ...options) {
  const inspector = start(built("pocketflow-inspect"), [store, "--port", "0", ...options]);
  return { ...inspector, url: await inspector.says(/^http:/) };
}

function postgresProgram(name) {
  const debian = "/usr/lib/postgresql";
  const folders = [
    ...process.env.PATH.split(":"),
    ...(existsSync(debian) ? readdirSync(debian) : []).map((release) => join(debian, release, "bin")),
  ];
  const folder = folders.find((folder) => existsSync(join(folder, name)));
  if (!folder) throw new Error(`PostgreSQL's ${name} is not installed`);
  return join(folder, name);
}

/** A server of its own, on a socket in a folder of its own. */
export async function startPostgres() {
  const folder = await mkdtemp(join(tmpdir(), "inspect-postgres-"));
  // PostgreSQL refuses to run as root.
  const user = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};
  if (user.uid) await chown(folder, user.uid, user.gid);
  const [data, options] = [join(folder, "data"), { ...user, cwd: folder }];
  await run(postgresProgram("initdb"), ["-D", data, "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync"], options);
  const server = start(postgresProgram("postgres"), ["-D", data, "-k", folder, "-h", "", "-F"], options);
  await server.says(/ready to accept connections/);

  const url = (name) => `postgres:///${name}?host=${folder}&user=test`;
  const sql = async (url, text) =>
    (await run(postgresProgram("psql"), ["-XAtq", "-v", "ON_ERROR_STOP=1", url, "-c", text])).stdout.trim();
  let count = 0;
  return {
    sql,
    async newDatabase() {
      const name = `test_${count++}`;
      await sql(url("postgres"), `CREATE DATABASE ${name}`);
      return url(name);
    },
    async stop() {
      await server.kill("SIGINT");
      await rm(folder, { recursive: true });
    },
  };
}
