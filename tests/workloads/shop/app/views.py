"""Spends its time in three methods, one of them in a C extension."""

import hashlib
import time

TOTAL_PART = 0.2
DIGEST_PART = 0.2
LONGEST_STEP_S = 0.005  # as in workload.h


def spin(seconds: float) -> None:
    now_s = time.thread_time()
    while seconds > 0:
        sum(range(20000))
        before_s, now_s = now_s, time.thread_time()
        seconds -= min(now_s - before_s, LONGEST_STEP_S)


class Cart:
    def total(self, seconds: float) -> None:
        spin(seconds)

    def tax(self, seconds: float) -> None:
        spin(seconds)

    def digest(self, seconds: float, secret: str) -> None:
        end = time.thread_time() + seconds
        while time.thread_time() < end:
            hashlib.pbkdf2_hmac("sha256", secret.encode(), b"hidden-constant", 2000)

    def check_out(self, seconds: float, secret: str) -> None:
        """hidden-docstring"""
        self.card = f"{secret}-attribute"
        self.total(seconds * TOTAL_PART)
        self.tax(seconds * (1 - TOTAL_PART - DIGEST_PART))
        self.digest(seconds * DIGEST_PART, secret)
