"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const TITLES = {
  os: "OS", gpus: "GPUs", driver: "Driver", cuda: "CUDA", cudnn: "cuDNN", nccl: "NCCL", cublas: "cuBLAS",
  cusparse: "cuSPARSE", cusolver: "cuSOLVER", curand: "cuRAND", cufft: "cuFFT", cupti: "CUPTI", nvrtc: "NVRTC",
  nvjitlink: "nvJitLink", tensorrt: "TensorRT", cutensor: "cuTENSOR", cusparselt: "cuSPARSELt",
};

// The only way in which anything gets onto the page: strings become text nodes, never markup.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

function button(text, action) {
  const element = make("button", "", text);
  element.addEventListener("click", action);
  return element;
}

// Long lists come a page at a time, so that 2,000 hosts open as quickly as 5.
function fill(parent, items, render, size, wrap = (more) => more) {
  parent.append(...items.slice(0, size).map(render));
  if (items.length > size) {
    const more = wrap(button(`show more (${(items.length - size).toLocaleString("en")} left)`, () => {
      more.remove();
      fill(parent, items.slice(size), render, size * 2, wrap);
    }));
    parent.append(more);
  }
  return parent;
}

function hostList(hosts, title) {
  const link = (host) => button(host, () => openHost(host));
  if (hosts.length <= 3) return fill(make("div", "names"), hosts, link, 3);
  const folded = make("details", "", make("summary", "", `${title} `, make("span", "quiet", `(${hosts.length})`)));
  folded.addEventListener("toggle", () => folded.append(fill(make("div", "names"), hosts, link, 100)), { once: true });
  return folded;
}

function showVerdict() {
  const { error = 0, unreachable = 0, warning = 0 } = data.counts;
  const total = Object.keys(data.hosts).length;
  const of = (count) => `${count.toLocaleString("en")} of ${counted(total, "host")}`;
  const bad = error + unreachable;
  byId("verdict").textContent = bad ? `${of(bad)} ${bad === 1 ? "needs" : "need"} attention`
    : warning ? `No errors; warnings on ${of(warning)}` : `No problems on ${counted(total, "host")}`;
  const labels = Object.entries(data.labels).map(([name, value]) => `${name} ${value}`);
  byId("run").textContent = ["gpufleet.cuda", `run ${data.run}`, data.checkMode && "check mode: nothing was changed", ...labels]
    .filter(Boolean).join(" · ");
  byId("counts").append(...Object.entries(data.counts).map(
    ([status, count]) => make("span", `status ${status}`, `${count.toLocaleString("en")} ${status}`)));
}

function showProblems() {
  const causes = new Map();
  for (const problem of data.problems) {
    causes.set(problem.cause, causes.get(problem.cause) || []).get(problem.cause).push(problem);
  }
  const render = (problem) => make("div", "problem",
    make("p", "", problem.message),
    hostList(problem.hosts, problem.title),
    problem.evidence.length && make("pre", "quiet", problem.evidence.join("\n")),
    problem.fix && make("code", "fix", problem.fix));
  if (causes.size) byId("problems").append(make("h2", "", "Problems, by cause"));
  for (const [cause, problems] of causes) {
    const hosts = new Set(problems.flatMap((problem) => problem.hosts));
    const summary = make("summary", "", make("b", "", cause), counted(hosts.size, "host"));
    const card = make("details", `cause ${problems[0].severity}`, summary);
    card.open = problems[0].severity !== "info";
    byId("problems").append(fill(card, problems, render, 2));
  }
}

// A rare value in a column where most hosts agree. fleet-skew marks those that differ within their group.
const outliers = data.columns.map((_, column) => {
  const counts = new Map();
  for (const { cells, hosts } of data.rows) {
    if (cells[column]) counts.set(cells[column], (counts.get(cells[column]) || 0) + hosts.length);
  }
  const most = Math.max(...counts.values());
  return new Set([...counts].filter(([, count]) => count * 10 <= most).map(([value]) => value));
});
const searchable = data.details.map((sections) => JSON.stringify(sections).toLowerCase());

function showMatrix() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const inDetails = words.map((word) => searchable.map((text) => text.includes(word)));
  const matches = (name) => words.every((word, number) => {
    const host = data.hosts[name];
    return inDetails[number][host.details] || [name, ...host.groups].join(" ").toLowerCase().includes(word);
  });
  const rows = data.rows.map((row) => ({ ...row, shown: row.hosts.filter(matches) })).filter((row) => row.shown.length);
  const isOdd = (row, column) => row.odd.includes(data.columns[column]) || outliers[column].has(row.cells[column]);
  const render = (row) => make("tr", "",
    make("td", "", hostList(row.shown, row.shown.length === row.hosts.length ? row.title : `${row.shown[0]} and others`)),
    make("td", "", make("span", `status ${row.status}`, row.status)),
    ...row.cells.map((text, column) => make("td", isOdd(row, column) ? "odd" : "", text || "–")));
  const headings = ["Hosts", "Status", ...data.columns.map((name) => TITLES[name] || name)];
  byId("matrix").replaceChildren(
    make("thead", "", make("tr", "", ...headings.map((text) => make("th", "", text)))),
    fill(make("tbody", ""), rows, render, 100, (more) => make("tr", "", make("td", "", more))));
  byId("legend").textContent = rows.length
    ? "Identical hosts share a row. A marked cell differs from its group, or is rare. Choose a host to see what it loads."
    : "No host matches.";
}

function showDetails() {
  const names = [byId("name").textContent, byId("other").value].filter((name) => Object.hasOwn(data.hosts, name));
  const sides = names.map((name) => new Map(Object.entries(data.details[data.hosts[name].details])));
  const comparing = sides.length > 1;
  const body = make("tbody", "");
  for (const title of new Set(sides.flatMap((side) => [...side.keys()]))) {
    const tables = sides.map((side) => new Map(Object.entries(side.get(title) || {})));
    const rows = [...new Set(tables.flatMap((table) => [...table.keys()]))].flatMap((key) => {
      const values = tables.map((table) => table.get(key) || ["–"]);
      const differs = comparing && String(values[0]) !== String(values[1]);
      const cell = ([value, ...reasons]) => make("td", differs && values[0][0] !== values[1][0] ? "odd" : "",
        value, ...reasons.map((reason) => reason && make("p", "quiet", reason)));
      return comparing && byId("different").checked && !differs ? [] : make("tr", "", make("td", "", key), ...values.map(cell));
    });
    const heading = Object.assign(make("th", "", title), { colSpan: sides.length + 1 });
    if (rows.length) body.append(make("tr", "", heading), ...rows);
  }
  if (!body.children.length) body.append(make("tr", "", make("td", "", "No difference.")));
  byId("different").parentElement.hidden = !comparing;
  byId("details").replaceChildren(make("colgroup", "", make("col", "")),
    make("thead", "", make("tr", "", ...["", ...names].map((name) => make("th", "", name)))), body);
}

function openHost(name) {
  byId("name").textContent = name;
  byId("other").value = "";
  if (!byId("names").children.length) byId("names").append(...Object.keys(data.hosts).map((host) => new Option(host)));
  showDetails();
  byId("host").showModal();
  byId("close").focus();
}

byId("search").addEventListener("input", showMatrix);
byId("other").addEventListener("input", showDetails);
byId("different").addEventListener("change", showDetails);
byId("close").addEventListener("click", () => byId("host").close());
showVerdict();
showProblems();
showMatrix();
