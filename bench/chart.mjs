// Draws the operations' speeds as the picture in docs/performance.md.

/** @typedef {{label: string, speeds: number[]}} Row A speed for each panel. */

const [LABELS, PANEL, ROW, TOP] = [150, 330, 18, 44];
/** The axis has a tick at each of these speeds, and so many pixels between two. */
const [TICKS, OCTAVE] = [[0.5, 1, 2, 4, 8], 56];

/** @type {(panel: number, speed: number) => number} */
const xOf = (panel, speed) =>
  Math.round(
    LABELS + panel * PANEL + OCTAVE * Math.log2(speed / TICKS[0]) + 20,
  );

/** @type {(x: number, y: number, anchor: string, words: string) => string} */
const text = (x, y, anchor, words) =>
  `<text x="${x}" y="${y}" text-anchor="${anchor}">${words}</text>`;

/** @type {(title: string, panel: number, bottom: number) => string[]} */
const axis = (title, panel, bottom) => [
  text(xOf(panel, 2), 16, "middle", title),
  ...TICKS.flatMap((tick) => [
    text(xOf(panel, tick), TOP - 8, "middle", `${tick}×`),
    `<path d="M${xOf(panel, tick)} ${TOP - 4}V${bottom}" stroke="${tick === 1 ? "#222" : "#ddd"}"/>`,
  ]),
];

/** From the peer's speed to ours: to the left for a loss, and to the right for a win.
 * @type {(speed: number, panel: number, y: number) => string} */
const bar = (speed, panel, y) =>
  `<path d="M${xOf(panel, 1)} ${y}H${xOf(panel, speed)}" stroke-width="${ROW - 6}" stroke="${speed < 1 ? "#d55e00" : "#0072b2"}"/>`;

/** @type {(titles: string[], rows: Row[]) => string} */
export function chart(titles, rows) {
  const [width, bottom] = [
    LABELS + titles.length * PANEL,
    TOP + rows.length * ROW,
  ];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${bottom + 6}" font-family="sans-serif" font-size="12">`,
    `<rect width="100%" height="100%" fill="white"/>`,
    ...titles.flatMap((title, panel) => axis(title, panel, bottom)),
    ...rows.flatMap(({ label, speeds }, index) => {
      const y = TOP + index * ROW + ROW / 2;
      return [
        text(LABELS - 8, y + 4, "end", label),
        ...speeds.map((speed, panel) => bar(speed, panel, y)),
      ];
    }),
    "</svg>\n",
  ].join("\n");
}
