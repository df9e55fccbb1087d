"""Two requests to a threaded server overlap. To a plain one they take turns."""

import socket
import socketserver
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import calibrate


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        time.sleep(int(self.rfile.readline()) / 1e6)  # as if it asked a database


def request(address, microseconds):
    with socket.create_connection(address) as connection:
        connection.sendall(b"%d\n" % microseconds)
        connection.recv(1)


def send_two_requests(overlap, kind):
    with kind(("127.0.0.1", 0), Handler) as server, ThreadPoolExecutor(2) as pool:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            for trial in overlap.runs_concurrently(size=(1, 1 << 20)):
                send = partial(pool.submit, request, server.server_address, trial.size)
                trial.together(send, send)
        finally:
            server.shutdown()


def test_a_threaded_server(overlap):
    send_two_requests(overlap, socketserver.ThreadingTCPServer)


def test_a_plain_server_is_a_violation(overlap):
    with pytest.raises(calibrate.OrderingViolation):
        send_two_requests(overlap, socketserver.TCPServer)
