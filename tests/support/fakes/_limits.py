"""Rate limits to put in front of a fake."""

import math
import threading
import time
from collections import Counter

from .keenable import build_keenable_error
from .qianfan import build_qianfan_error

# By provider: the maximum request count by window length in seconds, the vendor's UTC offset in
# hours, and the body of its HTTP 429. You.com's and Keenable's limits apply to keyless access.
LIMITS = {
    "you": ({86400: 100}, 0, {"error": "Too many requests"}),
    "keenable": ({3600: 1000, 1: 10}, 0, build_keenable_error("public_rate_limit_hourly")[1]),
    "qianfan": ({86400: 50}, 8, build_qianfan_error("QUOTA_USER_DAILY_FREE")),
}


class RateLimitedHandler:
    """Enforce `LIMITS[name]` for each endpoint, and pass the admitted requests to `handler`.

    `rejected_count` counts the HTTP 429 responses. `premature_count` counts the requests that
    arrived before the delay of an earlier 429 had elapsed.
    """

    def __init__(self, name, handler, clock=time.time, sends_retry_after=False):
        self.limits_by_window, self.utc_offset, self.error_body = LIMITS[name]
        self.handler = handler
        self.clock = clock
        self.sends_retry_after = sends_retry_after
        self.request_counts = Counter()
        self.blocked_until = Counter()
        self.rejected_count = 0
        self.premature_count = 0
        self.lock = threading.Lock()

    def __call__(self, request):
        with self.lock:
            delay = self.admit_request(request.path, self.clock() + self.utc_offset * 3600)
        if not delay:
            return self.handler(request)
        headers = {"Retry-After": math.ceil(delay)} if self.sends_retry_after else {}
        return 429, self.error_body, headers

    def admit_request(self, path, now):
        """Count a request and return 0, or return the seconds until a request is allowed."""
        if now < self.blocked_until[path]:
            self.premature_count += 1
        buckets = {window: (path, window, now // window) for window in self.limits_by_window}
        full_windows = [
            window
            for window, bucket in buckets.items()
            if self.request_counts[bucket] >= self.limits_by_window[window]
        ]
        if not full_windows:
            self.request_counts.update(buckets.values())
            return 0
        delay = max(window - now % window for window in full_windows)
        self.rejected_count += 1
        self.blocked_until[path] = now + delay
        return delay
