// Orders as dots, which move between the four cells.

const MOST_DOTS = 500;
const EASING_MS = 70;
const calm = matchMedia("(prefers-reduced-motion: reduce)");

export class Dots {
  #canvas;
  #groups;
  #pens = {};
  #spacing;
  #row;
  #frame = 0;

  constructor(cells, row) {
    this.#canvas = cells.querySelector("canvas");
    this.#row = row;
    this.ordersEach = Math.ceil((row.tp + row.fn + row.fp + row.tn) / MOST_DOTS);
    this.#groups = [["tp", "fn"], ["fp", "tn"]].map(([alerted, silent]) => {
      const length = Math.ceil((row[alerted] + row[silent]) / this.ordersEach);
      return { alerted, silent, dots: Array.from({ length }, () => ({})) };
    });
    this.#measure(cells);
    new ResizeObserver(() => this.#measure(cells)).observe(cells);
  }

  show(row) {
    this.#row = row;
    if (calm.matches) this.#draw(1);
    else if (!this.#frame) this.#animate(performance.now());
  }

  #animate(since) {
    this.#frame = requestAnimationFrame((now) => {
      this.#frame = 0;
      if (this.#draw(1 - Math.exp(-Math.max(now - since, 1) / EASING_MS))) this.#animate(now);
    });
  }

  #measure(cells) {
    const whole = cells.getBoundingClientRect();
    if (!whole.width) return;
    this.#canvas.width = whole.width * devicePixelRatio;
    this.#canvas.height = whole.height * devicePixelRatio;
    this.#canvas.getContext("2d").scale(devicePixelRatio, devicePixelRatio);
    for (const pen of cells.querySelectorAll("[data-pen]")) {
      const { x, y, width, height } = pen.getBoundingClientRect();
      const colour = getComputedStyle(pen).color;
      this.#pens[pen.dataset.pen] = { x: x - whole.x, y: y - whole.y, width, height, colour };
    }
    const { width, height } = this.#pens.tn;
    const most = Math.max(...this.#groups.map((group) => group.dots.length));
    this.#spacing = Math.min(14, 0.93 * Math.sqrt((width * height) / most));
    this.#draw(1);
  }

  /** Moves each dot that share of the way to its place, and says whether any is still moving. */
  #draw(share) {
    const context = this.#canvas.getContext("2d");
    context.clearRect(0, 0, this.#canvas.width, this.#canvas.height);
    let isMoving = false;
    for (const { alerted, silent, dots } of this.#groups) {
      const cut = Math.round((dots.length * this.#row[alerted]) / (this.#row[alerted] + this.#row[silent]));
      dots.forEach((dot, rank) => {
        // The cells fill from opposite ends of the ranking, so only dots at the cut ever move.
        const pen = this.#pens[rank < cut ? alerted : silent];
        const [x, y] = this.#place(pen, rank < cut ? rank : dots.length - 1 - rank);
        dot.x = x + ((dot.x ?? x) - x) * (1 - share);
        dot.y = y + ((dot.y ?? y) - y) * (1 - share);
        isMoving ||= Math.hypot(dot.x - x, dot.y - y) > 0.2;
        context.fillStyle = pen.colour;
        context.beginPath();
        context.arc(dot.x, dot.y, 0.38 * this.#spacing, 0, 2 * Math.PI);
        context.fill();
      });
    }
    return isMoving;
  }

  #place(pen, slot) {
    const across = Math.floor(pen.width / this.#spacing);
    return [
      pen.x + ((slot % across) + 0.5) * this.#spacing,
      pen.y + (Math.floor(slot / across) + 0.5) * this.#spacing,
    ];
  }
}
