import t from "tap";
import { Budget } from "../../lib/cel/budget.ts";
import { compileExpression } from "../../lib/cel/compile.ts";

const data = JSON.parse(`{
  "n": 2, "half": 0.5, "none": null, "name": "web", "constructor": "c", "__proto__": {"x": 1},
  "items": [{"k": "b", "size": 2}, {"k": "a"}, {"k": "c", "size": 1}]
}`);
const ample = () => new Budget({ cost: 1e9, outputBytes: 64 * 2 ** 20 });
const evaluate = (source, v = data, budget = ample()) =>
  compileExpression(source, ["v"]).evaluate({ v }, budget);

function catchError(action) {
  try {
    action();
  } catch (error) {
    return `${error.name}: ${error.message}`;
  }
  return "no error";
}

function gives(t, cases) {
  for (const [source, expected] of Object.entries(cases)) t.strictSame(evaluate(source), expected, source);
}

t.test("JSON goes in and comes out", async (t) => {
  gives(t, {
    "[v.n + 1, v.n / 3, v.half * 2.0, v.n == 2.0, v.n > v.half]": [3, 0, 1, true, true],
    "[v.constructor, v.__proto__.x, 'toString' in v]": ["c", 1, false],
    "[has(v.none), 'none' in v, v.none == null, has(v.other), has(v.name.x)]": [
      true,
      true,
      true,
      false,
      false,
    ],
    "[type(v.n) == int, type(v) == map, type(v.items), size(v.items), v.size()]": [true, true, "list", 3, 7],
    "[9007199254740993, 7u, b'hi', {1: true}]": ["9007199254740993", 7, "aGk=", { 1: true }],
    "timestamp('2026-01-01T00:00:00Z') + duration('36h')": "2026-01-02T12:00:00Z",
    "duration('60s') == duration('1m') && timestamp('2026-01-01T00:00:00Z').getFullYear('-01:00') == 2025": true,
    "// one\n// two\nv.n // three": 2,
  });
  t.equal(JSON.stringify(evaluate("v")), JSON.stringify(data));
});

t.test("macros and bindings", async (t) => {
  gives(t, {
    "v.items.filter(i, has(i.size)).map(i, i.k)": ["b", "c"],
    "[v.items.exists(i, i.size == 1), v.items.all(i, i.size == 2), v.items.exists_one(i, i.k == 'a')]": [
      true,
      false,
      true,
    ],
    "[1, 2].map(a, [10, 20].map(b, b > a * 10, a + b))": [[21], []],
    "[1, 2].map(v, [v, 5].map(v, v * 2) + [v])": [
      [2, 10, 1],
      [4, 10, 2],
    ],
    "{'a': 1}.map(key, key)": ["a"],
    "[1.0 in {1: 0}, 1.5 in {1: 0}]": [true, false],
    "cel.bind(a, cel.bind(b, 1, b + 1), cel.bind(b, a * 2, [a, b]))": [2, 4],
    "[v.other || true, v.other && false, true ? 1 : v.other]": [true, false, 1],
    "lists.range(50000).map(i, i + 1).size()": 50000,
  });
});

t.test("optionals", async (t) => {
  gives(t, {
    "[v.?name.orValue('-'), v.?a.b.c.orValue('-'), v.?none.orValue('-')]": ["web", "-", null],
    "[v.items[?1].k.value(), v.items[?9].hasValue(), v[?'n'].hasValue(), has(v.?a.b)]": [
      "a",
      false,
      true,
      false,
    ],
    "[?v.?a, ?v.?n, 3]": [2, 3],
    "{?'a': v.?a, ?'n': v.?n, 'x': v.n > 1 ? '.?[?' : r'\\'}": { n: 2, x: ".?[?" },
    "v.?a.or(v.?n).optMap(n, n + 1).optFlatMap(n, optional.of([n]))": [3],
    "v.?n.orValue(1 / 0)": 2,
    "[optional.ofNonZeroValue(''), optional.none(), [1, 2].first(), [1, 2].last()].unwrapOpt()": [1, 2],
  });
});

t.test("strings, lists, sets, math, encoders and versions", async (t) => {
  gives(t, {
    "['a/b/c'.split('/', 2), 'a/'.split('/'), 'a😀'.split(''), 'a'.split('/', 0)]": [
      ["a", "b/c"],
      ["a", ""],
      ["a", "😀"],
      [],
    ],
    "['aaa'.replace('a', '$&', 2), 'ab'.replace('', '-'), 'ab'.replace('', '-', 1)]": [
      "$&$&a",
      "-a-b-",
      "-ab",
    ],
    "['😀ab'.size(), '😀aba'.indexOf('a', 2), '😀aba'.lastIndexOf('a', 2), 'a'.indexOf('z')]": [3, 3, 1, -1],
    "['😀ab'.substring(1, 2), '😀a'.charAt(0), '😀a'.reverse(), 'ab'.repeat(2)]": ["a", "😀", "a😀", "abab"],
    "['ÉA'.lowerAscii(), 'éa'.upperAscii(), ' a '.trim(), ['a', 'b'].join('-')]": ["Éa", "éA", "a", "a-b"],
    "['%s:%d'.format([v.name, v.n]), strings.quote('a')]": ["web:2", '"a"'],
    "[v.name.matches('^w.b$'), matches(v.name, '(?i)EB'), v.name.matches('^e'), v.name.contains('eb')]": [
      true,
      true,
      false,
      true,
    ],
    "[[3, 1.5, 2].sort(), v.items.sortBy(i, i.k).map(i, i.k), [1, 2, 3].slice(1, 3).reverse()]": [
      [1.5, 2, 3],
      ["a", "b", "c"],
      [3, 2],
    ],
    "[[1, [2, [3]]].flatten(), [1, [2, [3]]].flatten(2), [1, 'a', 1.0, 'a', [1], [1]].distinct()]": [
      [1, 2, [3]],
      [1, 2, 3],
      [1, "a", [1]],
    ],
    "[sets.contains([1, 2], [2]), sets.equivalent([1, 2], [2]), sets.intersects(['a'], ['b', 'a'])]": [
      true,
      false,
      true,
    ],
    "[math.greatest(1, 2.5, 2), math.least([3, 1]), math.abs(-2), math.round(-1.5), math.sign(-3), math.sqrt(9)]":
      [2.5, 1, 2, -2, -1, 3],
    "[math.bitAnd(6, 3), math.bitNot(0), math.bitShiftLeft(1, 200), math.bitShiftRight(-1, 60)]": [
      2, -1, 0, 15,
    ],
    "[base64.encode(b'hi'), string(base64.decode('aGk'))]": ["aGk=", "hi"],
    "semverCheck('nightly', '*')": false,
    "[semverCheck('v1.5', '>=1.2, <2'), semverCheck('1.5.0-rc.1', '1.x')]": [true, false],
  });
});

t.test("every expression has Kubernetes' libraries", async (t) => {
  gives(t, {
    "quantity('1Gi').add(quantity('1Mi')).asInteger()": 2 ** 30 + 2 ** 20,
    "[url('oci://r.example:5000/a').getHostname(), string(cidr('10.1.2.3/8').masked())]": [
      "r.example",
      "10.0.0.0/8",
    ],
    "[semver('v1.2', true).isLessThan(semver('1.10.0')), format.dns1123Label().validate(v.name).hasValue()]":
      [true, false],
    "v.items.transformList(i, item, has(item.size), item.size * i).sum()": 2,
    "cel.bind(ip, 'a1b22', ip.findAll('[0-9]+'))": ["1", "22"],
  });
  t.throws(() => evaluate("[quantity('1')]"), /JSON has no kubernetes.Quantity/);
});

t.test("a bad expression is refused without data", async (t) => {
  for (const [source, message] of [
    [" ", "the expression is empty"],
    ["v.?a.?b\n  && v )", 'syntax error at line 2, column 8: cannot read ")"'],
    ["'open", "syntax error at line 1"],
    ["size(1, ?v)", 'unknown function "size" with 2 arguments'],
    ["'a'.indexOf('a', ?v)", "a ? is out of place"],
    ["w.a", 'unknown variable "w"; known here: v'],
    ["[1].all(x, true) && x", 'unknown variable "x"'],
    ["constructor", 'unknown variable "constructor"'],
    ["false && toString(v)", 'unknown function "toString" with 1 argument'],
    ["v.startsWith()", 'unknown method "startsWith" with 0 arguments'],
    ["math.cube(1)", 'unknown function "math.cube"'],
    ["cel.bind(1, 2, 3)", "the name of a new variable"],
    ["Thing{a: 1}", 'unknown type "Thing"'],
    ["9223372036854775808", "does not fit in 64 bits"],
    ["v.matches('(')", "missing closing )"],
    ["v.matches(r'(a)\\1')", "invalid escape"],
    ["semverCheck(v, 'newest')", 'invalid version constraint "newest"'],
    [`'${"x".repeat(4095)}'`, "longer than 4096 characters"],
    [`${"(".repeat(33)}1${")".repeat(33)}`, "more than 32 brackets"],
    [Array(2000).fill("1").join("+"), "more than 250 operations"],
  ]) {
    const error = catchError(() => compileExpression(source, ["v"]));
    t.ok(error.startsWith("ExpressionError: ") && error.includes(message), `${message}: ${error}`);
  }
  t.throws(() => compileExpression("v", []), /unknown variable/, "a cached plan is for its variables only");
});

t.test("missing data is told apart from other failures", async (t) => {
  for (const source of [
    "v.a",
    "v['a']",
    "v.items[3]",
    "v.items[-1]",
    "v.none.a",
    "v.name.a",
    "has(v.a.b)",
    "v.?a",
    "v.a || false",
    "v.items.all(i, i.size > 0)",
    "v.items.map(i, i.size)",
  ]) {
    t.match(
      catchError(() => evaluate(source)),
      /^MissingDataError/,
      source,
    );
  }
  for (const [source, message] of Object.entries({
    "v.n + v.name": '"+" does not take (int, string)',
    "1 / 0": "divide by zero",
    "9223372036854775807 + 1": "overflow",
    "1.0 / 0.0": "JSON has no number Infinity",
    "v.n ? 1 : 2": "expected a bool, but found int",
    "v.n.all(i, true)": "expected a list or a map",
    "[1, 'a'].sort()": "cannot order",
    "{'a': 1, 'a': 2}": "repeats the key",
    "'a'.substring(2)": "cannot take 2 to 1",
    "base64.decode('a=b')": "takes base64",
    "v.name.matches('(' + v.name)": "missing closing )",
    "semverCheck('1.0.0', v.name)": 'invalid version constraint "web"',
  })) {
    const error = catchError(() => evaluate(source));
    t.ok(error.startsWith("ExpressionError: ") && error.includes(message), `${source}: ${error}`);
  }
});

t.test("a runaway expression ends with a budget error", async (t) => {
  const grown = (seed, step) => `[${seed}]${`.map(x, ${step})`.repeat(60)}[0]`;
  const shared = grown("[1]", "[x, x]");
  const often = (body) =>
    `cel.bind(s, 'ab'.repeat(5000), lists.range(1000).all(i, lists.range(1000).all(j, ${body})))`;
  for (const source of [
    often("true"),
    `${often("true")} || true`,
    `[1, 2].exists(k, k == 2 || ${often("true")})`,
    often("v.a || true"),
    often("1 / 0 == 1 || true"),
    often("i < 0.5 || i >= 0.5"),
    often("!s.matches('(a|b)*c')"),
    often("!'a'.matches('(?i)\\\\pL' + string(j) + string(i))"),
    often("!'a'.matches('b{1000}'.repeat(100) + string(j))"),
    often("semverCheck('1.0.0', '<9 || ' + string(j))"),
    often("'%.2f'.format([1.5]) != ''"),
    often("timestamp(0).getHours('Europe/Berlin') == 1"),
    often("timestamp(0) + duration('1h') > timestamp(0)"),
    often("s.lowerAscii() != ''"),
    often("s.findAll('a*b|a') != []"),
    often("!isURL(s) && !isQuantity(s) && !isIP(s) && !isSemver(s, true)"),
    often("format.dns1123Subdomain().validate(s).hasValue()"),
    "lists.range(2000).all(i, v, lists.range(2000).transformMap(j, w, w) != {})",
    "cel.bind(l, lists.range(9000), l.all(i, l.sum() + l.max() + l.indexOf(-1) > 0 && l.isSorted()))",
    "cel.bind(q, quantity('9'.repeat(99999)), lists.range(99999).all(i, q.add(q) != q))",
    grown("'ab'", "x + x"),
    grown("b'ab'", "x + x"),
    grown("[1]", "x + x"),
    grown("'ab'", "x.replace('a', x)"),
    grown("'ab'", "[x, x].join(x)"),
    grown("'ab'", "'%s%s'.format([x, x])"),
    grown("'\"'", "strings.quote(x)"),
    grown("b'ab'", "bytes(base64.encode(x))"),
    shared,
    grown("1", "{'a': x, 'b': x}"),
    `${shared} == ${shared}`,
    `${shared}.flatten(99)`,
    `'%s'.format([${shared}])`,
    "lists.range(9223372036854775807)",
    "lists.range(100000).distinct()",
    "'x'.repeat(9223372036854775807)",
    "'a'.repeat(2000000).lastIndexOf('a'.repeat(1000000) + 'b')",
    "cel.bind(s, 'x'.repeat(1000000), lists.range(100000).map(i, s))",
  ]) {
    t.match(
      catchError(() => evaluate(source)),
      /^BudgetError/,
      source.slice(-70),
    );
  }
});

t.test("a budget is shared, exact and repeatable", async (t) => {
  const evaluationsWithin = (limits, source) => {
    const budget = new Budget(limits);
    let count = 0;
    while (catchError(() => evaluate(source, data, budget)) === "no error") count++;
    return count;
  };
  t.equal(evaluationsWithin({ cost: 100, outputBytes: 1e6 }, "v.name"), 50);
  const bytes = Buffer.byteLength(JSON.stringify([data, data, "é\n", [], {}]));
  t.equal(evaluationsWithin({ cost: 1e6, outputBytes: 3 * bytes }, "[v, v, 'é\\n', [], {}]"), 3);
  t.equal(evaluationsWithin({ cost: 1e6, outputBytes: 3 * bytes - 1 }, "[v, v, 'é\\n', [], {}]"), 2);
  t.equal(evaluationsWithin({ cost: 3e6, outputBytes: 1e6 }, "lists.range(900000).size()"), 3);
  const matching = () => evaluationsWithin({ cost: 5000, outputBytes: 1e6 }, "v.name.matches(v.name + '+')");
  t.equal(matching(), matching());
});

t.test("a large input is converted once", async (t) => {
  let reads = 0;
  const component = {
    get name() {
      reads++;
      return "c";
    },
  };
  const names = [1, 2, 3].map((index) =>
    evaluate("v.component.name + string(v.index)", { component, index }),
  );
  t.strictSame({ names, reads }, { names: ["c1", "c2", "c3"], reads: 1 });
});
