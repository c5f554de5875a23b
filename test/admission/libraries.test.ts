import t from "tap";
import { Budget } from "../../lib/cel/budget.ts";
import { compileExpression } from "../../lib/cel/compile.ts";
import { kubernetesDialect } from "../../lib/cel/kubernetes/dialect.ts";
import { clusterTools, startCluster } from "../support/cluster.ts";
import { needs, until } from "../support/environment.ts";
import { libraryData as data, libraryCases } from "./library-cases.ts";
import { createPolicy, matchCase } from "./support.ts";

const printed = (source) => `'%s'.format([[${source}]])`;

function evaluateHere(source) {
  const expression = compileExpression(printed(source), ["object"], kubernetesDialect);
  try {
    return expression.evaluate({ object: { data } }, new Budget({ cost: 1e6, outputBytes: 1e6 }));
  } catch (error) {
    return `error: ${error.kubernetesMessage}`;
  }
}

t.test("lib/cel computes what kube-apiserver computes", needs({ tools: clusterTools }), async (t) => {
  const cluster = await startCluster({ controllerManager: false });
  t.teardown(cluster.stop);
  const { api } = cluster;

  // A validation refuses the ConfigMap that is named after it, with its expression's error or value as the message.
  const validation = (source, index) => ({
    expression: `object.metadata.name != 'c${index}' || size([${source}]) == 0`,
    messageExpression: `object.metadata.name != 'c${index}' ? '' : ${printed(source)}`,
  });
  async function evaluateThere(label, index) {
    const body = { metadata: { name: `c${index}`, labels: { case: label } }, data };
    const message = await until(`the policy ${label}`, async () => {
      const response = await api.request("POST", "/api/v1/namespaces/default/configmaps?dryRun=All", {
        body,
      });
      return response.body.message;
    });
    return message.replace(/^.*?denied request: /s, "").replace(/^expression '.*== 0' resulted in /s, "");
  }

  for (const [label, sources] of Object.entries(libraryCases))
    await createPolicy(api, label, {
      matchConstraints: matchCase(label),
      validations: sources.map(validation),
    });
  for (const [label, sources] of Object.entries(libraryCases)) {
    const differences = [];
    for (const [index, source] of sources.entries()) {
      const [here, there] = [evaluateHere(source), await evaluateThere(label, index)];
      if (here !== there) differences.push({ source, here, there });
    }
    t.same(differences, [], `${sources.length} expressions on ${label}`);
  }
});
