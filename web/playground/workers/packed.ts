// The compiler's files are stored gzipped, since a static host may not compress them.

import { isPage, openCache } from "./cache.js";
import type { FromCompiler } from "./messages.js";

let loaded = 0;

async function bodyOf(url: URL, keeps: boolean): Promise<ReadableStream<BufferSource>> {
  // A browser may refuse to store anything, and then only offline use is lost.
  const cache = await openCache(new URL("..", import.meta.url)).catch(() => undefined);
  const kept = await cache?.match(url);
  const response = kept ?? (await fetch(url));
  if (!response.ok || !response.body) throw new Error(`status ${response.status} for ${url.href}`);
  if (isPage(response)) throw new Error("the network has answered with a page of its own");
  if (keeps && !kept) cache?.put(url, response.clone()).catch(() => undefined);
  return response.body;
}

function unpacked(body: ReadableStream<BufferSource>): Response {
  const headers = { "Content-Type": "application/wasm" };
  return new Response(body.pipeThrough(new DecompressionStream("gzip")), { headers });
}

export async function fetchSdk(path: string): Promise<Uint8Array> {
  const body = await bodyOf(new URL(`sdk/${path}.gzipped`, import.meta.url), false);
  return new Uint8Array(await unpacked(body).arrayBuffer());
}

export async function fetchClang({ pathname }: URL): Promise<Response> {
  const name = pathname.slice(pathname.lastIndexOf("/") + 1);
  const body = await bodyOf(new URL(`../${CLANG_FOLDER}/${name}.gzipped`, import.meta.url), true);
  const counter = new TransformStream<BufferSource, BufferSource>({
    transform(chunk, controller): void {
      loaded += chunk.byteLength;
      postMessage({ type: "loading", fraction: loaded / CLANG_BYTES } satisfies FromCompiler);
      controller.enqueue(chunk);
    },
  });
  return unpacked(body.pipeThrough(counter));
}
