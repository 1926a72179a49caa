// One host's window, or two hosts side by side.

// The name as it is, else whatever the case and the spaces, else the only one that has it in it.
function hostsCalled(text) {
  const plain = (name) => name.toLowerCase().replace(/\s+/g, "");
  const ways = [(name) => name === text, (name) => plain(name) === plain(text), (name) => plain(name).includes(plain(text))];
  return plain(text) ? ways.map((fits) => hosts.filter((host) => fits(host.name))).find((its) => its.length) ?? [] : [];
}

const asSection = ([title, rows, framework, path]) => ({
  title, framework, path, rows: new Map(rows.map(([name, value, reasons, tone]) => [name, { value, reasons, tone }])),
});

// Sections pair by title. What is left of one framework pairs too, wherever each host keeps it.
function pairs(left, right) {
  const unpaired = new Set(right);
  const take = (fits) => {
    const found = [...unpaired].find(fits);
    unpaired.delete(found);
    return found;
  };
  const paired = left.map((section) => [section, take((it) => it.title === section.title)]);
  for (const pair of paired) pair[1] ??= take((it) => it.framework && it.framework === pair[0].framework);
  return [...paired, ...[...unpaired].map((section) => [undefined, section])];
}

function valueCell(row, isMarked) {
  if (!row) return make("td", "", "–");
  const value = row.tone ? badge(row.tone, row.value) : row.value;
  return make("td", "", make(isMarked ? "mark" : "span", "value", value), row.reasons.map((reason) => make("p", "quiet", reason)));
}

function sectionRows(sides, onlyDifferences) {
  // That two environments have different paths is said once, in the title.
  const essence = (row, side) => row && JSON.stringify([row.value, row.reasons.map((it) => (side.path ? it.replaceAll(side.path, "") : it))]);
  const rows = [...new Set(sides.flatMap((side) => [...side?.rows.keys() ?? []]))].flatMap((name) => {
    const its = sides.map((side) => side?.rows.get(name));
    if (onlyDifferences && essence(its[0], sides[0]) === essence(its[1], sides[1])) return [];
    const differ = its.length > 1 && its[0]?.value !== its[1]?.value;
    return make("tr", "", Object.assign(make("th", "", name), { scope: "row" }), its.map((row) => valueCell(row, differ)));
  });
  const [first, second] = sides.filter(Boolean);
  const title = second && second.title !== first.title ? `${first.title} and ${second.path}` : first.title;
  const heading = make("tr", "section", Object.assign(make("th", "", title), { colSpan: sides.length + 1 }));
  return rows.length ? [heading, ...rows] : [];
}

function findingsSection(host) {
  const rows = [...groupBy(host.problems, (problem) => problem.cause)]
    .map(([cause, its]) => [cause, its[0].severity, its.map((problem) => problem.message), its[0].severity]);
  return ["Problems", rows];
}

function showDetails(sides, onlyDifferences) {
  const [left, right] = sides.map((host) => [...(sides.length > 1 ? [findingsSection(host)] : []), ...host.sections].map(asSection));
  const rows = (right ? pairs(left, right) : left.map((section) => [section])).flatMap((its) => sectionRows(its, onlyDifferences));
  show(byId("details"),
    make("colgroup", "", make("col", "")),
    right && make("thead", "", make("tr", "", make("td", ""), sides.map((host) => make("th", "", host.name)))),
    make("tbody", "", rows.length ? rows : make("tr", "", Object.assign(make("td", "", "No difference."), { colSpan: 3 }))));
}

function showHost({ host: name, vs, all }) {
  const dialog = byId("host");
  if (!name) {
    dialog.close();
    return;
  }
  const [host, ...rivals] = hostsCalled(name);
  const known = host && !rivals.length;
  const others = known ? hostsCalled(vs) : [];
  const sides = known ? [host, ...(others.length === 1 ? others : [])] : [];

  byId("name").textContent = sides.map((it) => it.name).join(" and ") || name;
  byId("about").textContent = [host?.groups.length && sides.length === 1 && `In ${host.groups.join(", ")}`, describeRun(data.summary)]
    .filter(Boolean).join(" · ");
  byId("unmatched").textContent = !known ? "This report has no such host."
    : others.length > 1 ? `${counted(others.length, "host")} match “${vs.trim()}”: ${fewHosts(others)}.`
      : vs.trim() && !others.length ? `No host matches “${vs.trim()}”.` : "";
  if (byId("other").value !== vs) byId("other").value = vs;
  byId("different").checked = !all;
  byId("different").parentElement.hidden = sides.length < 2;

  const changes = sides.length === 1 ? narrowed(data.since ?? [], sides) : [];
  show(byId("its-problems"),
    sides.length === 1 && host.problems.map((problem) => problemOfHost(problem, host)),
    changes.length && [make("h3", "", "Since last seen"), make("ul", "lines", changes.map((it) => differenceItem({ ...it, shown: null })))]);
  if (known) showDetails(sides, sides.length > 1 && !all);
  else show(byId("details"));
  if (!dialog.open) {
    dialog.showModal();
    byId("close").focus();  // a field would bring up a phone's keyboard
  }
}
