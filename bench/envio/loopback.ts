// Envio serves its metrics on every interface and has no setting for that. Preloading this moves each of its
// servers to a free port on loopback.
import { Server } from "node:net";

const listen: (this: Server, port: number, host: string, ready?: () => void) => Server = Server.prototype.listen;

Server.prototype.listen = function (this: Server, ...args: unknown[]) {
  const ready = args.find((arg): arg is () => void => typeof arg === "function");
  return listen.call(this, 0, "127.0.0.1", ready);
};
