// Each case is a policy with its bindings, and the outcome of a create that it selects, on Chandler and on a CRD alike.
const checks = (...expressions) => ({ validations: expressions.map((expression) => ({ expression })) });
const denies = (fields) => ({ validations: [{ expression: "false", ...fields }] });
const says = (messageExpression) => denies({ messageExpression, message: "the fallback" });
const named = (expressions) =>
  Object.entries(expressions).map(([name, expression]) => ({ name, expression }));
const annotates = (valueExpression) => ({ auditAnnotations: [{ key: "note", valueExpression }] });
const ignoring = { failurePolicy: "Ignore" };
const acting = (...validationActions) => ({ validationActions });
const anyRule = { apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: ["*"] };
const narrowed = (matchResources) => ({ ...denies(), bindings: [{ matchResources }] });

const configMapKind = { paramKind: { apiVersion: "v1", kind: "ConfigMap" } };
const saysParam = says(
  "params.kind + ' ' + params.metadata.?namespace.orValue('-') + '/' + params.metadata.name",
);
const ref = (paramRef, more) => ({ paramRef: { parameterNotFoundAction: "Deny", ...paramRef }, ...more });
const withParams = (paramRef, more) => ({ ...configMapKind, ...saysParam, bindings: [ref(paramRef, more)] });
const clusterScopedParams = {
  paramKind: { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole" },
};
const unknownKind = { paramKind: { apiVersion: "none.example/v1", kind: "None" } };

const nested = (depth, body) =>
  Array.from({ length: depth }).reduce((inner) => `[0, 1, 2, 3, 4, 5, 6, 7, 8, 9].all(i, ${inner})`, body);

export const configMaps = [
  ["default", "limits", { tier: "gold" }, { size: "1Gi" }],
  ["default", "more", { tier: "silver" }, { size: "2Gi" }],
  ["kube-public", "limits", {}, { size: "3Gi" }],
];

/**
 * The fields that are not those of a policy's spec are `bindings`, `rule` and `match` (which narrow matchConstraints),
 * `isClusterScoped`, and what to expect: `code` (422 unless given), and a part of the `message`, `warning` or `audit`.
 */
export const cases = {
  admits: { ...checks("object.spec.componentRef.name == 'c'", "oldObject == null"), code: 201 },
  "no-message": {
    ...checks("true", " 1 > 2 ", "false"),
    message: "denied request: failed expression: 1 > 2",
  },
  message: {
    ...denies({ message: " no, thanks " }),
    message: "with binding 'message-0' denied request: no, thanks",
  },
  forbidden: { ...denies({ reason: "Forbidden" }), code: 403 },
  "too-large": { ...denies({ reason: "RequestEntityTooLarge" }), code: 413 },
  unbound: { ...denies(), bindings: [], code: 201 },
  long: { ...checks(`${"object.kind != 'Other' && ".repeat(400)}false`), message: "failed expression" },

  "message-expression": { ...says("' %s: %s '.format([object.kind, ['é']])"), message: 'Discovery: ["é"]' },
  "message-fails": { ...says("'' + object.nope"), message: "the fallback" },
  "message-blank": { ...says("'  '"), message: "the fallback" },
  "message-of-lines": { ...says("'a\\nb'"), message: "the fallback" },
  "message-too-long": { ...says(`'${"é".repeat(2600)}'`), message: "the fallback" },

  fails: { ...checks("object.spec.nope == 1"), message: "resulted in error: no such key: nope" },
  "fails-with-reason": { validations: [{ expression: "object.nope == 1", reason: "Forbidden" }] },
  "fails-ignored": { ...checks("object.spec.nope == 1"), ...ignoring, code: 201 },
  "denies-despite-ignore": {
    ...checks("object.nope == 1", "false"),
    ...ignoring,
    message: "failed expression",
  },
  costly: { ...checks(nested(5, "i >= 0")), code: 201 },
  "too-costly": { ...checks(nested(7, "i >= 0")), message: "actual cost limit exceeded" },

  variables: {
    variables: named({
      name: "object.spec.componentRef.name",
      twice: "variables.name + variables.name",
      size: "quantity('1Ki')",
    }),
    validations: [
      {
        expression: "variables.size.isLessThan(quantity('1k'))",
        messageExpression: "string(variables.twice)",
      },
    ],
    message: "denied request: cc",
  },
  "variable-unread": {
    variables: named({ bad: "object.nope" }),
    ...checks("true || variables.bad == 1"),
    code: 201,
  },
  "variable-fails": {
    variables: named({ bad: "object.nope", worse: "variables.bad" }),
    ...checks("variables.worse == 1"),
    message: 'composited variable "bad" fails to evaluate: no such key: nope',
  },

  "conditions-hold": {
    ...denies(),
    matchConditions: named({ a: "true", b: "request.operation == 'CREATE'" }),
  },
  "condition-false": {
    ...denies(),
    matchConditions: named({ a: "object.nope == 1", b: "false" }),
    code: 201,
  },
  "conditions-fail": {
    ...checks("true"),
    matchConditions: named({ a: "object.a == 1", b: "object.b == 1" }),
    message: "no such key: a, expression",
  },
  "condition-fails-ignored": {
    ...denies(),
    ...ignoring,
    matchConditions: named({ a: "object.a == 1" }),
    code: 201,
  },
  "condition-namespace": { ...denies(), matchConditions: named({ a: "namespaceObject == null" }) },

  request: {
    ...says(`'%s'.format([[request.operation, request.name, request.namespace, request.kind.kind, request.resource.resource,
      request.requestResource.group, request.userInfo.username, request.userInfo.groups.join(), string(request.dryRun),
      string(request.options.kind), string(has(request.subResource))]])`),
    message: '["CREATE", "request", "default", "Discovery", "discoveries"',
  },
  namespace: {
    ...says(
      "'%s %s %s'.format([namespaceObject.metadata.labels, namespaceObject.status.phase, namespaceObject.spec.finalizers])",
    ),
    message: '{"kubernetes.io/metadata.name":"default"} Active ["kubernetes"]',
  },
  "no-namespace": { ...checks("namespaceObject != null"), isClusterScoped: true },
  authorizer: {
    variables: named({ account: "authorizer.serviceAccount('kube-system', 'none')" }),
    ...checks(
      "authorizer.requestResource.check('escalate').allowed() && authorizer.path('/x').check('get').allowed()",
      "variables.account.path('/openid/v1/jwks').check('get').reason().contains('RBAC')",
      "variables.account.group('').resource('secrets').labelSelector('a=b').fieldSelector('c=d').check('list').allowed()",
    ),
    message: "failed expression: variables.account.group",
  },
  "authorizer-in-message": {
    variables: named({ may: "authorizer.path('/x').check('get').allowed()" }),
    ...says("string(variables.may)"),
    message: "the fallback",
  },

  "other-operation": { ...denies(), rule: { operations: ["UPDATE", "DELETE"] }, code: 201 },
  "other-scope": { ...denies(), rule: { scope: "Cluster" }, code: 201 },
  "this-name": { ...denies(), rule: { resourceNames: ["this-name"] } },
  "other-name": { ...denies(), rule: { resourceNames: ["other"] }, code: 201 },
  excluded: {
    ...denies(),
    match: { excludeResourceRules: [{ ...anyRule, resourceNames: ["excluded"] }] },
    code: 201,
  },
  "other-namespace": { ...denies(), match: { namespaceSelector: { matchLabels: { a: "b" } } }, code: 201 },
  "any-namespace": {
    ...denies(),
    match: { namespaceSelector: { matchLabels: { a: "b" } } },
    isClusterScoped: true,
  },
  "binding-selects": narrowed({
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "default" } },
  }),
  "binding-other-object": { ...narrowed({ objectSelector: { matchLabels: { a: "b" } } }), code: 201 },
  "binding-other-resource": {
    ...narrowed({ resourceRules: [{ ...anyRule, resources: ["components"] }] }),
    code: 201,
  },
  "binding-excludes": { ...narrowed({ excludeResourceRules: [anyRule] }), code: 201 },

  "param-by-name": { ...withParams({ name: "limits" }), message: "ConfigMap default/limits" },
  "param-elsewhere": {
    ...withParams({ name: "limits", namespace: "kube-public" }),
    message: "kube-public/limits",
  },
  "param-by-label": {
    ...withParams({ selector: { matchLabels: { tier: "silver" } } }),
    message: "default/more",
  },
  "param-by-expression": {
    ...withParams({
      selector: {
        matchExpressions: [
          { key: "tier", operator: "NotIn", values: ["silver", "tin"] },
          { key: "tier", operator: "Exists" },
          { key: "other", operator: "DoesNotExist" },
        ],
      },
    }),
    message: "default/limits",
  },
  "params-all": {
    ...withParams({ selector: {} }),
    matchConditions: named({ sized: "has(params.data.size)" }),
    validations: [
      {
        expression: "quantity(params.data.size).isLessThan(quantity('2G'))",
        messageExpression: "string(params.data.size)",
      },
    ],
    message: "denied request: 2Gi",
  },
  "param-missing": { ...withParams({ name: "absent" }, acting("Warn")), message: "no params found" },
  "params-missing": { ...withParams({ selector: { matchLabels: { a: "b" } } }), message: "no params found" },
  "param-missing-allowed": { ...withParams({ name: "absent", parameterNotFoundAction: "Allow" }), code: 201 },
  "param-missing-ignored": { ...withParams({ name: "absent" }), ...ignoring, code: 201 },
  "param-unbound": { ...configMapKind, ...checks("params != null"), message: "failed expression" },
  "param-unwanted": { ...denies(), bindings: [ref({ name: "absent" })], message: "failed expression" },
  "param-of-cluster": {
    ...withParams({ name: "view" }),
    ...clusterScopedParams,
    message: "ClusterRole -/view",
  },
  "param-of-cluster-in-namespace": {
    ...withParams({ name: "view", namespace: "default" }),
    ...clusterScopedParams,
    message: "paramRef.namespace must not be provided",
  },
  "param-without-namespace": {
    ...withParams({ name: "limits" }),
    isClusterScoped: true,
    message: "cannot use namespaced",
  },
  "param-of-chandler": {
    ...withParams({ name: "param" }),
    paramKind: { apiVersion: "discovery.chandler.dev/v1alpha1", kind: "Discovery" },
    message: "Discovery default/param",
  },
  "param-kind-unknown": {
    ...withParams({ name: "a" }),
    ...unknownKind,
    message: "failed to configure policy",
  },
  "param-kind-unknown-ignored": { ...withParams({ name: "a" }), ...unknownKind, ...ignoring, code: 201 },

  warns: {
    ...checks("1 > 2", "object.nope == 1"),
    bindings: [acting("Warn")],
    code: 201,
    warning:
      "Validation failed for ValidatingAdmissionPolicy 'warns' with binding 'warns-0': failed expression: 1 > 2",
  },
  "warns-at-length": {
    ...denies({ message: `"é" ${"x".repeat(300)}` }),
    bindings: [acting("Warn")],
    code: 201,
  },
  "warns-and-denies": {
    ...denies(),
    bindings: [acting("Warn"), acting("Deny")],
    warning: "warns-and-denies-0",
  },
  audits: {
    ...checks("true", "false"),
    bindings: [acting("Audit")],
    code: 201,
    audit: '"expressionIndex":1',
  },
  "audits-and-denies": { ...denies(), bindings: [acting("Deny", "Audit")], audit: '["Deny","Audit"]' },
  annotates: {
    ...annotates("' a ' + string(object.kind) + ' '"),
    code: 201,
    audit: "annotates/note=a Discovery",
  },
  "annotates-nothing": { ...annotates("null"), code: 201 },
  "annotates-once": { ...annotates("'same'"), bindings: [{}, {}], code: 201, audit: "note=same" },
  "annotation-fails": {
    ...annotates("string(object.nope)"),
    bindings: [acting("Warn")],
    message: "no such key",
  },
  "annotation-fails-ignored": { ...annotates("string(object.nope)"), ...ignoring, code: 201 },
};
