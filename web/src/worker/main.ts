// The script of every worker. Its first message makes it a coordinator or a rank.

import type { ToCoordinator, ToRank } from "../protocol.js";
import { coordinate } from "./coordinator.js";
import { takeSeat } from "./rank.js";

onmessage = ({ data }: MessageEvent<ToCoordinator | ToRank>): void => {
  if (data.type === "coordinate") coordinate(data.job, data.engine);
  if (data.type === "join") void takeSeat(data);
};
