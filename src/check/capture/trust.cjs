// Node loads this first in a program that `semel check` runs. A client that brings its own list of
// certificate authorities ignores NODE_EXTRA_CA_CERTS, so the check's authority is added to that list.
const tls = require("node:tls");
const authority = require("node:fs").readFileSync(`${__dirname}/authority.txt`, "utf8");
const { createSecureContext } = tls;
tls.createSecureContext = (options) =>
  createSecureContext(options?.ca ? { ...options, ca: [options.ca, authority].flat() } : options);
