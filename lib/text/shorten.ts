/** At most `maxLength` UTF-16 units, the last of them an ellipsis if any were cut. No character is cut in half. */
export function shorten(text: string, maxLength: number): string {
  if (text.length <= maxLength) return text;
  return `${text.slice(0, maxLength - 1).replace(/[\ud800-\udbff]$/, "")}…`;
}
