// These checks hold names to Kubernetes' rules. Each returns what is wrong, or undefined.
const label = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const labelPattern = new RegExp(`^${label}$`);
const subdomainPattern = new RegExp(`^${label}(\\.${label})*$`);
const wordPattern = /^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$/;
const wordRule = "at most 63 letters, digits, '-', '_' or '.', starting and ending with a letter or digit";

export function dnsLabelProblem(text: string): string | undefined {
  if (text.length <= 63 && labelPattern.test(text)) return undefined;
  return "must be a lowercase RFC 1123 label: at most 63 of a-z, 0-9 and '-', starting and ending with a letter or digit";
}

export function dnsSubdomainProblem(text: string): string | undefined {
  if (text.length <= 253 && subdomainPattern.test(text)) return undefined;
  return "must be a lowercase RFC 1123 subdomain: at most 253 of a-z, 0-9, '-' and '.', starting and ending with a letter or digit";
}

/** Checks the key of a label or annotation, or a finalizer. */
export function qualifiedNameProblem(text: string): string | undefined {
  const slash = text.indexOf("/");
  const prefixProblem = slash >= 0 && dnsSubdomainProblem(text.slice(0, slash));
  if (prefixProblem) return `prefix part ${prefixProblem}`;
  const name = text.slice(slash + 1);
  return name.length <= 63 && wordPattern.test(name) ? undefined : `name part must be ${wordRule}`;
}

export function labelValueProblem(text: string): string | undefined {
  const isValid = text === "" || (text.length <= 63 && wordPattern.test(text));
  return isValid ? undefined : `a label value must be empty or ${wordRule}`;
}
