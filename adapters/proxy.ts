import { BlockList, isIP } from 'node:net';

/** The proxy variables, read as Go's programs read them, kubectl among them. */

export interface ProxySettings {
  httpProxy: string;
  httpsProxy: string;
  noProxy: string;
}

/** A value with no scheme names an HTTP proxy. */
export function readProxySettings(env: NodeJS.ProcessEnv): ProxySettings {
  const setting = (name: string): string => (env[name] || env[name.toLowerCase()] || '').trim();
  const proxy = (name: string): string => setting(name).replace(/^(?!\w+:\/\/)(?=.)/, 'http://');
  return { httpProxy: proxy('HTTP_PROXY'), httpsProxy: proxy('HTTPS_PROXY'), noProxy: setting('NO_PROXY') };
}

/** The same, but throws for a kind of proxy that `send` cannot use. */
export function proxyFromEnv(env: NodeJS.ProcessEnv): ProxySettings {
  const settings = readProxySettings(env);
  for (const [name, url] of Object.entries({ HTTP_PROXY: settings.httpProxy, HTTPS_PROXY: settings.httpsProxy })) {
    if (url && !(/^https?:/.test(url) && URL.canParse(url)))
      throw new Error(`${name} must be an http:// or https:// URL.`);
  }
  return settings;
}

export function isLoopback({ hostname }: URL): boolean {
  return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
}

/** Undefined if the URL is to be reached directly. */
export function proxyFor(url: URL, { httpProxy, httpsProxy, noProxy }: ProxySettings): string | undefined {
  const rules = noProxy.toLowerCase().split(/[\s,]+/);
  if (isLoopback(url) || rules.some((rule) => rule !== '' && exempts(rule, url))) return undefined;
  return (url.protocol === 'https:' ? httpsProxy : httpProxy) || undefined;
}

/** A rule is `*`, an address range, or an address or a domain with an optional port. */
function exempts(rule: string, url: URL): boolean {
  if (rule === '*') return true;
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(rule) ?? [];
  if (network) return isInRange(host, network, Number(bits));
  const [, name = rule, port] = /^\[(.+)\](?::(\d+))?$/.exec(rule) ?? /^([^:]+):(\d+)$/.exec(rule) ?? [];
  if (port && port !== (url.port || (url.protocol === 'https:' ? '443' : '80'))) return false;
  if (isIP(name) || isIP(host)) return isInRange(host, name);
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

function isInRange(host: string, network: string, bits?: number): boolean {
  const version = isIP(network);
  const [family, allBits] = version === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  if (version === 0 || isIP(host) !== version || (bits ?? 0) > allBits) return false;
  const range = new BlockList();
  range.addSubnet(network, bits ?? allBits, family);
  return range.check(host, family);
}
