const MISSING = 0xffff;

/** A choice's values: for each trace, a run of 16-bit multiples of `scale`, in base 64. */
function unpack(packed, scale, traces) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const values = Array.from(new Uint16Array(bytes.buffer), (n) => (n === MISSING ? null : n * scale));
  const length = values.length / traces;
  return Array.from({ length: traces }, (_, i) => values.slice(i * length, (i + 1) * length));
}

function offerChoices(picker, canvas, figure, { names, packed, scales, first }) {
  picker.append(...names.map((name) => new Option(name, name, false, name === first)));
  picker.onchange = () => {
    const chosen = picker.selectedIndex;
    const values = unpack(packed[chosen], scales[chosen], figure.data.length);
    const data = figure.data.map((trace, i) => ({ ...trace, y: values[i] }));
    figure.layout.yaxis.autorange = true;
    draw(canvas, { data, layout: figure.layout });
  };
  picker.onchange();
}

function showSensor(name) {
  const picker = document.querySelector(".picker select");
  if (![...(picker?.options ?? [])].some((option) => option.value === name)) return;
  picker.value = name;
  picker.onchange();
  picker.closest(".card").scrollIntoView({ behavior: "smooth", block: "nearest" });
}

for (const canvas of document.querySelectorAll(".canvas")) {
  const { figure, choices } = JSON.parse(canvas.nextElementSibling.textContent);
  const picker = canvas.parentElement.querySelector("select");
  if (picker) offerChoices(picker, canvas, figure, choices);
  else draw(canvas, figure, showSensor);
}
