/** One for each site, since the sites of several courses may share an origin. */
export function openCache(site: URL): Promise<Cache> {
  return caches.open(`rmpi-playground ${site.pathname}`);
}
