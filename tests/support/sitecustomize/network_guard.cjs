// Keeps a Node child (a peer in bench/, a conformance suite) on loopback.
const dns = require("node:dns");
const { Socket, isIP } = require("node:net");

const isLoopback = (host) => /^(localhost|::1|127\.[\d.]+)$/.test(host);
const refusal = (host) => new Error(`tests stay on loopback, not ${host}`);
const { lookup } = dns;
const { connect } = Socket.prototype;

dns.lookup = (host, ...rest) => (isLoopback(host) ? lookup(host, ...rest) : rest.at(-1)(refusal(host)));

// A caller with its own resolver is judged by the addresses that resolver gives.
const checked = (resolve) => (host, options, done) =>
  resolve(host, options, (error, found, family) => {
    const stays = [found].flat().every((one) => isLoopback(one?.address ?? one));
    done(error ?? (stays ? null : refusal(host)), found, family);
  });

Socket.prototype.connect = function (...args) {
  const [first, second] = args.flat();
  const host = first?.host ?? (typeof second === "string" ? second : "localhost");
  if (first?.lookup && !isIP(host)) first.lookup = checked(first.lookup);
  else if (!isLoopback(host)) throw refusal(host);
  return connect.apply(this, args);
};
