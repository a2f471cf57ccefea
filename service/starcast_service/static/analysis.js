// Lays an analysis out as sections, one at a time, chosen by the address's fragment.
"use strict";

function showAnalysis(analysis, more = {}) {
  const views = { data: ["Data", dataSection], models: ["Models", modelsSection], ...more };
  const parts = Object.entries(views).map(([name, [label, build]]) => ({
    name,
    link: el("a", { href: `#${name}` }, label),
    section: el("section", { "aria-label": label }, build(analysis)),
  }));
  const choose = () => {
    const chosen = parts.find(({ name }) => location.hash === `#${name}`) ?? parts[0];
    for (const part of parts) {
      part.section.hidden = part !== chosen;
      if (part === chosen) part.link.setAttribute("aria-current", "page");
      else part.link.removeAttribute("aria-current");
    }
    redraw((node) => node.data);
  };
  document.querySelector("nav").replaceChildren(...parts.map(({ link }) => link));
  document.querySelector("main").replaceChildren(...parts.map(({ section }) => section));
  const trained = new Date(1000 * analysis.created).toISOString().slice(0, 16).replace("T", " ");
  document.querySelector("#run").textContent =
    `Run ${analysis.run} · trained ${trained} UTC · serves ${analysis.rmse.serving ?? "lists"}`;
  addEventListener("hashchange", choose);
  choose();
}
