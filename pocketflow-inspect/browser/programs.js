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

export const trimmedShowcase = (keep, ...words) =>
  run(built("examples/showcase"), words.map(String), { env: { KEEP_STEPS: keep } });

export const startDesk = (store, ...build) => start(built("examples/showcase"), [store, "desk", ...build]);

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
  let server;
  async function resume() {
    server = start(postgresProgram("postgres"), ["-D", data, "-k", folder, "-h", "", "-F"], options);
    await server.says(/ready to accept connections/);
  }
  await resume();

  const url = (name) => `postgres:///${name}?host=${folder}&user=test`;
  const sql = async (url, text) =>
    (await run(postgresProgram("psql"), ["-XAtq", "-v", "ON_ERROR_STOP=1", url, "-c", text])).stdout.trim();
  let count = 0;
  return {
    sql,
    resume,
    pause: () => server.kill("SIGINT"),
    load: (url, file) => run(postgresProgram("psql"), ["-Xq", "-v", "ON_ERROR_STOP=1", url, "-f", file]),
    dump: async (url) =>
      (await run(postgresProgram("pg_dump"), [url], { maxBuffer: 1 << 28 })).stdout.replace(/^\\.*$/gm, ""),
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

export const sqlite = (path, sql) =>
  run("python3", ["-c", "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])", path, sql], {
    env: process.env,
  });

/**
 * SQL that copies the run `small`, as `r-1-acme`, `r-2-zeta` and so on. One in ten has failed, and one in a
 * hundred has the tag `tenant=acme` and the group `acme`. The copies share its steps on SQLite.
 */
export const copies = (count) => ({
  SQLite: `WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${count})
    INSERT INTO runs (flow, id, key, status, message, last_step, lease_id, created, updated, group_name)
    SELECT flow, 'r-' || n || iif(n % 3, '-acme', '-zeta'), key, iif(n % 10, 'finished', 'failed'), 'no luck', last_step, 0,
      created, updated, iif(n % 100, '', 'acme') FROM numbers, runs WHERE id = 'small';
    INSERT INTO tags SELECT run, flow, 'tenant', 'acme' FROM runs WHERE group_name = 'acme'`,
  Postgres: `SET search_path = pocketflow;
    INSERT INTO runs (flow_key, name_key, flow, id, key, status, message, last_step, lease_token, created, updated, group_name)
    SELECT flow_key, digest(to_json(ARRAY[flow, name])::text), flow, name, key, CASE n % 10 WHEN 0 THEN 'failed' ELSE 'finished' END,
      'no luck', 0, 0, created, updated, CASE n % 100 WHEN 0 THEN 'acme' ELSE '' END
    FROM generate_series(1, ${count}) n, concat('r-', n, CASE n % 3 WHEN 0 THEN '-zeta' ELSE '-acme' END) name, runs WHERE id = 'small' ORDER BY n;
    INSERT INTO steps SELECT r.run, 0, path, action, time, stage, version, root, depth, next_chunk, checksum
    FROM runs r, steps s WHERE r.id LIKE 'r-%' AND s.number = 0 AND s.run = (SELECT run FROM runs WHERE id = 'small');
    INSERT INTO tags SELECT run, 'tenant', 'acme', digest(to_json(ARRAY[flow, 'tenant', 'acme'])::text) FROM runs WHERE group_name = 'acme';
    ANALYZE`,
});
