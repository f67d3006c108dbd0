// Light or dark, the size of text and the width of the editor. All are remembered.

import { byId, on } from "./dom.js";
import { recall, remember } from "./storage.js";

const { style } = document.documentElement;
const system = matchMedia("(prefers-color-scheme: dark)");

export function isDark(): boolean {
  return style.colorScheme ? style.colorScheme === "dark" : system.matches;
}

function setUpDivider(): void {
  const divider = byId("divider");
  const place = (wanted: number): void => {
    divider.ariaValueNow = String(Math.round(Math.min(75, Math.max(25, wanted))));
    style.setProperty("--split", `${divider.ariaValueNow}%`);
    remember("split", divider.ariaValueNow);
  };
  place(Number(recall("split")) || 52);
  divider.onpointerdown = (event): void => {
    event.preventDefault();
    divider.setPointerCapture(event.pointerId);
  };
  divider.onpointermove = ({ pointerId, clientX }): void => {
    if (divider.hasPointerCapture(pointerId)) place((100 * clientX) / innerWidth);
  };
  divider.onkeydown = ({ key }): void => {
    place(Number(divider.ariaValueNow) + ({ ArrowLeft: -2, ArrowRight: 2 }[key] ?? 0));
  };
}

export function setUpAppearance(changed: () => void): void {
  setUpDivider();
  let zoom = Number(recall("zoom")) || 1;
  style.colorScheme = recall("theme") ?? "";
  style.setProperty("--zoom", String(zoom));
  system.onchange = changed;
  on("theme", "click", () => {
    remember("theme", (style.colorScheme = isDark() ? "light" : "dark"));
    changed();
  });
  for (const [id, step] of Object.entries({ smaller: -0.125, larger: 0.125 })) {
    on(id, "click", () => {
      zoom = Math.min(2, Math.max(0.75, zoom + step));
      style.setProperty("--zoom", String(zoom));
      remember("zoom", String(zoom));
      changed();
    });
  }
}
