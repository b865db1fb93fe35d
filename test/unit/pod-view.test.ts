import { expect, test } from 'vitest';
import { viewPod } from '../../adapters/kube/views.js';

const finishedAt = '2027-01-04T00:00:00Z';
const ended = (exitCode, reason = 'Error') => ({ terminated: { exitCode, reason, finishedAt } });
const waiting = (reason) => ({ waiting: { reason } });
const running = { running: {} };

test.each([
  ['backs off after a crash', { state: waiting('CrashLoopBackOff'), lastState: ended(1) }, 'crashing'],
  ['runs again after a crash, unready', { state: running, lastState: ended(137, 'OOMKilled') }, 'crashing'],
  ['cannot be run', { state: waiting('RunContainerError') }, 'crashing'],
  ['waits for its image', { state: waiting('ImagePullBackOff') }, 'creating'],
  ['was lost in the reboot', { state: running, lastState: ended(255, 'Unknown') }, undefined],
  ['is Ready after a crash', { ready: true, state: running, lastState: ended(1) }, undefined],
  ['has ended well', { state: ended(0, 'Completed') }, undefined],
])('a container that %s', (_, container, containers) => {
  for (const list of ['containerStatuses', 'initContainerStatuses']) {
    const pod = { metadata: { name: 'web', uid: 'web' }, spec: { containers: [] }, status: { [list]: [container] } };
    expect(viewPod(pod).containers).toBe(containers);
  }
});
