// The threshold slider. It looks the server's rows up and shows them; it computes no figure.

import { Dots } from "./dots.js";

function writers({ locale, digits, before, after }) {
  const writer = (options) => new Intl.NumberFormat(locale, { roundingMode: "halfEven", ...options }).format;
  const fixed = (n) => ({ minimumFractionDigits: n, maximumFractionDigits: n });
  const amount = writer(fixed(digits));
  return {
    count: writer(fixed(0)),
    rate: writer({ maximumFractionDigits: 1 }),
    share: writer({ style: "percent" }),
    fine_share: writer({ style: "percent", ...fixed(1) }),
    money: (value) => before + amount(value) + after,
  };
}

function place(mark, row) {
  const [x, y] = mark.dataset.follows.split(" ").map((name) => row[name]);
  const { across, up } = mark.ownerSVGElement.dataset;
  mark.setAttribute("visibility", x === null || y === null ? "hidden" : "visible");
  mark.setAttribute("cx", `${(100 * x) / across}%`);
  mark.setAttribute("cy", `${100 - (100 * y) / up}%`);
}

/**
 * Shows an exploration at `choice`, and tells `onChoice` of each new one. A choice is a threshold, or
 * the name of a button such as "cheapest", which other prices or limits move to another threshold.
 */
export function connect(root, choice, onChoice) {
  const one = (selector) => root.querySelector(selector);
  const all = (selector) => [...root.querySelectorAll(selector)];
  const { rows, start, most, format } = JSON.parse(one("#rows").textContent);
  const write = writers(format);
  const slider = one("#threshold");
  const figures = all("[data-figure]").filter((figure) => !figure.closest(".fixed"));
  const [marks, jumps] = [all("[data-follows]"), all("[data-jump]")];
  const dots = new Dots(one(".cells"), rowAt(choice));

  function rowAt(wanted) {
    const jump = jumps.find((button) => button.name === wanted);
    const threshold = typeof wanted === "number" ? wanted : Number(jump?.dataset.jump ?? start);
    return rows.find((row) => row.threshold >= threshold) ?? rows.at(-1);
  }

  function show(row) {
    for (const figure of figures) {
      const value = row[figure.dataset.figure];
      figure.textContent = value === null ? "–" : write[figure.dataset.kind](value);
    }
    for (const mark of marks) place(mark, row);
    for (const jump of jumps) jump.ariaPressed = Number(jump.dataset.jump) === row.threshold;
    slider.value = one("#apply [name=threshold]").value = row.threshold;
    slider.ariaValueText = write.fine_share(row.threshold);
    one("#over-capacity").hidden = most === null || row.alerts <= most;
    dots.show(row);
  }

  function choose(wanted) {
    show(rowAt(wanted));
    onChoice(wanted);
  }

  function drag(event) {
    if (event.buttons !== 1) return;
    const { x, width } = event.currentTarget.getBoundingClientRect();
    event.currentTarget.setPointerCapture(event.pointerId);
    slider.value = (event.clientX - x) / width;
    choose(slider.valueAsNumber);
  }

  slider.addEventListener("input", () => choose(slider.valueAsNumber));
  for (const jump of jumps) jump.addEventListener("click", () => choose(jump.name));
  for (const type of ["pointerdown", "pointermove"]) one("#cost-curve svg").addEventListener(type, drag);
  one("#orders-a-dot").textContent = write.count(dots.ordersEach);
  show(rowAt(choice));
}
