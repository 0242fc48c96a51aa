"""A TCP relay to a daemon, which counts connections and can hold their bytes up."""

import contextlib
import socket
import threading


class Relay:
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
        with near, socket.create_connection(self.target) as far:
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
