// Makes each value, register and block clickable. A block keeps its number in assembly, as a label.
const NAME = /(\.L\d+_\d+|%\w*\d+\b|\b(?:block|[vrqdsp])\d+(?::\d+\b)?\b)/;

for (const code of document.querySelectorAll(".stages pre")) {
  // An HVX register and a value of the IR can both be called v0.
  const level = code.textContent.startsWith("function") ? "" : "machine ";
  const pieces = code.textContent.split(NAME);
  code.textContent = "";
  pieces.forEach((text, index) => {
    if (index % 2 == 0) return code.append(text);
    const span = code.appendChild(document.createElement("span"));
    span.textContent = text;
    const name = text.replace(/^\.L\d+_/, "block");
    span.dataset.name = name.startsWith("block") ? name : level + name;
  });
}

document.addEventListener("click", ({ target }) => {
  const name = target.dataset?.name;
  if (!name) return;
  const follows = !target.classList.contains("followed");
  for (const span of target.closest(".stages").querySelectorAll("[data-name]")) {
    span.classList.toggle("followed", follows && span.dataset.name == name);
  }
});
