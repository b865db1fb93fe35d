import { z } from 'zod';

export type JsonSchema = z.core.JSONSchema.JSONSchema;

/** What a zod schema takes as input, with its defaults. `adapt` may change each part in place. */
export function jsonSchemaOf(schema: z.ZodType, adapt: (part: JsonSchema) => void = () => undefined): JsonSchema {
  const root = z.toJSONSchema(schema, {
    io: 'input',
    target: 'draft-7',
    override: ({ zodSchema, jsonSchema }) => {
      // zod leaves out the default of a field whose input it converts.
      const { def } = zodSchema._zod;
      if (def.type === 'default') jsonSchema.default = def.defaultValue;
    },
  });
  // Through JSON, because zod shares one object between the places that use the same schema.
  const copy = JSON.parse(JSON.stringify(root)) as JsonSchema;
  visit(copy, adapt);
  return copy;
}

function visit(part: unknown, adapt: (part: JsonSchema) => void): void {
  if (typeof part !== 'object' || part === null) return;
  const schema = part as JsonSchema;
  adapt(schema);
  for (const child of [...Object.values(schema.properties ?? {}), schema.items, schema.additionalProperties]) {
    visit(child, adapt);
  }
}
