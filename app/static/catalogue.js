// What the page knows about the bundled models. Any other model is listed by its name alone.

// All are in the public domain. samples/README.md has their sources.
const HORSE = { path: "static/sample.jpg", name: "horse.jpg", author: "Seth Zeigler" };
const AQUEDUCT = { path: "static/sample-aqueduct.jpg", name: "aqueduct.jpg", author: "Mimova" };
const BEAR = { path: "static/sample-bear.jpg", name: "bear.jpg" };
const CASTLE = { path: "static/sample-castle.jpg", name: "castle.jpg", author: "Alf van Beem" };
const CANYON = { path: "static/sample-canyon.jpg", name: "canyon.jpg", author: "Nikater" };

const MODELS = new Map([
  ["horse2zebra", { summary: "Turns horses into zebras", subject: "horse", sample: HORSE }],
  ["zebra2horse", { summary: "Turns zebras into horses", subject: "zebra" }],
  ["apple2orange", { summary: "Turns apples into oranges", subject: "apple" }],
  ["orange2apple", { summary: "Turns oranges into apples", subject: "orange" }],
  ["summer2winter", { summary: "Turns summer into winter", sample: AQUEDUCT }],
  ["winter2summer", { summary: "Turns winter into summer", sample: BEAR }],
  ["day2night", { summary: "Turns day into night", sample: CASTLE }],
  ["photo2monet", { summary: "Paints a photo in Monet's style", sample: CANYON }],
  ["photo2vangogh", { summary: "Paints a photo in Van Gogh's style", sample: CASTLE }],
]);

export const about = (model) => ({ summary: "", subject: "subject", ...MODELS.get(model) });
