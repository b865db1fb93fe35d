import { Context } from '@temporalio/activity';
import { expect, test, vi } from 'vitest';
import { legacyActivities } from '../../activities/legacy.js';

test('a node that a worker of 0.1.0 has verified, and may have uncordoned, is not judged again', async () => {
  vi.spyOn(Context, 'current').mockReturnValue({ info: { heartbeatDetails: { isPermitted: true, isWell: true } } });

  expect(await legacyActivities.rebootNode({}, {})).toEqual({ kind: 'done', result: { isReleased: false } });
});
