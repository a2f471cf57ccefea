// The section about the ratings themselves.
"use strict";

const NO_RATINGS = "this run was trained on events alone";
const NO_TIMES = "the ratings have no timestamps";
const NO_YEARS = "the movies have no years";
const NO_GENRES = "the movies have no genres";
const NO_GROUPS = "there are too few users to show without showing one person's ratings";

function summary({ summary: s }) {
  const years = (span) => (span.length ? span.join("–") : "–");
  const tiles = {
    Ratings: whole(s.ratings),
    Users: whole(s.users),
    "Movies rated": whole(s.movies),
    Density: percent(s.density),
    "Mean ± SD": `${s.mean.toFixed(2)} ± ${s.deviation.toFixed(2)}`,
    "Years rated": years(s.years_rated),
  };
  const facts = [
    ["Scale", s.scale.join(" to ")],
    ["Genres", whole(s.genres)],
    ["Years released", years(s.years_released)],
    ["Movies with no rating", whole(s.unrated_movies)],
    ["Ratings with no timestamp", whole(s.missing.timestamps)],
    ["Rated movies with no title / year / genre",
      [s.missing.titles, s.missing.years, s.missing.genres].map(whole).join(" / ")],
  ];
  return [
    el("h2", {}, "Summary"),
    el("dl", { class: "tiles" }, Object.entries(tiles).map(([name, value]) =>
      el("div", { class: "card" }, el("dt", {}, name), el("dd", {}, value)))),
    el("div", { class: "cards" },
      card("What is there, and what is missing",
        table([["Fact", (row) => row[0]], ["Value", (row) => row[1], String]], facts), "", true)),
  ];
}

function ratingValues({ values, counts, binned }) {
  const isWhole = (at) => binned || Number.isInteger(values[at]);
  const some = (wanted) => [values, counts].map((own) => own.filter((_, at) => isWhole(at) === wanted));
  const [wholes, halves] = [some(true), some(false)];
  const commonest = values[counts.indexOf(Math.max(...counts))];
  const share = percent(total(wholes[1]) / total(counts));
  return card(
    "Ratings by value",
    chart(() => ({
      traces: halves[0].length
        ? [bars(...wholes, "one", { name: "Whole stars" }), bars(...halves, "two", { name: "In between" })]
          .map((trace) => ({ ...trace, offsetgroup: "all" }))
        : [bars(values, counts)],
      x: { title: "Rating" },
      y: { title: "Ratings" },
    })),
    `The commonest rating is ${binned ? "about " : ""}${commonest}.` +
      (binned ? "" : ` Whole stars make up ${share} of the ratings.`),
  );
}

function spreads(data) {
  const activity = (own, who) => card(
    `Ratings per ${who}`,
    doublings(own, "Ratings", "Count"),
    `The median ${who} has ${whole(own.median)}, and the most is ${whole(own.most)}. Each bar doubles.`,
  );
  const means = (own, who) => card(
    `Mean rating per ${who}`,
    histogram(own, "Mean rating", "Count", "three"),
    `The median is ${own.median.toFixed(2)}. Any spikes at round values are ${who}s with few ratings.`,
  );
  const values = ratingValues(data.values);
  values.classList.add("double");
  return group("How the ratings are spread", [
    values, activity(data.per_movie, "movie"), activity(data.per_user, "user"),
    means(data.movie_means, "movie"), means(data.user_means, "user"),
    ratingMatrix(data),
  ], "three");
}

const hasGroups = ({ ratings }) => ratings.flat().some((value) => value != null);

function ratingMatrix(data) {
  const { ratings, users, titles, min_raters: fewest, density } = data.pictured;
  if (!hasGroups(data.pictured)) return leftOut("The rating matrix", NO_GROUPS);
  return card("The rating matrix", matrix(data, ratings),
    `The ${whole(users)} most active users in groups of about ${whole(users / ratings.length)}, by the ` +
    `${titles.length} most rated movies. A cell is a group's mean rating, and is empty if fewer than ` +
    `${fewest} of them rated the movie. These users gave ${percent(density)} of the ratings that they ` +
    `could have here; the whole matrix is ${percent(data.summary.density)} full.`,
    true);
}

// Columns are the pictured movies, with a tick in the middle of each genre that has room for one.
function moviePicture({ titles, genres }, z, settings) {
  const wide = [...new Set(genres)].filter((g) => g && genres.lastIndexOf(g) - genres.indexOf(g) > 3);
  const ticks = {
    tickvals: wide.map((genre) => (genres.indexOf(genre) + genres.lastIndexOf(genre)) / 2),
    ticktext: wide.map((genre) => plain(genre.slice(0, 16))),
  };
  const across = wide.length ? "Movies, by first genre" : "Movies";
  return picture(z, { across, labels: titles, ticks, ...settings });
}

function matrix({ pictured, summary: { mean, scale: [low, high] } }, z, centred = false) {
  const shown = centred ? z.map((row) => row.map((v) => (v == null ? 0 : +(v - mean).toFixed(2)))) : z;
  const centre = centred ? 0 : (low + high) / 2;
  const reach = (high - low) / (centred ? 3 : 2);
  return moviePicture(pictured, shown, { centre, reach, down: "Groups of users, most active first" });
}

function genres({ genres: rows, summary }) {
  if (!rows.length) return leftOut("Genres", NO_GENRES);
  const best = least(rows, (row) => -row.mean);
  const columns = [
    ["Genre", (row) => row.genre],
    ["Movies", (row) => row.movies, whole],
    ["Ratings", (row) => row.ratings, whole],
    ["Users", (row) => row.users, whole],
    ["Mean rating", (row) => row.mean, fixed(2)],
  ];
  return card(
    rows.length < summary.genres ? `The ${rows.length} most rated genres` : "All genres",
    table(columns, rows, { sortable: true }),
    `${rows[0].genre} is rated most often, and ${best.genre} best (${best.mean.toFixed(2)}). ` +
      "A movie counts in each of its genres. Choose a heading to sort.",
    true,
  );
}

function leadingGenres({ leading, summary }, m) {
  const byYear = (title, when, what, label, caption) => {
    const shown = leading.filter((genre) => genre[when].years.length);
    if (!shown.length) {
      return leftOut(title, !leading.length ? NO_GENRES : when === "rated" ? NO_TIMES : NO_YEARS);
    }
    const traces = () => shown.flatMap(({ genre, [when]: own }, at) => {
      const [tone, legendgroup] = [SERIES[at], String(at)];
      const marker = { size: 4, color: colour(tone), opacity: 0.35 };
      return [
        line(own.years, own[what], tone, { mode: "markers", marker, legendgroup }),
        line(own.years, own.trends[what], tone, { mode: "lines", name: plain(genre), legendgroup }),
      ];
    });
    const x = { title: `Year ${when}`, tickformat: "d" };
    const drawn = chart(() => ({ traces: traces(), x, y: { title: label } }));
    return card(title, drawn, `${caption(shown)} Lines are moving averages.`);
  };
  const peaks = (when) => (shown) => "Busiest year: " + shown.map(({ genre, [when]: own }) =>
    `${genre} ${own.years[own.counts.indexOf(Math.max(...own.counts))]}`).join(", ") + ".";
  return [
    byYear("Ratings by release year", "released", "counts", "Ratings", peaks("released")),
    byYear("Ratings by year rated", "rated", "counts", "Ratings", peaks("rated")),
    byYear("Mean rating by release year", "released", "means", "Mean rating", () =>
      "A year with few ratings can lie anywhere: the weighted rating allows for that."),
    byYear("Weighted rating by release year", "released", "weighted", "Weighted rating", (shown) =>
      `v/(v+m)·R + m/(v+m)·C, with m = ${whole(m)} and C = ${summary.mean.toFixed(2)}. Best years: ` +
      shown.map(({ genre, best }) => `${genre} ${best.join(", ")}`).join("; ") + "."),
  ];
}

function effects({ effects: found }) {
  const kinds = [
    ["movie", "Movie effect", "Movies"],
    ["user", "User effect", "Users"],
    ["user_after_movie", "User effect, after the movie effect", "Users"],
    ["genre", "Genre effect", "Genres", NO_GENRES],
    ["release_year", "Release year effect", "Years", NO_YEARS],
    ["year_rated", "Year rated effect", "Years", NO_TIMES],
  ];
  return kinds.map(([key, title, counted, reason]) => found[key]
    ? card(title, histogram(found[key], "Mean residual", counted, "four"),
      `These effects have a standard deviation of ${found[key].deviation.toFixed(2)}.`)
    : leftOut(title, reason));
}

const dataSection = ({ data, m }) => !data ? [group("Ratings", leftOut("Ratings", NO_RATINGS))] : [
  summary(data),
  spreads(data),
  group("Genres", [genres(data), leadingGenres(data, m)]),
  group("Effects: how far a group's ratings lie from the overall mean", effects(data), "three"),
];
