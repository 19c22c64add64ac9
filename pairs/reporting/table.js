// Filters, sorts and pages the pair table. Data reaches the DOM only through textContent.
const PAGE_SIZE = 15;
const [TYPED, CORRECTION, COUNT, CONFIDENCE, ERROR_TYPE, REASON] = [0, 1, 2, 3, 4, 5]; // `_TABLE_COLUMNS` in page.py
const getElement = (id) => document.getElementById(id);
const [searchInput, errorSelect, rulesCheckbox, moreButton] = ["search", "error", "rules", "more"].map(getElement);
const rows = JSON.parse(getElement("rows").textContent);
const headers = [...document.querySelectorAll("#pairs th")];

function filterRows() {
  const query = searchInput.value.normalize("NFKC").toLowerCase().replaceAll("’", "'").trim();
  const matches = rows
    .filter((row) => row[TYPED].includes(query) || row[CORRECTION].includes(query))
    .filter((row) => !errorSelect.value || row[ERROR_TYPE] === errorSelect.value)
    .filter((row) => !(rulesCheckbox.checked && row[REASON]));
  const isExact = (row) => row[TYPED] === query || row[CORRECTION] === query;
  return [...matches.filter(isExact), ...matches.filter((row) => !isExact(row))];
}

let rowLimit;
function renderTable(newLimit = rowLimit) {
  rowLimit = newLimit;
  const matches = filterRows();
  const body = document.querySelector("#pairs tbody");
  body.replaceChildren();
  for (const [typed, correction, count, confidence, errorType, reason] of matches.slice(0, rowLimit)) {
    const tableRow = body.insertRow();
    const status = reason ? `No rule: ${reason}` : "A rule";
    const cells = [typed, correction, count.toLocaleString("en"), confidence.toFixed(2), errorType, status];
    for (const text of cells) tableRow.insertCell().textContent = text;
    tableRow.classList.toggle("rule", !reason);
  }
  const summary = `${body.rows.length} of ${matches.length.toLocaleString("en")} pairs`;
  getElement("row-count").textContent = matches.length ? summary : "No pair matches.";
  moreButton.hidden = rowLimit >= matches.length;
}

function sortRows(header, column) {
  const previousOrder = header.ariaSort ?? (column === COUNT || column === CONFIDENCE ? "ascending" : "descending");
  const sign = previousOrder === "ascending" ? -1 : 1;
  for (const other of headers) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const getKey = (row) => row[column] ?? "";
  rows.sort((a, b) => sign * ((getKey(a) > getKey(b)) - (getKey(a) < getKey(b))));
  renderTable();
}

headers[COUNT].ariaSort = "descending";
headers.forEach((header, column) => header.addEventListener("click", () => sortRows(header, column)));
for (const control of [searchInput, errorSelect, rulesCheckbox]) {
  control.addEventListener("input", () => renderTable(PAGE_SIZE));
}
moreButton.addEventListener("click", () => renderTable(rowLimit + 4 * PAGE_SIZE));
renderTable(PAGE_SIZE);
