import { z } from 'zod';
import type { RegistryLogin } from '../../model/image/docker-config.js';
import { jsonOf, type HttpCall, type HttpReply } from '../http.js';

export type RegistryRequest = Pick<HttpCall, 'url' | 'method' | 'headers' | 'body'>;

/** The token service that a `WWW-Authenticate` header sends us to. */
export interface BearerChallenge {
  realm: URL;
  service?: string;
}

const tokenReply = z.object({ token: z.string().nullish(), access_token: z.string().nullish() });

/** Parsed here: the libraries misread several schemes in one header or an unquoted URL, or keep the parser private. */
export function bearerChallengeIn(header: string): BearerChallenge | undefined {
  const parameters = /(?:^|,)\s*Bearer\s(.*)/i.exec(header)?.[1] ?? '';
  const parameter = (name: string): string | undefined => {
    const match = new RegExp(String.raw`(?:^|[\s,])${name}=(?:"([^"]*)"|([^\s,]*))`, 'i').exec(parameters);
    return match?.[1] ?? match?.[2];
  };
  const realm = parameter('realm');
  return realm && URL.canParse(realm) ? { realm: new URL(realm), service: parameter('service') } : undefined;
}

/** Public images need a token too, and get one without a login. */
export function tokenRequest(
  { realm, service }: BearerChallenge,
  path: string,
  login?: RegistryLogin,
): RegistryRequest {
  const fields = { ...(service && { service }), scope: `repository:${path}:pull` };
  if (login?.identitytoken) {
    const form = { ...fields, grant_type: 'refresh_token', refresh_token: login.identitytoken };
    const body = new URLSearchParams({ ...form, client_id: 'bootc-rollout' }).toString();
    return { url: realm, method: 'POST', headers: { 'content-type': 'application/x-www-form-urlencoded' }, body };
  }
  const url = new URL(realm);
  for (const [name, value] of Object.entries(fields)) url.searchParams.append(name, value);
  return { url, method: 'GET', headers: login?.auth ? { authorization: `Basic ${login.auth}` } : {} };
}

export function tokenIn(reply: HttpReply): string | undefined {
  const { data } = tokenReply.safeParse(jsonOf(reply));
  return data?.token || data?.access_token || undefined;
}
