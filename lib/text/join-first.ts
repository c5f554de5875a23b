const maxListed = 5;

/** Joins the first few of many sentences, and counts the rest. */
export function joinFirst(messages: string[]): string {
  const rest = messages.length - maxListed;
  return [...messages.slice(0, maxListed), ...(rest > 0 ? [`And ${rest} more`] : [])].join(". ");
}
