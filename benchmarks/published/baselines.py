"""The simple lists to beat: what each customer had most often, and likeness of attributes."""

import re
from itertools import product

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.published.matrices import best_lists, matrix_of

HALF_LIVES = 7, 14, 30, 60, 120, np.inf


def frequency_lists(rows, n, half_life):
    """Each user's most frequent items. The last 28 days' best sellers break ties and fill up."""
    ages = (rows.timestamp.max() - rows.timestamp) / pd.Timedelta(days=1)
    sales = rows[(ages < 28) & (rows.event == "purchase")].item_id.value_counts()
    own = rows.assign(weight=0.5 ** (ages / half_life))
    own = own.groupby(["user_id", "item_id"], as_index=False).weight.sum()
    own = own.assign(sales=own.item_id.map(sales)).sort_values(["weight", "sales"], ascending=False)
    lists, filler = own.groupby("user_id").item_id.agg(list), list(sales.index[:n])
    return lambda user: list(dict.fromkeys(lists.get(user, [])[:n] + filler))[:n]


def personal_frequency(protocol, split):
    """The figure and settings of the best such list, chosen on the test split, in its favour."""
    rows, figures = split.rows[split.rows.value > 0], {}
    kinds = {"purchases": rows[rows.event == "purchase"]}
    if rows.event.nunique() > 1:
        kinds["all kinds"] = rows
    for (kind, own), unit in product(kinds.items(), ("count", "days")):
        if unit == "days":
            own = own.assign(timestamp=own.timestamp.dt.floor("D"), is_sale=own.event == "purchase")
            own = own.sort_values("is_sale", kind="stable")
            own = own.drop_duplicates(["user_id", "item_id", "timestamp"], keep="last")
        for days in HALF_LIVES:
            list_of = frequency_lists(own, protocol.n, days)
            lists = {user: list_of(user) for user in split.wanted.index}
            decay = "no decay" if days == np.inf else f"a half-life of {days} days"
            figures[f"{kind} by {unit}, with {decay}"] = protocol.judge(lists, split)
    best = max(figures, key=figures.get)
    return figures[best], best


def unit_rows(matrix):
    lengths = np.sqrt(np.asarray(matrix.power(2).sum(axis=1)).ravel())
    return sparse.diags(1 / np.maximum(lengths, 1e-9)) @ matrix


def tf_idf_cosine(protocol, split, catalogue):
    """The same, for the summed cosine of an item's tags, words or both to the user's history."""
    items, figures = pd.Index(catalogue.item_id), {}
    had, users, _ = matrix_of(split.rows, items)
    tags = catalogue.tags.fillna("").str.findall(r"[^|]+")
    words = catalogue.title.fillna("").map(lambda title: re.findall(r"\w\w+", title.lower()))
    for name, terms in {"tags": tags, "titles": words, "tags and titles": tags + words}.items():
        terms = terms.explode().dropna()
        counts = sparse.csr_matrix((np.ones(len(terms)), (terms.index, pd.factorize(terms)[0])))
        counts.resize(len(items), counts.shape[1])
        idf = 1 + np.log((1 + len(items)) / (1 + counts.getnnz(axis=0)))
        vectors = unit_rows(counts @ sparse.diags(idf))
        cosines = (vectors @ vectors[items.get_indexer(split.among)].T).toarray()
        lists = best_lists(
            lambda batch, cosines=cosines: had[batch] @ cosines,
            users,
            pd.Index(split.among),
            protocol.n,
        )
        figures[name] = protocol.judge(lists, split)
    best = max(figures, key=figures.get)
    return figures[best], best
