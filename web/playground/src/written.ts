// The files that a job wrote.

import { byId, download, make } from "./dom.js";
import { count, showBytes } from "./format.js";
import { decodeNetpbm } from "./netpbm.js";
import type { Bytes } from "./program.js";

const MAX_FILES = 1000;
const MAX_PICTURES = 64;
const PICTURE_TYPES = new Map(
  Object.entries({
    png: "png",
    jpg: "jpeg",
    jpeg: "jpeg",
    gif: "gif",
    bmp: "bmp",
    webp: "webp",
    svg: "svg+xml",
  }),
);

function picture(path: string, bytes: Bytes): HTMLElement | undefined {
  const pixels = decodeNetpbm(bytes);
  if (pixels) {
    const { width, height } = pixels;
    const canvas = make("canvas", { width, height, role: "img", ariaLabel: path });
    canvas.getContext("2d")?.putImageData(pixels, 0, 0);
    return canvas;
  }
  const type = PICTURE_TYPES.get(path.slice(path.lastIndexOf(".") + 1).toLowerCase());
  if (!type) return undefined;
  // An SVG's scripts do not run in an <img>, and its URL is gone before anyone can open it.
  const src = URL.createObjectURL(new Blob([bytes], { type: `image/${type}` }));
  const image = make("img", { src, alt: path });
  image.onload = image.onerror = (): void => {
    URL.revokeObjectURL(src);
    image.hidden = image.naturalWidth === 0;
  };
  return image;
}

export function showWritten(files: ReadonlyMap<string, Bytes>): void {
  let pictures = 0;
  const figures = [...files].slice(0, MAX_FILES).map(([path, bytes]) => {
    const onclick = download.bind(null, path.slice(path.lastIndexOf("/") + 1), bytes);
    const size = make("span", { className: "faint" }, ` ${showBytes(bytes.length)}`);
    const shown = pictures < MAX_PICTURES ? picture(path, bytes) : undefined;
    if (shown) pictures++;
    return make("figure", {}, shown ?? "", make("button", { onclick }, `↓ ${path}`, size));
  });
  const more = files.size - figures.length;
  byId("written").replaceChildren(...figures, more ? `Not shown: ${count(more, "file")}.` : "");
  if (pictures > 0) {
    // A picture from a file has no height until it has loaded.
    const reveal = (): void => {
      const [panel, written] = [byId("output"), byId("written")];
      panel.scrollTop += written.getBoundingClientRect().top - panel.getBoundingClientRect().top;
    };
    reveal();
    byId("written").querySelector("img")?.addEventListener("load", reveal);
  }
}
