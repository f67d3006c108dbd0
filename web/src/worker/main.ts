// The script of every worker. Its first message makes it a coordinator or a rank.

import type { ToCoordinator, ToRank } from "../protocol.js";
import { coordinate } from "./coordinator.js";
import { setUpRank } from "./rank.js";

onmessage = ({ data }: MessageEvent<ToCoordinator | ToRank>): void => {
  if (data.type === "coordinate") coordinate(data.job, data.engine);
  if (data.type === "setUp") void setUpRank(data);
};
