// ESLint's recommended rules, for Node.js. `.ci/lint-scripts` puts these packages on NODE_PATH.
module.exports = [require("@eslint/js").configs.recommended, { languageOptions: { globals: require("globals").node } }];
