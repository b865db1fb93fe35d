import { z } from 'zod';

const condition = z.object({
  type: z.string().describe('What the condition is about.'),
  status: z.enum(['True', 'False', 'Unknown']).describe('Whether it holds.'),
  reason: z.string().optional().describe('Why, as a code.'),
  message: z.string().optional().describe('Why, as a sentence.'),
  observedGeneration: z.int().optional().describe('The generation of the spec that it describes.'),
  lastTransitionTime: z.iso.datetime({ offset: true }).optional().describe('When the status last changed.'),
});

export const conditionsSchema = z
  .array(condition)
  .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] });
