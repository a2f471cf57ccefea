"""What each set trains on, what its users went on to want, and how lists are judged.

The peers' environment imports this too, so it needs only NumPy and pandas.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd


class Split(NamedTuple):
    rows: pd.DataFrame
    """To train on: `user_id`, `item_id`, and whatever else is known of each event."""
    wanted: pd.Series
    """The set of held-out items of each user who is judged."""
    among: list[str] | None = None
    """The items to rank, if not the whole catalogue."""


def read(path):
    return pd.read_csv(path, dtype={"user_id": str, "item_id": str})


def held_out(rows, held, among=None):
    seen_before = held[held.user_id.isin(rows.user_id)]
    return Split(rows, seen_before.groupby("user_id").item_id.agg(set), among)


def last_item(rows):
    is_last = rows.position == rows.groupby("user_id").position.transform("max")
    return held_out(rows[~is_last], rows[is_last])


def fifth_of_rows(rows):
    is_held = np.random.default_rng(0).random(len(rows)) < 0.2
    return held_out(rows[~is_held], rows[is_held])


def last_four_weeks(rows):
    is_past = rows.timestamp <= rows.timestamp.max() - pd.Timedelta(days=28)
    return held_out(rows[is_past], rows[~is_past & (rows.event == "purchase") & (rows.value > 0)])


def fifth_of_items(rows):
    items = sorted(set(rows.item_id))
    cold = np.random.default_rng(0).permutation(items)[: len(items) // 5].tolist()
    is_cold = rows.item_id.isin(cold)
    return held_out(rows[~is_cold], rows[is_cold], cold)


def ml_1m(data):
    return last_item(read(data / "ml-1m-ordered/ratings.csv.gz").drop(columns="rating"))


def gowalla(data):
    return held_out(read(data / "gowalla/train.csv.gz"), read(data / "gowalla/test.csv.gz"))


def invoices(data):
    """Online Retail's rows that have a customer. A return has a negative value."""
    names = {
        "CustomerID": "user_id",
        "StockCode": "item_id",
        "InvoiceDate": "timestamp",
        "Quantity": "value",
        "Description": "title",
        "UnitPrice": "price",
    }
    frame = pd.read_csv(
        data / "online-retail/transactions.csv.gz",
        usecols=list(names),
        dtype={"CustomerID": str, "StockCode": str},
        parse_dates=["InvoiceDate"],
    )
    return frame.rename(columns=names).dropna(subset="user_id").assign(event="purchase")


def retail(data):
    return last_four_weeks(invoices(data).drop(columns=["title", "price"]))


def retail_items(data):
    """Each item's description and price, as they stood at the cut-off."""
    past = last_four_weeks(invoices(data)).rows
    return past.groupby("item_id", as_index=False).agg({"title": "last", "price": "median"})


def tmall(data):
    rows = read(data / "tmall-2014/events.csv.gz")
    return last_four_weeks(rows.assign(timestamp=pd.to_datetime(rows.timestamp), value=1))


def ndcg(listed, wanted):
    gain = sum(1 / np.log2(at + 2) for at, item in enumerate(listed[:10]) if item in wanted)
    return gain and gain / sum(1 / np.log2(at + 2) for at in range(min(10, len(wanted))))


def recall(listed, wanted):
    return len(wanted.intersection(listed[:20])) / len(wanted)


@dataclass(frozen=True)
class Protocol:
    test: Callable
    """From the data folder to the split that is reported."""
    validation: Callable
    """From that split's training rows to a split of the same kind, for tuning."""
    attributes: Callable = lambda data: {}
    """From the data folder to the `movies` and `users` to import, as paths or frames."""
    metric: Callable = ndcg
    n: int = 10
    repeats: bool = False

    @property
    def measure(self):
        return f"{'NDCG' if self.metric is ndcg else 'Recall'}@{self.n}"

    def judge(self, lists, split):
        """The mean over the split's users. One who has no list scores 0."""
        figures = [self.metric(lists.get(user, ()), own) for user, own in split.wanted.items()]
        return float(np.mean(figures))


def amazon(name, split):
    return Protocol(
        lambda data: split(read(data / name / "events.csv.gz")),
        split,
        lambda data: {"movies": data / name / "items.csv.gz"},
    )


PROTOCOLS = {
    "ml-1m-ordered": Protocol(
        ml_1m,
        last_item,
        lambda data: {
            "movies": data / "ml-1m/movies.dat",
            "users": data / "ml-1m-ordered/users.dat",
        },
    ),
    "amazon-beauty": amazon("amazon-beauty", last_item),
    "amazon-sports": amazon("amazon-sports", last_item),
    "gowalla": Protocol(gowalla, fifth_of_rows, metric=recall, n=20),
    "online-retail": Protocol(
        retail, last_four_weeks, lambda data: {"movies": retail_items(data)}, repeats=True
    ),
    "tmall-2014": Protocol(tmall, last_four_weeks, repeats=True),
    "beauty-no-history": amazon("amazon-beauty", fifth_of_items),
}
