"""What an id and a movie's description may be. Files, HTTP and Python all keep to these."""

MAX_ID_LENGTH = 256
"""In characters. Two ids of four-byte characters still fit a PostgreSQL index entry."""

ID_PATTERN = r"^[^\s\x00-\x1f\x7f]([^\x00-\x1f\x7f]*[^\s\x00-\x1f\x7f])?$"
"""An id is any text with no control character, and no space at either end."""

MAX_YEAR = 2200
MAX_TITLE_LENGTH = 1000
MAX_GENRES = 100
"""Of one movie, or in one filter."""

MAX_GENRE_LENGTH = 100
