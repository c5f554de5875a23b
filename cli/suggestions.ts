const mostShown = 5;

/** Ends a message about an unknown name with the names most like it, or else with all known names. */
export function alternativesTo(name: string, known: Iterable<string>): string {
  const names = [...new Set(known)];
  const wanted = name.toLowerCase().slice(0, 100);
  const close = names
    .map((other) => ({ other, distance: editDistance(wanted, other.toLowerCase().slice(0, 100)) }))
    .filter(({ other, distance }) => distance <= Math.min(3, name.length / 3) || other.includes(wanted))
    .sort((a, b) => a.distance - b.distance)
    .map(({ other }) => other);
  if (close.length > 0) return `; did you mean ${close.slice(0, 3).join(" or ")}?`;
  return names.length > 0 && names.length <= mostShown ? `; choose from ${names.join(", ")}` : "";
}

function editDistance(a: string, b: string): number {
  let above = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 0; i < a.length; i++) {
    const row = [i + 1];
    for (let j = 0; j < b.length; j++)
      row.push(Math.min((row[j] ?? 0) + 1, (above[j + 1] ?? 0) + 1, (above[j] ?? 0) + Number(a[i] !== b[j])));
    above = row;
  }
  return above[b.length] ?? 0;
}
