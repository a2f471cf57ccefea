"""Write the store that later versions must open. Run it once for each new format, and keep the old.

python -m tests.operations.make_fixture NAME
"""

import gzip
import json
import sys
from pathlib import Path

from starcast import Starcast
from starcast_training.models import RECIPES
from tests import world

FIXTURES = Path(__file__).with_name("fixtures")
USERS = "u0", "u1", "erased", "newcomer"


def answers(starcast):
    pairs = [(user, movie, world.START) for user in USERS for movie in ("m1", "added")]
    return {
        "predictions": {
            row.model: [starcast.predict(*pair, row.model)["interval"] for pair in pairs]
            for row in starcast.rmse().models
        },
        "lists": [starcast.recommend(user, 2, visit="same", explain=True) for user in USERS],
        "ratings": [len(starcast.ratings(user)) for user in USERS],
        "search": starcast.search("matrix"),
    }


if __name__ == "__main__":
    with Starcast() as starcast:
        starcast.import_ratings(world.ratings().slice(0, 900), movies=world.movies_table())
        starcast.rate("erased", "m0", 5)
        starcast.train(preset="fast", models=[recipe.name for recipe in RECIPES])
        starcast.train(preset="fast", models=["movie"], activate="never")
        starcast.erase("erased")
        starcast.rate("newcomer", "m3", 5)
        starcast.undo("u0", starcast.ratings("u0")[0]["movie_id"])
        starcast.put_movie("added", title="The Matrix Added", genres=["Sci-Fi"])
        starcast.store.purge_deleted_rows()
        stored = Path(starcast.store.url.database).read_bytes()
        FIXTURES.mkdir(exist_ok=True)
        (FIXTURES / f"{sys.argv[1]}.db.gz").write_bytes(gzip.compress(stored, mtime=0))
        (FIXTURES / f"{sys.argv[1]}.json").write_text(json.dumps(answers(starcast)) + "\n")
