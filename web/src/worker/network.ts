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
/** The pause before each attempt to connect again, and the time for one. */
const REDIAL_PAUSE_MS = 250;
const REDIAL_MS = 4000;
/** A close code of our own. Unlike a normal one, it lets the relay expect the node back. */
const ABANDONED = 4000;

/** Carries frames of any kind. */
interface Transport {
  send(frame: Frame): void;
  /** Milliseconds since the first connection opened, which is the time that a `RelayClient` takes. */
  age(): number;
  /** Resolves when all has been delivered. */
  close(): Promise<void>;
  /** Lets go of the connection at once. */
  abort(): void;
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
  return (listener, client) => new RelayTransport(url, listener, client);
}

/** A session with a relay, over as many WebSockets as it takes. */
class RelayTransport implements Transport {
  readonly #url: string;
  readonly #listener: Listener;
  readonly #client: RelayClient;
  readonly #timer = setInterval(this.#check.bind(this), CHECK_MS);
  #socket: WebSocket | undefined;
  #dialledAt = 0;
  #openedAt: number | undefined;
  #isOver = false;
  /** Set once the node has sent its last frame. */
  #closed: (() => void) | undefined;

  constructor(url: string, listener: Listener, client: RelayClient) {
    [this.#url, this.#listener, this.#client] = [url, listener, client];
    this.#dial();
  }

  age(): number {
    return this.#openedAt === undefined ? 0 : performance.now() - this.#openedAt;
  }

  send(frame: Frame): void {
    this.#client.send(frame);
    this.#flush();
  }

  close(): Promise<void> {
    return new Promise((resolve) => {
      this.#closed = resolve;
      setTimeout(resolve, CLOSING_MS);
      this.#flush();
    });
  }

  abort(): void {
    this.#isOver = true;
    clearInterval(this.#timer);
    this.#hangUp();
    this.#closed?.();
  }

  #dial(): void {
    if (this.#isOver) return;
    const socket = (this.#socket = new WebSocket(this.#url));
    this.#dialledAt = performance.now();
    socket.binaryType = "arraybuffer";
    socket.onopen = (): void => {
      const first = this.#openedAt === undefined ? this.#client.hello : this.#client.resume();
      this.#openedAt ??= performance.now();
      socket.send(first as Frame);
    };
    socket.onmessage = ({ data }: MessageEvent<ArrayBuffer>): void => {
      this.#listener.frame(new Uint8Array(data));
      this.#flush();
    };
    socket.onerror = socket.onclose = this.#dropped.bind(this);
  }

  #flush(): void {
    if (this.#socket?.readyState === WebSocket.OPEN) {
      for (let frame; (frame = this.#client.transmit());) this.#socket.send(frame as Frame);
    }
    if (this.#client.isFlushed()) this.#closed?.();
  }

  #hangUp(code?: number): void {
    const socket = this.#socket;
    if (!socket) return;
    this.#socket = undefined;
    socket.onopen = socket.onmessage = socket.onerror = socket.onclose = null;
    socket.close(code);
  }

  #redial(): void {
    this.#hangUp(ABANDONED);
    setTimeout(this.#dial.bind(this), REDIAL_PAUSE_MS);
  }

  #dropped(): void {
    if (this.#openedAt === undefined) {
      const advice = "Check that it runs, and that it allows this page's origin.";
      this.#listener.lost(`cannot reach the relay at ${this.#url}\n${advice}`);
      return;
    }
    this.#client.dropped(`lost the relay at ${this.#url}`, this.age());
    this.#redial();
  }

  #check(): void {
    const limit = this.#openedAt === undefined ? OPENING_MS : REDIAL_MS;
    const isOpening = this.#socket?.readyState === WebSocket.CONNECTING;
    if (isOpening && performance.now() - this.#dialledAt > limit) this.#dropped();
    try {
      if (this.#client.check(this.age())) this.#redial();
    } catch (error) {
      this.#listener.lost((error as Error).message);
    }
  }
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
      close: (): Promise<void> => Promise.resolve(),
      abort(): void {
        ports.delete(connection);
        port1.close();
        route(undefined);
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
      this.#transport.abort();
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
      const kind = classify(bytes);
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
    const wasOpen = this.#isOpen;
    [this.#isOpen, this.#listener] = [false, undefined];
    if (wasOpen) await this.#transport.close();
    this.#transport.abort();
  }

  #tell(event: (listener: Listener) => void): void {
    if (!this.#isOpen) return;
    if (this.#listener) event(this.#listener);
    else this.#early.push(event);
  }
}
