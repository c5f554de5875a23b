// A surface maps the name of each resource, field, command, flag and digest to its attributes.

/** An absent list of this name allows every value, so adding the list narrows what is accepted. */
const restrictions = ["enum", "choices"];

const show = (value) => JSON.stringify(value) ?? "unset";

function compareAttribute(attribute, recorded, current) {
  if (attribute === "required") return current && !recorded ? ["is now required"] : [];
  if (restrictions.includes(attribute)) {
    if (current === undefined) return [];
    if (recorded === undefined) return [`is now limited to ${show(current)}`];
  }
  if (attribute !== "default" && Array.isArray(recorded ?? current)) {
    return (recorded ?? [])
      .filter((value) => !current?.includes(value))
      .map((value) => `lost ${show(value)} from ${attribute}`);
  }
  // A flag may gain a short form.
  if (attribute === "short" && recorded === undefined) return [];
  return show(recorded) === show(current)
    ? []
    : [`changed ${attribute} from ${show(recorded)} to ${show(current)}`];
}

/** Returns the name of the object that holds a field, or of the command that takes an argument. */
const parentName = (name) => name.replace(/\.[^. ]+$| argument \d+$/, "");

/** Returns one sentence for each difference that is not an addition. */
export function findBreakingChanges(record, surface) {
  const changed = Object.entries(record).flatMap(([name, recorded]) => {
    const current = surface[name];
    if (!current) return [`${name} is gone`];
    return Object.keys({ ...recorded, ...current })
      .flatMap((attribute) => compareAttribute(attribute, recorded[attribute], current[attribute]))
      .map((change) => `${name} ${change}`);
  });
  const newlyRequired = Object.keys(surface)
    .filter((name) => surface[name]?.required && !record[name] && record[parentName(name)])
    .map((name) => `${name} is new and required`);
  return [...changed, ...newlyRequired];
}
