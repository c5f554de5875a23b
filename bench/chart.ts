import { neededAdvantage, type Results, rounded } from "./results.ts";
import { buildRows } from "./tables.ts";

const [width, labelWidth, top, rowHeight] = [760, 250, 66, 26];

/** The axis is logarithmic, so that the bars for "twice as good" and "half as good" are equally long. */
export function drawChart(results: Results): string {
  const bars = buildRows(results, "peer").flatMap(({ figure, advantage }) =>
    advantage && figure.unit ? [{ title: figure.title, advantage, needed: neededAdvantage(figure) }] : [],
  );
  const powers = bars.flatMap(({ advantage, needed = 1 }) => [advantage, needed].map(Math.log2));
  const [least, most] = [Math.floor(Math.min(0, ...powers)), Math.ceil(Math.max(1, ...powers))];
  const xOf = (ratio: number): number =>
    Math.round(labelWidth + ((Math.log2(ratio) - least) / (most - least)) * (width - labelWidth - 80));
  const bottom = top + bars.length * rowHeight;

  const grid = Array.from({ length: most - least + 1 }, (_, step) => {
    const ratio = 2 ** (least + step);
    return `<path d="M${xOf(ratio)} ${top - 4}V${bottom}" stroke="${ratio === 1 ? "#57606a" : "#e1e4e8"}"/><text x="${xOf(ratio)}" y="${bottom + 16}" text-anchor="middle" fill="#57606a">${ratio}×</text>`;
  });
  const rows = bars.map(({ title, advantage, needed }, index) => {
    const y = top + index * rowHeight;
    const [left, right] = [xOf(Math.min(1, advantage)), xOf(Math.max(1, advantage))];
    return [
      `<text x="${labelWidth - 12}" y="${y + 14}" text-anchor="end">${title}</text>`,
      `<rect x="${left}" y="${y + 2}" width="${right - left}" height="16" fill="${advantage < 1 ? "#d9822b" : "#4c8dd6"}"/>`,
      needed ? `<path d="M${xOf(needed)} ${y - 1}v22" stroke="#1f2328" stroke-width="2"/>` : "",
      `<text x="${width - 16}" y="${y + 14}" text-anchor="end" font-weight="bold">${rounded(advantage, 2)}×</text>`,
    ].join("");
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${bottom + 30}" font-family="sans-serif" font-size="12" fill="#1f2328" role="img">`,
    `<rect width="100%" height="100%" fill="#fff"/>`,
    `<text x="16" y="26" font-size="15" font-weight="bold">Chandler against kube-apiserver with CRDs</text>`,
    `<text x="16" y="45" fill="#57606a">Times better, on a logarithmic axis. Left of 1× is worse. A black mark is the target.</text>`,
    ...grid,
    ...rows,
    "</svg>\n",
  ].join("\n");
}
