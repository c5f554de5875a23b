export interface Branch {
  /** The text is one line, already escaped and painted. */
  text: string;
  /** Branches are asked for their children in the order of the output. */
  children?(): Branch[];
}

/** Draws the tree without recursion, because a chain of references may be thousands long. */
export function tree(root: Branch): string {
  const lines: string[] = [];
  const pending = [{ branch: root, lead: "", indent: "" }];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const { branch, lead, indent } = next;
    lines.push(`${lead}${branch.text}\n`);
    for (const [index, child] of (branch.children?.() ?? []).toReversed().entries())
      pending.push({
        branch: child,
        lead: indent + (index === 0 ? "└─ " : "├─ "),
        indent: indent + (index === 0 ? "   " : "│  "),
      });
  }
  return lines.join("");
}
