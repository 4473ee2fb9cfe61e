"""Runs a real AWS provider, and kills it in the middle of its first call to IAM."""

import os
import signal
import socket
import sys

PROVIDER: str = "@PROVIDER@"

listener: socket.socket = socket.create_server(("127.0.0.1", 0))
provider: int = os.getpid()
if os.fork() == 0:
    # An engine waits for the provider's output to end, so the watcher must not keep that open.
    os.close(1)
    os.close(2)
    listener.settimeout(1)
    while os.getppid() == provider:
        try:
            connection, _ = listener.accept()
        except TimeoutError:
            continue
        os.kill(provider, signal.SIGKILL)
        break
    os._exit(0)

os.environ["AWS_ENDPOINT_URL_IAM"] = f"http://127.0.0.1:{listener.getsockname()[1]}"
os.execv(PROVIDER, [PROVIDER, *sys.argv[1:]])
