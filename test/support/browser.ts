// Chromium, with the dashboard open on a real server.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { afterTest } from './engine.ts';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

let launched;

function launch() {
  const places = process.env.PATH.split(delimiter).flatMap((folder) => NAMES.map((name) => join(folder, name)));
  const executablePath = places.find(existsSync);
  assert.ok(executablePath, 'The browser tests need chromium on PATH.');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

export async function closeBrowser() {
  await (await launched)?.close();
  launched = undefined;
}

/** A page at `url`. Its `faults` are script errors, breaches of the page's policy, and requests to other origins. */
export async function browse(url, options = {}) {
  const browser = await (launched ??= launch());
  const { cookies = [], ...rest } = options;
  const context = await browser.newContext({ viewport: { width: 1360, height: 860 }, ...rest });
  afterTest(() => context.close());
  await context.addCookies(cookies);
  const page = await context.newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('console', (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  page.on('request', (request) => new URL(request.url()).origin !== new URL(url).origin && faults.push(request.url()));
  await page.goto(url);
  return Object.assign(page, { faults });
}
