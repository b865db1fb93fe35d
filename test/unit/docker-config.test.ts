import { expect, test } from 'vitest';
import { loginFor, parseDockerConfig } from '../../model/image/docker-config.js';
import { parseReference } from '../../model/image/reference.js';

test('entries come out in the fields that bootc reads', () => {
  const auths = {
    a: { username: 'me', password: 'p:w', email: 'me@example.com' },
    b: { auth: 'bWU6\ncHc=\n', username: 'ignored' },
    c: { identitytoken: 't' },
    d: {},
    e: null,
  };
  expect(parseDockerConfig(`\uFEFF${JSON.stringify({ auths })}`)).toEqual({
    a: { auth: btoa('me:p:w') },
    b: { auth: 'bWU6cHc=' },
    c: { identitytoken: 't' },
  });
});

test.each([
  ['quay.io/acme/os', ['quay.io', 'quay.io/acme', 'quay.io/acme/os/x'], 'quay.io/acme'],
  ['quay.io/acme/os', ['quay.io/ac', 'quay.io:443', 'quayXio'], undefined],
  ['quay.io/acme/os', ['https://quay.io/v2/', 'quay.io'], 'quay.io'],
  ['docker.io/acme/os', ['https://index.docker.io/v1/'], 'https://index.docker.io/v1/'],
  ['eu.gcr.io/os', ['*.io', '*.gcr.io'], '*.gcr.io'],
  ['eu.gcr.io/os', ['*.gcr.io/os', 'eu.gcr.io'], 'eu.gcr.io'],
  ['[::1]:5000/os', ['[::1]', '[::1]:5000'], '[::1]:5000'],
])('%s among %j logs in with %s', (ref, keys, expected) => {
  const logins = Object.fromEntries(keys.map((key) => [key, { auth: key }]));
  expect(loginFor(logins, parseReference(ref))?.auth).toBe(expected);
});
