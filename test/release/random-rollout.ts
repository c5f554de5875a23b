// A random rollout steers one Release through three waves, and works out by the manual's rules what each Target gets.
import { versionSpec } from "../support/releases.ts";
import { seededRandom, waveOf } from "./random-fleet.ts";
import { report, wave } from "./rollout-stories.ts";

/** Flux installs the Release under this name. Its value `edit` tells the revisions apart. */
export const rolledApplication = "boot-web-web";

export function randomRollout(seed) {
  const random = seededRandom(seed);
  const sites = Object.keys(waveOf)
    .sort()
    .map((name) => ({ name, edits: [] }));
  const waves = ["a", "b", "c"].map((label) => sites.filter(({ name }) => waveOf[name] === label));
  const want = { edit: 1, newest: 1, paused: false };
  /** This map holds the revision that Chandler gave each edit. */
  const revisions = new Map();

  const has = ({ edits }) => edits.at(-1) === want.edit;
  const said = (site, word) => has(site) && site.report?.edit === want.edit && site.report.word === word;
  const isDone = (site) => (want.goingBack ? has(site) : said(site, "Succeeded"));

  /** Gives the edit to each Target that the rules allow. */
  function advance() {
    const isHalted = want.paused || (!want.goingBack && sites.some((site) => said(site, "Failed")));
    for (const [index, members] of waves.entries()) {
      const mayStart = !isHalted && (index < 2 || want.goingBack || want.approved === want.edit);
      for (const site of members)
        if (mayStart && !has(site) && !members.some((other) => has(other) && !isDone(other)))
          site.edits.push(want.edit);
      if (!members.every(isDone)) return;
    }
    want.completed = want.edit;
  }

  const release = () => ({
    kind: "Release",
    name: "web",
    spec: { follow: { component: "web" }, values: { edit: want.edit } },
  });
  const profile = () => ({
    kind: "Profile",
    name: "web",
    spec: {
      releaseRef: { name: "web" },
      targetSelector: {},
      rollout: {
        waitFor: "Installed",
        waves: [wave("a"), wave("b", { maxConcurrent: 1 }), wave("c", { approval: "Manual" })],
        paused: want.paused,
        approved: revisions.get(want.approved),
      },
    },
  });

  /** Changes what is wanted, and returns the sort of change with the object or the report that makes it. */
  function roll() {
    const luck = 100 * random();
    const site = sites.find((other) => has(other) && !said(other, "Succeeded"));
    const setEdit = (sort, edit) => {
      Object.assign(want, { edit, goingBack: edit === want.completed });
      return { sort, object: release() };
    };
    if (luck < 4 || (luck < 60 && want.completed === want.edit)) return setEdit("edit", ++want.newest);
    if (luck < 10 && want.completed && want.completed !== want.edit)
      return setEdit("going back", want.completed);
    if (luck < (want.paused ? 60 : 18)) {
      want.paused = !want.paused;
      return { sort: "pause", object: profile() };
    }
    if (luck < 26 || !site) {
      want.approved = want.edit;
      return { sort: "approval", object: profile() };
    }
    site.report = { edit: want.edit, word: luck < 38 ? "Failed" : "Succeeded" };
    return { sort: `report ${site.report.word}`, site };
  }

  advance();
  return {
    random,
    objects: () => [
      { kind: "ComponentVersion", name: "web", spec: versionSpec("web", "1.0.0") },
      release(),
      profile(),
    ],
    editsOf: (target) => sites.find(({ name }) => name === target).edits,

    /** Makes one change, through `write` or as a report, and returns its sort. */
    async change(api, client, write) {
      const { sort, object, site } = roll();
      await (object ? write(object) : report(api, client, `${site.name}:web`, `Upgrade${site.report.word}`));
      advance();
      return sort;
    },

    /** Reports and the last completed revision are in no manifest, and so go with the data folder. */
    loseData() {
      for (const site of sites) site.report = undefined;
      Object.assign(want, { completed: undefined, goingBack: false });
    },

    /** Throws unless the Profile has the present revision, and counts each wave as the rules do. */
    checkStatus({ metadata, status: { rollout, observedGeneration } }) {
      const count = (members, test) => members.filter(test).length;
      const expected = waves.map((members) => [
        members.length,
        count(members, has),
        count(members, (site) => said(site, "Succeeded")),
        count(members, (site) => said(site, "Failed")),
      ]);
      const seen = rollout.waves.map(({ targets, updated, installed, failed }) => [
        targets,
        updated,
        installed,
        failed,
      ]);
      const isCurrent = revisions.has(want.edit)
        ? revisions.get(want.edit) === rollout.revision
        : ![...revisions.values()].includes(rollout.revision);
      if (!isCurrent || observedGeneration !== metadata.generation || String(seen) !== String(expected))
        throw new Error(`${JSON.stringify({ want, expected })} does not fit ${JSON.stringify(rollout)}`);
      revisions.set(want.edit, rollout.revision);
    },
  };
}
