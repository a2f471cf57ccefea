"""Each role gets the right column, or the file is refused with an option that works."""

import json

import pytest

from starcast import Starcast, StarcastError
from starcast_core.data.catalogue import Movie
from starcast_core.data.scale import Scale
from tests.data.reading import imported, ratings_of, read


def lines(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize("other", ["product_handle", "listing"])
def test_a_reviews_headline_is_not_taken_for_the_movie(other):
    source = ratings_of("wxyz", other) | {"title": [f"Loved it {n}" for n in range(12)]}
    with pytest.raises(StarcastError, match=f"may be a review's.*--movie-column.*{other}"):
        imported(source)
    assert imported(source, movie_column=other)[0].movies == 4
    assert imported(source, movie_column="title")[0].movies == 12


def test_a_uid_may_be_the_reviews():
    source = ratings_of("wxyz") | {"uid": range(12)}
    source["profile"] = source.pop("user_id")
    with pytest.raises(StarcastError, match="--user-column, among: uid, profile"):
        imported(source)
    summary, _ = imported(source | {"date_added": [9] * 12}, user_column="profile")
    assert summary.users == 3 and "--time-column" in summary.files[0].notes[0]


def test_a_title_that_users_share_is_the_movie():
    source = ratings_of(["Heat", "Alien", "Jaws"], "title") | {"review_id": range(9)}
    summary, movies = imported(source, movies={"title": ["Heat"], "genres": ["Crime"]})
    assert summary.movies == 3 and movies == {"Heat": Movie("Heat", "Heat", None, ("Crime",))}


def test_a_products_variants_are_one_movie(file):
    reviews = [
        {
            "title": f"Nice {n}",
            "asin": f"V{n}",
            "parent_asin": f"P{n % 2}",
            "user_id": n,
            "rating": 5,
        }
        for n in range(6)
    ]
    path = file("\n".join(map(json.dumps, reviews)))
    summary, _ = imported(path, movies={"parent_asin": ["P0", "P1"], "title": ["Pan", "Pot"]})
    assert (summary.movies, summary.without_metadata) == (2, 0)
    variants = {"asin": [f"V{n}" for n in range(6)], "title": list("abcdef")}
    with pytest.raises(StarcastError, match="add --movie-column 'asin'"):
        imported(path, movies=variants)
    assert imported(path, movies=variants, movie_column="asin")[0].without_metadata == 0


@pytest.mark.parametrize(
    ("rows", "movies"),
    [
        ([(f"B00{n % 2:07}", f"A{n % 3:012}", 4) for n in range(6)], None),
        ([(f"{n % 2}", f"p{n % 3}@example.com", 4) for n in range(6)], None),
        ([(f"item{n % 2}", f"user{n % 3}", 4) for n in range(6)], None),
        ([(n % 4, 100 + n, 1 + n % 5) for n in range(60)], None),
        ([(70 + n % 2, n % 3, 4) for n in range(6)], {"id": range(70, 90), "title": ["A"] * 20}),
    ],
)
def test_movie_before_user_with_no_header(file, rows, movies):
    path = file(lines((*row, 1_700_000_000) for row in rows))
    with pytest.raises(StarcastError, match="add --movie-column 1 --user-column 2"):
        imported(path, movies=movies)
    counts = tuple(len({row[at] for row in rows}) for at in (0, 1))
    summary, _ = imported(path, movies=movies, movie_column=1, user_column=2)
    assert (summary.movies, summary.users, summary.dated) == (*counts, len(rows))
    summary, _ = imported(path, user_column=1, movie_column=2)
    assert (summary.users, summary.movies) == counts


def test_a_few_busy_users_may_follow_a_first_import(file):
    path = file(lines((n % 4, 100 + n, 1 + n % 5) for n in range(60)))
    with Starcast() as starcast:
        starcast.import_ratings(ratings_of("xyz"))
        assert starcast.import_ratings(path).users == 4


def test_a_rating_in_the_place_of_the_timestamp(file):
    path = file(lines((n // 2, 500 + n % 3, 1 + n % 2, 1 + n % 5) for n in range(8)))
    with pytest.raises(StarcastError, match=r"cannot tell apart.*--rating-column"):
        read(path)
    assert read(path, user_column=1, movie_column=2, rating_column=4)[1] == ("0", "501", 2, None)


BOOKS = {"id": range(1, 41), "book_id": range(35, 75), "title": [f"T{n}" for n in range(1, 41)]}


def test_the_movies_id_is_the_column_that_matches():
    summary, movies = imported(ratings_of(range(1, 41), "book_id"), movies=BOOKS)
    assert movies["36"].title == "T36" and summary.files[1].columns["id"] == "id"
    assert imported(ratings_of(range(35, 75), "book_id"), movies=BOOKS)[1]["36"].title == "T2"


def test_the_stored_movies_tell_it_when_the_ratings_are_few():
    with Starcast() as starcast:
        starcast.import_ratings(ratings_of(range(1, 41), "book_id"), movies=BOOKS)
        summary = starcast.import_ratings(ratings_of([36], "book_id"), movies=BOOKS)
        assert summary.files[1].columns["id"] == "id"
        new = {"id": [1, 2], "book_id": [90, 91], "title": ["New", "Newer"]}
        with pytest.raises(StarcastError, match="--movies-id-column"):
            starcast.import_ratings(ratings_of([1, 2], "book_id"), movies=new)


@pytest.mark.parametrize(
    ("rated", "movies"),
    [
        (range(25, 50), BOOKS),
        ([1, 2], {"book_id": [1, 2], "item_id": [2, 1], "title": ["A", "B"]}),
        ([1, 2], {"Lokal": [2, 3], "title": ["A", "B"]}),
        (range(1, 31), {"id": range(3, 300, 3), "title": ["Another site's"] * 99}),
    ],
)
def test_a_doubtful_id_column_is_left_to_the_user(rated, movies):
    with pytest.raises(StarcastError, match="--movies-id-column"):
        imported(ratings_of(rated), movies=movies)
    first = next(iter(movies.values()))
    assert set(imported(ratings_of(rated), movies=movies, movies_id_column=1)[1]) == {
        *map(str, first)
    }


def test_a_later_movies_file_may_hold_only_new_movies():
    def movies(ids):
        return {"id": ids, "title": [f"T{n}" for n in ids]}

    with Starcast() as starcast:
        starcast.import_ratings(ratings_of(range(20)), movies=movies(range(20)))
        summary = starcast.import_ratings(ratings_of(range(22)), movies=movies(range(20, 60)))
        assert (summary.described, summary.without_metadata) == (40, 0)


@pytest.mark.parametrize("name", ["Lokal", "Kneipe"])
def test_the_movie_column_carries_over(file, name):
    movies = file("Ort;Preis;Lokal;name\nUlm;3;a;Anker\nUlm;2;b;Bär\n", "places.csv")
    if name == "Kneipe":
        movies = file("Lokal;name\na;Anker\nb;Bär\n", "places.csv")
    _, found = imported(ratings_of("ab", name), movies=movies, movie_column=name)
    assert found == {"a": Movie("a", "Anker"), "b": Movie("b", "Bär")}


def test_options_choose_the_columns_of_the_movies(file):
    movies = file("Nr,Titel,Art,Jahr,year\n1,Faust,Drama,1926,soon\n", "movies.csv")
    with pytest.raises(StarcastError, match=r"(?s)not a year.*--year-column"):
        imported(ratings_of([1]), movies=movies)
    summary, _ = imported(ratings_of([1]), movies=movies, year_column="none")
    assert summary.files[1].attributes == {"Titel": "label", "Art": "label", "Jahr": "number"}
    assert "--title-column" in summary.files[1].notes[0]
    named = {"title_column": "Titel", "genres_column": 3, "year_column": "jahr"}
    summary, found = imported(ratings_of([1]), movies=movies, **named)
    assert found["1"] == Movie("1", "Faust", 1926, ("Drama",))
    assert summary.files[1].ignored_columns == ["year"]


@pytest.mark.parametrize(
    ("text", "genres"),
    [
        ("1,2001,Dune\n2,NULL,Salt, Smoke and 10,000 Rains\n", ()),
        ("3,1984,1984\n1,2001,Dune\n2,,Salt, Smoke and 10,000 Rains\n", ()),
        ('1,2001,Dune\n2,,"Salt, Smoke and 10,000 Rains"\n', ()),
        ("1\tDune\t2001\n2\tSalt, Smoke and 10,000 Rains\t\n", ()),
        ("1;2001;Dune;A|B\n2;;Salt, Smoke and 10,000 Rains;A|B\n", ("A", "B")),
        ("1;A|B;Dune;2001\n2;A|B;Salt, Smoke and 10,000 Rains;\n", ("A", "B")),
        ("1|Dune|04-May-2001|http://a\n2|Salt, Smoke and 10,000 Rains||http://b\n", ()),
        ("Dune\t1\t2001\nSalt, Smoke and 10,000 Rains\t2\t\n", ()),
    ],
)
def test_values_place_the_columns_of_movies_with_no_header(file, text, genres):
    _, movies = imported(ratings_of([1, 2]), movies=file(text, "movies"))
    assert movies["1"] == Movie("1", "Dune", 2001, genres)
    assert movies["2"] == Movie("2", "Salt, Smoke and 10,000 Rains", None, genres)


def test_text_that_may_not_be_genres(file):
    def titles(text, **options):
        _, movies = imported(ratings_of([1, 2]), movies=file(text, "movies"), **options)
        return [movie.title for movie in movies.values()]

    uneven, wide = "1,Dune\n2,Salt, Smoke\n", "1,Dune,Ann Lee,Big Press\n2,Salt,Bo,Small Press\n"
    chosen = {"title_column": 2, "genres_column": "none"}
    for text, options in (uneven, {}), (uneven, chosen), (wide, {}):
        with pytest.raises(StarcastError, match="--genres-column"):
            titles(text, **options)
    assert titles(uneven, genres_column=3) == titles(wide, **chosen) == ["Dune", "Salt"]


@pytest.mark.parametrize(("more", "before"), [("", 100), (",x", 1)])
def test_a_row_of_movies_that_broke_in_two(file, more, before):
    text = f"id,plot,genres,title{more}\n" + f"1,a,A,Dune{more}\n" * before + "2,b\nc,A,Salt\n"
    with pytest.raises(StarcastError, match="2 bad rows"):
        imported(ratings_of([1]), movies=file(text, "movies"))


def test_a_title_may_be_a_year(file):
    assert (
        imported(ratings_of([1]), movies=file("1::1917::Drama|War\n", "m"))[1]["1"].title == "1917"
    )


@pytest.mark.parametrize(
    ("name", "cells", "years"),
    [
        ("original_publication_year", ["2008.0", "-720.0", "1997.0"], [2008, None, 1997]),
        ("Year Published", ["2008", "", "Unknown"], [2008, None, None]),
        ("year_of_production", ["2008", "0", "1997"], [2008, None, 1997]),
        ("first_air_date", ["2008-01-20", "", "1997-03-10"], [2008, None, 1997]),
        ("publication_date", ["9/16/2008", "", "11/1/1997"], [2008, None, 1997]),
        ("years_in_print", ["3", "12", "7"], [None] * 3),
        ("author_birth_year", ["1950", "1960", "1970"], [None] * 3),
    ],
)
def test_years_under_a_longer_name(name, cells, years):
    movies = {"id": [1, 2, 3], "title": list("abc"), name: cells}
    assert [movie.year for movie in imported(ratings_of([1]), movies=movies)[1].values()] == years


@pytest.mark.parametrize(
    "cell",
    [
        "[{'id': 15, 'name': 'Arts, Crafts'}, {'id': 2, 'name': \"Children's\"}]",
        '[{"id": 15, "name": "Arts, Crafts"}, {"id": 2, "name": "Children\'s", "x": null}]',
        [{"id": "15", "description": "Arts, Crafts"}, {"id": "2", "description": "Children's"}],
        [["Arts, Crafts"], ["Arts, Crafts", "Children's"]],
        '{"/m/07": "Arts, Crafts", "/m/01": "Children\'s"}',
        '{"Arts, Crafts","Children\'s"}',
        "['Arts, Crafts' \"Children's\"]",
        ["Arts, Crafts", None, "Children's"],
    ],
)
def test_genres_in_lists(cell):
    _, movies = imported(ratings_of([1]), movies={"id": [1], "genres": [cell]})
    assert movies["1"].genres == ("Arts, Crafts", "Children's")


@pytest.mark.parametrize("cell", ["[{'id': 15, 'name': 'Dra", "[{'id': 15}]", "#REF!"])
def test_genres_that_have_no_names(cell):
    with pytest.raises(StarcastError, match=r"row 1: .*genre"):
        imported(ratings_of([1]), movies={"id": [1], "genres": [cell]})


def test_names_with_types(file, tmp_path):
    file("user_id:token\titem_id:token\trating:float\ttimestamp:float\n1\t7\t5\t99\n", "a.inter")
    file("item_id:token\tmovie_title:token_seq\tclass:token_seq\n7\tBig Fish\tA Sci-Fi\n", "a.item")
    summary, movies = imported(tmp_path)
    assert summary.dated == 1 and movies == {"7": Movie("7", "Big Fish", None, ("A", "Sci-Fi"))}


def test_what_looks_wrong_in_movies_is_kept_and_noted():
    summary, movies = imported(
        ratings_of([1]), movies={"id": [2, 2], "title": ["", "Tom &amp; Jo"]}
    )
    repeated, html, unmatched = summary.files[1].notes
    assert "repeat an id" in repeated
    assert movies["2"].title == "Tom &amp; Jo" and "HTML" in html and "None of these" in unmatched


EXPORTS = [
    (
        "Const,Your Rating,Date Rated,Title,Original Title,URL,Title Type,IMDb Rating,Year,Genres\n"
        'tt01,4,2024-05-17,Dune,Düne,https://a,Movie,8.1,2001,"A, B"\n',
        Movie("tt01", "Dune", 2001, ("A", "B")),
        Scale(1, 10),
    ),
    (
        "Date,Name,Year,Letterboxd URI,Rating,Tags\n"
        "2024-05-17,Dune,2001,https://a/1,4,on a train\n2024-05-18,Seen,1999,https://a/2,,\n",
        Movie("https://a/1", "Dune", 2001),
        Scale(0.5, 5),
    ),
    (
        "Book Id,Title,ISBN,ISBN13,My Rating,Average Rating,Year Published,"
        "Original Publication Year,Date Read,Date Added\n"
        '5,Dune,"=""019""","=""9719""",4,3.9,2019,2001,,2024/05/17\n'
        '6,To read,"=""""","=""""",0,4.1,2020,,,2024/05/18\n',
        Movie("5", "Dune", 2001),
        Scale(1, 5),
    ),
    (
        "position,const,created,Title,You rated,Year\n"
        "1,tt01,Fri May 17 00:00:00 2024,Dune,4,2001\n",
        Movie("tt01", "Dune", 2001),
        Scale(1, 10),
    ),
]


@pytest.mark.parametrize(("text", "movie", "scale"), EXPORTS)
def test_one_persons_export(file, text, movie, scale):
    with pytest.raises(StarcastError, match="--user-id ID"):
        imported(file(text))
    assert read(file(text), user_id="me") == [("me", movie.movie_id, 4, 1_715_904_000)]
    summary, movies = imported(file(text), user_id=7)
    assert (list(movies.values()), summary.scale) == ([movie], scale)


def test_an_export_changes_no_stored_movie_and_keeps_to_its_scale(file):
    with Starcast() as starcast:
        starcast.import_ratings(ratings_of([5]), movies={"id": [5], "title": ["Ours"]})
        assert starcast.import_ratings(file(EXPORTS[2][0]), user_id="me").described == 0
        with pytest.raises(StarcastError, match="is on a scale of 1 to 10"):
            starcast.import_ratings(file(EXPORTS[0][0]), user_id="me")


def test_one_persons_own_list(file):
    for text in "title,stars\nHeat,4\n", "Heat,4\n":
        assert read(file(text), user_id="1.0") == [("1.0", "Heat", 4, None)]
    with pytest.raises(StarcastError, match="leave out --user-id"):
        read(ratings_of("xy"), user_id="me")
