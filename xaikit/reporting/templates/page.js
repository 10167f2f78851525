// Shows the blocks of the chosen row, feature and output.

const choices = [...document.querySelectorAll(".choices select")];
const featureChoice = choices.find((choice) => choice.name === "feature");
const featureButtons = document.querySelectorAll("button.name");

function drawVisible() {
  document.querySelectorAll(".chart").forEach(drawChart);
}

// The section that the reader is looking at stays in place, though others change height.
function choose(anchor) {
  const before = anchor?.getBoundingClientRect().top;
  for (const group of document.querySelectorAll(".group")) {
    group.hidden = choices.some(({ name, value }) => (group.dataset[name] ?? value) !== value);
  }
  for (const button of featureButtons) {
    button.setAttribute("aria-pressed", button.value === featureChoice.value);
  }
  drawVisible();
  if (anchor) scrollBy(0, anchor.getBoundingClientRect().top - before);
}

function sectionInView() {
  const below = (section) => section.getBoundingClientRect().bottom > innerHeight / 3;
  return [...document.querySelectorAll("section")].find(below);
}

// A row opens on the class that the model predicts for it.
function followRow() {
  const [row, , output] = choices;
  if (output) output.value = row.selectedOptions[0].dataset.output ?? output.value;
}

for (const choice of choices) {
  choice.onchange = () => {
    if (choice.name === "row") followRow();
    choose(sectionInView());
  };
}
for (const button of featureButtons) {
  button.onclick = () => {
    featureChoice.value = button.value;
    choose(button);
  };
}
// In a notebook's frame, a plain link would load the notebook itself.
for (const link of document.querySelectorAll("nav a")) {
  link.onclick = (event) => {
    event.preventDefault();
    document.querySelector(link.getAttribute("href")).scrollIntoView();
  };
}
followRow();
choose();
new ResizeObserver(() => requestAnimationFrame(drawVisible)).observe(document.querySelector("main"));
