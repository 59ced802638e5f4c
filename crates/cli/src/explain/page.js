// Makes each value, register and block clickable. A block keeps its number in assembly, as a label.
const NAME = /(\.L\d+_\d+|%\w*\d+\b|\b(?:block|[vrqdsp])\d+(?::\d+\b)?\b)/;

// Each column is a list of lines. A line of IR lists the values that it defines and uses.
function readColumn(code) {
  const origins = code.dataset.origins.split(" ").map(Number);
  const isIr = code.textContent.startsWith("function");
  const texts = code.textContent.trimEnd().split("\n");
  code.textContent = "";
  const lines = texts.map((text, number) => {
    const element = code.appendChild(document.createElement("div"));
    text.split(NAME).forEach((piece, index) => {
      if (index % 2 == 0) return element.append(piece || (text ? "" : " "));
      const span = element.appendChild(document.createElement("span"));
      const name = piece.replace(/^\.L\d+_/, "block");
      span.textContent = piece;
      // An HVX register and a value of the IR can both be called v0.
      span.dataset.name = isIr || name.startsWith("block") ? name : "machine " + name;
    });
    const values = (part) => (isIr && part.match(/\bv\d+\b/g)) || [];
    const [results, operands] = text.includes(" = ") ? text.split(" = ") : text.endsWith(":") ? [text, ""] : ["", text];
    return { element, origin: origins[number], defines: values(results), uses: values(operands) };
  });
  return { isIr, lines };
}

// The lines of `column` that come from the same source lines as `start`, which are lines of the IR in `earlier`.
// An instruction that has none was folded into its users, so theirs stand for it.
function descendants(start, earlier, column) {
  const seen = new Set(start);
  for (let level = start; level.length > 0; ) {
    const origins = new Set(level.map((line) => line.origin));
    const found = column.lines.filter((line) => line.origin && origins.has(line.origin));
    if (found.length > 0) return found;
    const values = new Set(level.flatMap((line) => line.defines));
    level = earlier.lines.filter((line) => !seen.has(line) && line.uses.some((value) => values.has(value)));
    level.forEach((line) => seen.add(line));
  }
  return [];
}

// The lines in every column that compute what the clicked name stands for.
function relatives(columns, target) {
  const index = columns.findIndex((column) => column.lines.some((line) => line.element.contains(target)));
  const [own, name] = [columns[index], target.dataset.name];
  const defining = own.lines.find((line) => (own.isIr ? line.defines.includes(name) : line.element.contains(target)));
  if (!defining || name.startsWith("block")) return [];
  const isParameter = defining.element.textContent.endsWith(":");
  let [last, lines] = [own, isParameter ? own.lines.filter((line) => line.uses.includes(name)) : [defining]];
  return columns.flatMap((column, at) => {
    if (at <= index) return descendants(lines, { lines: [] }, column);
    const found = descendants(lines, last, column);
    if (column.isIr && found.length > 0) [last, lines] = [column, found];
    return found;
  });
}

for (const stages of document.querySelectorAll(".stages")) {
  const columns = [...stages.querySelectorAll("pre")].map(readColumn);
  stages.addEventListener("click", ({ target }) => {
    const name = target.dataset?.name;
    if (!name) return;
    const follows = !target.classList.contains("followed");
    for (const span of stages.querySelectorAll("[data-name]")) {
      span.classList.toggle("followed", follows && span.dataset.name == name);
    }
    const related = new Set(follows ? relatives(columns, target) : []);
    columns.flatMap((column) => column.lines).forEach((line) => line.element.classList.toggle("related", related.has(line)));
  });
}
