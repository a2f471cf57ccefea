"""One peer on one set, in the peers' environment: DATA SET PEER RESULT.json MINUTES."""

import json
import sys
import time
from pathlib import Path

from benchmarks.published.protocols import PROTOCOLS


def main(data, name, peer, path, minutes):
    protocol, path = PROTOCOLS[name], Path(path)
    result = json.loads(path.read_text()) if path.exists() else {"spent": 0}
    spent_before = result["spent"]

    def save(news):
        result["spent"] = spent_before + time.process_time()
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(result))
        draft.replace(path)
        print(f"{name}, {peer}: {news}", file=sys.stderr, flush=True)

    job = peer, protocol, protocol.test(Path(data)), result, save
    seconds = 60 * float(minutes) - spent_before
    if peer in ("ease", "als"):
        from benchmarks.published import linear

        linear.run(*job, seconds)
    else:
        from benchmarks.published import transformers

        transformers.run(*job, seconds, path.with_suffix(".model"))


if __name__ == "__main__":
    main(*sys.argv[1:])
