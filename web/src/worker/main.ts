// The script of every worker. Its first message makes it a coordinator, a rank or a rank's thread.

import type { ToCoordinator, ToRank } from "../protocol.js";
import { coordinate } from "./coordinator.js";
import { setUpRank } from "./rank.js";
import { setUpThread } from "./threads/thread.js";

onmessage = ({ data }: MessageEvent<ToCoordinator | ToRank>): void => {
  if (data.type === "coordinate") coordinate(data.job, data.engine);
  if (data.type === "setUp") setUpRank(data);
  if (data.type === "setUpThread") setUpThread(data);
};
