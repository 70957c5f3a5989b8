"""Writes user events from two functions in turn, on two threads. Each event tells which function wrote it."""

import ctypes
import fcntl
import os
import struct
import sys
import threading
import time

REGISTER = 0xC0082A00
enabled = ctypes.c_uint32()
definition = ctypes.create_string_buffer(b"order_done u32 line")
registration = bytearray(
    struct.pack("<IBBHQQI", 28, 0, 4, 0, ctypes.addressof(enabled), ctypes.addressof(definition), 0)
)
data_fd = os.open("/sys/kernel/tracing/user_events_data", os.O_WRONLY)
fcntl.ioctl(data_fd, REGISTER, registration)


def emit() -> None:
    os.write(data_fd, registration[-4:] + struct.pack("<I", sys._getframe(1).f_lineno))


def pay() -> None:
    emit()


def refund() -> None:
    emit()


def serve() -> None:
    for _ in range(int(sys.argv[1])):
        pay()
        refund()


while not enabled.value:
    time.sleep(0.02)
worker = threading.Thread(target=serve)
worker.start()
serve()
worker.join()
