"""What each rule means, and what a caller is told of a wrong one."""

from collections import Counter
from datetime import date

import pytest

from starcast import StarcastError
from tests.world import listed, without_ids

URL = "/users/u0/recommendations"


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        (
            {"where": {"pirce": {"lte": 5}}},
            "where: No movie has the attribute 'pirce'. Did you mean 'price'?",
        ),
        ({"where": {"In Stock": True}}, "Did you mean 'in_stock'?"),
        ({"where": {"genre": "Comedy"}}, "Did you mean 'genres'?"),
        ({"boost": [{"where": {"langauge": "de"}, "factor": 2}]}, "boost.0.where: No movie has"),
        ({"reserve": [{"where": {"cuont": 0}, "slots": 1}]}, "Did you mean 'count'?"),
        (
            {"max_per": {"auther": 1}},
            "max_per: No movie has the attribute 'auther'. Did you mean 'author'?",
        ),
        (
            {"fields": ["prize"]},
            "fields: No movie has the attribute 'prize'. Did you mean 'price'?",
        ),
        (
            {"where": {"price": "5"}},
            """where.price: 'price' is a number, and "5" is not. Leave out""",
        ),
        ({"where": {"in_stock": 1}}, "'in_stock' is true or false, and 1 is not"),
        ({"where": {"price": True}}, "'price' is a number, and true is not"),
        ({"where": {"language": ["en", 7]}}, "'language' is text, and 7 is not. Put it in quotes"),
        ({"where": {"released": {"gt": "May"}}}, "'released' is a date such as"),
        ({"where": {"language": {"lte": "en"}}}, "`lte` is for numbers and dates"),
        ({"where": {"price": {"$lte": 5}}}, "There is no operator '$lte'. Did you mean 'lte'?"),
        ({"where": {"price": None}}, "where.price: A condition is a value"),
        ({"where": {"price": {}}}, "where.price: A condition is a value"),
        ({"where": {"price": {"lte": [1]}}}, "where.price: A condition is a value"),
        ({"where": {"embedding": 1}}, "a list of numbers, which no rule can test"),
        ({"boost": [{"where": {}, "factor": 0}]}, "boost.0.factor"),
        ({"max_per": {"author": 0}}, "max_per.author"),
        ({"reserve": [{"where": {}, "slots": 3}], "n": 2}, "3 slots in all, but n is only 2"),
        ({"min_rating": 8}, "The scale ends at 5"),
        ({"min_rating": 3, "offset": 10_001}, "offset is at most 10,000"),
        ({"source": "popular"}, "'trending'"),
    ],
)
def test_a_wrong_rule_names_its_cause_on_every_path(site, site_url, client_of, rules, words):
    site.put_movie("m1", attributes={"embedding": [1, 2]})
    client = client_of(site_url)
    for path in URL, "/recommendations":
        answer = client.post(path, json=rules)
        assert answer.status_code == 422 and words in answer.json()["detail"], answer.text
    answer = client.post("/users/u0/page", json={"rows": [{}, rules]})
    assert answer.status_code == 422 and answer.json()["detail"].startswith("rows.1")
    with pytest.raises(StarcastError) as raised:
        site.recommend_all(**rules)
    assert words in str(raised.value)


def test_http_and_python_agree(site, site_url, client_of):
    def agree(answer, expected):
        return without_ids(answer.json()) == without_ids(expected)

    client, rules = client_of(site_url), {"where": {"in_stock": True}, "max_per": {"author": 1}}
    assert agree(client.post(URL, json={}), site.recommend("u0"))
    assert agree(client.get(URL), site.recommend("u0"))
    assert agree(client.post(URL, json=rules), site.recommend("u0", **rules))
    rows = [rules, {"source": "top", "fields": ["price"]}]
    assert agree(client.post("/users/u0/page", json={"rows": rows}), site.page("u0", rows))
    visitor = {"ratings": [{"movie_id": "m0", "rating": 5}], "rows": rows}
    assert agree(client.post("/page", json=visitor), site.page_for({"m0": 5}, rows=rows))


def test_a_read_key_gets_no_reasons(site_url, client_of):
    client = client_of(site_url, api_keys=["f" * 20], read_keys=["r" * 20])
    reader = {"authorization": f"Bearer {'r' * 20}"}
    for explain, status in (False, 200), (True, 403):
        rules = {"explain": explain}
        assert client.post(URL, json=rules, headers=reader).status_code == status
        page = client.post("/users/u0/page", json={"rows": [{}, rules]}, headers=reader)
        assert page.status_code == status


def test_rules_follow_edits_at_once_and_through_a_retrain(site):
    def in_stock():
        return listed(site.recommend("u0", where={"in_stock": True}))

    first = in_stock()[0]
    site.put_movie(first, attributes={"in_stock": False, "shelf": "A"})
    for _ in range(2):
        assert first not in in_stock() and len(in_stock()) == 10
        assert listed(site.recommend("u0", where={"shelf": "a"})) == [first]
        site.train(preset="fast", models=["movie"], activate="always")
    site.put_movie(first, attributes={"shelf": None})
    site.put_movie("m599", attributes={"shelf": 4})
    assert listed(site.recommend("u0", where={"shelf": {"gt": 3}})) == ["m599"]


def test_a_date_with_no_time_stands_for_its_day(site):
    day = date(2024, 5, 12)
    asked = day, {"gte": day, "lte": day}
    lists = [
        site.recommend("u0", 1000, where={"released": own}, fields="released") for own in asked
    ]
    assert without_ids(lists[0]) == without_ids(lists[1]) and len(lists[0]["items"]) > 30
    assert {item["attributes"]["released"][:10] for item in lists[0]["items"]} == {"2024-05-12"}


def test_only_the_fields_that_are_asked_for_are_sent(site):
    assert "attributes" not in site.recommend("u0")["items"][0]
    site.put_movie("m500", attributes={"price": 99, "tags": None})
    for item in site.recommend("u0", 1000, fields=["price", "tags", "count"])["items"]:
        movie = site.movie(item["movie_id"])
        expected = {name: movie["attributes"].get(name) for name in ("price", "tags")}
        assert item["attributes"] == expected | {"count": movie["count"]}


def test_a_boost_multiplies_the_odds(site):
    def scores(**rules):
        items = site.recommend_for({"m0": 5}, 128, **rules)["items"]
        return {item["movie_id"]: item["score"] for item in items}

    plain = scores()
    first, *_, twentieth = list(plain)[:20]
    boosted = scores(boost=[{"where": {"movie_id": twentieth}, "factor": 1.5}] * 2)
    gain = boosted[twentieth] / boosted[first] / plain[twentieth]
    assert gain == pytest.approx(2.25, rel=0.05)


@pytest.mark.parametrize("user", ["u0", "unknown"])
@pytest.mark.parametrize("source", ["personal", "top"])
def test_a_boost_reaches_any_movie_and_a_slight_one_changes_little(site, user, source):
    def boosted(where, factor):
        return listed(
            site.recommend(user, source=source, boost=[{"where": where, "factor": factor}])
        )

    plain = listed(site.recommend(user, 1000, source=source))
    assert boosted({"movie_id": plain[-1]}, 1e9)[0] == plain[-1]
    assert len({*boosted({"count": 0}, 1.01), *plain[:10]}) <= 11
    assert plain[0] not in boosted({"movie_id": plain[0]}, 1e-6)


def test_a_reserve_shows_every_new_title_and_leaves_the_rest(site):
    new = {f"new{n}" for n in range(20)}
    site.put_movies({"movie_id": id_, "attributes": {"is_new": True}} for id_ in new)
    shown, reserve = Counter(), [{"where": {"is_new": True}, "slots": 1}]
    for user in range(160):
        plain, ruled = (listed(site.recommend(f"u{user}", reserve=own)) for own in ([], reserve))
        assert [id_ for id_ in ruled if id_ not in new] == plain[:9] and len(ruled) == 10
        shown.update(new & set(ruled))
    assert set(shown) == new and max(shown.values()) < 24


def test_a_reserve_that_is_met_already_changes_nothing(site):
    reserve = [{"where": {"genres": "Sci-Fi"}, "slots": 3}]
    assert without_ids(site.recommend("u0", reserve=reserve)) == without_ids(site.recommend("u0"))


def test_reasons_stay_with_their_movies(site):
    items = site.recommend("u0", 100, explain=True)["items"]
    because = {item["movie_id"]: item["because"] for item in items}
    ruled = site.recommend("u0", 5, explain=True, max_per={"language": 2})["items"]
    assert any(item["because"] for item in ruled)
    assert all(item["because"] == because[item["movie_id"]] for item in ruled)


def test_with_no_ratings_count_is_of_users_and_min_rating_is_refused(shop, shop_url, client_of):
    assert len(shop.recommend("u0", where={"count": {"gte": 5}})["items"]) == 10
    assert client_of(shop_url).post(URL, json={"min_rating": 3}).status_code == 409


def test_an_attribute_outranks_a_built_in_name(site):
    site.put_movie("m590", attributes={"count": 12_000})
    (item,) = site.recommend("u0", where={"count": {"gt": 0}}, fields="count")["items"]
    assert item["movie_id"] == "m590" and item["attributes"] == {"count": 12_000}
