"""TCP relays to a daemon, which hold connections up or break them."""

import contextlib
import select
import socket
import struct
import threading


class Relay:
    """Counts its connections, and can hold their bytes up."""

    def __init__(self, target, up=None, down=None):
        """`up` and `down` are how many bytes may pass each way before `opened` is set."""
        host, port = target.rsplit(":", 1)
        self.target = host, int(port)
        self.allowed = {"up": up, "down": down}
        self.opened, self.holding = threading.Event(), threading.Event()
        self.connections = 0
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self.listener.accept()[0]
                self.connections += 1
                threading.Thread(target=self.serve, args=[near], daemon=True).start()

    def serve(self, near):
        with contextlib.suppress(OSError), near, socket.create_connection(self.target) as far:
            back = threading.Thread(target=self.pump, args=[far, near, "down"], daemon=True)
            back.start()
            self.pump(near, far, "up")
            back.join()

    def pump(self, source, sink, way):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if self.allowed[way] is not None:
                    self.allowed[way] -= len(data)
                    if self.allowed[way] < 0:
                        self.holding.set()
                        self.opened.wait()
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.opened.set()
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


class BreakingRelay:
    """Passes on one connection to the daemon, and resets both ends after so many bytes."""

    def __init__(self, address, budget):
        host, port = address.rsplit(":", 1)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.serve, args=[(host, int(port)), budget], daemon=True).start()

    def serve(self, target, budget):
        with self.listener, contextlib.suppress(OSError):
            self.listener.settimeout(10)
            near = self.listener.accept()[0]
            self.listener.close()
            with near, socket.create_connection(target) as far:
                for end in [near, far]:
                    end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while budget > 0:
                    source = select.select([near, far], [], [])[0][0]
                    data = source.recv(min(budget, 1 << 16))
                    (far if source is near else near).sendall(data)
                    budget = budget - len(data) if data else 0
