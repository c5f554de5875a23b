// Each case lists webhooks and the outcome of a create that they select, on Chandler and on a CRD alike.
import { patchResponse } from "../support/webhooks.ts";

const deny = (status) => () => ({ allowed: false, status });
const sign = (letter) => (request) =>
  patchResponse({
    op: "add",
    path: "/metadata/annotations",
    value: { trail: (request.object.metadata.annotations?.trail ?? "") + letter },
  });
const reply = (code, body) => (_, response) => {
  response.writeHead(code, { "content-type": "application/json" }).end(body);
  return null;
};
const hang = () => null;
const when = (...expressions) => ({
  handle: deny({ message: "matched" }),
  matchConditions: expressions.map((expression, index) => ({ name: `c${index}`, expression })),
});
const ignoring = { failurePolicy: "Ignore" };
const again = { reinvocationPolicy: "IfNeeded" };
const service = (name, more) => ({ handle: sign("s"), service: { namespace: "default", name, ...more } });
const brokenJson = Buffer.from("[").toString("base64");

/** `code` is 201 unless given; `trail` is the annotation that the mutating webhooks leave. */
export const cases = {
  denies: {
    validating: [{ handle: deny({ message: "no thanks" }) }],
    code: 400,
    message: 'admission webhook "denies-v0.test.example" denied the request: no thanks',
  },
  "denies-with-code": { validating: [{ handle: deny({ code: 403, reason: "Forbidden" }) }], code: 403 },
  "denies-with-200": {
    mutating: [{ handle: deny({ code: 200 }) }],
    code: 400,
    message: "without explanation",
  },
  "denies-despite-ignore": { validating: [{ handle: deny(), ...ignoring }], code: 400 },
  warns: {
    mutating: [{ handle: () => ({ warnings: ["first"] }) }],
    validating: [{ handle: () => ({ warnings: ['a "second"'], allowed: false }) }],
    code: 400,
    warning: '299 - "first", 299 - "a \\"second\\""',
  },
  "in-order": { mutating: [{ handle: sign("a") }, { handle: sign("b") }], trail: "ab" },
  reinvokes: { mutating: [{ handle: sign("a"), ...again }, { handle: sign("b") }], trail: "aba" },
  "reinvokes-once": {
    mutating: [
      { handle: sign("a"), ...again },
      { handle: sign("b"), ...again },
    ],
    trail: "abab",
  },
  "reinvokes-only-if-changed": {
    mutating: [
      { handle: sign("a"), ...again },
      { handle: () => patchResponse({ op: "add", path: "/spec/componentRef/name", value: "c" }) },
    ],
    trail: "a",
  },
  "validates-the-mutated": {
    mutating: [{ handle: sign("a") }],
    validating: [{ handle: ({ object }) => ({ allowed: object.metadata.annotations?.trail === "a" }) }],
    trail: "a",
  },
  "mutates-to-invalid": {
    mutating: [{ handle: () => patchResponse({ op: "remove", path: "/spec/componentRef" }) }],
    code: 422,
  },
  "patch-misfits": {
    mutating: [{ handle: () => patchResponse({ op: "remove", path: "/spec/no/such" }), ...ignoring }],
    code: 500,
  },
  "patch-is-garbage": {
    mutating: [{ handle: () => ({ patchType: "JSONPatch", patch: brokenJson }) }],
    code: 500,
  },
  "patch-lacks-type": {
    mutating: [{ handle: (r) => ({ ...sign("a")(r), patchType: undefined }) }],
    code: 500,
  },
  "validator-patches": { validating: [{ handle: sign("a") }], code: 500 },
  "wrong-uid": { validating: [{ handle: () => ({ uid: "other" }) }], code: 500 },
  v1beta1: {
    mutating: [{ handle: (r) => ({ ...sign("a")(r), uid: "" }), admissionReviewVersions: ["v9", "v1beta1"] }],
    trail: "a",
  },
  fails: {
    validating: [{ handle: reply(503, "{}") }],
    code: 500,
    message: 'failed calling webhook "fails-v0',
  },
  "fails-ignored": {
    mutating: [{ handle: reply(200, "<html>"), ...ignoring }, { handle: sign("b") }],
    trail: "b",
  },
  "times-out": { validating: [{ handle: hang, timeoutSeconds: 1 }], code: 500 },
  "times-out-ignored": { mutating: [{ handle: hang, timeoutSeconds: 1, ...ignoring }] },
  "untrusted-server": { validating: [{ clientConfig: { caBundle: undefined } }], code: 500 },
  "cluster-ip": { mutating: [service("by-ip")], trail: "s" },
  "external-name": { mutating: [service("by-name")], trail: "s" },
  "missing-service": { mutating: [service("absent")], code: 500 },
  "missing-port": { mutating: [service("by-ip", { port: 1 })], code: 500 },
  "wrong-server-name": { mutating: [service("alias")], code: 500 },
  "other-operation": { validating: [{ handle: deny(), rule: { operations: ["UPDATE", "DELETE"] } }] },
  "other-version": { validating: [{ handle: deny(), rule: { apiVersions: ["v1"] } }] },
  "other-scope": { validating: [{ handle: deny(), rule: { scope: "Cluster" } }] },
  "other-resource": { validating: [{ handle: deny(), rule: { resources: ["components", "*/status"] } }] },
  "any-subresource": { validating: [{ handle: deny(), rule: { resources: ["discoveries/*"] } }], code: 400 },
  "this-namespace": {
    validating: [
      { handle: deny(), namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "default" } } },
    ],
    code: 400,
  },
  "other-namespace": {
    validating: [
      { handle: deny(), namespaceSelector: { matchExpressions: [{ key: "tier", operator: "Exists" }] } },
    ],
  },
  "conditions-hold": {
    validating: [
      when(
        "object.spec.componentRef.name == 'c' && oldObject == null",
        "request.userInfo.username == 'admin' && request.operation == 'CREATE' && !request.dryRun",
      ),
    ],
    code: 400,
  },
  "condition-false": { validating: [when("object.spec.missing == 1", "request.namespace != 'default'")] },
  "condition-fails": { validating: [when("object.spec.missing == 1")], code: 403 },
  "condition-fails-ignored": { validating: [{ ...when("object.spec.missing == 1"), ...ignoring }] },
  "condition-sees-mutation": {
    mutating: [{ handle: sign("a") }, { ...when("has(object.metadata.annotations)"), handle: sign("b") }],
    trail: "ab",
  },
  "condition-uses-library": { validating: [when("quantity('1Ki').isLessThan(quantity('1'))")] },
  "condition-beyond-us": { validating: [when(`!request.name.matches('${"x".repeat(1025)}')`)], code: 400 },
  authorizer: {
    validating: [
      when(
        "authorizer.requestResource.check('breakglass').allowed() && authorizer.path('/x').check('get').allowed()",
        "!authorizer.serviceAccount('default', 'none').group('').resource('secrets').namespace('a').check('get').allowed()",
      ),
    ],
    code: 400,
  },
  "authorizer-exempts": {
    validating: [
      when("!authorizer.group('x.example').resource('y').name('z').check('breakglass').allowed()"),
    ],
  },
};
