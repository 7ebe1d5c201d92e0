"""Runs localstripe on loopback, and prints its URL. Its own command listens on every address."""

import socket

from aiohttp import web
from localstripe import resources, server

# It would write its state to one fixed file after every request.
resources.Store.dump_to_disk = lambda _: None
listener = socket.create_server(("127.0.0.1", 0))
print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
web.run_app(server.app, sock=listener, print=None)
