// Trying the service: a user's list with its reasons, and a visitor's, which stores nothing.
"use strict";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function curl(path, body) {
  const words = ["curl", quoted(new URL(path, location).href)];
  if (sessionStorage.getItem("key")) words.push('-H "Authorization: Bearer $KEY"');
  if (body) words.push("-H 'Content-Type: application/json' -d", quoted(JSON.stringify(body)));
  return el("pre", { tabindex: "0" }, words.join(" "));
}

const titleOf = (movie) => movie.title ?? movie.movie_id;

// A card that shows the answer to its latest call, and the call as a curl line.
function panel(title, waiting, ...controls) {
  const body = el("div", { "aria-live": "polite" }, el("p", { class: "note" }, waiting));
  let latest = 0;
  const load = async (path, request, render) => {
    const mine = ++latest;
    const answer = await call(path, request).catch((error) => error);
    const failed = answer instanceof Error;
    const content = failed ? el("p", { role: "alert" }, answer.message) : render(answer);
    if (mine === latest) body.replaceChildren(...[content].flat(), curl(path, request));
    return failed;
  };
  return { node: card(title, [controls, body]), load };
}

function form(label, action, submit, attributes = {}) {
  const input = el("input", { required: "required", autocomplete: "off", ...attributes });
  const send = (event) => {
    event.preventDefault();
    submit(input.value.trim());
  };
  return el("form", { submit: send }, el("label", {}, label, input), el("button", {}, action));
}

function listTable({ items }) {
  const why = ({ because, genres }) => because?.length
    ? "Because of " + because.map((reason) => `${titleOf(reason)} (${reason.event ?? `${reason.rating}★`})`).join("; ")
    : genres.join(", ");
  return table([
    ["Movie", (item) => [titleOf(item), el("small", {}, why(item))]],
    ["Predicted", (item) => item.rating, fixed(1)],
  ], items);
}

function forUser() {
  const SHOWN = 200;
  const look = (id) => {
    const path = `users/${encodeURIComponent(id)}`;
    history.load(`${path}/ratings`, null, ({ ratings }) => [
      table([
        ["Movie", titleOf],
        ["Rating", (row) => row.rating, String],
        ["Date", (row) => row.timestamp, (t) => (t == null ? "–" : new Date(1000 * t).toISOString().slice(0, 10))],
      ], ratings.slice(0, SHOWN)),
      el("p", { class: "note" }, ratings.length
        ? `The latest ${Math.min(SHOWN, ratings.length)} of ${whole(ratings.length)}.`
        : "This user has no ratings. With no events either, their list is what is popular now."),
    ]).then((refused) => list.load(`${path}/recommendations${refused ? "" : "?explain=true"}`, null, listTable));
  };
  const history = panel("Their ratings", "Enter a user's id.", form("User id", "Look up", look));
  const list = panel("Their list", "It appears here, with its reasons.");
  return [history.node, list.node];
}

function forVisitor([low, high]) {
  const given = new Map();
  const steps = [0, 1, 2, 3, 4].map((at) => (low <= 1 && high === 5 ? at + 1 : low + (at * (high - low)) / 4));
  const stars = (movie) => {
    const show = () => buttons.forEach((button, at) => {
      const rating = given.get(movie.movie_id)?.rating;
      button.classList.toggle("lit", rating >= steps[at]);
      button.setAttribute("aria-pressed", rating === steps[at]);
    });
    const rate = (rating) => () => {
      const again = given.get(movie.movie_id)?.rating === rating;
      given.delete(movie.movie_id);
      if (!again) given.set(movie.movie_id, { movie, rating });
      show();
      recommend();
    };
    const buttons = steps.map((rating) =>
      el("button", { click: rate(rating), "aria-label": `Rate ${titleOf(movie)} ${rating}` }, "★"));
    show();
    return el("span", { class: "stars" }, buttons);
  };
  const recommend = () => {
    const ratings = [...given].map(([movie_id, { rating }]) => ({ movie_id, rating }));
    const said = [...given.values()].map(({ movie, rating }) => `${titleOf(movie)} ${rating}★`);
    const note = el("p", { class: "note" }, said.length ? `You rated: ${said.join("; ")}.` : "No ratings yet.");
    list.load("recommendations", { ratings, explain: true }, (answer) => [listTable(answer), note]);
  };
  const search = (q) => found.load(`movies?q=${encodeURIComponent(q)}`, null, ({ items }) => items.length
    ? table([["Movie", titleOf], ["Your rating", stars, (node) => node]], items)
    : el("p", { class: "note" }, "No title matches."));
  const found = panel("Give some movies stars", "", form("Title", "Search", search, { required: "" }));
  const list = panel("Your list", "");
  search("");
  recommend();
  return [found.node, list.node];
}

const trySection = ({ data }) => [
  data ? group("As a visitor: nothing is stored", forVisitor(data.summary.scale)) : [],
  group("As one of your users", forUser()),
];
