"""Four requests to a threaded server overlap. To a plain one they take turns."""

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
        time.sleep(float(self.rfile.readline()))  # as if it asked a database


def request(address, seconds):
    with socket.create_connection(address) as connection:
        connection.sendall(b"%f\n" % seconds)
        connection.recv(1)


def send_four_requests(overlap, kind):
    with kind(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            for trial in overlap.runs_concurrently():
                trial.at_once(*[partial(request, server.server_address, trial.seconds)] * 4)
        finally:
            server.shutdown()


def test_a_threaded_server(overlap):
    send_four_requests(overlap, socketserver.ThreadingTCPServer)


def test_a_plain_server_is_a_violation(overlap):
    with pytest.raises(calibrate.OrderingViolation, match="about 1 ran at a time"):
        send_four_requests(overlap, socketserver.TCPServer)


def test_two_launches_overlap(overlap):
    """`together` is for functions that only start the work, and give its handle."""
    with ThreadPoolExecutor(2) as pool:
        for trial in overlap.runs_concurrently(size=(1, 1 << 20)):
            launch = partial(pool.submit, time.sleep, trial.size / 1e6)
            trial.together(launch, launch)
