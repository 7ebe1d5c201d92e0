"""A listener on other addresses of the tests' own namespace stands for the world outside."""

import socket
import subprocess
import sys
import threading

import pytest

pytestmark = pytest.mark.quick

IPV4, IPV6, NAME = "203.0.113.7", "2001:db8::7", "outside.test"

# It calls the address in its arguments in each way that Linux has, and then makes one write.
PROGRAM = """
import socket, subprocess, sys, urllib.request
how, host, port = sys.argv[1], sys.argv[2], int(sys.argv[3])
request = b"GET /orders HTTP/1.1\\r\\nHost: outside.test\\r\\nConnection: close\\r\\n\\r\\n"
if how == "grandchild":
    again = f"setsid {sys.executable} {sys.argv[0]} connect {host} {port}; true"
    sys.exit(subprocess.call(["sh", "-c", again]))
elif how in ["connect", "dns"]:
    if how == "dns":
        import dns.resolver
        host = dns.resolver.resolve(host)[0].address
    with socket.create_connection((host, port)) as connection:
        connection.sendall(request)
        connection.recv(100)
else:
    family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, socket.SOCK_DGRAM) as datagrams:
        try:
            match how:
                case "sendto": datagrams.sendto(request, address)
                case "sendmsg": datagrams.sendmsg([request], [], 0, address)
                case "send": datagrams.connect(address), datagrams.send(request)
        except OSError:
            pass
key = {"Idempotency-Key": "order-1001"}
urllib.request.urlopen(urllib.request.Request("https://pay.test/charges", b"{}", key))
"""


@pytest.fixture
def outside():
    """Gives a port, and the list of what has arrived there over TCP or UDP."""
    for address in [f"{IPV4}/32", f"{IPV6}/128"]:
        subprocess.check_call(["ip", "address", "replace", address, "dev", "lo"])
    streams = socket.create_server(("::", 0), family=socket.AF_INET6, dualstack_ipv6=True)
    datagrams = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
    datagrams.bind(streams.getsockname())
    arrived = []

    def accept():
        while True:
            with streams.accept()[0] as connection:
                arrived.append("a connection")
                connection.recv(1000)
                connection.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")

    def receive():
        while True:
            arrived.append(datagrams.recv(1000))

    for serve in [accept, receive]:
        threading.Thread(target=serve, daemon=True).start()
    return streams.getsockname()[1], arrived


def with_the_name(folder, command):
    """Runs the command where the name leads to the listener, as DNS would lead it."""
    (folder / "hosts").write_text(f"127.0.0.1 localhost\n{IPV4} {NAME}\n")
    script = 'mount --bind hosts /etc/hosts && exec "$@"'
    wrapped = ["unshare", "--mount", "sh", "-c", script, "-", *command]
    return subprocess.run(wrapped, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("how", "host"),
    [
        *[("connect", host) for host in [NAME, IPV4, IPV6, f"::ffff:{IPV4}"]],
        ("dns", NAME),
        ("grandchild", IPV4),
        ("sendto", IPV4),
        ("sendmsg", IPV6),
        ("send", NAME),
    ],
)
def test_only_an_allowed_host_is_reached(semel, tmp_path, outside, how, host):
    port, arrived = outside
    (tmp_path / "program.py").write_text(PROGRAM)

    def check(*flags):
        program = [sys.executable, "program.py", how, host, str(port)]
        return with_the_name(tmp_path, [semel, "check", "--only=restart", *flags, "--", *program])

    bracketed = f"[{host}]" if ":" in host else host
    for flags in [[], [f"--allow-host={bracketed}:{port + 1}"], ["--allow-host=203.0.113.8"]]:
        ran = check(*flags)
        assert ran.returncode == (3 if how in ["sendto", "sendmsg"] else 0), ran.stdout
        assert arrived == []
    for allowed in [host, f"{bracketed}:{port}"]:
        ran = check(f"--allow-host={allowed}")
        assert ran.returncode == 0, ran.stdout
        assert f"{allowed} was reached, as --allow-host says." in ran.stdout
        assert arrived
        arrived.clear()
