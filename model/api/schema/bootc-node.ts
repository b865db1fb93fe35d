import { z } from 'zod';
import { conditionsSchema } from './condition.js';
import { secretFields } from './fields.js';

/**
 * The API server drops any field that is not here, so run `npm run generate` after adding one. bootc-operator lacks
 * the fields below, which must therefore stay optional:
 * - in the spec: rebootPolicy, requireSignature and rebootId;
 * - in the status: bootId, rebootId, rebootRequired, bootcVersion, backend, download and staged.downloadOnly.
 */

const imageStatus = z.object({
  image: z.string().describe('The reference that bootc was given.'),
  imageDigest: z.string().describe("The digest of the manifest for this host's architecture."),
  version: z.string().optional().describe('The version label of the image.'),
  timestamp: z.iso.datetime({ offset: true }).optional().describe('When the image was built.'),
  architecture: z.string().optional().describe('Such as amd64.'),
  softRebootCapable: z.boolean().optional().describe('Whether a soft reboot can apply it.'),
  incompatible: z.boolean().optional().describe('Whether it has local changes that bootc cannot manage.'),
  downloadOnly: z.boolean().optional().describe('Whether a reboot that nobody permitted leaves it unapplied.'),
});

export const bootcNodeSpecSchema = z
  .object({
    desiredImage: z.string().min(1).describe('The image to run, as repository@digest.'),
    desiredImageState: z.enum(['Staged', 'Booted']).describe('Staged pulls the image. Booted permits one reboot.'),
    pullSecretRef: z.object(secretFields()).optional().describe('A dockerconfigjson Secret for the pull.'),
    pullSecretHash: z.string().optional().describe('Changes with the Secret, so that the daemon reads it again.'),
    rebootPolicy: z.enum(['RebootOnly', 'AllowSoftReboot']).optional().describe('Whether a soft reboot will do.'),
    requireSignature: z.boolean().optional().describe("Enforce the host's containers signature policy."),
    rebootId: z
      .string()
      .optional()
      .describe('While it differs from status.rebootId, Booted reboots even a host that runs the desired image.'),
  })
  .describe('What the host should run. Rollouts write it.');

export const bootcNodeStatusSchema = z
  .object({
    observedGeneration: z.int().optional().describe('The generation of the spec that this status describes.'),
    booted: imageStatus.optional().describe('The running image.'),
    staged: imageStatus.optional().describe('The image that is ready for the next boot.'),
    rollback: imageStatus.optional().describe('The previous image.'),
    conditions: conditionsSchema.optional().describe('Idle and Degraded.'),
    bootId: z.string().optional().describe("The kernel's boot ID when the report was made."),
    rebootId: z.string().optional().describe('The last spec.rebootId for which the host has rebooted.'),
    rebootRequired: z.boolean().optional().describe('The host asks for a reboot, and not for a staged image.'),
    bootcVersion: z.string().optional().describe('The version of bootc on the host.'),
    backend: z.enum(['ostree', 'composefs']).optional().describe("bootc's storage backend."),
    download: z
      .object({
        bytes: z.int().describe('Bytes pulled so far.'),
        bytesTotal: z.int().describe('Bytes to pull in all.'),
      })
      .optional()
      .describe('Present during a pull.'),
  })
  .describe('What the host runs. Its daemon writes it.');
