import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';

const onPath = (process.env.PATH ?? '')
  .split(delimiter)
  .flatMap((folder) => ['chromium', 'chromium-browser', 'google-chrome'].map((name) => join(folder, name)));

/** `BOOTC_ROLLOUT_CHROMIUM`, else the first on PATH. Tests that need a browser are skipped without one. */
export const CHROMIUM = process.env.BOOTC_ROLLOUT_CHROMIUM ?? onPath.find((path) => existsSync(path));
if (!CHROMIUM && process.env.CI) throw new Error('CI skips no test. Install Chromium, or set BOOTC_ROLLOUT_CHROMIUM.');

export function launchBrowser() {
  const args = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'];
  return chromium.launch({ executablePath: CHROMIUM, args });
}
