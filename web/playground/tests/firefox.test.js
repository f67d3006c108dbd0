// The playground in Firefox.

import { after } from "node:test";

import { launchFirefox } from "./firefox.js";
import { testMainPath } from "./main-path.js";
import { listen } from "./support.js";

const url = await listen("playground");
const firefox = await launchFirefox();
after(() => firefox.close());

testMainPath(firefox, url, /main\.c:11/);
