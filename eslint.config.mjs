// ESLint reads only files below its configuration, and `web/` has the packages.
export { default } from "./web/eslint.config.js";
