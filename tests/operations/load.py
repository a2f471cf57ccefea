"""A stream of writes, which remembers those that were acknowledged."""

import itertools
import threading

import httpx

PAIR = {"user_id": "u0", "movie_id": "m0"}
KEYED, KEY = {"STARCAST_API_KEYS": "sesame"}, {"authorization": "Bearer sesame"}


def rate(client, user):
    return client.post(
        "/ratings", json={"ratings": [{"user_id": user, "movie_id": "m0", "rating": 5}]}
    )


class Writers:
    def __init__(self, url, pause=0.0):
        self.url, self.pause, self.acknowledged, self.failures = url, pause, [], []
        self._stop, self._numbers = threading.Event(), itertools.count()
        self._threads = [threading.Thread(target=self._write) for _ in range(3)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _write(self):
        fresh = {"connection": "close", **KEY}  # So that every worker gets some.
        with httpx.Client(base_url=self.url, headers=fresh, timeout=30, trust_env=False) as client:
            while not self._stop.wait(self.pause):
                user = f"writer-{next(self._numbers)}"
                try:
                    rate(client, user).raise_for_status()
                    client.post("/predict", json=PAIR).raise_for_status()
                    self.acknowledged.append(user)
                except httpx.HTTPError as error:
                    self.failures.append(error)
