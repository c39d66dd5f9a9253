"""Calls to a test's own server as plain HTTP/2, for what no gRPC library would send: an unfinished message."""

import contextlib
import select
import socket

from whittle_onnx import Client
from whittle_onnx.v1.report_pb2 import File
from whittle_onnx.v1.service_pb2 import Chunk, OptimizeStreamRequest, UploadStart

DATA, HEADERS, RESET, SETTINGS, WINDOW_UPDATE = 0, 1, 3, 4, 8
END_STREAM = ACK = 1
END_HEADERS = 4
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
MIB = 1 << 20
INLINE = "/whittle.v1.OptimizerService/Optimize"
STREAM = "/whittle.v1.OptimizerService/OptimizeStream"


def client_of(server, token):
    return Client(server.address, token=token, retries=0)


def framed(message):
    """With gRPC's prefix."""
    data = message.SerializeToString()
    return prefix(len(data)) + data


def prefix(size):
    return b"\0" + size.to_bytes(4, "big")


class RawCall:
    """One call on a connection of its own."""

    def __init__(self, port, path, token=""):
        self._socket = socket.create_connection(("127.0.0.1", port), timeout=60)
        self._socket.sendall(PREFACE)
        self._put(SETTINGS, 0, 0, b"")
        self._windows = {0: 65535, 1: 65535}
        self.trailers = b""
        self.has_ended = False
        self._take()
        headers = {":method": "POST", ":scheme": "http", ":path": path, ":authority": "localhost", "te": "trailers"}
        headers |= {"content-type": "application/grpc", "authorization": f"Bearer {token}"}
        block = b"".join(b"\0%c%s%c%s" % (len(k), k.encode(), len(v), v.encode()) for k, v in headers.items())
        self._put(HEADERS, END_HEADERS, 1, block)

    def _put(self, kind, flags, stream, body):
        self._socket.sendall(len(body).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big") + body)

    def _read(self, size):
        data = b""
        while len(data) < size:
            if not (more := self._socket.recv(size - len(data))):
                raise ConnectionResetError
            data += more
        return data

    def _take(self):
        head = self._read(9)
        body, kind, flags = self._read(int.from_bytes(head[:3], "big")), head[3], head[4]
        if kind == WINDOW_UPDATE:
            self._windows[int.from_bytes(head[5:], "big")] += int.from_bytes(body, "big")
        elif kind == SETTINGS and not flags & ACK:
            settings = {body[at + 1]: int.from_bytes(body[at + 2 : at + 6], "big") for at in range(0, len(body), 6)}
            self._windows[1] += settings.get(4, 65535) - 65535
            self._put(SETTINGS, ACK, 0, b"")
        elif kind == RESET or (kind == HEADERS and flags & END_STREAM):
            self.trailers += body
            self.has_ended = True

    def send(self, data):
        """As far as the server lets it. Gives the number of bytes that went."""
        rest = memoryview(data)
        with contextlib.suppress(ConnectionError):
            while rest and not self.has_ended:
                if (size := min(len(rest), 16384, *self._windows.values())) <= 0:
                    self._take()
                    continue
                self._put(DATA, 0, 1, bytes(rest[:size]))
                self._windows = {stream: window - size for stream, window in self._windows.items()}
                rest = rest[size:]
        return len(data) - len(rest)

    def await_end(self):
        while not self.has_ended:
            self._take()
        return self.trailers

    def poll(self):
        """Whether the call has ended by now."""
        while not self.has_ended and select.select([self._socket], [], [], 0)[0]:
            self._take()
        return self.has_ended

    def close(self):
        self._socket.close()


def begin_upload(server, token, declared, sent):
    call = RawCall(server.port, STREAM, token)
    call.send(framed(OptimizeStreamRequest(start=UploadStart(files=[File(name="m", size_bytes=declared)]))))
    for _ in range(sent // MIB):
        call.send(framed(OptimizeStreamRequest(chunk=Chunk(file="m", data=bytes(MIB)))))
    return call
