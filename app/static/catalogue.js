// What the page knows about the bundled models. Any other model is listed by its name alone.

// scripts/gallery reads this too. A sample with no `licence` is in the public domain.
// samples/README.md has their sources.
import catalogue from "./catalogue.json" with { type: "json" };

const sampleCalled = (name) => name && { name: `${name}.jpg`, ...catalogue.samples[name] };

const MODELS = new Map(
  Object.entries(catalogue.models).map(([name, model]) => [name, { ...model, sample: sampleCalled(model.sample) }]),
);

export const about = (model) => ({ summary: "", subject: "subject", ...MODELS.get(model) });
