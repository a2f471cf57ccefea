"""Lists for a file of users, by a file of rules."""

import csv
import json

import pandas as pd
import pytest

from starcast import StarcastError
from starcast.mail import user_ids_of

RULES = {
    "n": 4,
    "where": {"in_stock": True},
    "max_per": {"language": 2},
    "reserve": [{"where": {"count": 0}, "slots": 1}],
    "fields": ["price", "tags"],
    "explain": True,
}


@pytest.mark.parametrize(
    "more", [{}, {"source": "newest"}, {"context": ["m2"]}, {"min_rating": 3.5}]
)
def test_it_gives_the_lists_of_the_service(site, more):
    users = ["u7", "unknown", "u0"]
    site.record("u0", site.recommend("u0", **RULES)["items"][0]["movie_id"], "impression", value=9)
    expected = [
        {"user_id": user, "rank": rank}
        | {name: item[name] for name in ("movie_id", "score", "rating", "chance_liked", "title")}
        | item["attributes"]
        | {"because": [reason["title"] for reason in item["because"]]}
        | {"because_ids": [reason["movie_id"] for reason in item["because"]]}
        for user in users
        for rank, item in enumerate(site.recommend(user, **RULES, **more)["items"], 1)
    ]
    table = site.recommend_all(users=users, rules=RULES, **more)
    assert table.to_pylist() == expected and table.column_names == list(expected[0])


def test_the_command(site, site_url, command, file, tmp_path):
    first = site.recommend("u0", **RULES)["items"][0]["movie_id"]
    site.put_movie(first, title="=1+1", attributes={"tags": ["@a", "b"], "rating": "PG"})
    rules = file(json.dumps(RULES | {"fields": ["tags", "rating"]}).encode("utf-16"), "rules.json")
    users = file("E-mail,User ID\r\nada@example.org,u0\r\nbo@example.org,u1\r\n", "users.csv")
    words = "recommend", "--db", site_url, "--rules", rules, "--users", users
    assert "Wrote 6 recommendations" in command(*words, "-n", 3, "-o", "mail.csv")
    header, top, *_ = csv.reader((tmp_path / "mail.csv").read_text("utf-8").splitlines())
    assert ",".join(header) == (
        "user_id,rank,movie_id,score,rating,title,tags,attribute_rating,because,because_ids"
    )
    assert top[:3] + top[5:8] == ["u0", "1", first, "'=1+1", "'@a|b", "PG"]
    assert "is the input too" in command(*words, "-o", users, fails=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("007\n7\n\n007\n", ["007", "7"]),
        ("user_id\nAda Lovelace\n 12 \n", ["Ada Lovelace", "12"]),
        ("\ufeffada\r\nbo", ["ada", "bo"]),
        ("ada\n", ["ada"]),
        ("name;Customer ID\nAda;1\nBo;2\n", ["1", "2"]),
        ('[{"user_id": 4}, {"user_id": 5}]', ["4", "5"]),
    ],
)
def test_files_of_users(file, text, expected):
    assert user_ids_of(file(text)) == expected


def test_users_in_python():
    frame = pd.DataFrame({"who": [3, 1, 3]})
    assert user_ids_of(frame) == user_ids_of(frame.who) == user_ids_of((3, "1")) == ["3", "1"]


@pytest.mark.parametrize("text", ["1,2,3\n", "Kunde\n1\n2\n", "name,town\nAda,1\n"])
def test_a_file_of_users_that_is_in_doubt(file, text):
    with pytest.raises(StarcastError, match="one column is named user_id"):
        user_ids_of(file(text))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"n": 3,}', "is not valid JSON.*line 1"),
        ("[]", "must hold one object"),
        ('{"where": {"price": {"gt": 1}, "price": {"lt": 5}}}', "has 'price' twice"),
        ('{"were": {}}', "were: Unknown parameter"),
    ],
)
def test_a_wrong_file_of_rules(site, file, text, words):
    with pytest.raises(StarcastError, match=words):
        site.recommend_all(rules=file(text, "rules.json"))


def test_no_users_give_an_empty_table_with_every_column(site):
    assert site.recommend_all(users=[], **RULES).schema == site.recommend_all(**RULES).schema
