// Problems by cause, each with its evidence and its fix.

function fixBox({ where, command }) {
  const control = button("Copy", (element) => copy(command, element));
  control.setAttribute("aria-live", "polite");
  return make("div", "fix", make("p", "quiet", where), make("code", "", command), control);
}

function problemBody(problem, where, fixes) {
  return make("div", "problem",
    make("p", "message", problem.message),
    where,
    problem.evidence.length && make("pre", "", problem.evidence.join("\n")),
    fixes.map(fixBox));
}

function problemOfFleet(problem) {
  const hidden = problem.hosts.length - problem.shown.length;
  const covered = problem.fixes.length ? "; the fix is for all" : "";
  const others = hidden && make("p", "quiet", `And ${counted(hidden, "host")} that the search leaves out${covered}.`);
  return problemBody(problem, [hostList(problem.shown), others], problem.fixes);
}

function problemOfHost(problem, host) {
  const fixes = problem.fixes.slice(0, 1).map((fix) => ({ ...fix, command: problem.own[host.place] ?? fix.command }));
  return make("div", `cause ${problem.severity}`, badge(problem.severity, problem.cause), problemBody(problem, null, fixes));
}

// For how many runs in a row this cause has been there.
function age(cause) {
  if (!data.history.length) return null;
  const lastWithout = data.history.findLastIndex((run) => !own(run.problems, cause));
  const first = data.history[lastWithout + 1];
  return first ? `since ${lastWithout < 0 ? "at least " : ""}${spokenTime(first.time)}` : "new";
}

function showProblems(found) {
  const problems = narrowed(data.problems.filter((problem) => found.wantsCause(problem.cause)), found.hosts);
  const cards = [...groupBy(problems, (problem) => problem.cause)].map(([cause, its]) => {
    const { severity } = its[0];
    const count = new Set(its.flatMap((problem) => problem.shown)).size;
    const summary = make("summary", "", badge(severity, cause), make("span", "count", counted(count, "host")),
      severity !== "info" && make("span", "quiet", age(cause)));
    const card = Object.assign(make("details", `cause ${severity}`, summary), { open: printing || severity !== "info" });
    return fill(card, its, problemOfFleet, 3);
  });
  show(byId("problems"), found.hosts.length && [make("h2", "", "Problems"), ...(cards.length ? cards : [make("p", "quiet", "None.")])]);
}
