import { Evaluator } from "../../lib/cel/evaluator.ts";
import { compileExpression } from "../../lib/cel/on-demand.ts";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import { isMemoryLimitError } from "../../lib/memory/limit.ts";
import type { UseOptions } from "../../lib/threads/thread-pool.ts";
import { parseConstraint } from "../../lib/versions/constraint.ts";
import { parseStrictVersion } from "../../lib/versions/version.ts";
import { invalidValue, parseCauses, problemCauses } from "../generic/causes.ts";
import { invalid, unavailable } from "../generic/errors.ts";
import { type QueryKind, queryKind } from "../generic/kind.ts";
import { AnswerPage } from "../generic/reads/answer-pages.ts";
import { choice, flag, integer, list, object, optional, text, textList } from "../generic/schema/fields.ts";
import { labelSelectorCauses, labelSelectorFields, selects } from "../generic/selectors/label-selector.ts";
import { answeredBundle, bundleFields, encodeAnswer, encodeLines } from "./bundle-answers.ts";
import { type Match, matchBundles } from "./bundle-filters.ts";
import type { CatalogContent } from "./catalog-content.ts";
import { catalogGroupName, clusterCatalogs, describeOutage } from "./cluster-catalog.ts";
import type { ExpressionInput } from "./expression-worker.ts";

const querySpec = object(
  "The question. Every field is optional, and a bundle must meet all that are given.",
  {
    catalogSelector: optional(object("Only catalogs with these labels.", labelSelectorFields)),
    package: optional(text("Only this package.")),
    search: optional(
      text("Words that must all occur in the package's names, keywords or descriptions. Best match first.", {
        maxLength: 256,
      }),
    ),
    providesAPI: optional(
      object("Only bundles that provide this API.", {
        group: text("The API group."),
        version: optional(text("The API version. The default is any.")),
        kind: text("The kind."),
      }),
    ),
    installMode: optional(
      choice("Only bundles that support this mode.", [
        "AllNamespaces",
        "OwnNamespace",
        "SingleNamespace",
        "MultiNamespace",
      ]),
    ),
    channels: optional(textList("Only bundles in one of these channels.", { maxItems: 256 })),
    version: optional(text("Only versions in this range, such as `>=1.2, <2`.")),
    upgradeFrom: optional(
      object("Only bundles that this one can upgrade to in one step.", {
        name: text("The name of the installed bundle."),
        version: optional(text("Its version. The default is the version that the catalog gives it.")),
      }),
    ),
    expression: optional(
      text("CEL over `bundle`, a CatalogBundle's spec. A missing field counts as no match."),
    ),
    latest: optional(flag("Only the newest match of each package in each catalog.")),
    fields: optional(
      list(
        "Return only these fields of each bundle, which makes the answer smaller. The default is all. Filters still see every field.",
        choice("A field of a CatalogBundle's spec.", bundleFields),
        { maxItems: 64 },
      ),
    ),
    limit: optional(integer("The most bundles in one answer. The default is all.", { minimum: 0 })),
    continue: optional(
      text("status.continue of the previous answer, to get the next page of the same question."),
    ),
  },
  { default: {} },
);

const names = { group: catalogGroupName, kind: "CatalogQuery", plural: "catalogqueries" };

export function catalogQueries(content: CatalogContent): QueryKind {
  const evaluator = new Evaluator<ExpressionInput, boolean[]>(
    new URL("./expression-worker.js", import.meta.url),
  );

  async function filterByExpression(
    matches: Match[],
    expression: string,
    options: UseOptions,
  ): Promise<Match[]> {
    try {
      const input = async (): Promise<ExpressionInput> => ({
        expression,
        bundles: await encodeLines(matches),
      });
      const verdicts = await evaluator.evaluate(input, options);
      return matches.filter((_, index) => verdicts[index]);
    } catch (error) {
      if (isMemoryLimitError(error)) throw unavailable(error.message);
      throw error instanceof ReasonError
        ? invalid(names, "", [invalidValue("spec.expression", expression, error.message)])
        : error;
    }
  }

  return queryKind({
    ...names,
    namespaced: false,
    description:
      "A one-off search for bundles across catalogs. Create it, and read the answer in status; nothing is kept.",
    properties: {
      spec: optional(querySpec),
      status: optional(
        object("The answer.", {
          bundles: optional(
            list(
              "The matches: by relevance, then package, catalog priority and newest version.",
              answeredBundle,
            ),
          ),
          total: optional(integer("The number of matches on all pages.")),
          continue: optional(text("Set when there is another page.")),
        }),
      ),
    },
    validate: ({ spec = {} }) => [
      ...labelSelectorCauses("spec.catalogSelector", spec.catalogSelector ?? {}),
      ...parseCauses("spec.version", spec.version || undefined, parseConstraint),
      ...parseCauses("spec.expression", spec.expression || undefined, (source) =>
        compileExpression(source, ["bundle"]),
      ),
      ...problemCauses("spec.upgradeFrom.version", spec.upgradeFrom?.version, (version) =>
        parseStrictVersion(version) ? undefined : "must be a version such as 1.2.3",
      ),
    ],
    requires: () => [{ verb: "list", group: catalogGroupName, resource: "catalogbundles" }],
    async answer(
      { spec: { fields, limit, continue: token, ...question } = {} },
      { log, warn, signal, user },
    ) {
      const page = new AnswerPage(log, question, limit, token);
      const catalogs = page.snapshot
        .list(clusterCatalogs)
        .filter(({ metadata }) => selects(question.catalogSelector ?? {}, metadata.labels));
      let matches: Match[] = [];
      for (const catalog of catalogs) {
        signal.throwIfAborted();
        const outage = describeOutage(catalog);
        if (outage) throw unavailable(`${outage}, or leave it out with catalogSelector`);
        const loaded = await content.load(catalog);
        if (loaded)
          matches = matches.concat(await matchBundles(loaded, catalog.spec.priority ?? 0, question));
        else if (catalog.spec.availabilityMode !== "Unavailable")
          warn(
            `the catalog ${catalog.metadata.name} has no content yet, and was left out; "kubectl describe clustercatalog ${catalog.metadata.name}" says why`,
          );
      }
      if (question.expression && matches.length > 0)
        matches = await filterByExpression(matches, question.expression, { signal, tenant: `user:${user}` });
      matches.sort(byRank);
      if (question.latest)
        matches = matches.filter((match, index) => !isSamePackage(match, matches[index - 1]));
      const total = matches.length;
      const counts = { total, continue: page.nextToken(total) };
      return { parts: encodeAnswer(matches.slice(page.start, page.end(total)), fields, counts) };
    },
  });
}

/** The sort is stable, so the bundles of one package in one catalog stay newest first. */
function byRank(a: Match, b: Match): number {
  const byText = (left: string, right: string): number => (left < right ? -1 : Number(left > right));
  return (
    b.relevance - a.relevance ||
    byText(a.bundle.package, b.bundle.package) ||
    b.priority - a.priority ||
    byText(a.catalog.name, b.catalog.name)
  );
}

function isSamePackage(a: Match, b: Match | undefined): boolean {
  return a.bundle.package === b?.bundle.package && a.catalog === b.catalog;
}
