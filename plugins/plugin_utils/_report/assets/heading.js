// Which job ran, when, and its verdict. The figures are the whole run's, and each is a link that searches.

function showHeading() {
  const { summary } = data;
  const job = summary.jobs.join(", ") || "no job";
  const labels = Object.entries(data.labels).map(([name, value]) => `${name} ${value}`);
  const pending = data.pending ? [`${counted(data.pending, "host")} still to come`] : [];
  document.title = `${summary.verdict} · ${job} · GPU fleet report`;
  show(byId("run"),
    make("b", "job", job),
    summary.check_mode && make("b", "job dry", "check mode: nothing was changed"),
    [spokenTime(summary.time), `run ${summary.run}`, ...labels, ...pending].map((text) => make("span", "", text)));
  byId("verdict").textContent = summary.verdict;

  const chips = (field, counts) => Object.entries(counts).map(([name, count]) =>
    link({ q: `${field}:${name}` }, `badge ${name}`, `${figure(count)} ${name.replace("-", " ")}`));
  show(byId("statuses"), make("span", "label", "Health"), chips("status", summary.statuses));
  show(byId("outcomes"), !onlyLooked && [make("span", "label", "Job"), ...chips("outcome", summary.outcomes)]);
}

// An audit has nothing to say of changes.
const onlyLooked = data.summary.jobs.every((job) => job === "audit") && hosts.every((host) => !host.changes.length);

function showCount(found) {
  const total = counted(hosts.length, "host");
  byId("count").textContent = found.words.length ? `${figure(found.hosts.length)} of ${total}` : total;
  byId("copy").disabled = !found.hosts.length;
  show(byId("understood"), found.words.length && [`Showing: ${found.words.join(" · ")} `, link({ q: "" }, "clear", "Clear")]);
}
