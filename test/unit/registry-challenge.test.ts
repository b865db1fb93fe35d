import { expect, test } from 'vitest';
import { bearerChallengeIn } from '../../adapters/registry/auth.js';

const BEARER = 'Bearer realm="https://auth.example/token",service="registry"';

test.each([
  `Basic realm="other", ${BEARER}`,
  `${BEARER},Basic realm="other"`,
  `Negotiate, ${BEARER}`,
  'bearer Realm=https://auth.example/token, Service=registry',
])('the token service is found in %s', (header) => {
  expect(bearerChallengeIn(header)).toEqual({ realm: new URL('https://auth.example/token'), service: 'registry' });
});

test.each(['', 'Basic', 'Basic realm="https://auth.example"'])('%j names no token service', (header) => {
  expect(bearerChallengeIn(header)).toBeUndefined();
});
