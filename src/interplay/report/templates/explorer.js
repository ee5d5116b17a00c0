// The table of combinations. Its rows stay in columnar JSON, and only the current page enters the DOM.
"use strict";

const PAGE_SIZE = 20;

const normalizeText = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const splitTerms = (query) => normalizeText(query).match(/"(?:[^"]|"")+"|[^\s"]+/g) ?? [];
const formatCount = (value) => value.toLocaleString("en-US");
const formatPercent = (value) => (value === null ? "" : `${formatNumber(100 * value)}%`);

function formatNumber(value) {
  if (value === null) return "";
  const size = Math.abs(value);
  const digits = size < 100 ? { minimumSignificantDigits: 3, maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 };
  const isPlain = (size >= 1e-3 && size < 1e6) || size === Infinity;
  const text = size === 0 ? "0" : isPlain ? size.toLocaleString("en-US", digits) : size.toExponential(1);
  return (value < 0 ? "−" : "") + text;
}

function formatPValue(value) {
  if (value === null) return "";
  if (value < 1e-300) return "< 1e-300";
  return value < 1e-3 ? value.toExponential(1) : String(Number(value.toPrecision(2)));
}

// A string among `children` becomes a text node, so a label is never parsed as HTML.
function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

function getRecord(columns, row) {
  return Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, values[row]]));
}

function joinNodes(nodes, separator) {
  return nodes.flatMap((node, index) => (index ? [separator, node] : [node]));
}

// Spreadsheets run a cell that starts with one of these characters.
function escapeCell(value) {
  if (typeof value !== "string") return value ?? "";
  const text = value.replace(/^(?='*[=+\-@\t\r])/, "'");
  return /["\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

class Explorer {
  constructor(root) {
    this.root = root;
    this.data = JSON.parse(root.querySelector("script").textContent);
    this.columns = this.data.columns;
    this.searchableLabels = this.data.labels.map(normalizeText);
    this.sortedRows = Array.from(this.columns.output.keys());
    this.controls = Object.fromEntries([...root.querySelectorAll("[name]")].map((control) => [control.name, control]));

    for (const name of ["search", "output", "order", "maxQ"]) {
      this.controls[name].addEventListener("input", () => this.filterRows());
    }
    this.controls.previous.addEventListener("click", () => this.showPage(this.pageIndex - 1));
    this.controls.next.addEventListener("click", () => this.showPage(this.pageIndex + 1));
    this.controls.download.addEventListener("click", () => this.downloadRows());
    for (const header of root.querySelectorAll("th[data-key]")) {
      header.addEventListener("click", () => this.sortRows(header));
    }
    for (const mark of root.closest(".corpus").querySelectorAll("[data-search]")) {
      mark.addEventListener("click", () => this.searchFor(mark.dataset.search));
    }
    this.filterRows();
  }

  getInputCodes(row) {
    return this.data.inputs.map((codes) => codes[row]).filter((code) => code >= 0);
  }

  // A term in double quotes matches a whole input, or every level of a column. Others match part of any label.
  findMatchingLabels(term) {
    const whole = term.match(/^"(.+)"$/s)?.[1].replaceAll('""', '"');
    const isMatch = (label) => (whole ? label === whole || label.startsWith(`${whole}=`) : label.includes(term));
    return this.searchableLabels.map(isMatch);
  }

  filterRows() {
    const { search, output, order, maxQ } = this.controls;
    const tests = splitTerms(search.value).map((term) => {
      const searchesOutput = !output.hidden && !term.startsWith('"');
      const labelColumns = searchesOutput ? [...this.data.inputs, this.columns.output] : this.data.inputs;
      const matches = this.findMatchingLabels(term);
      return (row) => labelColumns.some((codes) => matches[codes[row]]);
    });
    const [outputCode, size, limit] = [output, order, maxQ].map((control) => Number(control.value));
    if (output.value) tests.push((row) => this.columns.output[row] === outputCode);
    if (order.value) tests.push((row) => this.columns.order[row] === size);
    if (maxQ.value) tests.push((row) => (this.columns.q_value[row] ?? 1) < limit);
    this.matchingRows = this.sortedRows.filter((row) => tests.every((test) => test(row)));
    this.showPage(0);
  }

  searchFor(query) {
    const { search, output, order, maxQ } = this.controls;
    const termCount = splitTerms(query).length;
    search.value = query;
    order.value = termCount > 1 ? termCount : "";
    output.value = maxQ.value = "";
    this.filterRows();
    this.root.querySelector(".row")?.click();
    this.root.scrollIntoView();
  }

  sortRows(header) {
    const current = header.getAttribute("aria-sort");
    const direction = current ? (current === "ascending" ? "descending" : "ascending") : header.dataset.first;
    this.root.querySelector("[aria-sort]").removeAttribute("aria-sort");
    header.setAttribute("aria-sort", direction);
    // Labels are coded in alphabetical order, so every key is a number. Missing values come last.
    const keys = header.dataset.key === "inputs" ? this.data.inputs : [this.columns[header.dataset.key]];
    const sign = direction === "ascending" ? 1 : -1;
    this.sortedRows.sort((a, b) => {
      const key = keys.find((values) => values[a] !== values[b]);
      return key ? (key[a] === null) - (key[b] === null) || sign * (key[a] - key[b]) : sign * (a - b);
    });
    this.filterRows();
  }

  showPage(pageIndex) {
    this.pageIndex = pageIndex;
    const start = pageIndex * PAGE_SIZE;
    const rows = this.matchingRows.slice(start, start + PAGE_SIZE);
    const total = this.matchingRows.length;
    this.root.querySelector("tbody").replaceChildren(...rows.map((row) => this.createRow(row)));
    this.root.querySelector("output").value = total
      ? `Rows ${formatCount(start + 1)} to ${formatCount(start + rows.length)} of ${formatCount(total)}`
      : "No row matches";
    this.controls.previous.disabled = pageIndex === 0;
    this.controls.next.disabled = start + PAGE_SIZE >= total;
  }

  getEffectClass({ estimate, q_value }) {
    if (!(q_value !== null && q_value < this.data.falseDiscoveryRate)) return "nonsignificant";
    return estimate > (this.data.isRatio ? 1 : 0) ? "raises" : "lowers";
  }

  createRow(row) {
    const record = getRecord(this.columns, row);
    const inputs = this.getInputCodes(row).map((code) => createElement("bdi", "label", this.data.labels[code]));
    const formatOutcome = this.data.isRatio ? formatCount : formatNumber;
    const element = createElement(
      "tr",
      `row ${this.getEffectClass(record)}`,
      createElement("td", "", ...joinNodes(inputs, " + ")),
      createElement("td", "", createElement("bdi", "", this.data.labels[record.output])),
      createElement("td", "number secondary", formatCount(record.records)),
      createElement("td", "number secondary", formatOutcome(record.observed)),
      createElement("td", "number secondary", formatNumber(record.expected)),
      createElement("td", "number estimate", formatNumber(record.estimate)),
      createElement("td", "number", record.low === null ? "" : `${formatNumber(record.low)} to ${formatNumber(record.high)}`),
      createElement("td", "number secondary", formatPValue(record.p_value)),
      createElement("td", "number", formatPValue(record.q_value)),
    );
    element.cells[1].hidden = this.controls.output.hidden;
    element.tabIndex = 0;
    element.setAttribute("aria-expanded", "false");
    element.addEventListener("click", () => this.toggleCells(element, row));
    element.addEventListener("keydown", (event) => event.key === "Enter" && element.click());
    return element;
  }

  toggleCells(element, row) {
    const wasExpanded = element.getAttribute("aria-expanded") === "true";
    element.setAttribute("aria-expanded", String(!wasExpanded));
    if (wasExpanded) return element.nextElementSibling.remove();
    const cell = createElement("td", this.getEffectClass(getRecord(this.columns, row)), this.createCellTable(row));
    cell.colSpan = [...element.cells].filter((visible) => visible.offsetWidth).length;
    element.after(createElement("tr", "detail", cell));
  }

  getCells(row) {
    const { cells } = this.data;
    const indices = [...cells.row.keys()].filter((index) => cells.row[index] === row);
    return indices.map((index) => getRecord(cells, index));
  }

  createCellTable(row) {
    const cells = this.getCells(row);
    if (!cells.length) return this.root.querySelector("template.no-cells").content.cloneNode(true);
    const fragment = this.root.querySelector("template.cell-table").content.cloneNode(true);
    const plot = this.root.querySelector("template.cell-plot").content;
    const values = cells.flatMap(({ rate, low, high, expected_rate }) => [rate, low, high, expected_rate]).filter(Number.isFinite);
    const start = this.data.isRatio ? 0 : Math.min(...values);
    const toPosition = (value) => `${(100 * (value - start)) / (Math.max(...values) - start || 1)}%`;
    const formatMean = this.data.isRatio ? formatPercent : formatNumber;
    for (const { pattern, records, rate, low, high, expected_rate } of cells) {
      const inputs = this.getInputCodes(row).map((code, index) => {
        const label = createElement("bdi", "", this.data.labels[code]);
        return pattern[index] === "+" ? label : createElement("span", "absent", "not ", label);
      });
      const marks = plot.cloneNode(true);
      const positions = [[".interval", "x1", low], [".interval", "x2", high], [".point", "cx", rate], [".ring", "cx", expected_rate]];
      for (const [selector, attribute, value] of positions) {
        if (Number.isFinite(value)) marks.querySelector(selector)?.setAttribute(attribute, toPosition(value));
        else marks.querySelector(selector)?.remove();
      }
      fragment.querySelector("tbody").append(
        createElement(
          "tr",
          "",
          createElement("td", "", ...joinNodes(inputs, ", ")),
          createElement("td", "number", formatCount(records)),
          createElement("td", "number", formatMean(rate), low === null ? "" : ` (${formatMean(low)} to ${formatMean(high)})`),
          createElement("td", "number", formatMean(expected_rate)),
          createElement("td", "plot", marks),
        ),
      );
    }
    return fragment;
  }

  downloadRows() {
    const { labels, inputs } = this.data;
    const lines = this.matchingRows.map((row) => {
      const record = { ...getRecord(this.columns, row), output: labels[this.columns.output[row]] };
      return [...inputs.map((codes) => labels[codes[row]]), ...Object.values(record)].map(escapeCell);
    });
    const header = [...inputs.map((_, index) => `input_${index + 1}`), ...Object.keys(this.columns)];
    const text = [header, ...lines].map((line) => `${line.join("\t")}\n`).join("");
    const link = createElement("a", "");
    link.download = this.controls.download.value;
    link.href = URL.createObjectURL(new Blob([text], { type: "text/tab-separated-values" }));
    link.click();
  }
}

for (const root of document.querySelectorAll(".explorer")) new Explorer(root);

for (const button of document.querySelectorAll("button.copy")) {
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(button.parentElement.querySelector(".methods"));
    // Unlike navigator.clipboard, this also works on a page served over plain HTTP.
    if (document.execCommand("copy")) button.textContent = "Copied";
  });
}
