// Small helpers for the page. Text only ever enters it as text nodes.

export function byId(id: string): HTMLElement;
export function byId<T extends HTMLElement>(id: string, kind: new () => T): T;
export function byId(id: string, kind: new () => HTMLElement = HTMLElement): HTMLElement {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`the page has no #${id}`);
  return element;
}

export const input = (id: string): HTMLInputElement => byId(id, HTMLInputElement);
export const button = (id: string): HTMLButtonElement => byId(id, HTMLButtonElement);

export function make<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function messageOf(error: unknown): string {
  // Chromium gives this one no message.
  if (error instanceof DOMException && error.name === "QuotaExceededError") {
    return "The browser has no more room for this site.";
  }
  return error instanceof Error ? error.message : String(error);
}

/** Shows an error of the page itself, until it is dismissed. */
export function showError(problem: unknown): void {
  showNotice(messageOf(problem));
  byId("alert").className = "";
}

/** The same for what is no error. */
export function showNotice(text: string): void {
  byId("alert-text").textContent = text;
  Object.assign(byId("alert"), { hidden: false, className: "notice" });
}

/** Handles an event, and shows what the handler throws. */
export function on(id: string, type: string, handle: () => unknown): void {
  byId(id).addEventListener(type, () => {
    (async (): Promise<unknown> => await handle())().catch(showError);
  });
}

export function download(name: string, contents: BlobPart): void {
  const href = URL.createObjectURL(new Blob([contents], { type: "application/octet-stream" }));
  make("a", { href, download: name }).click();
  setTimeout(() => {
    URL.revokeObjectURL(href);
  }, 60_000);
}

/** Brings a tab's panel to the front of its group. */
export function showPanel(id: string): void {
  for (const tab of byId(`${id}-tab`).parentElement?.querySelectorAll("button") ?? []) {
    const panel = byId(tab.getAttribute("aria-controls") ?? "");
    panel.hidden = panel.id !== id;
    tab.ariaSelected = String(!panel.hidden);
    tab.tabIndex = panel.hidden ? -1 : 0;
  }
}

export function setUpTabs(): void {
  for (const tab of document.querySelectorAll<HTMLElement>("[role=tab]")) {
    const show = showPanel.bind(null, tab.getAttribute("aria-controls") ?? "");
    if (!tab.previousElementSibling) show();
    tab.onclick = tab.onfocus = show;
    tab.onkeydown = ({ key }): void => {
      const tabs = [...(tab.parentElement?.querySelectorAll<HTMLElement>(":not([hidden])") ?? [])];
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (step) tabs.at((tabs.indexOf(tab) + step) % tabs.length)?.focus();
    };
  }
}

/** As {@link make}, for a drawing. */
export function shape(
  tag: string,
  attributes: Record<string, string | number>,
  ...children: (Node | string)[]
): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}
