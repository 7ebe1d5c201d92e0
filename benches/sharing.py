"""What one caller can cost the others. Each measure gets a new server."""

import os
import resource
import socket
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from load import AUTHORIZE, PURCHASE, ROUNDS, peak_mib, post
from report import Report
from subject import POLICY, SEMEL, Server, new_file, semel

LARGE = {"attributes": {"text": "x" * 250_000}}
AUTHORIZATIONS = "/api/v1/authorizations"

Figures = dict[str, float]


def milliseconds(act: Callable[[], object]) -> float:
    began = time.perf_counter()
    act()
    return (time.perf_counter() - began) * 1000


@contextmanager
def repeating(act: Callable[[], object], threads: int = 1) -> Iterator[list[float]]:
    """Does it again and again in the background, and collects how many ms each time took."""
    times: list[float] = []
    done = threading.Event()

    def repeat() -> None:
        while not done.is_set():
            times.append(milliseconds(act))

    with ThreadPoolExecutor(threads) as pool:
        running = [pool.submit(repeat) for _ in range(threads)]
        try:
            yield times
        finally:
            done.set()
    for thread in running:
        thread.result()


@contextmanager
def unread(server: Server, role: str, path: str, clients: int) -> Iterator[None]:
    """Clients that send a GET and never read its answer."""
    host, port = server.url.removeprefix("http://").split(":")
    head = (
        f"GET {path} HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {server.keys[role]}\r\n\r\n"
    )
    with ExitStack() as connections:
        for _ in range(clients):
            connection = connections.enter_context(socket.create_connection((host, int(port))))
            connection.sendall(head.encode())
        yield


def unread_pages(server: Server, _: Path) -> Figures:
    for _n in range(20):
        server.buy(LARGE)
    with unread(server, "owner", AUTHORIZATIONS, 500):
        time.sleep(10)
        return {"500 clients never read a 4 MiB page: peak MiB": peak_mib(server.process)}


def large_bodies(server: Server, _: Path) -> Figures:
    together = threading.Barrier(300)

    def send(_: int) -> None:
        together.wait()
        with suppress(OSError):  # Some are refused.
            server.buy(LARGE)

    with ThreadPoolExecutor(300) as pool:
        list(pool.map(send, range(300)))
    return {"300 bodies of 250 KB at once: peak MiB": peak_mib(server.process)}


def waiters(kind: str) -> Callable[[Server, Path], Figures]:
    def measure(server: Server, _: Path) -> Figures:
        quiet = server.hire()
        held = quiet.buy({"amount_minor": 60_000})["authorization_id"]
        polls = f"{AUTHORIZATIONS}/{held}?wait=60"
        alone = server.bind(2).rate
        with unread(
            quiet, "agent", polls if kind == "long polls" else "/api/v1/events/stream", 4000
        ):
            time.sleep(2)
            return {f"4,000 {kind} wait: rate against none": server.bind(2).rate / alone}

    return measure


def revoking(server: Server, _: Path) -> Figures:
    figures, other = {}, server.another()
    for size in 250, 2500:
        agent = server.hire()
        for _n in range(size):
            agent.call("agent", "/api/v1/tasks", {"name": "Task", "amount_minor": 5000})
            agent.buy()
        path = f"/api/v1/agents/{agent.agent_id}/revoke"
        with repeating(other.buy) as waits:
            began = time.perf_counter()
            server.call("owner", path, {})
            took = (time.perf_counter() - began) * 1000
        figures[f"revoking an agent with {size:,} tasks and purchases, ms"] = took
    return figures | {"another organization's longest wait meanwhile, ms": max(waits)}


def long_lists(server: Server, _: Path) -> Figures:
    names = [f"Butikk på hjørnet {n}" for n in range(1000)]
    agent = server.hire(POLICY | {"allowed_merchants": names})
    parts = [{"amount_minor": 1, "merchant": names[-1]}] * 50
    terms = {"amount_minor": 50, "merchant": names[-1], "subactions": parts}
    took = statistics.median(milliseconds(lambda: agent.buy(terms)) for _ in range(9))
    return {"50 subactions against 1,000 merchants, ms": took}


def lists(server: Server, _: Path) -> Figures:
    quiet = server.hire()
    subject = quiet.buy()["authorization_id"]
    cases = {
        "a quiet agent's events": (quiet, "agent", "/api/v1/events"),
        "events by `subject`": (server, "owner", f"/api/v1/events?subject={subject}"),
        "authorizations by `status`": (server, "owner", f"{AUTHORIZATIONS}?status=denied"),
        "authorizations by `reference`": (server, "owner", f"{AUTHORIZATIONS}?reference=none"),
    }

    def took(caller: Server, role: str, path: str) -> float:
        return statistics.median(milliseconds(lambda: caller.call(role, path)) for _ in range(21))

    server.fill(100_000)
    return {f"{name} among 100,000, ms": took(*case) for name, case in cases.items()}


def log_beside_lists(server: Server, db: Path) -> Figures:
    server.fill(20_000)
    log, sizes = Path(f"{db}-wal"), []

    def list_and_look() -> None:
        server.call("owner", f"{AUTHORIZATIONS}?limit=1000")
        server.call("owner", f"{AUTHORIZATIONS}?reference=none")
        sizes.append(log.stat().st_size)

    with repeating(list_and_look, threads=6):
        server.bind(15)
    return {"the `-wal` file beside endless lists, MB": max(sizes) / 1e6}


def denials(server: Server, db: Path) -> Figures:
    for _ in range(100):
        server.buy(LARGE | {"amount_minor": 200_000})
    server.process.terminate()
    server.process.wait()
    return {"stored for a denied request of 250 KB, KB": db.stat().st_size / 100 / 1000}


@contextmanager
def receiver(seconds: float) -> Iterator[tuple[str, list[float]]]:
    """Answers after so many seconds, and collects the times at which events came."""
    arrivals: list[float] = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["content-length"]))
            arrivals.append(time.monotonic())
            time.sleep(seconds)
            self.wfile.write(b"HTTP/1.1 204 No Content\r\n\r\n")

    class Receiver(ThreadingHTTPServer):
        request_queue_size = 512

        def handle_error(self, *_: object) -> None:
            """semel hangs up on a receiver that is too slow."""

    with Receiver(("127.0.0.1", 0), Handler) as listening:
        threading.Thread(target=listening.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{listening.server_port}", arrivals
        listening.shutdown()


def slow_receiver(server: Server, _: Path) -> Figures:
    with receiver(0.05) as (url, arrivals):
        server.call("owner", "/api/v1/webhooks", {"url": url})
        post(server.url + AUTHORIZE, server.keys["agent"], PURCHASE, seconds=1)
        before = len(arrivals)
        time.sleep(5)
        return {"deliveries a second to a receiver that takes 50 ms": (len(arrivals) - before) / 5}


def hanging_receivers(server: Server, _: Path) -> Figures:
    with receiver(60) as (hanging, hung), receiver(0) as (prompt, arrivals):
        for other in [server.another() for _ in range(16)]:
            for _n in range(16):
                other.call("owner", "/api/v1/webhooks", {"url": hanging})
            other.buy()
        while len(hung) < 256:
            time.sleep(0.01)
        server.call("owner", "/api/v1/webhooks", {"url": prompt})
        began = time.monotonic()
        server.buy()
        while not arrivals and time.monotonic() < began + 60:
            time.sleep(0.01)
        return {"a delivery beside 256 hanging receivers, ms": (arrivals[0] - began) * 1000}


#: Each measure, and how many times it runs. Its figures are the medians.
MEASURES: list[tuple[Callable[[Server, Path], Figures], int]] = [
    (unread_pages, 1),
    (large_bodies, 1),
    (waiters("long polls"), ROUNDS),
    (waiters("streams"), ROUNDS),
    (revoking, 1),
    (long_lists, 1),
    (lists, 1),
    (log_beside_lists, 1),
    (denials, 1),
    (slow_receiver, 1),
    (hanging_receivers, 1),
]


def measure(report: Report, folder: Path, other: str | None) -> None:
    os.environ["RUST_LOG"] = "off"  # Each refusal would be logged.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    def once(one: Callable[[Server, Path], Figures], binary: str) -> Figures:
        with semel("serve", db := new_file(folder), binary, "--allow-private-webhooks") as server:
            return one(server, db)

    for one, times in MEASURES:
        builds = [[once(one, build) for _ in range(times)] for build in (SEMEL, other) if build]
        for name in builds[0][0]:
            report.compared(name, [statistics.median(run[name] for run in runs) for runs in builds])
