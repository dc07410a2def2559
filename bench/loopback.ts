// The peers listen on every interface and have no setting for that. Preloading this moves each of their
// servers to loopback: to Subsquid's GQL_PORT, or else to a free port.
import { Server } from "node:net";

const listen: (this: Server, port: number, host: string, ready?: () => void) => Server = Server.prototype.listen;

Server.prototype.listen = function (this: Server, ...args: unknown[]) {
  const ready = args.find((arg): arg is () => void => typeof arg === "function");
  return listen.call(this, Number(process.env.GQL_PORT ?? 0), "127.0.0.1", ready);
};
