// A click on a heading sorts its table; a second reverses the order, and a third restores it.
const RAISED = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹";

function value(cell) {
  const text = cell.textContent.trim().replace("−", "-");
  const found = text.match(/^[<>]?(×)?([-+]?\d[\d,]*\.?\d*)(?:×10([⁻⁰¹²³⁴-⁹]+))?/);
  if (!found) return null;
  const exponent = [...(found[3] || "⁰")].map((digit) => "-0123456789"[RAISED.indexOf(digit)]).join("");
  // A ratio such as ×12 stands among percentages.
  return found[2].replaceAll(",", "") * 10 ** exponent * (found[1] ? 100 : 1);
}

for (const table of document.querySelectorAll("table")) {
  const body = table.tBodies[0], headings = [...table.tHead.rows[0].cells];
  const rows = [...body.rows], footer = table.classList.contains("footed") ? [rows.pop()] : [];
  if (rows.length < 2) continue;
  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    button.onclick = () => {
      const order = { null: "ascending", ascending: "descending" }[heading.getAttribute("aria-sort")];
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      if (order) heading.setAttribute("aria-sort", order);
      const sign = { ascending: 1, descending: -1 }[order] || 0;
      const words = column === 0 || heading.classList.contains("words");
      const sorted = [...rows].sort((first, second) => {
        const cells = [first, second].map((row) => row.cells[column]), [a, b] = cells.map(value);
        if (words) return sign * cells[0].textContent.localeCompare(cells[1].textContent, "en", { numeric: true });
        // Cells with no number go last in either order.
        return a === null || b === null ? Math.abs(sign) * ((a === null) - (b === null)) : sign * (a - b);
      });
      body.append(...sorted, ...footer);
    };
  });
}
