// Keeps the site for use offline, and adds the headers that a static host does not send.

import { isPage, openCache } from "./cache.js";

declare const self: ServiceWorkerGlobalScope;

const SITE = new URL(self.registration.scope);
const at = (path: string): string => new URL(path, SITE).href;
/** These are asked for anew each time. The others' names change with their contents. */
const CHANGING = ["./", "exercises.json"].map(at);
const KEPT = [...CHANGING, ...APP_FILES.map(at)];

async function install(): Promise<void> {
  const requests = KEPT.map((url) => new Request(url, { cache: "no-cache" }));
  await (await openCache(SITE)).addAll(requests);
}

/** Runs once no tab shows an earlier release. */
async function activate(): Promise<void> {
  await self.clients.claim();
  const cache = await openCache(SITE);
  for (const { url } of await cache.keys()) {
    const isLarge = [CLANG_FOLDER, PYTHON_FOLDER].some((it) => it && url.startsWith(at(`${it}/`)));
    if (!KEPT.includes(url) && !isLarge) await cache.delete(url);
  }
}

/** How long a host may take, if there is a copy to fall back on. */
const PATIENCE_MS = 4000;

/** Tells the site's own file from the page of a captive portal, or of a host that is down. */
async function isGenuine(url: string, response: Response): Promise<boolean> {
  if (!response.ok) return false;
  if (!CHANGING.includes(url)) return !isPage(response);
  const text = await response.clone().text();
  return url === SITE.href ? text.includes("<title>MPI playground</title>") : text.startsWith("[");
}

async function find(request: Request): Promise<Response> {
  const cache = await openCache(SITE);
  const url = request.url.replace(/[?#].*/, "").replace(/\/index\.html$/, "/");
  const kept = await cache.match(url, { ignoreVary: true });
  // An interpreter is fetched only when a script first needs it.
  const isInterpreter = url.startsWith(at("python-"));
  if (!CHANGING.includes(url) && (kept ?? !isInterpreter)) return kept ?? fetch(request);
  try {
    const signal = kept && AbortSignal.timeout(PATIENCE_MS);
    const fresh = await fetch(request, { cache: "no-cache", signal });
    // `rmpi-wasm playground` answers so for a faulty exercise, which its teacher must hear of.
    const isFault = url !== SITE.href && fresh.status === 500;
    if (!(await isGenuine(url, fresh))) return isFault ? fresh : (kept ?? fresh);
    cache.put(url, fresh.clone()).catch(() => undefined);
    return fresh;
  } catch {
    return kept ?? Response.error();
  }
}

function isolated(response: Response): Response {
  // A redirect or an error, which cannot be copied.
  if (response.status === 0) return response;
  const copy = new Response(response.body, response);
  copy.headers.set("Cross-Origin-Opener-Policy", "same-origin");
  copy.headers.set("Cross-Origin-Embedder-Policy", "require-corp");
  return copy;
}

self.oninstall = (event): void => {
  event.waitUntil(install());
};
self.onactivate = (event): void => {
  event.waitUntil(activate());
};
self.onfetch = (event): void => {
  // Requests for other pages below the site's folder are left alone.
  const path = event.request.url.replace(SITE.href, "");
  if (/^((app|python)-\w+\/.*|index\.html|exercises\.json)?([?#].*)?$/.test(path)) {
    event.respondWith(find(event.request).then(isolated));
  }
};
