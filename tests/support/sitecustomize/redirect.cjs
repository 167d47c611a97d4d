// Sends a Node child's HTTPS requests to the fake at TEST_VENDOR_URL, for servers whose vendor's
// address cannot be set.
const http = require("node:http");
const https = require("node:https");

const { origin, hostname, port } = new URL(process.env.TEST_VENDOR_URL);
const { fetch } = globalThis;

globalThis.fetch = (url, options) => fetch(String(url).replace(/^https:\/\/[^/]+/, origin), options);

https.request = ({ method, path, headers }, done) => http.request({ hostname, port, method, path, headers }, done);
