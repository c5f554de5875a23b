// These checks run when a source is written. No message quotes a URL, which may hold a password.

const MAX_URL_LENGTH = 2048;
const MAX_REF_LENGTH = 255;

export function validateGitUrl(url: string): string | undefined {
  if (url.length > MAX_URL_LENGTH) return `must have at most ${MAX_URL_LENGTH} characters`;
  if (!/^https?:\/\/[^/]/i.test(url))
    return "must start with https://, or with http:// for a --plain-http host";
  if (/[\p{Cc}\s\\]/u.test(url)) return "must not contain spaces, backslashes or control characters";
  if (!URL.canParse(url)) return "must be a valid URL, such as https://example.com/team/catalog.git";
  if (/[?#]/.test(url)) return "must not have a query or a fragment; give a branch or tag as the ref";
  return undefined;
}

/** Checks a branch, tag, full ref or commit id by the rules of git-check-ref-format. */
export function validateGitRef(ref: string): string | undefined {
  if (ref.length === 0 || ref.length > MAX_REF_LENGTH) return `must have 1 to ${MAX_REF_LENGTH} characters`;
  if (ref.startsWith("-")) return "must not start with '-'";
  if (/[\p{Cc} ~^:?*[\\]|\.\.|@\{/u.test(ref)) {
    return "must not contain spaces, control characters or any of ~ ^ : ? * [ \\ .. @{";
  }
  const badPart = (part: string): boolean => part === "" || part.startsWith(".") || part.endsWith(".lock");
  if (ref === "@" || ref.endsWith(".") || ref.split("/").some(badPart)) {
    return "must be a branch, a tag, a full ref or a full commit id";
  }
  return undefined;
}
