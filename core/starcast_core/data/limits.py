"""What ids, descriptions, attributes and events may be. Files, HTTP and Python keep to these."""

MAX_ID_LENGTH = 256
"""In characters. Two ids of four-byte characters still fit a PostgreSQL index entry."""

ID_PATTERN = r"^[^\s\x00-\x1f\x7f]([^\x00-\x1f\x7f]*[^\s\x00-\x1f\x7f])?$"
"""An id is any text with no control character, and no space at either end."""

MAX_YEAR = 2200
MAX_TITLE_LENGTH = 1000
MAX_GENRES = 100
"""Of one movie, or in one filter."""

MAX_GENRE_LENGTH = 100

MOVIE_FIELDS = "movie_id", "title", "year", "genres", "hidden"
"""The fields of a `Movie`. No attribute of a movie has one of these names."""

MAX_ATTRIBUTES = 200
"""Names of attributes, in a store: so many for movies, and so many for users."""

MAX_NAME_LENGTH = 64
"""Of an attribute, or of a kind of event."""

MAX_LABEL_LENGTH = 256
MAX_LABELS = 1000
MAX_TEXT_LENGTH = 50_000
MAX_VECTOR_LENGTH = 4096
MAX_NUMBER = 1e30
"""Of an attribute's number, or an event's value. Sums of many still fit a float32."""

MAX_ATTRIBUTE_BYTES = 256 * 1024
"""Of all the attributes of one movie or user, as JSON."""

MAX_KINDS = 100
"""Kinds of event in one file, and kinds that a run tells apart."""
