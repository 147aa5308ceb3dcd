"""Runs the build's shell command, and answers each of its compiler calls on a thread.

Starting Python takes longer than compiling a small file. So a call starts only templates/driver/client.c, which has the
protocol, and one process decides for all of them. That process is confined as the build is. Any user can connect to
its socket, so it hangs up on all but its own.
"""

import contextlib
import json
import os
import resource
import signal
import socket
import struct
import threading

from .arguments import read
from .compiler import Failed, Plan, Wrapper


class Client:
    """One compiler call."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._words: list[bytes] = [b""]  # the last is unfinished
        self.directory, self.name, *self.arguments = self._receive()
        self.env = dict(each.partition("=")[::2] for each in self._receive())

    def run(self, argv: list[str]) -> int:
        """Have the client run a command, and return its exit status."""
        self.send("run", *argv)
        return int(self._receive()[0])

    def send(self, *words: str) -> None:
        self._connection.sendall(os.fsencode("\0".join([str(len(words)), *words, ""])))

    def _receive(self) -> list[str]:
        while len(self._words) < 2 or len(self._words) < int(self._words[0]) + 2:
            if not (data := self._connection.recv(1 << 16)):
                raise ConnectionError
            self._words[-1:] = (self._words[-1] + data).split(b"\0")
        end = int(self._words[0]) + 1
        message, self._words = self._words[1:end], self._words[end:]
        return [*map(os.fsdecode, message)]


def _answer(connection: socket.socket, plan: Plan, scratch: str) -> None:
    with connection, contextlib.suppress(ConnectionError):
        client = Client(connection)
        try:
            command = Wrapper(client, plan, scratch).perform()
            client.send(*(["exec", *command] if command else ["exit", "0", ""]))
        except Failed as failed:
            client.send("exit", str(failed.status), "")
        except OSError as error:
            client.send("exit", "1", f"{client.name}: {error.filename}: {error.strerror}\n")


def _serve(listener: socket.socket, plan: Plan) -> None:
    for number in range(1 << 30):
        connection = listener.accept()[0]
        user = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[1]
        if user == os.geteuid():
            scratch = os.path.join(plan["scratch"], f"call-{number}")
            threading.Thread(target=_answer, args=(connection, plan, scratch), daemon=True).start()
        else:
            connection.close()


def main(plan_file: str, command: str) -> None:
    listener = socket.socket(socket.AF_UNIX)
    listener.bind("")  # the kernel chooses an abstract name, as a path in the work folder may be too long
    listener.listen(1024)
    env = dict(
        each.partition(b"=")[::2] for each in read("/proc/self/environ").split(b"\0") if each
    )  # Python adds some
    env[b"LOOPPUNCH_SERVER"] = listener.getsockname()[1:]
    shell = os.posix_spawn("/bin/sh", ["/bin/sh", "-c", command], env, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ))
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]  # each call holds several, and `make -j` has no limit
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    threading.Thread(target=_serve, args=(listener, json.loads(read(plan_file))), daemon=True).start()
    status = os.waitstatus_to_exitcode(os.waitpid(shell, 0)[1])
    os._exit(status if status >= 0 else 128 - status)
