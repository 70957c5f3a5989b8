"""Follows the protocol of workload.h on a thread with a name. It holds secrets, which no store may get."""

import ctypes
import sys
import threading

from app import views  # type: ignore  # it lies beside this script

PR_SET_NAME = 15


def serve() -> None:
    ctypes.CDLL(None).prctl(PR_SET_NAME, b"worker")
    cart = views.Cart()
    print("ready", flush=True)
    for request in sys.stdin:
        cart.check_out(int(request) / 1000, "-".join(("hidden", "parameter")))
        print("ready", flush=True)


threading.Thread(target=serve).start()
