// Gets a job's Python scripts ready to run.

import { interpreterFor, packScript } from "#engine";

import type { Job } from "../protocol.js";
import { StartError } from "../types.js";

async function fetchInterpreter(file: string, { python }: Job): Promise<Uint8Array> {
  if (python === undefined) throw new StartError("a Python script needs the option python");
  const url = python.replace("{}", file);
  try {
    const response = await fetch(url);
    if (!response.ok || !response.body) throw new Error(`status ${String(response.status)}`);
    const body = url.endsWith(".gzipped")
      ? response.body.pipeThrough(new DecompressionStream("gzip"))
      : response.body;
    return new Uint8Array(await new Response(body).arrayBuffer());
  } catch (cause) {
    throw new StartError(`cannot fetch Python from ${url}: ${String(cause)}`, { cause });
  }
}

/** Packs the job's own source if it is Python's, and gives each module's interpreter, or no bytes. */
export function loadInterpreters(job: Job): Promise<Uint8Array[]> {
  if (job.name.endsWith(".py")) {
    const script = packScript(job.name, job.module, JSON.stringify(job.sources));
    job.module = script as Uint8Array<ArrayBuffer>;
  }
  const modules = [job.module, ...job.spawnable.map(([, module]) => module)];
  return Promise.all(
    modules.map(async (module) => {
      const file = interpreterFor(module);
      return file === undefined ? new Uint8Array() : fetchInterpreter(file, job);
    }),
  );
}
