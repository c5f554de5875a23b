// This program runs `migrate olm-v0` again and again, and cuts each run off after one more write.
// It stays in one process, because it has dozens of runs to make. The last line gives the number of deaths.
import { withConnection } from "../../cli/connection.ts";
import { migrate } from "../../cli/migrate/migrate.ts";
import { keyOf } from "./writes.ts";

const [kubeconfig] = process.argv.slice(2);
const made = new Set();
const death = new Error("killed");
const discovered = new Map();
const isDiscovery = /^\/(api\/v1|apis(\/[^/]+\/[^/]+)?)$|\/apiservices$/;
const installedKinds =
  /^(Deployment|CustomResourceDefinition|Secret|Service|ServiceAccount)$|Role|WebhookConfiguration/;

/** Searching every kind is most of a run's cost, so discovery shows only the kinds that these operators have. */
async function discover(request, path) {
  const document = await request("GET", path);
  if (!document.resources || path.includes("chandler.dev")) return document;
  return { ...document, resources: document.resources.filter(({ kind }) => installedKinds.test(kind)) };
}

function runOnce(connection) {
  const request = connection.client.request.bind(connection.client);
  let isDead = false;
  connection.client.request = async (method, path, options) => {
    if (isDead) throw death;
    if (isDiscovery.test(path)) {
      if (!discovered.has(path)) discovered.set(path, await discover(request, path));
      return discovered.get(path);
    }
    const key = keyOf(method, path, options?.body);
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
