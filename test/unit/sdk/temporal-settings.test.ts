import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { devNull, tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { temporalSettings } from '../../../adapters/temporal.js';

const dir = mkdtempSync(join(tmpdir(), 'temporal-settings-'));
afterAll(() => rmSync(dir, { recursive: true }));

function file(name: string, text: string) {
  writeFileSync(join(dir, name), text);
  return join(dir, name);
}

test('an empty variable counts as unset', () => {
  const settings = temporalSettings({ TEMPORAL_CONFIG_FILE: devNull, TEMPORAL_ADDRESS: '', TEMPORAL_API_KEY: '' });
  expect(settings).toEqual({ connectionOptions: { address: 'localhost:7233' }, namespace: 'default' });
});

test('variables go over the profile, and an API key turns on TLS', () => {
  const config = file('ok.toml', '[profile.prod]\naddress = "temporal.example:7233"\nnamespace = "a"\napi_key = "k"\n');
  const settings = temporalSettings({
    TEMPORAL_CONFIG_FILE: config,
    TEMPORAL_PROFILE: 'prod',
    TEMPORAL_NAMESPACE: 'b',
  });
  expect(settings).toMatchObject({
    connectionOptions: { address: 'temporal.example:7233', apiKey: 'k' },
    namespace: 'b',
  });
  expect(settings.connectionOptions.tls).toBeTruthy();
});

test('mTLS files are read', () => {
  const { connectionOptions } = temporalSettings({
    TEMPORAL_CONFIG_FILE: devNull,
    TEMPORAL_TLS_CLIENT_CERT_PATH: file('crt', 'certificate'),
    TEMPORAL_TLS_CLIENT_KEY_PATH: file('key', 'key'),
  });
  const { crt, key } = (connectionOptions.tls as { clientCertPair: Record<'crt' | 'key', Uint8Array> }).clientCertPair;
  expect([crt, key].map((bytes) => Buffer.from(bytes).toString())).toEqual(['certificate', 'key']);
});

test('a broken file is reported without being quoted', () => {
  const env = { TEMPORAL_CONFIG_FILE: file('bad.toml', '[profile.default]\napi_key = "hunter2\n') };
  expect(() => temporalSettings(env)).toThrow(/^Cannot read Temporal's settings: (?!.*hunter2)/s);
});

test('an unknown profile is named', () => {
  const env = { TEMPORAL_CONFIG_FILE: file('one.toml', '[profile.prod]\n'), TEMPORAL_PROFILE: 'staging' };
  expect(() => temporalSettings(env)).toThrow('staging');
});
