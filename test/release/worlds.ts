// A world is a server and a registry for the stories, which run both standalone and in a cluster.
import { startChandler } from "../support/chandler.ts";
import { startProxy, startRegistry } from "../support/registry.ts";
import { releaseClient } from "../support/releases.ts";
import { bindingStories } from "./binding-stories.ts";
import { publishingStories } from "./publishing-stories.ts";
import { recoveryStories } from "./recovery-stories.ts";

export async function startWorld(t, { cluster, flags = [] } = {}) {
  const [registry, chandler] = await Promise.all([
    startRegistry(),
    startChandler({ cluster, flags: ["--groups", "release,discovery", ...flags] }),
  ]);
  const world = {
    registry,
    chandler,
    cluster,
    // A restart keeps the port and the certificates, so the first client serves throughout.
    api: chandler.api,
    async tenant(namespace) {
      await cluster?.createNamespace(namespace);
      return releaseClient(world.api, namespace);
    },
    /** Starts a proxy to the registry for one test. */
    async proxy(owner, options) {
      const proxy = await startProxy(registry.host, options);
      owner.teardown(proxy.stop);
      return proxy;
    },
    async restart(signal) {
      world.chandler = await world.chandler.restart(signal);
    },
  };
  t.teardown(async () => {
    await Promise.all([world.chandler.stop("SIGKILL"), registry.stop()]);
    world.api.close();
  });
  return world;
}

/** Each story has namespaces of its own, so the stories run side by side. */
export function tellTogether(t, world, stories) {
  t.jobs = 6;
  return Promise.all(Object.entries(stories).map(([name, story]) => t.test(name, (t) => story(t, world))));
}

export async function tellStories(t, world, more = {}) {
  await tellTogether(t, world, { ...more, ...publishingStories, ...bindingStories });
  for (const [name, story] of Object.entries(recoveryStories)) await t.test(name, (t) => story(t, world));
  t.notMatch(world.chandler.process.stderr, "reconciling failed");
}
