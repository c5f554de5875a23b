// Each expression must give the same value or the same error in lib/cel as in kube-apiserver.
// `dyn()` keeps kube-apiserver from refusing a mistake when the policy is written.
const each = (inputs, ...templates) =>
  inputs.flatMap((input) =>
    templates.map((template) => template.replaceAll("$", () => JSON.stringify(input))),
  );
const words = (text) => text.trim().split(/\s+/);
const lines = (text) => text.trim().split(/\n\s*/);

const quantities = [
  ...each(
    [
      ...words(`0 1 -1 +5 1.0 1.5 .5 5. . + 100m 1000m 1500m 1n 0.1n -0.1n 1u 1k 1K 1Ki 1.5Ki 0.5Gi 1.5G 2M 1Ti 1Pi 1Ei 7Ei 8Ei 9Ei
        1E 10E 1e3 1E3 1e+3 1e-3 1.5e1 1e 1e1.5 1e30 1ki 1KiB 1mm 1i Mi k abc 1..2 1-2 007 0.000 9223372036854775807
        999999999999999999 9223372036854775808 12345678901234567890123 0.0000000001 99999999999Ki 100Ti 1024Gi`),
      "",
      " 1",
      "1 Gi",
    ],
    "isQuantity($)",
    "[dyn(quantity($).isInteger()), dyn(sign(quantity($))), dyn(string(quantity($).asApproximateFloat()))]",
    "quantity($).asInteger()",
  ),
  ...lines(`
    [quantity('1Gi') == quantity('1024Mi'), quantity('1G') == quantity('1Gi'), quantity('200M') == quantity('0.2G')]
    [quantity('1Gi').isGreaterThan(quantity('1G')), quantity('1').isLessThan(quantity('1000m')), quantity('1m').isLessThan(quantity('1'))]
    [quantity('1').compareTo(quantity('2')), quantity('2k').compareTo(quantity('2000')), quantity('1n').compareTo(quantity('0'))]
    quantity('50k').add(20).sub(quantity('100k')).sub(-50000).asInteger()
    quantity('500m').add(quantity('500m')).isInteger()
    quantity('500m').add(quantity('500m')) == quantity('1')
    quantity('1.5Gi').add(1).isInteger()
    quantity('9E').add(quantity('9E')).isInteger()
    quantity('0.1').add(quantity('0.2')).compareTo(quantity('0.3'))
    quantity('1') in [quantity('2'), quantity('1000m')]
    quantity(dyn(1)).isInteger()
    type(quantity('1')) == type(quantity('2'))`),
];

const urls = [
  ...each(
    [
      ...words(`https://example.com https://user:pw@Example.COM:8080/a/b?x=1&y=2&x=3#top HTTP://h/ https://example.com:443/ /only/path
        https://[::1]:80/ https://[::1] https://[fe80::1%25en0]/ https://[::1 https://h:/ https://h:x/ https://h/a%2Fb https://h/a%20b
        https://h/%zz https://h/é https://h/a/../b https://h?k https://h?a=b+c&d=%41&e=%zz&f;g=1&&=v https://h# https://h#f https://h/p#%zz
        oci://registry.example/repo:tag mailto:a@b.example file:///etc/x //host/path ///x example.com ../relative * ://x 1http://h
        https:// https:/x git@host:repo https://a@b@c/ https://h%41/ https://é.example/ https://h/[a]!$'()*,;=:@~ https://h/{a}|b
        https://evil.example\\\\@good.example/ https://good.example:80:90/`),
      "",
      "https://h/a b",
      "https://a b/",
      "https://a b@h/",
      "https://h/\t",
    ],
    "isURL($)",
    "[url($).getScheme(), url($).getHost(), url($).getHostname(), url($).getPort(), url($).getEscapedPath()]",
    "url($).getQuery()",
  ),
  "[url('https://a/b') == url('https://a/b'), url('https://a/b') == url('https://a/c'), url('HTTPS://a') == url('https://a')]",
];

const addresses = [
  ...each(
    [
      ...words(`1.2.3.4 0.0.0.0 127.0.0.9 10.0.0.1 169.254.1.1 224.0.0.1 224.0.1.1 255.255.255.255 :: ::1 fe80::1 febf::1 fec0::1 ff02::1 ff12::1
        ff05::1 2001:db8::abcd 2001:DB8::ABCD 2001:db8:0:0:0:0:0:1 1:0:0:2:0:0:0:3 1:0:2:3:4:5:6:7 1::2:3:4:5:6:7 ::1.2.3.4 64:ff9b::1.2.3.4
        ::ffff:1.2.3.4 ::ffff:102:304 fe80::1%eth0 01.2.3.4 1.2.3 1.2.3.256 1.2.3.4/8 1::2::3 12345:: abc`),
      "",
    ],
    "isIP($)",
  ),
  ...each(
    words(`1.2.3.4 0.0.0.0 127.0.0.9 10.0.0.1 169.254.1.1 224.0.0.1 224.0.1.1 255.255.255.255 :: ::1 fe80::1 febf::1 fec0::1 ff02::1 ff12::1
      ff05::1 2001:DB8::ABCD 2001:db8:0:0:0:0:0:1 1:0:0:2:0:0:0:3 1:0:2:3:4:5:6:7 1::2:3:4:5:6:7 ::1.2.3.4 ::ffff:1.2.3.4 fe80::1%eth0 abc`),
    "[dyn(string(ip($))), dyn(ip($).family()), dyn(ip.isCanonical($))]",
    "[ip($).isUnspecified(), ip($).isLoopback(), ip($).isLinkLocalMulticast(), ip($).isLinkLocalUnicast(), ip($).isGlobalUnicast()]",
  ),
  ...each(
    words("10.0.0.0/8 10.1.2.3/8 0.0.0.0/0 1.2.3.4/32 2001:db8::1/32 ::/0 ::1/128 1.2.3.4"),
    "[string(cidr($)), string(cidr($).ip()), string(cidr($).masked()), string(cidr($).prefixLength())]",
    "[cidr($).containsIP('10.9.9.9'), cidr($).containsIP(ip('2001:db8::5')), cidr($).containsCIDR('10.1.0.0/16'), cidr($).containsCIDR(cidr('10.0.0.0/7'))]",
  ),
  ...each(
    words("1.2.3.4/33 ::/129 1.2.3.4/08 1.2.3.4/+8 1.2.3.4/ ::ffff:1.2.3.4/120 fe80::%a/64 x/8 1.2.3.4/0"),
    "isCIDR($)",
  ),
  "[ip('::1') == ip('0::1'), ip('0.0.0.1') == ip('::1'), cidr('10.0.0.1/8') == cidr('10.0.0.0/8'), cidr('10.0.0.1/8').masked() == cidr('10.0.0.0/8')]",
];

const versions = [
  ...each(
    [
      ...words(
        "1.2.3 v1.2.3 1.2 v1 01.02.03 1.2.3-rc.1+b 1.2.03-rc 1.2-rc 1.2.3-01 1.2.3.4 1..3 1.2.-a 1.x.3 vv1",
      ),
      "",
    ],
    "[isSemver($), isSemver($, false), isSemver($, true)]",
  ),
  ...lines(`
    [semver('1.2.3').major(), semver('1.2.3').minor(), semver('1.2.3-a').patch(), semver('v01.2', true).patch()]
    [semver('1.10.0').compareTo(semver('1.9.0')), semver('1.0.0-rc.1').compareTo(semver('1.0.0')), semver('1.0.0+a').compareTo(semver('1.0.0+b'))]
    [semver('1.0.0-a.2').isLessThan(semver('1.0.0-a.10')), semver('2.0.0').isGreaterThan(semver('2.0.0')), semver('1.0.0+a') == semver('v1', true)]
    semver('1.2').major()
    semver('').major()
    semver('v1.2.3').major()
    semver('1.02.3').major()
    semver('1.2.x').major()
    semver('1.2-rc', true).major()`),
];

const formats = [
  ...words(
    "dns1123Label dns1123Subdomain dns1035Label dns1123LabelPrefix dns1123SubdomainPrefix dns1035LabelPrefix qualifiedName labelValue",
  ).flatMap((name) =>
    each(
      [...words("a-b a.b 1a a- - A_b a/b /b a/ A/b a/b/c"), "", "a".repeat(64), `${"a".repeat(254)}/b`],
      `format.${name}().validate($).orValue([])`,
    ),
  ),
  ...Object.entries({
    uri: ["https://a/b", "/a", "a", "", "https://a b/"],
    uuid: words("123e4567-e89b-12d3-a456-426614174000 123E4567E89B12D3A456426614174000 123e4567"),
    byte: ["aGk=", "aGk", "", "a-_b", "aGVsbG8h"],
    date: words("2024-02-29 2023-02-29 2024-2-9 2024-13-01 0000-01-01 2024-01-01T00:00:00Z"),
    datetime:
      words(`2024-01-01T00:00:00Z 2024-01-01t23:59:59.5+01:00 2024-01-01T24:00:00Z 2024-01-01T00:00:60Z
      2024-01-01T00:00:00 2024-02-30T00:00:00Z 2024-01-01`),
  }).flatMap(([name, inputs]) => each(inputs, `format.named('${name}').value().validate($).orValue([])`)),
  "[format.named('nope').hasValue(), format.named('uuid').value() == format.uuid(), format.uuid() == format.date()]",
];

const collections = lines(String.raw`
  ['abc 123'.find('[0-9]+'), 'abc'.find('x'), 'a😀b'.find('.b')]
  ['1 22 333'.findAll('[0-9]+'), '1 22 333'.findAll('[0-9]+', 2), '1 2'.findAll('[0-9]', 0), '1 2'.findAll('[0-9]', -1), 'a'.findAll('x')]
  ['baaab'.findAll('a*'), 'a😀'.findAll(''), 'ab ab'.findAll('^ab'), 'ab ab'.findAll('\\bab')]
  'a'.find(object.data.open)
  'a'.matches(object.data.open)
  [[1, 2, 2].isSorted(), [2, 1].isSorted(), ['a', 'b'].isSorted(), [duration('1s'), duration('1ms')].isSorted()]
  [dyn([1, 2].sum()), dyn([1.5, 2.0].sum()), dyn([1u].sum()), dyn([duration('1s'), duration('1m')].sum()), dyn([0].filter(x, false).sum())]
  [9223372036854775807, 1].sum()
  [dyn([2, 1, 3].min()), dyn([2, 1, 3].max()), dyn(['b', 'a'].min()), dyn([1.5, 2.5].max())]
  [0].filter(x, false).min()
  [0].filter(x, false).max()
  [[1, 2, 1].indexOf(1), [1, 2, 1].lastIndexOf(1), ['a'].indexOf('b'), [[1], [2]].lastIndexOf([2])]
  [sets.contains([1, 2], [2]), sets.equivalent([1, 1], [1]), sets.intersects([1], [2])]
  [[5, 6].all(i, v, v == i + 5), {'a': 1}.all(k, v, k == 'b'), [5, 6].exists(i, v, i == 1 && v == 6), {'a': 1, 'b': 1}.existsOne(k, v, v == 1), [5].exists_one(i, v, i == 0)]
  [[0, 1].all(i, v, 1 / v == 5), [0, 1].exists(i, v, 1 / v == 1)]
  [0, 1].all(i, v, 1 / v == 1)
  [1, 0].existsOne(i, v, 1 / v == 1)
  [[5, 6].transformList(i, v, i + v), [5, 6].transformList(i, v, i > 0, v), {'a': 1}.transformList(k, v, v + size(k))]
  [{'a': 1, 'b': 2}.transformMap(k, v, v * 2), {'a': 1, 'b': 2}.transformMap(k, v, k == 'b', v)]
  [7, 8].transformMap(i, v, v + i)
  [{'a': 'x'}.transformMapEntry(k, v, {v: k}), ['a', 'b'].transformMapEntry(i, v, i > 0, {v: v, 'c': v})]
  ['a', 'a'].transformMapEntry(i, v, {v: i})
  [[1, 2], [3]].transformList(i, v, v.transformList(i, w, w + i + size(v)))
  [object.?data.?nope.orValue('-'), object.data[?'open'].value(), dyn(optional.of('a').optMap(s, s + s).value())]
  size([?optional.ofNonZeroValue(1), ?optional.ofNonZeroValue(0)])
  [[1, 2].first().value(), [1, 2].last().value()]
  ['a,b'.split(',').join('-'), 'Ab'.lowerAscii(), ' a '.trim(), 'abc'.substring(1), 'aa'.replace('a', 'b', 1), strings.quote('a"\n'), 'abc'.charAt(1)]
  [type(timestamp(0)) == google.protobuf.Timestamp, type(duration('1s')) == google.protobuf.Duration, type(optional.none()) == optional_type]`);

const conversions = [
  ...each(
    ["", " 1", "+1", "-07", "0x10", "1.0", "1e3", ".5", "99999999999999999999"],
    "int($ + object.data.empty)",
    "double($ + object.data.empty)",
  ),
  ...each(["1h30m", "1.5s", "-2ms", "0", "1", "1d", ""], "duration($ + object.data.empty)"),
  ...each(
    [
      "2026-01-01T00:00:00.250Z",
      "2026-01-01",
      "2026-13-01T00:00:00Z",
      "2026-02-30T00:00:00Z",
      "2026-01-01T00:00:00",
    ],
    "string(timestamp($ + object.data.empty))",
  ),
  ...each(["true", "True", "t", "0", "yes"], "bool($ + object.data.empty)"),
];

const formatting = lines(String.raw`
  '%s %s %s %s %s %s'.format(['a', 1, 1.5, true, 2u, b'hi'])
  '%s|%s|%s|%s'.format([1.0, 1e21, 1e-7, 123456789.5])
  '%s %s %s'.format([null, int, timestamp('2026-01-01T00:00:00.5Z')])
  '%s %s'.format([duration('90m'), duration('1ms')])
  '%s'.format([[dyn('a"é\n'), dyn(1), dyn(1.5), dyn(2u), dyn(null), dyn(true), dyn(b'x'), dyn([1]), dyn(duration('1s')), dyn(timestamp(0))]])
  '%s %s'.format([{'b': [1], 'a': [2]}, {10: 'x', 9: 'y'}])
  '%d %d 100%%'.format([-1234567, 5u])
  '%f %.2f %.0f %.0f %.1f'.format([1234.5, 1234567.125, 0.5, 1.5, -0.25])
  '%x %X %o %b %x %b'.format([255, 255, 8, 5, 'hi', true])
  '%d'.format([dyn('a')])
  '%d'.format([dyn(1.5)])
  '%f'.format([dyn(1)])
  [string(1.0), string(1e21), string(1e6), string(100000.0), string(0.00001), string(duration('1h')), string(timestamp(0))]`);

const failures = lines(`
  object.nope
  object.data.open.nope
  object.data['a b']
  dyn(null).a
  has(dyn(null).a)
  has(object.data.open.a)
  has(object.nope.a)
  dyn([1])[3]
  dyn([1])[-1]
  dyn([1]).a
  dyn({1: 2})[3]
  object.?nope.value()
  dyn(1) + dyn('a')
  dyn('a') + dyn(1)
  dyn(1) < dyn('a')
  dyn(null) > 1
  dyn(1) * dyn(1.5)
  -dyn('a')
  !dyn(1)
  dyn(1) && true
  dyn(1) ? 1 : 2
  size(dyn(1))
  dyn(null).size()
  dyn(1).startsWith('a')
  dyn(1).matches('a')
  dyn(1).lowerAscii()
  1 in dyn(1)
  dyn(1).all(x, true)
  dyn(null).exists(x, true)
  dyn('a').all(i, x, true)
  1 / size(object.data.empty)
  1 % size(object.data.empty)
  9223372036854775807 + size(object.data.open)
  0u - uint(size(object.data.open))
  int(object.data.open)
  double(object.data.open)
  bool(object.data.open)
  duration(object.data.open)
  timestamp(object.data.open)
  object.data.open.substring(5)
  object.data.open.substring(1, 0)
  object.data.open.charAt(5)
  dyn([1]).join()`);

export const libraryCases = {
  quantities,
  urls,
  addresses,
  versions,
  formats,
  collections,
  conversions,
  formatting,
  failures,
};
export const libraryData = { open: "(", empty: "" };
