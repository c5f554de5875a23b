/** Writes a count with its noun, such as `1 object` or `2 objects`. The noun must have a regular plural. */
export function pluralize(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
