/** Pool manifests as a user writes them, before validation. */

export function manifestWith(spec: object, name = 'workers') {
  return {
    apiVersion: 'node.bootc.dev/v1alpha1',
    kind: 'BootcNodePool',
    metadata: { name },
    spec: { nodeSelector: { matchLabels: { role: 'worker' } }, image: { ref: 'quay.io/acme/os:stable' }, ...spec },
  };
}

const secret = { name: 'ops', namespace: 'bootc-rollout' };
const call = { method: 'PUT', timeoutSeconds: 5, onFailure: 'Halt' };

/** Every field is set, and none to its default. */
export const EVERY_FIELD = manifestWith({
  nodeSelector: { matchLabels: { role: '' }, matchExpressions: [{ key: 'a.io/b', operator: 'In', values: ['c'] }] },
  image: { ref: `localhost:5000/os:1@sha256:${'a'.repeat(64)}`, updatePolicy: 'Manual', requireSignature: true },
  pullSecretRef: secret,
  disruption: { rebootPolicy: 'AllowSoftReboot' },
  dependsOn: ['control-plane'],
  reboot: { id: '2027-01-09', onlyRequested: true, keepImage: true },
  rollout: {
    maxUnavailable: '25%',
    countAsUnavailable: ['NotReady', 'Cordoned'],
    maxStaging: 5,
    paused: true,
    drainTimeoutSeconds: 1,
    stageTimeoutSeconds: 2,
    rebootTimeoutSeconds: 3,
    checkTimeoutSeconds: 4,
    minReadySeconds: 5,
    haltAfterFailures: 6,
    onFailure: 'Rollback',
    order: 'OrderedReady',
    topologyKey: '',
    drain: {
      force: false,
      deleteEmptyDirData: false,
      waitForVolumeDetachSeconds: 0,
      skipPods: [{}],
      delaySeconds: 5,
      waitForPods: [{}],
    },
    batches: [
      { size: 1, soakSeconds: 600, hooks: [{ type: 'post-batch-rollout', name: 'a', url: 'http://ops', ...call }] },
    ],
    batchPartition: 0,
    hooks: [
      {
        type: 'event',
        name: 'Tell the team',
        urlFrom: { ...secret, key: 'url' },
        headersFrom: secret,
        expectedStatus: [200, 409],
        metadata: { team: 'sre' },
        ...call,
      },
    ],
    windows: [{ start: 'Sat 23:00', length: '1h30m', timeZone: 'Europe/Berlin' }],
    freezes: [{ from: '2027-12-20T00:00:00Z', to: '2028-01-03T00:00:00+01:00' }],
    gates: ['security-signoff'],
    blockingPods: [{ matchExpressions: [{ key: 'backup', operator: 'Exists' }] }],
    beforeRebootChecks: ['example.com/ceph-ok'],
    afterRebootChecks: ['example.com/smoke-ok'],
    annotationPrefix: 'flatcar-linux-update.v1.flatcar-linux.net/',
    analysis: [
      {
        name: 'errors',
        address: 'http://prometheus:9090',
        query: 'errors{node=~"{{updatedNodes}}"}',
        min: 0,
        max: 0.01,
        intervalSeconds: 5,
        headersFrom: secret,
      },
    ],
    startupTaint: true,
    rebootOnRequest: true,
  },
});
