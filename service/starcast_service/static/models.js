// The section about the models.
"use strict";

const served = (rmse) => rmse.models.find((row) => row.model === rmse.serving);

function accuracy({ rmse }) {
  const measured = rmse.models.filter((row) => row.rmse != null);
  const columns = [
    ["Model", (row) => [row.label + (row === served(rmse) ? " (served)" : ""), el("small", {}, row.model)]],
    ["RMSE", (row) => row.rmse, fixed(4)],
    ["95% interval", (row) => row.ci95, (ends) => ends?.map(fixed(4)).join(" – ") ?? "–"],
    ...(rmse.protocol.replayed ? [["Replay RMSE", (row) => row.rmse_replay, fixed(4)]] : []),
    ["Warm RMSE", (row) => row.rmse_warm, fixed(4)],
    ...(rmse.protocol.options.min_ratings ? [["Covered RMSE", (row) => row.rmse_covered, fixed(4)]] : []),
    ["MAE", (row) => row.mae, fixed(4)],
    ["In 90% interval", (row) => row.coverage, percent],
    ["Fit (s)", (row) => row.fit_seconds, fixed(2)],
  ];
  const dots = () => ({
    traces: [{
      mode: "markers",
      x: measured.map((row) => row.rmse),
      y: measured.map((row) => row.label),
      marker: { size: 10, color: measured.map((row) => colour(row === served(rmse) ? "two" : "one")) },
      error_x: {
        array: measured.map((row) => row.ci95[1] - row.rmse),
        arrayminus: measured.map((row) => row.rmse - row.ci95[0]),
        color: colour("faint"), width: 0,
      },
    }],
    x: { title: "RMSE on held-out ratings", showgrid: true },
    y: { autorange: "reversed", showgrid: false },
  });
  const rows = table(columns, rmse.models, { marked: (row) => row === served(rmse) });
  rows.style.maxHeight = "none";
  if (!served(rmse).rmse) return [card("Errors", rows, rmse.protocol.description, true)];
  const worst = least(measured, (row) => -row.rmse);
  return [
    card("Error of each model", chart(dots),
      `Lower is better. The served model's error is ${percent(1 - served(rmse).rmse / worst.rmse)} under ` +
      `that of ${worst.model}. Bars are 95% intervals, which mostly reflect which users there are.`),
    errorBy(rmse, "by_user_activity", "user"),
    card("The RMSE table", rows, rmse.protocol.description, true),
    errorBy(rmse, "by_movie_popularity", "movie"),
    coverage(served(rmse)),
    ...reliability(served(rmse)),
  ];
}

const bandLabels = (bands) =>
  bands.map((band) => (band.most > 1e9 ? `${whole(band.least)}+` : range(band.least, band.most)));

function errorBy(rmse, key, who) {
  const shown = rmse.models.filter((row) => [rmse.serving, "movie_user_reg"].includes(row.model));
  const hardest = least(served(rmse)[key], (band) => -band.rmse);
  return card(
    `Error by ${who === "user" ? "user activity" : "movie popularity"}`,
    chart(() => ({
      traces: shown.map((row) => line(bandLabels(row[key]), row[key].map((band) => band.rmse),
        row === served(rmse) ? "two" : "one", { name: row.model })),
      x: { title: `The ${who}'s training ratings`, type: "category" },
      y: { title: "RMSE" },
    })),
    `The served model does worst for ${who}s with ${bandLabels([hardest])} ratings: ` +
      `${hardest.rmse.toFixed(3)}, over ${whole(hardest.count)} held out.`,
  );
}

function coverage({ by_user_activity: bands, coverage: overall }) {
  const labels = bandLabels(bands);
  return card(
    "Interval coverage",
    chart(() => ({
      traces: [
        bars(labels, bands.map((band) => band.coverage), "three"),
        line(labels, labels.map(() => 0.9), "ink", { mode: "lines", name: "Aim: 90%" }),
      ],
      x: { title: "The user's training ratings", type: "category" },
      y: { tickformat: ".0%", range: [0, 1] },
    })),
    `${percent(overall)} of held-out ratings fell inside the served model's 90% interval.`,
  );
}

function reliability({ reliability: bands = [] }) {
  const share = { tickformat: ".0%", range: [0, 1] };
  const gap = total(bands.map((band) => band.count * Math.abs(band.predicted - band.observed)));
  return bands.length ? [card(
    "The chance of a liked rating",
    chart(() => ({
      traces: [
        line([0, 1], [0, 1], "faint", { mode: "lines", name: "Aim" }),
        line(bands.map((band) => band.predicted), bands.map((band) => band.observed), "two"),
      ],
      x: { title: "The chance that was given", ...share },
      y: { title: "The share that was liked", ...share },
    })),
    "A liked rating is in the top quarter of the scale. On held-out ratings, the served model's chances " +
      `were off by ${(100 * gap / total(bands.map((band) => band.count))).toFixed(1)} points on average.`,
  )] : [];
}

function tuning({ rmse }) {
  const curve = (title, setting, wanted) => {
    const rows = rmse.models.filter((row) => row.curves[setting] && wanted(row.model));
    if (!rows.length || !rmse.protocol.validation) return leftOut(title, "this run did not tune it");
    const traces = () => rows.flatMap(({ model, curves, params }, at) => {
      const [x, y] = [0, 1].map((axis) => curves[setting].map((point) => point[axis]));
      const choice = [[params[setting]], [y[x.indexOf(params[setting])]]];
      return [
        line(x, y, SERIES[at], { mode: "lines", name: model }),
        line(...choice, SERIES[at], { marker: { size: 11 } }),
      ];
    });
    const choices = rows.map((row) => `${row.params[setting]} for ${row.model}`).join(", ");
    const drawn = chart(() => ({ traces: traces(), x: { title: setting }, y: { title: "Validation RMSE" } }));
    return card(title, drawn, `A dot marks the choice: ${choices}.`);
  };
  return [
    curve("Regularizing the biases", "lambda", (model) => model !== "svd_reg"),
    curve("The rank of the SVD", "rank", () => true),
    curve("Regularizing the factors", "lambda", (model) => model === "svd_reg"),
  ];
}

function decomposition({ data }) {
  const { svd, pictured } = data;
  if (!svd?.variance.length) return [leftOut("The SVD", "this run has no svd components")];
  const ranks = svd.variance.map((_, at) => at + 1);
  const reach = Math.max(...svd.factors.flat().map(Math.abs));
  const ends = svd.ends.map((own, at) => ({ ...own, factor: at + 1 }));
  const titles = (key) => (row) => row[key].map((title) => el("div", {}, title));
  return [
    ...(hasGroups(pictured) ? [
      card("The centred matrix", matrix(data, pictured.ratings, true),
        "Each group's ratings less the overall mean. A missing cell counts as zero."),
      card(`Its reconstruction at rank ${ranks.length}`, matrix(data, pictured.svd, true),
        "What the SVD predicts for the same groups. The zeros pull it towards the mean."),
    ] : [leftOut("The centred matrix", NO_GROUPS)]),
    card("Variance by component",
      chart(() => ({
        traces: [bars(ranks, svd.variance)], x: { title: "Component" }, y: { tickformat: ".1%" },
      }), true),
      `The first holds ${percent(svd.variance[0])} of the variance, and all ${ranks.length} hold ` +
      `${percent(total(svd.variance))}.`),
    card("Movie factors",
      moviePicture(pictured, svd.factors, { centre: 0, reach, down: "Factors, leading first" }),
      "Movies of one colour in a row are liked by the same people. A row's sign is arbitrary."),
    card("The two ends of the leading factors",
      table([["Factor", (row) => String(row.factor)], ["One end", titles("high")], ["The other", titles("low")]], ends),
      data.summary.missing.titles ? "Movies with no title appear by their ids." : "", true),
  ];
}

function listQuality({ ranking }) {
  return ranking.hold_outs.map(({ label, models, users }) => {
    if (!models.length) return leftOut(label, "no user has such a history to hold out");
    const [ours, popular] = models;
    const columns = [
      ["List", (row) => row.label],
      ["NDCG@10", (row) => row.ndcg, fixed(4)],
      ["Recall@10", (row) => row.recall, fixed(4)],
      ["Coverage", (row) => row.coverage, percent],
    ];
    const drawn = chart(() => ({
      traces: [bars(models.map((row) => row.label), models.map((row) => row.ndcg), "one", {
        marker: { color: models.map((row) => colour(row === ours ? "two" : "faint")) }, width: 0.55,
      })],
      y: { title: "NDCG@10" },
    }));
    const times = popular.ndcg ? `The ranker scores ${(ours.ndcg / popular.ndcg).toFixed(2)} times most popular, over` : "Over";
    return card(`Held out: ${label.toLowerCase()}`, [drawn, table(columns, models)],
      `${times} ${whole(users)} users. ${ranking.protocol}`);
  });
}

function acrossRuns({ runs }) {
  const names = runs.map((run) => `Run ${run.run}`);
  const trend = (title, label, series, caption) => card(title, chart(() => ({
    traces: Object.entries(series).map(([name, value], at) =>
      line(names, runs.map(value), SERIES[at], { name, marker: { size: 8 } })),
    x: { type: "category" },
    y: { title: label },
  })), caption);
  const labels = new Set(runs.flatMap((run) => run.ranking.hold_outs.map((own) => own.label)));
  const ndcg = (label) => (run) => run.ranking.hold_outs.find((own) => own.label === label)?.models[0]?.ndcg;
  const end = (key, at) => (run) => served(run.rmse)?.[key].at(at)?.rmse;
  return [
    trend("Error", "RMSE", {
      All: (run) => served(run.rmse)?.rmse,
      "Least active users": end("by_user_activity", 0),
      "Least rated movies": end("by_movie_popularity", 0),
    }, "Each run is measured on its own held-out ratings."),
    trend("Interval coverage", "Share", { Served: (run) => served(run.rmse)?.coverage },
      "It should stay near 0.9."),
    trend("List quality", "NDCG@10", Object.fromEntries([...labels].map((own) => [own, ndcg(own)])),
      runs.length > 1 ? `The last ${runs.length} runs.` : "Train again to see a trend."),
  ];
}

function eventKinds({ ranking: { events = {}, goal, hold_outs } }) {
  const kinds = Object.keys(events);
  const worths = hold_outs.map(({ label, worths }) => [`Worth (${label.toLowerCase()})`, (kind) => worths[kind], fixed(2)]);
  const columns = [["Event", (kind) => kind], ["Count", (kind) => events[kind], whole], ...worths];
  return kinds.length ? [card("Events", table(columns, kinds),
    `Lists lead to: ${goal.join(", ")}. A worth is what an event says of taste, where a liked rating says 1.`)] : [];
}

const listsGroup = (analysis) => group("Lists", [...listQuality(analysis), ...eventKinds(analysis)]);

const modelsSection = (analysis) => !analysis.data ? [listsGroup(analysis)] : [
  group("Predicted ratings", accuracy(analysis)),
  listsGroup(analysis),
  group("Choices made on validation ratings", tuning(analysis), "three"),
  group("Inside the SVD", decomposition(analysis)),
  group("Across runs", acrossRuns(analysis), "three"),
];
