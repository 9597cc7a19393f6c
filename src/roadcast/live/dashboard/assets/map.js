// The map: a canvas, so that 10,000 sensors draw in a moment. The server keeps them apart.

const MARGIN = 16;
const LEAST_RADIUS = 1.6; // below which a colour cannot be seen; the worst are on top
const LARGEST_RADIUS = 11;
const REACH = 14; // pixels from a pointer to the sensor that it means
const LEAST_DRAG = 4;
const GREY = "#8c98a4";
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const channels = (hex) => [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));
const range = (values) => [
  values.reduce((a, b) => Math.min(a, b)),
  values.reduce((a, b) => Math.max(a, b)),
];

function colourOn({ colours, low, high }, value) {
  const place = Math.min(Math.max((value - low) / (high - low), 0), 1) * (colours.length - 1);
  const [from, to] = [Math.floor(place), Math.ceil(place)].map((at) => channels(colours[at]));
  return `rgb(${from.map((channel, at) => Math.round(channel + (place % 1) * (to[at] - channel)))})`;
}

export class SensorMap {
  #network = null;
  #colours = []; // by sensor; null for no value
  #faded = [];
  #closed = [];
  #order = []; // the worst come last, and so on top
  #selected = -1;
  #zoom = 1;
  #centre = [0, 0];
  #press = null;

  /** `onChoose` and `describe` take a sensor's position in the network's lists. */
  constructor(canvas, tooltip, { onChoose, describe }) {
    Object.assign(this, { canvas, tooltip, onChoose, describe });
    new ResizeObserver(() => this.#draw()).observe(canvas);
    canvas.onpointerdown = (event) => {
      this.#press = { x: event.offsetX, y: event.offsetY, centre: this.#centre, dragged: false };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => (this.#press ? this.#drag(event) : this.#hover(event));
    canvas.onpointerup = (event) => {
      const sensor = this.#press && !this.#press.dragged ? this.#under(event) : -1;
      this.#press = null;
      if (sensor >= 0) onChoose(sensor);
    };
    canvas.onpointercancel = canvas.onpointerleave = () => {
      this.#press = null;
      tooltip.hidden = true;
    };
    canvas.ondblclick = (event) => this.zoomBy(2, [event.offsetX, event.offsetY]);
    canvas.onwheel = (event) => {
      if (!event.ctrlKey) return; // a bare wheel scrolls the page
      event.preventDefault();
      this.zoomBy(event.deltaY < 0 ? 1.2 : 1 / 1.2, [event.offsetX, event.offsetY]);
    };
    canvas.onkeydown = (event) => this.#key(event);
  }

  setNetwork(network) {
    const [[left, right], [bottom, top]] = [range(network.x), range(network.y)];
    const size = [right - left + network.spacing, top - bottom + network.spacing];
    this.#network = { ...network, size, middle: [(left + right) / 2, (bottom + top) / 2] };
    if (this.#zoom === 1) this.#centre = this.#network.middle;
  }

  /** Colour the sensors by their `values` on a `scale`. */
  paint(values, scale, { faded, closed }) {
    const badness = values.map((value) =>
      value === null ? -Number.MAX_VALUE : scale.worse * value || Math.abs(value),
    );
    this.#colours = values.map((value) => (value === null ? null : colourOn(scale, value)));
    this.#faded = faded;
    this.#closed = closed;
    this.#order = [...values.keys()].sort((one, other) => badness[one] - badness[other]);
    this.#draw();
  }

  /** The position of the sensor that is drawn on top. */
  get worst() {
    return this.#order.at(-1) ?? 0;
  }

  select(sensor) {
    this.#selected = sensor;
    const [x, y] = this.pixel(sensor);
    const isOutside = x < 0 || y < 0 || x > this.canvas.clientWidth || y > this.canvas.clientHeight;
    if (isOutside) this.#centre = [this.#network.x[sensor], this.#network.y[sensor]];
    this.#draw();
  }

  /** Zoom while the place at pixel `fixed` stays put; by default, that of the chosen sensor. */
  zoomBy(factor, fixed) {
    if (!this.#network) return;
    const [x, y] = fixed ?? this.pixel(Math.max(this.#selected, 0));
    const before = this.#scale;
    this.#zoom = Math.min(Math.max(this.#zoom * factor, 1), 64);
    const shift = 1 / before - 1 / this.#scale;
    const { clientWidth, clientHeight } = this.canvas;
    const moved = [
      this.#centre[0] + (x - clientWidth / 2) * shift,
      this.#centre[1] - (y - clientHeight / 2) * shift,
    ];
    this.#centre = this.#zoom === 1 ? this.#network.middle : moved;
    this.canvas.classList.toggle("zoomed", this.#zoom > 1);
    this.#draw();
  }

  pixel(sensor, scale = this.#scale) {
    const [width, height] = this.#size;
    const { x, y } = this.#network;
    return [
      width / 2 + (x[sensor] - this.#centre[0]) * scale,
      height / 2 - (y[sensor] - this.#centre[1]) * scale,
    ];
  }

  get #size() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  get #scale() {
    const fits = this.#size.map((pixels, axis) => (pixels - 2 * MARGIN) / this.#network.size[axis]);
    return this.#zoom * Math.min(...fits);
  }

  get #pixels() {
    const [[x0, y0], scale, { x, y }] = [this.pixel(0), this.#scale, this.#network];
    return x.map((_, at) => [x0 + (x[at] - x[0]) * scale, y0 - (y[at] - y[0]) * scale]);
  }

  #draw() {
    if (!this.#network) return;
    const { canvas } = this;
    [canvas.width, canvas.height] = this.#size.map((pixels) => pixels * devicePixelRatio);
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const pixels = this.#pixels;
    const radius = Math.min(
      Math.max((this.#network.spacing * this.#scale) / 2, LEAST_RADIUS),
      LARGEST_RADIUS,
    );
    const circle = (sensor, size) => {
      pen.beginPath();
      pen.arc(...pixels[sensor], size, 0, 2 * Math.PI);
    };

    Object.assign(pen, { strokeStyle: `${GREY}55`, lineWidth: Math.min(radius / 2, 2) });
    for (const [from, to] of this.#network.lines) {
      pen.moveTo(...pixels[from]);
      pen.lineTo(...pixels[to]);
    }
    pen.stroke();

    Object.assign(pen, { strokeStyle: GREY, lineWidth: 0.8 });
    for (const sensor of this.#order) {
      const colour = this.#colours[sensor];
      circle(sensor, radius - 0.3);
      pen.globalAlpha = this.#faded[sensor] ? 0.3 : 1;
      pen.fillStyle = colour ?? "transparent";
      pen.fill();
      pen.globalAlpha = 1;
      if (radius > 3 || !colour) pen.stroke();
    }
    // A no-entry sign, large enough to be told from a dot on the most crowded map.
    const [sign, ink] = [Math.max(radius, 4), getComputedStyle(canvas).color];
    for (const sensor of this.#order.filter((each) => this.#closed[each])) {
      const [x, y] = pixels[sensor];
      circle(sensor, sign);
      pen.fillStyle = ink;
      pen.fill();
      pen.fillStyle = "white";
      pen.fillRect(x - 0.7 * sign, y - 0.2 * sign, 1.4 * sign, 0.4 * sign);
    }
    if (pixels[this.#selected]) {
      Object.assign(pen, { strokeStyle: ink, lineWidth: 2 });
      circle(this.#selected, Math.max(radius, 4) + 1.5);
      pen.stroke();
    }
  }

  /** The sensor with the least finite `cost` of its offset from a pixel; -1 if there is none. */
  #nearest([x, y], cost) {
    const costs = this.#pixels.map((pixel) => cost(pixel[0] - x, pixel[1] - y));
    const [least] = range(costs);
    return least < Infinity ? costs.indexOf(least) : -1;
  }

  #under({ offsetX, offsetY }) {
    if (!this.#network) return -1;
    return this.#nearest([offsetX, offsetY], (dx, dy) =>
      Math.hypot(dx, dy) < REACH ? Math.hypot(dx, dy) : Infinity,
    );
  }

  #hover(event) {
    const sensor = this.#under(event);
    const { tooltip, canvas } = this;
    tooltip.hidden = sensor < 0;
    canvas.style.cursor = sensor < 0 ? "" : "pointer";
    if (sensor < 0) return;
    tooltip.textContent = this.describe(sensor);
    tooltip.style.left = "0";
    const left = Math.min(event.offsetX + REACH, canvas.clientWidth - tooltip.offsetWidth);
    const above = event.offsetY - tooltip.offsetHeight - REACH;
    Object.assign(tooltip.style, {
      left: `${left}px`,
      top: `${above < 0 ? event.offsetY + REACH : above}px`,
    });
  }

  #drag({ offsetX, offsetY }) {
    const { x, y, centre } = this.#press;
    this.#press.dragged ||= Math.hypot(offsetX - x, offsetY - y) > LEAST_DRAG;
    if (!this.#press.dragged || this.#zoom === 1) return;
    this.#centre = [
      centre[0] - (offsetX - x) / this.#scale,
      centre[1] + (offsetY - y) / this.#scale,
    ];
    this.#draw();
  }

  #key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const zoom = { "+": 1.6, "=": 1.6, "-": 1 / 1.6 }[event.key];
    if (zoom) this.zoomBy(zoom);
    if (!(event.key in ARROWS) || this.#selected < 0) return;
    event.preventDefault();
    const [across, down] = ARROWS[event.key];
    const sensor = this.#nearest(this.pixel(this.#selected), (dx, dy) => {
      const [ahead, aside] = [dx * across + dy * down, Math.abs(dx * down - dy * across)];
      return ahead > 0.01 ? ahead + 2 * aside : Infinity;
    });
    if (sensor >= 0) this.onChoose(sensor);
  }
}
