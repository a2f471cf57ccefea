"""Any rules, on any path and page, against a slow and obvious way of meeting them."""

import operator
import shutil
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from starcast import Starcast
from starcast_core.data.times import now
from starcast_core.serving.lists import arranging
from tests import site as whole_site
from tests.world import listed

ORDER = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}

VALUES = {
    "price": st.integers(0, 42).map(lambda halves: halves / 2),
    "year": st.integers(1978, 2028),
    "count": st.sampled_from([0, 5, 50]),
    "released": st.integers(9, 20).map("2024-05-{:02}".format),
    "in_stock": st.booleans(),
    "language": st.sampled_from(["EN", "de", "fr", "xx"]),
    "tags": st.sampled_from(whole_site.TAGS),
    "genres": st.sampled_from(["Sci-Fi", "romance", "Comedy", "Western"]),
    "badge": st.sampled_from(["new", "old"]),
    "movie_id": st.sampled_from(["m1", "m2", "m300", "added3", "nothing"]),
}


def conditions(name):
    value = VALUES[name]
    values = value | st.lists(value, max_size=3)
    operands = {"in": values, "not": values, "all": st.lists(value, max_size=2)}
    operands["exists"] = st.booleans()
    if name in ("price", "year", "count", "released"):
        operands |= dict.fromkeys(ORDER, value)
    pairs = st.one_of(st.tuples(st.just(key), own) for key, own in operands.items())
    return values | st.lists(pairs, min_size=1, max_size=2).map(dict)


WHERE = st.lists(
    st.one_of(st.tuples(st.just(name), conditions(name)) for name in VALUES), max_size=2
).map(dict)
RANKING = st.fixed_dictionaries(
    {},
    optional={
        "where": WHERE,
        "boost": st.lists(
            st.fixed_dictionaries({"where": WHERE, "factor": st.sampled_from([0.1, 2, 1e4])}),
            max_size=2,
        ),
        "source": st.sampled_from(["personal", "trending", "top", "newest"]),
        "context": st.lists(st.sampled_from(["m0", "m3", "m200", "added1", "nothing"]), max_size=2),
        "repeats": st.booleans(),
        "exclude": st.just(["m4", "m5", "m90"]),
        "include": st.just([f"m{n}" for n in range(0, 600, 3)]),
    },
)
MAX_PER = st.dictionaries(
    st.sampled_from(["author", "language", "tags", "genres", "year"]), st.integers(1, 4), max_size=2
)
MIN_RATING = st.none() | st.sampled_from([2.0, 3.5, 4.2, 4.9])
USERS = st.sampled_from(["u0", "u1", "live", "tired", "unknown"])


class Oracle:
    def __init__(self, starcast, ids):
        self.starcast = starcast
        movies = [starcast.movie(id_) for id_ in ids]
        self.movies = {own["movie_id"]: own | own["attributes"] for own in movies}
        self._ratings = {}

    def values(self, id_, name):
        value = self.movies[id_].get(name)
        values = value if isinstance(value, list) else [] if value is None else [value]
        return [own[:10] if name == "released" else plain(own) for own in values]

    def meets(self, id_, where):
        for name, condition in where.items():
            values = self.values(id_, name)
            for key, operand in (
                condition if isinstance(condition, dict) else {"in": condition}
            ).items():
                wanted = [
                    plain(own) for own in (operand if isinstance(operand, list) else [operand])
                ]
                holds = {
                    "in": any(own in values for own in wanted),
                    "not": not any(own in values for own in wanted),
                    "all": all(own in values for own in wanted),
                    "exists": bool(values) == operand,
                }.get(key)
                if not (any(ORDER[key](own, operand) for own in values) if key in ORDER else holds):
                    return False
        return True

    def allowed(self, user, rules):
        barred = {*rules.get("exclude", ()), *rules.get("context", ())}
        if not rules.get("repeats"):
            barred |= {rating["movie_id"] for rating in self.starcast.ratings(user)}
            barred |= {
                own["movie_id"] for own in self.starcast.events(user) if own["event"] == "purchase"
            }
        return {
            id_
            for id_ in rules.get("include", self.movies)
            if id_ not in barred
            and not self.movies[id_]["hidden"]
            and self.meets(id_, rules.get("where", {}))
        }

    def high_enough(self, user, ids, least):
        if user not in self._ratings:
            self._ratings[user] = {
                id_: self.starcast.predict(user, id_)["rating"] for id_ in self.movies
            }
        return [id_ for id_ in ids if least is None or self._ratings[user][id_] >= least]

    def within_quotas(self, ids, max_per):
        counts, kept = Counter(), []
        for id_ in ids:
            groups = [(name, value) for name in max_per for value in self.values(id_, name)]
            if all(counts[group] < max_per[group[0]] for group in groups):
                counts.update(groups)
                kept.append(id_)
        return kept


def plain(value):
    return value.casefold() if isinstance(value, str) else value


@pytest.fixture(scope="module")
def oracle(site_template, tmp_path_factory):
    """Of a site on which much has happened since the run, and since its rules were first used."""
    with Starcast(shutil.copy(site_template, tmp_path_factory.mktemp("oracle"))) as starcast:
        starcast.recommend("u0", where={"in_stock": True}, max_per={"author": 1})
        added = {f"added{n}": whole_site.attributes_of(1000 + n) for n in range(20)}
        starcast.put_movies(
            {"movie_id": id_, "genres": ["Western"], "attributes": own | {"badge": "new"}}
            for id_, own in added.items()
        )
        for n in range(0, 600, 7):
            changes = {"price": None, "tags": [], "author": None} | whole_site.attributes_of(n + 1)
            starcast.put_movie(f"m{n}", attributes=changes, hidden=n % 5 == 0, year=2027)
        starcast.rate("live", "m2", 5)
        starcast.record("live", "added2", "purchase")
        starcast.rate("tired", "m1", 5)
        for id_ in listed(starcast.recommend("tired")):
            starcast.record("tired", id_, "impression", value=9, timestamp=now() - 10)
        yield Oracle(starcast, [*(f"m{n}" for n in range(600)), *added])


@settings(max_examples=250)
@given(USERS, RANKING, MAX_PER, MIN_RATING, st.sampled_from([1, 10, 70]))
def test_a_list_is_its_ranking_less_what_the_rules_refuse(oracle, user, rules, max_per, least, n):
    recommend = oracle.starcast.recommend
    ranking = listed(recommend(user, 1000, **rules))
    assert sorted(ranking) == sorted(oracle.allowed(user, rules))
    expected = oracle.within_quotas(oracle.high_enough(user, ranking, least), max_per)
    for offset in 0, n, 2 * n + 1, 300:
        items = recommend(user, n, offset=offset, max_per=max_per, min_rating=least, **rules)[
            "items"
        ]
        assert [item["movie_id"] for item in items] == expected[offset : offset + n]
        scores = [item["score"] for item in items]
        assert scores == sorted(scores, reverse=True)


@settings(max_examples=150)
@given(USERS, RANKING, MAX_PER, MIN_RATING, WHERE, st.integers(1, 4))
def test_every_page_has_its_reserve_and_is_full(oracle, user, rules, max_per, least, where, slots):
    left = set(oracle.high_enough(user, oracle.allowed(user, rules), least))
    rules = rules | {"max_per": max_per, "min_rating": least}
    shown = []
    for offset in range(0, 40, 8):
        reserve = [{"where": where, "slots": slots}]
        page = listed(oracle.starcast.recommend(user, 8, offset=offset, reserve=reserve, **rules))
        assert set(page) <= left and len(set(page)) == len(page)
        left, shown = left - set(page), shown + page
        assert oracle.within_quotas(shown, max_per) == shown

        def could_add(ids):
            return any(own in oracle.within_quotas([*shown, own], max_per) for own in ids)  # noqa: B023

        if len(page) < 8:
            assert not could_add(left)
        if sum(oracle.meets(id_, where) for id_ in page) < slots:
            assert not could_add(id_ for id_ in left if oracle.meets(id_, where))


@settings(max_examples=60)
@given(
    USERS, st.lists(st.tuples(RANKING, MAX_PER, st.sampled_from([3, 90])), min_size=1, max_size=4)
)
def test_each_row_of_a_page_is_its_list_less_the_rows_above(oracle, user, asked):
    rows = [rules | {"max_per": max_per, "n": n} for rules, max_per, n in asked]
    page, shown = oracle.starcast.page(user, rows)["rows"], set()
    for row, (rules, max_per, n) in zip(page, asked, strict=True):
        ranking = listed(oracle.starcast.recommend(user, 1000, **rules))
        unshown = [id_ for id_ in ranking if id_ not in shown]
        assert listed(row) == oracle.within_quotas(unshown, max_per)[:n]
        shown |= set(listed(row))


def test_a_list_is_full_when_one_movie_in_ten_thousand_passes(tmp_path, monkeypatch):
    size, rare = 30_000, ["m9999", "m19999", "m29999"]
    with Starcast(whole_site.train(tmp_path / "large.db", size)) as starcast:
        starcast.put_movies({"movie_id": id_, "attributes": {"rare": True}} for id_ in rare)
        starcast.put_movie("m25000", attributes={"language": "is"})
        for user in "u0", "unknown":
            for path in {}, {"context": "m2"}, {"source": "trending"}, {"source": "newest"}:
                assert set(listed(starcast.recommend(user, where={"rare": True}, **path))) == {
                    *rare
                }
                reserve = [{"where": {"rare": True}, "slots": 3}]
                assert set(listed(starcast.recommend(user, reserve=reserve, **path))) > {*rare}
                rules = {"where": {"language": {"exists": True}}, "max_per": {"language": 1}}
                languages = listed(starcast.recommend(user, **rules, **path))
                assert len(languages) == 4 and "m25000" in languages

        ids = [f"m{n}" for n in range(size)]
        ratings = starcast.predict_many({"user_id": ["u0"] * size, "movie_id": ids})["rating"]
        third = sorted(ratings.to_pylist())[-3]
        best = {id_ for id_, own in zip(ids, ratings.to_pylist(), strict=True) if own >= third}
        monkeypatch.setattr(arranging, "_BORDERLINE", 3000)
        rules = {"min_rating": third, "repeats": True, "source": "newest"}
        assert set(listed(starcast.recommend("u0", 1000, **rules))) == best
