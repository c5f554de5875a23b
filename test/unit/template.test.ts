import t from "tap";
import { Budget } from "../../lib/cel/budget.ts";
import { renderTemplate } from "../../lib/template/render.ts";

const data = {
  Name: "shop",
  Empty: "",
  List: ["a", "b"],
  Map: { z: { N: 1 }, "a-b": { N: 2 } },
  Many: Array(200).fill(0),
};
const render = (source) =>
  renderTemplate(source, data, {}, new Budget({ cost: 100_000, outputBytes: 10_000 }));

await t.test("templates give what Go gives", async (t) => {
  for (const [source, output] of [
    ["a }} {{ .Name }}", "a }} shop"],
    ["a \n {{- .Name -}} \r\n b {{-3}}", "ashopb -3"],
    ["a {{- /* }} */ -}} b{{/* c */}}", "ab"],
    ['{{ $m := index .Map "a-b" }}{{ $m.N }} {{ (index .Map "z").N }} {{ index .List 1 }}', "2 1 b"],
    ["{{ if .Empty }}a{{ else if not .List }}b{{ else }}c{{ end }}", "c"],
    ["{{ with .Map.z }}{{ .N }}{{ $.Name }}{{ end }}{{ with .Empty }}a{{ else }}b{{ end }}", "1shopb"],
    [
      "{{ range $k, $v := .Map }}{{ $k }}={{ $v.N }},{{ end }}{{ range $v := .List }}{{ $v }}{{ . }}{{ end }}",
      "a-b=2,z=1,aabb",
    ],
    ['{{ $s := "" }}{{ range .List }}{{ $s = printf "%s%s" . $s }}{{ end }}{{ $s }}', "ba"],
    ['{{ .Empty | default "x\\"}}" | quote }} {{ .Name | default `y` }}', '"x\\"}}" shop'],
    [
      '{{ printf "%s:%d %q 100%%" .Name 80 "a" }} {{ toJSON .Map }}',
      'shop:80 "a" 100% {"a-b":{"N":2},"z":{"N":1}}',
    ],
    [
      '{{ and .Empty .Absent }}{{ or .Empty .Name }} {{ eq .Name "a" "shop" }} {{ len .List }}',
      "shop true 2",
    ],
  ])
    t.equal(render(source), output, source);
});

await t.test("anything else is refused with its line", async (t) => {
  for (const [source, message] of [
    ["{{ .Absent }}", /no "Absent"/],
    ['{{ index .Map "constructor" }}', /no "constructor"/],
    ["{{ .Map }}", /cannot be printed/],
    ['{{ if false }}{{ env "HOME" }}{{ end }}', /env is not supported/],
    ['{{ define "a" }}{{ end }}', /define is not supported/],
    ["{{ if .Name }}", /needs an end/],
    ["{{ end }}", /unexpected end/],
    ["{{ .Name", /not closed/],
    ["{{/* a", /not closed/],
    ["{{ (.Name }}", /not closed/],
    ["{{ with $a := 1 }}{{ end }}{{ $a }}", /\$a is not defined/],
    ['{{ printf "%05d" 1 }}', /cannot use %0/],
    [`{{ ${"(".repeat(5000)} }}`, /levels deep/],
    ["{{ range .Many }}{{ range $.Many }}{{ range $.Many }}{{ end }}{{ end }}{{ end }}", /too much/],
    ['{{ $s := "a" }}{{ range .Many }}{{ $s = printf "%s%s" $s $s }}{{ end }}', /too much/],
  ])
    t.throws(() => render(`a\n\n${source}`), new RegExp(`^line 3: .*${message.source}`), source.slice(0, 60));
});
