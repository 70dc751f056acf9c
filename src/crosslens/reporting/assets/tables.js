// A button in a header cell sorts its table: by each cell's number in data-value, or by text if
// the header has the class "text". Numbers go highest first unless it has data-ascending.
// Cells with no number stay last either way.
document.addEventListener("click", (event) => {
  const header = event.target.closest("thead th > button")?.parentElement;
  if (!header) return;
  const isText = header.classList.contains("text");
  const before = header.getAttribute("aria-sort");
  const ascending = before ? before === "descending" : isText || "ascending" in header.dataset;
  for (const cell of header.parentElement.cells) cell.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", ascending ? "ascending" : "descending");

  const sign = ascending ? 1 : -1;
  const collator = new Intl.Collator("en", { numeric: true });
  const compare = (a, b) => {
    if (isText) return sign * collator.compare(a.textContent.trim(), b.textContent.trim());
    const [x, y] = [a, b].map((cell) => parseFloat(cell.dataset.value));
    return isNaN(x) - isNaN(y) || sign * (x - y) || 0;
  };
  const body = header.closest("table").tBodies[0];
  const at = header.cellIndex;
  body.append(...[...body.rows].sort((a, b) => compare(a.cells[at], b.cells[at])));
});

// A table that is wider than its box fades out there, under a button that leads to the rest.
for (const box of document.querySelectorAll(".scroll:has(thead)")) {
  const button = Object.assign(document.createElement("button"), { className: "more-columns", hidden: true });
  const update = () => {
    const edge = box.getBoundingClientRect().right;
    const rest = [...box.querySelectorAll("thead th")].filter((cell) => cell.getBoundingClientRect().right > edge + 2).length;
    button.hidden = !rest && !box.scrollLeft;
    button.textContent = rest ? `${rest} more column${rest > 1 ? "s" : ""} →` : "← First columns";
    box.classList.toggle("cut", rest > 0);
  };
  button.onclick = () => box.scrollTo({ left: box.matches(".cut") ? box.scrollLeft + box.clientWidth / 2 : 0 });
  box.before(button);
  box.addEventListener("scroll", update);
  new ResizeObserver(update).observe(box);
}

// A long table scrolls inside its box too. Many browsers draw no scrollbar, so a button tells.
for (const box of document.querySelectorAll(".scroll.long")) {
  if (box.scrollHeight <= box.clientHeight + 2) continue;
  const textContent = `Show all ${box.querySelector("tbody").rows.length} rows ↓`;
  const button = Object.assign(document.createElement("button"), { className: "more-rows", textContent });
  button.onclick = () => { box.classList.remove("long"); button.remove(); };
  box.after(button);
}
