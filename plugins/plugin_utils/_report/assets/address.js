// The address is the page's only state: #q=SEARCH&host=NAME&vs=OTHER&all=1. So links, reload and Back work.

function address() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(["q", "host", "vs", "all"].map((key) => [key, given.get(key) ?? ""]));
}

const asHash = (state) => `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;

// It keeps the search, unless it gives another.
function link(state, className, ...children) {
  const element = Object.assign(make("a", className, ...children), { href: asHash({ q: address().q, ...state }) });
  element.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go({ host: "", vs: "", all: "", ...state });
  });
  return element;
}

// What is typed into one field in one go is one step for Back.
let typingIn = null;

function go(changes, field = null) {
  const replaces = field && field === typingIn;
  typingIn = field;
  history[replaces ? "replaceState" : "pushState"](null, "", asHash({ ...address(), ...changes }));
  render();
}
