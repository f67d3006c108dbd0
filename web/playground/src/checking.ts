// Runs an exercise's checks, one after another, up to the first that fails.

import type { Options, Result, TimeSpent } from "rmpi-wasm";

import { type Check, type Exercise, failureOf, inefficiencyOf, inputOf } from "./exercises.js";
import { count } from "./format.js";
import type { Program } from "./program.js";

export const DOES_NOT_COMPILE = "it does not compile.";
const CHECK_SECONDS = 30;
const MAX_CHECKED_OUTPUT = 1_000_000;

/** A run's result, with the modelled time if it was simulated. */
export type Ran = Result & { simulated: TimeSpent | undefined };

/** Compiles the student's program and runs it with these settings, unless it does not compile. */
type Attempt = (settings: Partial<Program>, options: Options) => Promise<Ran | undefined>;

export async function firstFailure(
  exercise: Exercise,
  attempt: Attempt,
): Promise<string | undefined> {
  for (const check of exercise.checks) {
    // The sanitizers' instructions would count in a simulated run's time.
    const settings = { ...inputOf(exercise, check), strict: check.cluster === null, trace: true };
    const timeout = check.seconds ?? CHECK_SECONDS;
    // This comes first, so that the run on many ranks stays in view.
    const alone =
      check.efficiency === null ? undefined : await attempt({ ...settings, ranks: 1 }, { timeout });
    const printed: string[] = [];
    const onOutput: Options["onOutput"] = ({ rank, stream, text }) => {
      const before = printed[rank] ?? "";
      if (stream === "stdout" && before.length < MAX_CHECKED_OUTPUT) printed[rank] = before + text;
    };
    const ran = await attempt(settings, { timeout, onOutput });
    if (!ran) return DOES_NOT_COMPILE;
    const fault = failureOf(exercise, check, ran, printed) ?? slownessOf(check, ran, alone);
    const kind = settings.strict ? "strict" : "simulated";
    const given = check.args && ` with the arguments ${check.args}`;
    if (fault) return `in a ${kind} run on ${count(check.ranks, "rank")}${given}, ${fault}`;
  }
  return undefined;
}

function slownessOf(
  { efficiency, ranks }: Check,
  ran: Ran,
  alone: Ran | undefined,
): string | undefined {
  if (efficiency === null) return undefined;
  const baseline = alone?.outcome.kind === "success" ? alone.simulated?.seconds : undefined;
  return inefficiencyOf(efficiency, ranks, ran.simulated?.seconds ?? NaN, baseline);
}
