import { z } from 'zod';
import { formatReference, MAX_REFERENCE_LENGTH, parseReference } from '../../image/reference.js';
import { messageOf } from '../../text/text.js';

export const imageReference = (): z.ZodType<string> =>
  z
    .string()
    .min(1)
    .max(MAX_REFERENCE_LENGTH)
    .transform((text, context) => {
      try {
        return formatReference(parseReference(text));
      } catch (error) {
        context.addIssue({ code: 'custom', message: messageOf(error) });
        return z.NEVER;
      }
    });

export const repositoryName = (): z.ZodType<string> =>
  imageReference().refine((text) => parseReference(text).repository === text, 'must have no tag and no digest');

export const digestSchema = (): z.ZodString =>
  z.string().regex(/^sha\d{3}:[0-9a-f]{64,128}$/, 'must be a whole digest, such as sha256: and 64 hex digits');
