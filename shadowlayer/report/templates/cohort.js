// Searches, filters and sorts the contact sheet. It only hides and moves elements, and never builds markup from text.
const [search, flag, verdict, order, shown, sheet] = ["search", "flag", "verdict", "order", "shown", "sheet"].map(
  (id) => document.getElementById(id),
);
const subjects = [...sheet.children];
const groups = [...sheet.querySelectorAll("article, .visit, .breast")];
const scans = [...sheet.querySelectorAll(".scan")].map((element) => ({
  element,
  flags: element.dataset.flags.split(" ").filter(Boolean),
  text: [element.closest("article").dataset.name, element.closest(".visit")?.dataset.study, element.textContent]
    .join(" ")
    .toLowerCase(),
}));

function hasChosenFlag({ element, flags }) {
  const isClean = element.dataset.status === "done" && !flags.length;
  if (flag.value === "*") return !isClean;
  if (flag.value === "-") return isClean;
  return ["", element.dataset.status, ...flags].includes(flag.value);
}

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  let count = 0;
  for (const scan of scans) {
    const fits =
      hasChosenFlag(scan) &&
      ["", scan.element.dataset.verdict].includes(verdict.value) &&
      words.every((word) => scan.text.includes(word));
    scan.element.toggleAttribute("hidden", !fits);
    count += fits;
  }
  for (const group of groups) group.toggleAttribute("hidden", !group.querySelector(".scan:not([hidden])"));
  shown.textContent = `${count} of ${scans.length} scans are shown.`;
}

function sort() {
  const key = order.value.replace("-", "");
  const sign = key === order.value ? -1 : 1;
  const rank = (subject) => (subject.dataset[key] ? sign * subject.dataset[key] : Number.MAX_VALUE);
  const names = new Intl.Collator(undefined, { numeric: true });
  const compare = key === "name" ? (a, b) => names.compare(a.dataset.name, b.dataset.name) : (a, b) => rank(a) - rank(b);
  sheet.append(...[...subjects].sort(compare));
}

for (const control of [search, flag, verdict]) control.addEventListener("input", filter);
order.addEventListener("input", sort);
// On the way back from a report, the browser restores the controls and fires no event.
addEventListener("pageshow", () =>
  setTimeout(() => {
    filter();
    if (order.value) sort();
  }),
);
