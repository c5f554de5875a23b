import { valueAt } from "../../../lib/json/path.ts";
import { badRequest } from "../errors.ts";
import { type Labels, meets, parseLabelSelector, type Requirement } from "./labels.ts";

interface FieldRequirement {
  path: string;
  isNegated: boolean;
  value: string;
}

/** A Selectable's `labels` and `fields` are read only when a selector needs them. */
export interface Selectable {
  readonly namespace: string;
  readonly name: string;
  readonly labels?: Labels;
  readonly fields?: object;
}

/** A Selection picks the objects of a list or watch by a namespace ("" for all), and label and field selectors. */
export class Selection {
  readonly #namespace: string;
  readonly #labels: Requirement[];
  readonly #fields: FieldRequirement[];

  constructor(namespace: string, labelSelector = "", fieldSelector = "", selectableFields: string[] = []) {
    this.#namespace = namespace;
    this.#labels = parseLabelSelector(labelSelector);
    this.#fields = parseFieldSelector(fieldSelector);
    const supported = ["metadata.name", "metadata.namespace", ...selectableFields];
    for (const { path } of this.#fields) {
      if (!supported.includes(path)) {
        throw badRequest(`field label not supported: ${path} (supported: ${supported.join(", ")})`);
      }
    }
  }

  /** Returns the one namespace that can match, or "". */
  get namespace(): string {
    return this.#namespace || (this.exactly("metadata.namespace") ?? "");
  }

  get hasSelectors(): boolean {
    return this.#labels.length + this.#fields.length > 0;
  }

  /** Returns a label that must have one of certain values, if the selector has such a clause. */
  get requiredLabel(): Requirement | undefined {
    return this.#labels.find(({ operator }) => operator === "In");
  }

  /** Returns the one value that the field can have, if the selector says so. */
  exactly(path: string): string | undefined {
    return exactValue(this.#fields, path);
  }

  matches(item: Selectable): boolean {
    return (
      (this.#namespace === "" || this.#namespace === item.namespace) &&
      this.#fields.every(({ path, isNegated, value }) => (fieldValue(item, path) === value) !== isNegated) &&
      this.#labels.every((requirement) => meets(requirement, item.labels))
    );
  }
}

/** Returns the name that a field selector pins, which authorization treats as the name of the request. */
export function selectedName(fieldSelector: string): string | undefined {
  try {
    return exactValue(parseFieldSelector(fieldSelector), "metadata.name");
  } catch {
    return undefined;
  }
}

function exactValue(requirements: FieldRequirement[], path: string): string | undefined {
  return requirements.find((requirement) => requirement.path === path && !requirement.isNegated)?.value;
}

function fieldValue(item: Selectable, path: string): string {
  if (path === "metadata.name") return item.name;
  if (path === "metadata.namespace") return item.namespace;
  return String((valueAt(item.fields, path) as string | number | boolean | undefined) ?? "");
}

function parseFieldSelector(selector: string): FieldRequirement[] {
  const terms = (selector.match(/(?:\\.?|[^\\,])+/gs) ?? []).filter((term) => term !== "=");
  return terms.map((term) => {
    const [, path, operator, value] = /^([^=]*?)(!=|==|=)((?:\\[\\,=]|[^\\=])*)$/s.exec(term) ?? [];
    if (path === undefined || value === undefined) {
      throw badRequest(
        `invalid field selector ${JSON.stringify(term)}: expected field=value or field!=value, with \\ before any , = or \\ in the value`,
      );
    }
    return { path, isNegated: operator === "!=", value: value.replace(/\\(.)/g, "$1") };
  });
}
