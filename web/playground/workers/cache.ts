/** One for each site, since the sites of several courses may share an origin. */
export function openCache(site: URL): Promise<Cache> {
  return caches.open(`rmpi-playground ${site.pathname}`);
}

/** A captive portal answers every request with a page, which must not be kept as the compiler. */
export function isPage(response: Response): boolean {
  return response.headers.get("Content-Type")?.startsWith("text/html") ?? false;
}
