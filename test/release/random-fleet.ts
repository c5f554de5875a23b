// A random fleet keeps its own account of what was asked for, apart from Chandler, and changes it by a seed.
import { versionSpec } from "../support/releases.ts";

/** This gives each Target its wave. The rollout alone uses north and south. */
export const waveOf = { north: "a", east: "b", south: "b", west: "c" };
const targetNames = ["east", "west"];
const components = ["shop", "mail"];
const rings = ["old", "new"];
const tags = ["1.0.0", "1.1.0", "2.0.0"];
const releaseNames = ["r0", "r1", "r2", "r3", "r4"];
const profileNames = ["p0", "p1", "p2", "p3"];

export function seededRandom(seed) {
  let state = seed;
  return () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
}

export function randomFleet(seed, hostname) {
  const random = seededRandom(seed);
  const pick = (items) => items[Math.floor(random() * items.length)];
  /** This map holds each object that should exist, by "KIND/NAME". */
  const objects = new Map();
  const ofKind = (kind) => [...objects.values()].filter((object) => object.kind === kind);
  const set = (kind, name, spec, labels) => {
    objects.set(`${kind}/${name}`, { kind, name, spec, labels });
    return objects.get(`${kind}/${name}`);
  };
  const unset = (object) =>
    object && objects.delete(`${object.kind}/${object.name}`) && { ...object, spec: undefined };

  function versionOf({ spec: { follow, componentVersionRef } }) {
    if (!follow) return objects.get(`ComponentVersion/${componentVersionRef.name}`);
    return tags
      .filter((tag) => follow.semver === "*" || tag.startsWith(follow.semver[1]))
      .map((tag) => objects.get(`ComponentVersion/${follow.component}-${tag}`))
      .findLast(Boolean);
  }

  const setTarget = (name, ring = random() < 0.1 ? "none" : pick(rings)) =>
    set("Target", name, { renderRegistryRef: { name: "charts" } }, { ring, wave: waveOf[name] });
  const setVersion = (component, tag) =>
    set("ComponentVersion", `${component}-${tag}`, versionSpec(component, tag));
  const setProfile = (name) =>
    set("Profile", name, {
      releaseRef: { name: pick(releaseNames) },
      targetSelector: { matchLabels: { ring: pick(rings) } },
    });
  function setRelease(name) {
    // One Release states its unique name, and so keeps its component.
    const component = name === "r0" || random() < 0.75 ? "shop" : "mail";
    const version =
      random() < 0.5
        ? { follow: { component, semver: pick(["*", "^1", "^2"]) } }
        : { componentVersionRef: { name: `${component}-${pick(tags)}` } };
    const uniqueName = name === "r0" ? "shop" : undefined;
    return set("Release", name, {
      ...version,
      uniqueName,
      priority: pick([0, 1, 2]),
      values: { from: name },
    });
  }
  const isReferenced = ({ name }) =>
    [...ofKind("Profile"), ...ofKind("ReleaseBinding")].some(({ spec }) => spec.releaseRef.name === name);

  const changes = {
    label: () => setTarget(pick(targetNames)),
    profile: () => setProfile(pick(profileNames)),
    "profile removed": () => unset(pick(ofKind("Profile"))),
    binding: () =>
      objects.has("ReleaseBinding/b") && random() < 0.6
        ? unset(objects.get("ReleaseBinding/b"))
        : set("ReleaseBinding", "b", {
            releaseRef: { name: pick(releaseNames) },
            targetRef: { name: pick(targetNames) },
          }),
    release: () => setRelease(pick(releaseNames)),
    "release removed": () => unset(pick(ofKind("Release").filter((release) => !isReferenced(release)))),
    priority() {
      const { name, spec } = pick(ofKind("Release"));
      return set("Release", name, { ...spec, priority: (spec.priority + 1) % 3 });
    },
    version: () => setVersion(pick(components), pick(tags)),
    "version removed": () =>
      unset(
        pick(
          ofKind("ComponentVersion").filter((version) => !ofKind("Release").map(versionOf).includes(version)),
        ),
      ),
  };
  // Handovers are what matters, so labels and Releases change most often, and little is removed.
  const weights = { label: 12, release: 6, profile: 4, version: 4, priority: 2 };
  const mix = Object.keys(changes).flatMap((sort) => Array(weights[sort] ?? 1).fill(sort));

  set("Registry", "charts", { hostname, plainHTTP: true });
  for (const component of components) for (const tag of tags.slice(0, 2)) setVersion(component, tag);
  releaseNames.forEach(setRelease);
  for (const name of Object.keys(waveOf)) setTarget(name, targetNames.includes(name) ? undefined : "none");
  profileNames.forEach(setProfile);

  return {
    random,
    shuffled: (others) =>
      [...objects.values(), ...others]
        .map((object) => [random(), object])
        .sort(([a], [b]) => a - b)
        .map(([, object]) => object),

    /** Changes one object, and returns it with the sort of change. An object without a spec was removed. */
    change() {
      for (;;) {
        const before = JSON.stringify([...objects]);
        const sort = pick(mix);
        const object = changes[sort]();
        if (JSON.stringify([...objects]) !== before) return { sort, object };
      }
    },

    /**
     * Returns who asks for an application on the Target, best first. A claim has no `version` while it is
     * unresolved, and no `application` while it could become any.
     */
    claimsOn(target) {
      const { ring } = objects.get(`Target/${target}`).labels;
      return [
        ...ofKind("ReleaseBinding").filter(({ spec }) => spec.targetRef.name === target),
        ...ofKind("Profile").filter(({ spec }) => spec.targetSelector.matchLabels.ring === ring),
      ]
        .map(({ name, spec }) => {
          const release = objects.get(`Release/${spec.releaseRef.name}`);
          const version = release && versionOf(release)?.spec;
          const component =
            release?.spec.uniqueName ?? release?.spec.follow?.component ?? version?.componentRef.name;
          const application = component && `boot-${component}-${component}`;
          return {
            name,
            application,
            release: release?.name,
            priority: release?.spec.priority ?? 0,
            version: version?.tag,
          };
        })
        .sort((a, b) => b.priority - a.priority || (a.name < b.name ? -1 : 1));
    },
  };
}
