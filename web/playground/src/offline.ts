// Starts the service worker, which a page on a static host needs before it can run ranks.

const RELOADED = "rmpi-playground reloaded";

async function install(): Promise<void> {
  const { installing } = await navigator.serviceWorker.register("service-worker.js");
  await new Promise((resolve, reject) => {
    void navigator.serviceWorker.ready.then(resolve);
    installing?.addEventListener("statechange", () => {
      if (installing.state === "redundant") reject(new Error("its files could not be stored"));
    });
  });
}

/**
 * Makes the page cross-origin isolated, which shared memory requires, or resolves to why it cannot.
 * It may reload the page instead, once.
 */
export async function isolate(): Promise<string | undefined> {
  if (!isSecureContext) return "Ranks can run only on a page that comes over https or localhost.";
  try {
    if (crossOriginIsolated) {
      // The headers are there already, so the service worker is only for offline use.
      install().catch(() => undefined);
      sessionStorage.removeItem(RELOADED);
      return undefined;
    }
    await install();
    if (sessionStorage.getItem(RELOADED)) throw new Error("a reload did not bring it in");
    sessionStorage.setItem(RELOADED, "yes");
    location.reload();
    return await new Promise(() => undefined);
  } catch (error) {
    if (crossOriginIsolated) return undefined;
    return `Ranks cannot run here without a service worker (${String(error)}). Open the page in a tab of its own, outside a private window.`;
  }
}
