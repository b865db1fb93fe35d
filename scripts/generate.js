// Writes the CRDs and the editors' JSON Schema from the built zod schemas.
import { writeFileSync } from 'node:fs';
import { generatedFiles } from '../dist/model/api/crds.js';

for (const [path, text] of Object.entries(generatedFiles())) {
  writeFileSync(new URL(`../${path}`, import.meta.url), text);
  console.log(`Wrote ${path}`);
}
