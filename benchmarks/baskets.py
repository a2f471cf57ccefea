"""Completing Online Retail's held-out invoices through `context`, beside item-to-item cosine.

python -m benchmarks.baskets DATA [--validation]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.sets import show
from starcast import Starcast

HELD_OUT = pd.Timedelta(days=28)
DISCOUNTS = 1 / np.log2(np.arange(10) + 2)
IN_VIEW = {"Half": lambda size: size // 2, "One": lambda _: 1, "All but one": lambda size: size - 1}


def split(data, validation):
    """The customers' rows before the last four weeks, and their purchases in those.

    For `validation`, the data is first cut short by as much.
    """
    rows = pd.read_csv(
        data / "online-retail/transactions.csv.gz",
        dtype={"CustomerID": str, "StockCode": str, "InvoiceNo": str},
        parse_dates=["InvoiceDate"],
    ).dropna(subset="CustomerID")
    end = rows.InvoiceDate.max() - HELD_OUT * int(validation)
    past = rows[rows.InvoiceDate <= end - HELD_OUT]
    is_later = rows.InvoiceDate.between(end - HELD_OUT, end, inclusive="right")
    return past, rows[is_later & (rows.Quantity > 0)]


def trained(past, db=None):
    store = Starcast(db)
    events = past[["CustomerID", "StockCode", "InvoiceDate", "Quantity"]]
    items = past.groupby("StockCode", as_index=False).agg(
        title=("Description", "last"), price=("UnitPrice", "median")
    )
    store.import_events(events, event="purchase", movies=items)
    store.train()
    return store


def cases(later, in_view):
    """For each invoice of two items or more: its customer, the items in view, and the rest."""
    random, found = np.random.default_rng(0), []
    for _, invoice in later.groupby("InvoiceNo"):
        items = random.permutation(invoice.StockCode.unique().tolist()).tolist()
        if len(items) > 1:
            count = in_view(len(items))
            found.append((invoice.CustomerID.iloc[0], items[:count], set(items[count:])))
    return found


def by_cosine(past, owner):
    """Lists by the sum of cosines between items, over invoices or over customers."""
    bought = past[past.Quantity > 0].drop_duplicates([owner, "StockCode"])
    columns, items = pd.factorize(bought.StockCode)
    matrix = sparse.csr_array((np.ones(len(bought)), (pd.factorize(bought[owner])[0], columns)))
    lengths = np.sqrt(matrix.sum(axis=0))
    cosines = (matrix.T @ matrix).toarray() / lengths / lengths[:, None]

    def recommend(_, context):
        known = items.get_indexer(context)
        scores = cosines[known[known >= 0]].sum(axis=0)
        scores[known[known >= 0]] = -1
        return items[np.argsort(-scores)[:10]]

    return recommend


def ndcg(recommend, found):
    return np.array(
        [
            sum(
                d
                for d, item in zip(DISCOUNTS, recommend(user, context), strict=True)
                if item in rest
            )
            / DISCOUNTS[: len(rest)].sum()
            for user, context, rest in found
        ]
    )


def methods(store, past):
    def ids(answer):
        return [item["movie_id"] for item in answer["items"]]

    return {
        "Cosine over invoices": by_cosine(past, "InvoiceNo"),
        "Cosine over customers": by_cosine(past, "CustomerID"),
        "A visitor": lambda _, context: ids(store.recommend_for(context=context)),
        "The customer, with repeats": lambda user, context: ids(
            store.recommend(user, context=context, repeats=True)
        ),
        "The same, with no context": lambda user, context: ids(
            store.recommend(user, exclude=context, repeats=True)
        ),
    }


def report(store, past, later):
    tasks, rows, first = [cases(later, own) for own in IN_VIEW.values()], [], None
    for name, recommend in methods(store, past).items():
        means = np.array([ndcg(recommend, found).mean() for found in tasks])
        first = means if first is None else first
        rows.append((name, *(f"{a:.4f} ({a / b:.2f})" for a, b in zip(means, first, strict=True))))
    show((f"NDCG@10 of {len(tasks[0]):,} invoices; in view:", *IN_VIEW), rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with online-retail")
    parser.add_argument("--validation", action="store_true", help="use the four weeks before")
    given = parser.parse_args()
    past, later = split(given.data, given.validation)
    with trained(past) as store:
        report(store, past, later)
