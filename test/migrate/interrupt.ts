// This program runs `migrate olm-v0` again and again. Each run dies just after the first write that no earlier run made.
// With "sorts", writes of the same fields count as one. The last line gives the number of deaths.
import { withConnection } from "../../cli/connection.ts";
import { migrate } from "../../cli/migrate/migrate.ts";

const [kubeconfig, mode] = process.argv.slice(2);
const made = new Set();
const death = new Error("killed");

function keyOf(method, path, body = {}) {
  const shape = [Object.keys(body), Object.keys(body.metadata ?? {})];
  const target = method === "POST" ? body.metadata.name : path;
  return String(mode === "sorts" ? [method, body.kind, shape] : [method, body.kind, target, shape]);
}

function runOnce(connection) {
  const request = connection.client.request.bind(connection.client);
  let isDead = false;
  connection.client.request = async (method, path, options) => {
    if (isDead) throw death;
    const isWrite = method !== "GET" && !/dryRun=|extensionplans/.test(path);
    const key = isWrite && keyOf(method, path, options?.body);
    if (!key || made.has(key)) return request(method, path, options);
    isDead = true;
    made.add(key);
    await request(method, path, options).catch(() => {});
    throw death;
  };
  return migrate(connection, "v0", { timeout: 120_000 });
}

for (let isDone = false; !isDone; )
  try {
    await withConnection({ kubeconfig }, runOnce);
    isDone = true;
  } catch (error) {
    if (error !== death) throw error;
  }
console.log(made.size);
