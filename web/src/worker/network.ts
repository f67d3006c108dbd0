// A node's connection: to a relay, or to a switch in this worker that stands in for one.

import { type RelayClient, LocalSwitch, FrameKind } from "#engine";

import { StartError } from "../types.js";

type Frame = Uint8Array<ArrayBuffer>;

/** The time between checks that a relay still sends heartbeats. */
const CHECK_MS = 1000;
/** How long a connection may take to open. The browser may first ask the user to allow it. */
const OPENING_MS = 120_000;
/** How long a relay may take over a node's last frames. */
const CLOSING_MS = 10_000;

/** Carries frames of any kind, with no knowledge of the relay's protocol. */
interface Transport {
  send(frame: Frame): void;
  /** Milliseconds since the connection opened, which is the time that a `RelayClient` takes. */
  age(): number;
  /** Resolves when all has been delivered. */
  close(): Promise<void>;
}

interface Listener {
  frame(frame: Frame): void;
  lost(cause: string): void;
}

export type Connect = (listener: Listener, client: RelayClient) => Transport;

/** Connections to the relay at a URL. */
export function relayAt(url: string): Connect {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed || !["ws:", "wss:"].includes(parsed.protocol)) {
    throw new StartError("the relay's URL must start with ws:// or wss://");
  }
  if (parsed.username || parsed.password || parsed.search || parsed.hash) {
    throw new StartError("the relay's URL must hold no token; give that as the option `token`");
  }
  return (listener, client) => {
    const [socket, began] = [new WebSocket(url), performance.now()];
    let openedAt: number | undefined;
    const age = (): number => (openedAt === undefined ? 0 : performance.now() - openedAt);
    socket.binaryType = "arraybuffer";
    socket.onopen = (): void => {
      openedAt = performance.now();
      socket.send(client.hello as Frame);
    };
    socket.onmessage = ({ data }: MessageEvent<ArrayBuffer>): void => {
      listener.frame(new Uint8Array(data));
    };
    const timer = setInterval(() => {
      if (openedAt === undefined && performance.now() - began > OPENING_MS) socket.close();
      try {
        client.check(age());
      } catch (error) {
        listener.lost((error as Error).message);
      }
    }, CHECK_MS);
    const closed = new Promise<void>((resolve) => {
      socket.onerror = socket.onclose = (): void => {
        clearInterval(timer);
        const advice = "Check that it runs, and that it allows this page's origin.";
        const unreached = `cannot reach the relay at ${url}\n${advice}`;
        listener.lost(openedAt === undefined ? unreached : `lost the relay at ${url}`);
        resolve();
      };
    });
    return {
      send: socket.send.bind(socket),
      age,
      close(): Promise<void> {
        socket.close();
        return Promise.race([closed, new Promise<void>((go) => setTimeout(go, CLOSING_MS))]);
      },
    };
  };
}

/**
 * Connections that reach only each other. Frames pass through message ports, so that they cannot
 * starve the worker's other events.
 */
export function localSwitch(): Connect {
  const [router, ports] = [LocalSwitch.empty(), new Map<number, MessagePort>()];
  let connections = 0;
  return (listener, client) => {
    const [connection, { port1, port2 }] = [connections++, new MessageChannel()];
    const began = performance.now();
    const route = (frame: Frame | undefined): void => {
      for (const delivery of router.receive(connection, frame)) {
        const bytes = delivery.frame;
        ports.get(delivery.connection)?.postMessage(bytes, [bytes.buffer]);
        delivery.free();
      }
    };
    ports.set(connection, port1);
    port2.onmessage = ({ data }: MessageEvent<Frame>): void => {
      listener.frame(data);
    };
    route(client.hello as Frame);
    return {
      send: route,
      age: (): number => performance.now() - began,
      close(): Promise<void> {
        ports.delete(connection);
        port1.close();
        route(undefined);
        return Promise.resolve();
      },
    };
  };
}

/** A connection that follows the protocol, and passes on only what is for the node's agent. */
export class Link {
  /** Resolves to the node's address on the network, once all of the job's nodes have joined. */
  readonly identity: Promise<string>;
  readonly #transport: Transport;
  /** What has come while the node was starting. */
  #early: ((listener: Listener) => void)[] = [];
  #listener: Listener | undefined;
  #isOpen = true;

  constructor(connect: Connect, client: RelayClient, waiting: (text: string) => void) {
    let [joined, refused]: [(identity: string) => void, (error: Error) => void] = [String, String];
    this.identity = new Promise((resolve, reject) => ([joined, refused] = [resolve, reject]));
    const lost = (cause: string): void => {
      if (this.#isOpen) refused(new StartError(cause));
      this.#tell((listener) => {
        listener.lost(cause);
      });
      this.#isOpen = false;
    };
    const classify = (frame: Frame): FrameKind | undefined => {
      try {
        return client.receive(frame, this.#transport.age());
      } catch (error) {
        lost((error as Error).message);
        return undefined;
      }
    };
    const frame = (bytes: Frame): void => {
      const [kind, reply] = [classify(bytes), client.reply()];
      if (reply) this.send(reply as Frame);
      if (kind === FrameKind.Waiting) waiting(client.waiting);
      if (kind === FrameKind.Start) joined(client.identity);
      if (kind !== FrameKind.Traffic) return;
      this.#tell((listener) => {
        listener.frame(bytes);
      });
    };
    this.#transport = connect({ frame, lost }, client);
  }

  /** Passes on all that has come, and all that comes. */
  listen(listener: Listener): void {
    this.#listener = listener;
    for (const event of this.#early.splice(0)) event(listener);
  }

  send(frame: Frame): void {
    if (this.#isOpen) this.#transport.send(frame);
  }

  /** Resolves when what was sent has been delivered. */
  async close(): Promise<void> {
    const [wasOpen, closing] = [this.#isOpen, this.#transport.close()];
    [this.#isOpen, this.#listener] = [false, undefined];
    if (wasOpen) await closing;
  }

  #tell(event: (listener: Listener) => void): void {
    if (!this.#isOpen) return;
    if (this.#listener) event(this.#listener);
    else this.#early.push(event);
  }
}
